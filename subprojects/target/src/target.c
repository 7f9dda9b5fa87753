/* The table of targets, and validation of --target, --arch and --logical-nc-config. */
#include "target/target.h"

#include "base/list.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define GIB (UINT64_C(1) << 30)

static const struct {
    const char *names[4];   /* primary names, null-terminated */
    const char *aliases[2]; /* names of the core architecture */
    struct target target;
} generations[] = {
    {{"inf1"}, {"inferentia"}, {nullptr, TARGET_INF1, "inferentia", 1, 1, 0}},
    {{"trn1", "trn1n", "inf2"},
     {"sunda", "trainium"},
     {nullptr, TARGET_TRN1, "sunda", 1, 1, 16 * GIB}},
    {{"trn2", "trn2n"}, {"gen3"}, {nullptr, TARGET_TRN2, "gen3", 2, 2, 24 * GIB}},
    {{"trn3"}, {"trn3pre", "core_v4"}, {nullptr, TARGET_TRN3, "core_v4", 2, 2, 36 * GIB}},
    {{nullptr}, {"core_v5"}, {nullptr, TARGET_CORE_V5, "core_v5", 0, 0, 0}},
};

static const struct {
    const char *name;
    enum target_downcast bit;
} downcasts[] = {
    {"dot", TARGET_DOWNCAST_DOT},
    {"scatter", TARGET_DOWNCAST_SCATTER},
    {"all_reduce", TARGET_DOWNCAST_ALL_REDUCE},
    {"reduce_scatter", TARGET_DOWNCAST_REDUCE_SCATTER},
    {"pow", TARGET_DOWNCAST_POW},
};

static const char primary_targets[] = "trn1, trn1n, inf2, trn2, trn2n or trn3";

static const char *find_name(const char *const *names, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (names[i] && strcmp(names[i], name) == 0)
            return names[i];
    return nullptr;
}

bool target_find_by_name(const char *name, struct target *out)
{
    for (size_t g = 0; g < NX_COUNT(generations); g++) {
        const char *matched_name =
            find_name(generations[g].names, NX_COUNT(generations[g].names), name);
        if (!matched_name)
            matched_name =
                find_name(generations[g].aliases, NX_COUNT(generations[g].aliases), name);
        if (matched_name) {
            *out = generations[g].target;
            out->name = matched_name;
            return true;
        }
    }
    return false;
}

const char *const *target_get_family_names(const struct target *target)
{
    return generations[target->generation - TARGET_INF1].names;
}

bool target_parse_release(const char *text, int *out)
{
    if (strcmp(text, "latest") == 0) {
        *out = TARGET_NEWEST_RELEASE;
        return true;
    }
    size_t digits = nx_starts_with(text, "2.") ? strspn(text + 2, "0123456789") : 0;
    if (digits == 0 || digits > 3 || text[2] == '0' || !strchr(".+", text[2 + digits]))
        return false;
    *out = (int)strtol(text + 2, nullptr, 10);
    return true;
}

int target_get_default_lnc(const struct target *target, int release)
{
    /* On trn3 the default was 1 in 2.24. The documentation of 2.28 is the first to specify 2. */
    return target->generation == TARGET_TRN3 && release < 28 ? 1 : target->default_lnc;
}

[[nodiscard]] static bool find_target(const char *name, struct target *out, struct nx_error *error)
{
    if (target_find_by_name(name, out))
        return true;
    char display_name[64];
    nx_escape_text(display_name, sizeof display_name, name, strlen(name));
    nx_fail(error, "unknown target '%s'", display_name);
    return nx_set_hint(error, "choose %s", primary_targets);
}

bool target_select(const char *name, const char *arch, struct target *out, struct nx_error *error)
{
    if (!name && !arch) {
        nx_fail(error, "the following arguments are required: --target");
        return nx_set_hint(error, "add --target with %s", primary_targets);
    }
    struct target target = {0}, arch_target = {0};
    if (!find_target(name ? name : arch, &target, error) ||
        !find_target(arch ? arch : name, &arch_target, error))
        return false;
    if (target.generation != arch_target.generation) {
        nx_fail(error, "--target %s is NeuronCore v%d, but --arch %s is v%d", target.name,
                target.generation, arch_target.name, arch_target.generation);
        return nx_set_hint(error, "omit --arch: it is derived from --target");
    }
    if (target.core_memory == 0) {
        nx_fail(error, "neuronx-cc has no code generator for target %s", target.name);
        if (target.generation == TARGET_INF1)
            return nx_set_hint(error, "use neuron-cc for Inf1, or choose %s", primary_targets);
        return nx_set_hint(error, "choose %s", primary_targets);
    }
    *out = target;
    return true;
}

bool target_select_lnc(const struct target *target, const int64_t *requested, int *out,
                       struct nx_error *error)
{
    int64_t lnc = requested ? *requested : target->default_lnc;
    if (lnc < 1 || lnc > target->max_lnc) {
        nx_fail(error, "--logical-nc-config is %" PRId64 ", but %s allows %s", lnc, target->name,
                target->max_lnc > 1 ? "1 or 2" : "only 1");
        error->code = "NCC_EARG001";
        return nx_set_hint(error, "omit --logical-nc-config to use the target's default");
    }
    *out = (int)lnc;
    return true;
}

static unsigned find_downcast(const char *item, size_t length)
{
    for (size_t i = 0; i < NX_COUNT(downcasts); i++)
        if (strlen(downcasts[i].name) == length && memcmp(downcasts[i].name, item, length) == 0)
            return downcasts[i].bit;
    return 0;
}

bool target_parse_downcasts(const char *text, unsigned *forbidden, struct nx_error *error)
{
    const unsigned all_downcasts = (1U << NX_COUNT(downcasts)) - 1;
    if (strcmp(text, "default") == 0 || strcmp(text, "all") == 0) {
        *forbidden = 0;
        return true;
    }
    unsigned allowed = 0;
    for (const char *item = strcmp(text, "none") == 0 ? nullptr : text; item;) {
        size_t length = strcspn(item, ",");
        unsigned bit = find_downcast(item, length);
        if (!bit) {
            char display_name[64];
            nx_escape_text(display_name, sizeof display_name, item, length);
            return nx_fail(error,
                           "argument --implicit-integer-downcast: invalid choice: '%s' (choose "
                           "from default, all, none, or a comma list of dot, scatter, all_reduce, "
                           "reduce_scatter, pow)",
                           display_name);
        }
        allowed |= bit;
        item = item[length] ? item + length + 1 : nullptr;
    }
    *forbidden = all_downcasts & ~allowed;
    return true;
}
