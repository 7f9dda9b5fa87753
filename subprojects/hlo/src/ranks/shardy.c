/* Shardy's meshes and shardings, which HLO carries as MLIR text in frontend attributes. */
#include "base/number.h"
#include "format/attribute_specs.h"
#include "hlo/frontend.h"
#include "hlo/sharding.h"
#include "text/scanner.h"

#include <string.h>

struct axis {
    struct nx_bytes name;
    int64_t size;
};

/* A device mesh. Mesh indices are row-major over `axes`. */
struct mesh {
    struct nx_bytes name;
    struct axis axes[HLO_MAX_RANK];
    size_t axis_count;
    int64_t size;
    hlo_int_list ranks; /* by mesh index; empty for 0, 1, 2... */
};

/* A partition along an axis or sub-axis: mesh index i is in part i / stride % size. */
struct split {
    int64_t stride, size;
};

struct reader {
    struct scanner s;
    struct nx_error ignored;
    NX_LIST(struct mesh) meshes;
    NX_LIST(struct nx_bytes) manual_axes;
    bool is_manual, with_tiles;
};

/* Starts scanning `text` after the first `start` character, because the scanner treats '#' as a
 * comment. */
static void open_scanner(struct reader *r, struct nx_arena *arena, const char *text, char start)
{
    const uint8_t *bytes = (const uint8_t *)text, *first = (const uint8_t *)strchr(text, start);
    r->s = (struct scanner){.start = bytes,
                            .cursor = first ? first + 1 : bytes + strlen(text),
                            .end = bytes + strlen(text),
                            .file = "sharding",
                            .arena = arena,
                            .scratch = arena,
                            .error = &r->ignored};
}

static bool is_same_name(struct nx_bytes a, struct nx_bytes b)
{
    return a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}

static struct nx_bytes parse_symbol(struct scanner *s)
{
    return scan_peek(s) == '"' ? scan_string(s) : scan_name(s, "a name");
}

/* mesh: '[' (string '=' size),... ']' [',' 'device_ids' '=' list] '>' */
static struct mesh parse_mesh(struct scanner *s)
{
    struct mesh mesh = {.size = 1};
    scan_expect(s, "[");
    while (scan_has_next_item(s, mesh.axis_count, ']')) {
        struct axis axis = {.name = scan_string(s)};
        scan_expect(s, "=");
        axis.size = scan_integer(s);
        if (mesh.axis_count == HLO_MAX_RANK || axis.size < 1 ||
            axis.size > HLO_MAX_RANKS / mesh.size) {
            scan_fail_expected(s, "a smaller mesh");
            break;
        }
        mesh.size *= axis.size;
        mesh.axes[mesh.axis_count++] = axis;
    }
    if (scan_accept(s, ',')) {
        scan_expect(s, "device_ids");
        scan_expect(s, "=");
        scan_integers(s, "[", ']', &mesh.ranks);
    }
    scan_expect(s, ">");
    return mesh;
}

/* meshes: '{' (symbol '=' '#sdy.mesh<' mesh),... '}' */
static void read_meshes(struct reader *r, struct nx_arena *arena, const struct hlo_module *module)
{
    const char *text = hlo_get_module_frontend_attribute(module, "xla.sdy.meshes");
    if (!text)
        return;
    open_scanner(r, arena, text, '{');
    struct scanner *s = &r->s;
    while (scan_has_next_item(s, r->meshes.count, '}')) {
        struct nx_bytes name = parse_symbol(s);
        scan_expect(s, "=");
        const uint8_t *open = memchr(s->cursor, '<', (size_t)(s->end - s->cursor));
        s->cursor = open ? open + 1 : s->end;
        struct mesh mesh = parse_mesh(s);
        mesh.name = name;
        if (!s->failed)
            NX_PUSH(arena, &r->meshes, mesh);
    }
}

int64_t hlo_count_shardy_ranks(struct nx_arena *arena, const struct hlo_module *module)
{
    struct reader r = {0};
    read_meshes(&r, arena, module);
    int64_t count = 0;
    for (size_t i = 0; i < r.meshes.count; i++)
        count = NX_MAX(count, r.meshes.items[i].size);
    return count;
}

