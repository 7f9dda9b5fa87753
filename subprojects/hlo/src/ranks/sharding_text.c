/* Parses and prints GSPMD shardings in XLA's text syntax. */
#include "hlo/sharding.h"
#include "text/scanner.h"

#include <inttypes.h>

static const char *const kind_names[HLO_SHARDING_KIND_COUNT] = {
    [HLO_SHARDING_REPLICATED] = "replicated", [HLO_SHARDING_MAXIMAL] = "maximal",
    [HLO_SHARDING_MANUAL] = "manual",         [HLO_SHARDING_UNKNOWN] = "unknown",
    [HLO_SHARDING_UNREDUCED] = "unreduced",
};

/* Returns HLO_SHARDING_TILED if no kind keyword follows. */
static enum hlo_sharding_kind parse_kind(struct scanner *s)
{
    for (int kind = 0; kind < HLO_SHARDING_KIND_COUNT; kind++)
        if (kind_names[kind] && scan_keyword(s, kind_names[kind]))
            return (enum hlo_sharding_kind)kind;
    return HLO_SHARDING_TILED;
}

static struct hlo_ints parse_list(struct scanner *s, const char *open, char close)
{
    hlo_int_list list = {0};
    scan_integers(s, open, close, &list);
    return hlo_list_to_ints(&list);
}

/* devices: '=' grid ('<=' dims ['T' permutation] | integer,...) */
static void parse_devices(struct scanner *s, struct hlo_sharding *sharding)
{
    scan_expect(s, "=");
    sharding->grid = parse_list(s, "[", ']');
    if (scan_accept_text(s, "<=")) {
        sharding->devices.dims = parse_list(s, "[", ']');
        if (scan_accept(s, 'T'))
            sharding->devices.permutation = parse_list(s, "(", ')');
        return;
    }
    hlo_int_list ids = {0};
    do
        NX_PUSH(s->scratch, &ids, scan_integer(s));
    while (scan_accept(s, ','));
    sharding->devices.ids = hlo_list_to_ints(&ids);
}

/* last kinds: '=' '{' kind,... '}' */
static struct hlo_ints parse_last_kinds(struct scanner *s)
{
    hlo_int_list kinds = {0};
    scan_expect(s, "=");
    scan_expect(s, "{");
    while (scan_has_next_item(s, kinds.count, '}'))
        NX_PUSH(s->scratch, &kinds, parse_kind(s));
    return hlo_list_to_ints(&kinds);
}

static void parse_part(struct scanner *s, struct hlo_sharding *sharding)
{
    static const int64_t replicated = HLO_SHARDING_REPLICATED;
    enum hlo_sharding_kind kind = parse_kind(s);
    bool shards_as = false;
    if (kind != HLO_SHARDING_TILED) {
        sharding->kind = kind;
    } else if (scan_keyword(s, "devices")) {
        parse_devices(s, sharding);
    } else if (scan_keyword(s, "device")) {
        scan_expect(s, "=");
        int64_t device = scan_integer(s);
        sharding->devices.ids =
            (struct hlo_ints){nx_copy_array(s->scratch, &device, 1, sizeof device), 1};
    } else if (scan_keyword(s, "last_tile_dim_replicate")) {
        sharding->last_kinds = (struct hlo_ints){&replicated, 1};
    } else if (scan_keyword(s, "last_tile_dims")) {
        sharding->last_kinds = parse_last_kinds(s);
    } else if ((shards_as = scan_keyword(s, "shard_as")) || scan_keyword(s, "shard_like")) {
        sharding->group = shards_as ? HLO_SHARD_AS : HLO_SHARD_LIKE;
        sharding->group_id = scan_integer(s);
    } else {
        scan_expect(s, "metadata");
        scan_expect(s, "=");
        scan_string(s);
    }
}

/* leaf: part... '}'. The opening brace is already consumed. */
static struct hlo_sharding parse_leaf(struct scanner *s)
{
    struct hlo_sharding sharding = {.kind = HLO_SHARDING_TILED};
    while (!s->failed && !scan_accept(s, '}'))
        parse_part(s, &sharding);
    return sharding;
}

