/* Rejects malformed shardings, which would give a wrong rank count and wrong sizes for each rank.
 */
#include "format/replica_groups.h"
#include "hlo/frontend.h"
#include "hlo/sharding.h"

#include <string.h>

static bool is_valid_sharding(const struct hlo_sharding *sharding)
{
    for (size_t i = 0; i < sharding->leaves.count; i++)
        if (!is_valid_sharding(&sharding->leaves.items[i]))
            return false;
    if (sharding->kind != HLO_SHARDING_TILED)
        return true;
    int64_t device_count = hlo_count_tiles(&(struct hlo_tiling){.tile_counts = sharding->grid});
    if (device_count == 0 || sharding->last_kinds.count > sharding->grid.count)
        return false;
    struct nx_error ignored;
    return sharding->devices.dims.count == 0
               ? sharding->devices.ids.count == (size_t)device_count
               : hlo_check_arrangement(&sharding->devices, device_count, &ignored);
}

/* Returns the text of the instruction's malformed sharding, or NULL. */
static const char *find_malformed_sharding(struct nx_arena *scratch,
                                           const struct hlo_module *module,
                                           const struct hlo_instruction *instruction)
{
    struct nx_bytes text = hlo_get_bytes(instruction, HLO_ATTR_SHARDING);
    struct hlo_sharding sharding;
    if (text.size > 0 &&
        !(hlo_parse_sharding(scratch, text, &sharding) && is_valid_sharding(&sharding)))
        return hlo_get_string(instruction, HLO_ATTR_SHARDING);
    if (!hlo_get_module_frontend_attribute(module, "xla.sdy.meshes"))
        return nullptr;
    static const char *const keys[] = {"xla.sdy.sharding", "xla.sdy.in_shardings",
                                       "xla.sdy.out_shardings"};
    for (size_t i = 0; i < NX_COUNT(keys); i++) {
        const char *shardy = hlo_get_frontend_attribute(instruction, keys[i]);
        if (shardy && !strstr(shardy, "<[]>") &&
            hlo_parse_shardy_tilings(scratch, module, shardy, nullptr).count == 0)
            return shardy;
    }
    return nullptr;
}

bool hlo_check_shardings(const struct hlo_module *module, struct nx_error *error)
{
    for (size_t c = 0; c < module->computations.count; c++) {
        const struct hlo_computation *computation = module->computations.items[c];
        for (size_t i = 0; i < computation->instructions.count; i++) {
            const struct hlo_instruction *instruction = computation->instructions.items[i];
            if (instruction->attribute_count == 0)
                continue;
            struct nx_arena *scratch = nx_arena_new(module->arena);
            const char *text = find_malformed_sharding(scratch, module, instruction);
            nx_arena_free(scratch);
            if (!text)
                continue;
            nx_fail(error, "%s: cannot parse the sharding %s",
                    hlo_describe_instruction(module->arena, instruction),
                    hlo_quote_text(module->arena,
                                   (struct nx_bytes){(const uint8_t *)text, strlen(text)}));
            return nx_set_hint(error,
                               "correct its syntax, mesh and device list; if a newer XLA wrote "
                               "it, upgrade nxcc");
        }
    }
    return true;
}