struct hlo_ints hlo_get_mesh_axis_sizes(struct nx_arena *arena, const struct hlo_module *module)
{
    struct reader r = {0};
    hlo_int_list sizes = {0};
    const char *text = hlo_get_module_frontend_attribute(module, HLO_MESH_AXIS_SIZES);
    if (text) {
        open_scanner(&r, arena, text, '[');
        while (scan_has_next_item(&r.s, sizes.count, ']'))
            NX_PUSH(arena, &sizes, scan_integer(&r.s));
        return hlo_list_to_ints(&sizes);
    }
    read_meshes(&r, arena, module);
    struct mesh largest = {};
    for (size_t i = 0; i < r.meshes.count; i++)
        if (r.meshes.items[i].size > largest.size)
            largest = r.meshes.items[i];
    for (size_t i = 0; i < largest.axis_count; i++)
        NX_PUSH(arena, &sizes, largest.axes[i].size);
    return hlo_list_to_ints(&sizes);
}

/* mesh reference: '@' symbol | 'mesh<' mesh */
static struct mesh parse_mesh_reference(struct reader *r)
{
    if (scan_accept_text(&r->s, "mesh<"))
        return parse_mesh(&r->s);
    scan_expect(&r->s, "@");
    struct nx_bytes name = parse_symbol(&r->s);
    for (size_t i = 0; i < r->meshes.count; i++)
        if (is_same_name(r->meshes.items[i].name, name))
            return r->meshes.items[i];
    scan_fail_expected(&r->s, "a mesh of the module");
    return (struct mesh){.size = 1};
}

static bool is_partitioned_along(const struct reader *r, struct nx_bytes axis)
{
    for (size_t i = 0; i < r->manual_axes.count; i++)
        if (is_same_name(r->manual_axes.items[i], axis))
            return true;
    return !r->is_manual;
}

/* split: string [':' '(' pre_size ')' size] */
static struct split parse_split(struct reader *r, const struct mesh *mesh)
{
    struct scanner *s = &r->s;
    struct nx_bytes name = scan_string(s);
    int64_t stride = mesh->size, axis_size = 0, pre_size = 1;
    for (size_t i = 0; i < mesh->axis_count && axis_size == 0; i++) {
        stride /= mesh->axes[i].size;
        axis_size = is_same_name(mesh->axes[i].name, name) ? mesh->axes[i].size : 0;
    }
    int64_t size = axis_size;
    if (scan_accept(s, ':')) {
        scan_expect(s, "(");
        pre_size = scan_integer(s);
        scan_expect(s, ")");
        size = scan_integer(s);
    }
    if (axis_size < 1 || pre_size < 1 || size < 1 || axis_size % pre_size != 0 ||
        axis_size / pre_size % size != 0) {
        scan_fail_expected(s, "an axis of the mesh");
        return (struct split){1, 1};
    }
    return (struct split){stride * (axis_size / pre_size / size),
                          is_partitioned_along(r, name) ? size : 1};
}

struct splits {
    struct split items[HLO_MAX_RANK];
    size_t count;
    int64_t tiles;
};

/* dimension: '{' (split | '?'),... '}' [priority]. Returns the tile count of the dimension. */
static int64_t parse_dimension(struct reader *r, const struct mesh *mesh, struct splits *splits,
                               size_t dimension, struct hlo_tiling *tiling)
{
    int64_t tile_count = 1;
    scan_expect(&r->s, "{");
    for (size_t i = 0; scan_has_next_item(&r->s, i, '}'); i++) {
        if (scan_accept(&r->s, '?')) {
            tiling->is_known &= r->is_manual;
            tiling->open_dimensions |= dimension < HLO_MAX_RANK ? 1U << dimension : 0;
            continue;
        }
        struct split split = parse_split(r, mesh);
        if (split.size > mesh->size / splits->tiles) {
            scan_fail_expected(&r->s, "each axis once");
        } else if (split.size > 1) {
            splits->items[splits->count++] = split;
            splits->tiles *= split.size;
            tile_count *= split.size;
        }
    }
    scan_identifier(&r->s);
    return tile_count;
}

/* Returns false unless each rank occurs once in `mesh` and all tiles have the same number of ranks.
 * Mesh indices that differ only along `splits` reach their tiles in the same order, and so form one
 * replica. */