/* sharding: '{' leaf | '{' ('{' leaf),... '}' */
bool hlo_parse_sharding(struct nx_arena *arena, struct nx_bytes text, struct hlo_sharding *out)
{
    struct nx_error unused;
    struct scanner s = {.start = text.data,
                        .cursor = text.data,
                        .end = text.data + text.size,
                        .file = "sharding",
                        .arena = arena,
                        .scratch = arena,
                        .error = &unused};
    struct hlo_sharding sharding = {.kind = HLO_SHARDING_TUPLE};
    scan_expect(&s, "{");
    if (scan_peek(&s) != '{' && scan_peek(&s) != '}')
        sharding = parse_leaf(&s);
    while (sharding.kind == HLO_SHARDING_TUPLE &&
           scan_has_next_item(&s, sharding.leaves.count, '}')) {
        scan_expect(&s, "{");
        NX_PUSH(arena, &sharding.leaves, parse_leaf(&s));
    }
    if (scan_peek(&s) != SCAN_END)
        scan_fail_expected(&s, "the end of the sharding");
    if (!s.failed)
        *out = sharding;
    return !s.failed;
}

static void print_list(struct nx_text *out, const char *open, struct hlo_ints list,
                       const char *close)
{
    nx_text_add(out, open);
    for (size_t i = 0; i < list.count; i++)
        nx_text_printf(out, "%s%" PRId64, i ? "," : "", list.items[i]);
    nx_text_add(out, close);
}

static const char *get_kind_name(int64_t kind)
{
    bool is_named = kind >= 0 && kind < HLO_SHARDING_KIND_COUNT && kind_names[kind];
    return kind_names[is_named ? kind : HLO_SHARDING_UNKNOWN];
}

static void print_tiled(struct nx_text *out, const struct hlo_sharding *sharding)
{
    print_list(out, "devices=[", sharding->grid, "]");
    if (sharding->devices.ids.count > 0)
        print_list(out, "", sharding->devices.ids, "");
    else
        print_list(out, "<=[", sharding->devices.dims, "]");
    if (sharding->devices.ids.count == 0 && sharding->devices.permutation.count > 1)
        print_list(out, "T(", sharding->devices.permutation, ")");
    struct hlo_ints last = sharding->last_kinds;
    if (hlo_ints_equal(last, HLO_INTS(HLO_SHARDING_REPLICATED))) {
        nx_text_add(out, " last_tile_dim_replicate");
        return;
    }
    for (size_t i = 0; i < last.count; i++)
        nx_text_printf(out, "%s%s%s", i ? ", " : " last_tile_dims={", get_kind_name(last.items[i]),
                       i + 1 == last.count ? "}" : "");
}

static void print_sharding(struct nx_text *out, const struct hlo_sharding *sharding)
{
    nx_text_add(out, "{");
    for (size_t i = 0; i < sharding->leaves.count; i++) {
        nx_text_add(out, i ? ", " : "");
        print_sharding(out, &sharding->leaves.items[i]);
    }
    if (sharding->kind == HLO_SHARDING_TILED)
        print_tiled(out, sharding);
    else if (sharding->kind != HLO_SHARDING_TUPLE)
        nx_text_add(out, get_kind_name(sharding->kind));
    if (sharding->kind == HLO_SHARDING_MAXIMAL && sharding->devices.ids.count > 0)
        nx_text_printf(out, " device=%" PRId64, sharding->devices.ids.items[0]);
    if (sharding->group != HLO_SHARD_UNGROUPED && sharding->kind != HLO_SHARDING_TUPLE)
        nx_text_printf(out, " %s %" PRId64,
                       sharding->group == HLO_SHARD_AS ? "shard_as" : "shard_like",
                       sharding->group_id);
    nx_text_add(out, "}");
}

const char *hlo_sharding_to_text(struct nx_arena *arena, const struct hlo_sharding *sharding)
{
    struct nx_text out = nx_text_new(arena);
    print_sharding(&out, sharding);
    return out.data;
}
