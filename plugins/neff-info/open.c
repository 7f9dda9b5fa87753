/* wrapped_neff.hlo is binary HLO in which the backend_config of a custom call is the NEFF. */
#include "open.h"

#include "hlo/io.h"
#include "hlo/reader.h"

#include <string.h>

static bool may_be_neff_or_wrapper(struct nx_arena *arena, struct nx_bytes prefix)
{
    return neff_is_possible_prefix(arena, prefix) ||
           hlo_binary_reader.match(arena, prefix) != HLO_MATCH_NO;
}

[[nodiscard]] static bool unwrap_neff(struct nx_arena *arena, const char *name,
                                      struct nx_bytes *bytes, struct nx_error *error)
{
    const struct hlo_module *module = hlo_read_binary(arena, *bytes, name, error);
    if (!module)
        return false;
    size_t neff_count = 0;
    for (size_t i = 0; i < module->entry->instructions.count; i++) {
        const struct hlo_instruction *instruction = module->entry->instructions.items[i];
        if (strcmp(hlo_get_string(instruction, HLO_ATTR_CUSTOM_CALL_TARGET), "AwsNeuronNeff") ==
            0) {
            *bytes = hlo_get_bytes(instruction, HLO_ATTR_BACKEND_CONFIG);
            neff_count++;
        }
    }
    if (neff_count == 1)
        return true;
    nx_fail(error,
            "%s is not a NEFF: it is HLO with %zu AwsNeuronNeff calls, and a wrapped NEFF has one",
            name, neff_count);
    return nx_set_hint(error, "`nxcc show` prints a model, and `nxcc compile` builds its NEFF");
}

bool open_neff_or_wrapper(struct nx_arena *arena, const char *path, struct neff *out,
                          struct nx_error *error)
{
    struct nx_bytes bytes;
    if (!nx_file_read_if(arena, path, NEFF_MAX_FILE_BYTES, may_be_neff_or_wrapper, &bytes, error))
        return false;
    bool is_hlo = bytes.size > 0 && hlo_binary_reader.match(arena, bytes) == HLO_MATCH_YES;
    return (!is_hlo || unwrap_neff(arena, nx_make_printable(arena, path), &bytes, error)) &&
           neff_open(arena, bytes, path, out, error);
}