[[nodiscard]] static bool assign_tiles(struct nx_arena *arena, const struct mesh *mesh,
                                       const struct splits *splits, struct hlo_tiling *tiling)
{
    size_t count = (size_t)mesh->size;
    if (mesh->ranks.count != 0 && mesh->ranks.count != count)
        return false;
    int64_t *tiles = NX_NEW(arena, int64_t, count), *copies = NX_NEW(arena, int64_t, count);
    int64_t *replica_counts = NX_NEW(arena, int64_t, count);
    bool *is_assigned = NX_NEW(arena, bool, count);
    for (size_t mesh_index = 0; mesh_index < count; mesh_index++) {
        size_t rank = mesh->ranks.count ? (size_t)mesh->ranks.items[mesh_index] : mesh_index;
        if (rank >= count || is_assigned[rank])
            return false;
        is_assigned[rank] = true;
        for (size_t i = 0; i < splits->count; i++) {
            struct split split = splits->items[i];
            tiles[rank] =
                tiles[rank] * split.size + (int64_t)mesh_index / split.stride % split.size;
        }
        copies[rank] = replica_counts[tiles[rank]]++;
        if (replica_counts[tiles[rank]] * splits->tiles > mesh->size)
            return false;
    }
    tiling->tiles = tiles;
    tiling->copies = copies;
    return true;
}

/* sharding: mesh reference ',' '[' dimension,... ']' (',' name '=' '{' ... '}')... '>' */
static struct hlo_tiling parse_sharding(struct reader *r)
{
    struct scanner *s = &r->s;
    struct mesh mesh = parse_mesh_reference(r);
    struct hlo_tiling tiling = {.is_known = true, .rank_count = mesh.size};
    struct splits splits = {.tiles = 1};
    hlo_int_list tile_counts = {0};
    scan_expect(s, ",");
    scan_expect(s, "[");
    while (scan_has_next_item(s, tile_counts.count, ']'))
        NX_PUSH(s->arena, &tile_counts,
                parse_dimension(r, &mesh, &splits, tile_counts.count, &tiling));
    while (scan_accept(s, ',')) {
        tiling.is_known &= hlo_bytes_equal_string(scan_identifier(s), "replicated");
        scan_expect(s, "=");
        scan_string(s);
    }
    scan_expect(s, ">");
    tiling.tile_counts = hlo_list_to_ints(&tile_counts);
    if (r->with_tiles && splits.tiles > 1 && !s->failed)
        tiling.is_known &= assign_tiles(s->arena, &mesh, &splits, &tiling);
    return tiling;
}

static struct hlo_tilings parse_tilings(struct nx_arena *arena, const struct hlo_module *module,
                                        const char *text, const char *manual_axes, bool with_tiles)
{
    struct reader r = {.is_manual = manual_axes != nullptr, .with_tiles = with_tiles};
    read_meshes(&r, arena, module);
    if (manual_axes) {
        open_scanner(&r, arena, manual_axes, '{');
        while (scan_has_next_item(&r.s, r.manual_axes.count, '}'))
            NX_PUSH(arena, &r.manual_axes, scan_string(&r.s));
        if (r.s.failed)
            return (struct hlo_tilings){0};
    }
    struct hlo_tilings tilings = {0};
    open_scanner(&r, arena, text, '<');
    if (!scan_accept(&r.s, '[')) {
        NX_PUSH(arena, &tilings, parse_sharding(&r));
    } else {
        while (scan_has_next_item(&r.s, tilings.count, ']')) {
            scan_expect(&r.s, "<");
            NX_PUSH(arena, &tilings, parse_sharding(&r));
        }
    }
    return r.s.failed ? (struct hlo_tilings){0} : tilings;
}

struct hlo_tilings hlo_parse_shardy_tilings(struct nx_arena *arena, const struct hlo_module *module,
                                            const char *text, const char *manual_axes)
{
    return parse_tilings(arena, module, text, manual_axes, manual_axes != nullptr);
}

struct hlo_tilings hlo_parse_shardy_tiles(struct nx_arena *arena, const struct hlo_module *module,
                                          const char *text)
{
    return parse_tilings(arena, module, text, nullptr, true);
}
