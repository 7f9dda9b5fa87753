/* Selects the cores that a process sees, as AWS's runtime does. */
#include "base/number.h"
#include "internal.h"

#include <ctype.h>

#define VISIBLE_CORES_VARIABLE "NEURON_RT_VISIBLE_CORES"
#define CORE_COUNT_VARIABLE "NEURON_RT_NUM_CORES"

struct core_ids {
    size_t *items;
    size_t count, capacity;
};

size_t emulator_get_chip_core_count(const struct target *target, int lnc)
{
    return (size_t)((target->generation == TARGET_TRN1 ? 2 : 8) / lnc);
}

static size_t get_instance_chip_count()
{
    static const struct {
        const char *name;
        size_t chip_count;
    } instances[] = {
        {"inf2.24xlarge", 6},   {"inf2.48xlarge", 12}, {"trn1.32xlarge", 16},
        {"trn1n.32xlarge", 16}, {"trn2.48xlarge", 16},
    };
    const char *name = get_variable("NEURON_RT_FAKE_INSTANCE_TYPE");
    for (size_t i = 0; name && i < NX_COUNT(instances); i++)
        if (strcmp(name, instances[i].name) == 0)
            return instances[i].chip_count;
    return 1;
}

/* Parses an integer up to EMULATOR_MAX_CORE_COUNT, and advances `text` past it and any spaces. */
[[nodiscard]] static bool parse_number(const char **text, size_t *number)
{
    *text += strspn(*text, " ");
    if (!isdigit((unsigned char)**text))
        return false;
    char *end;
    *number = strtoul(*text, &end, 10);
    *text = end + strspn(end, " ");
    return *number <= EMULATOR_MAX_CORE_COUNT;
}

/* Parses a list such as "0-3,6" into ascending ids without duplicates. */
[[nodiscard]] static bool parse_core_list(struct nx_arena *arena, const char *text,
                                          struct core_ids *ids)
{
    bool is_listed[EMULATOR_MAX_CORE_COUNT] = {};
    for (;; text++) {
        size_t first, last;
        if (!parse_number(&text, &first))
            return false;
        last = first;
        if (*text == '-') {
            text++;
            if (!parse_number(&text, &last))
                return false;
        }
        if (last < first || last >= EMULATOR_MAX_CORE_COUNT)
            return false;
        for (size_t id = first; id <= last; id++)
            is_listed[id] = true;
        if (*text != ',')
            break;
    }
    for (size_t id = 0; id < EMULATOR_MAX_CORE_COUNT; id++)
        if (is_listed[id])
            NX_PUSH(arena, ids, id);
    return !*text;
}

[[nodiscard]] static bool select_cores(struct nx_arena *arena, size_t default_count,
                                       struct core_ids *ids, struct nx_error *error)
{
    const char *list = get_variable(VISIBLE_CORES_VARIABLE);
    if (list)
        return parse_core_list(arena, list, ids) ||
               nx_fail(error, "%s is '%.200s', but must list core ids below %zu, such as 0-3,6",
                       VISIBLE_CORES_VARIABLE, nx_make_printable(arena, list),
                       EMULATOR_MAX_CORE_COUNT);
    const char *count_text = get_variable(CORE_COUNT_VARIABLE), *end = count_text;
    size_t count = default_count;
    if (count_text && (!parse_number(&end, &count) || *end || count == 0))
        return nx_fail(error, CORE_COUNT_VARIABLE " is '%.200s', but must be from 1 to %zu",
                       nx_make_printable(arena, count_text), EMULATOR_MAX_CORE_COUNT);
    for (size_t id = 0; id < count; id++)
        NX_PUSH(arena, ids, id);
    return true;
}

bool emulator_build_topology(struct nx_arena *arena, const struct target_options *target,
                             size_t total_core_count, struct emulator_topology *topology,
                             struct nx_error *error)
{
    size_t machine_core_count = total_core_count;
    if (machine_core_count == 0)
        machine_core_count =
            emulator_get_chip_core_count(&target->target, target->lnc) * get_instance_chip_count();
    struct core_ids ids = {};
    if (!select_cores(arena, machine_core_count, &ids, error))
        return false;
    size_t required_count = ids.count ? ids.items[ids.count - 1] + 1 : 0;
    if (total_core_count && required_count > total_core_count) {
        nx_fail(error, "%s needs %zu cores, but the emulated machine has %zu",
                get_variable(VISIBLE_CORES_VARIABLE) ? VISIBLE_CORES_VARIABLE : CORE_COUNT_VARIABLE,
                required_count, total_core_count);
        return nx_set_hint(error, "pass --cores %zu to `nxcc emulate`", required_count);
    }
    *topology = (struct emulator_topology){
        .target = target->target,
        .lnc = target->lnc,
        .core_memory_bytes = target->target.core_memory,
        .total_core_count = NX_MAX(machine_core_count, required_count),
        .core_count = ids.count,
        .core_ids = ids.items,
    };
    return true;
}
