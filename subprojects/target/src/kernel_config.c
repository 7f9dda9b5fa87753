#include "target/kernel_config.h"

#include "rules/config.h"

#include <nettle/base64.h>
#include <string.h>

bool target_is_kernel_call(const struct hlo_instruction *instruction)
{
    return instruction->opcode == HLO_CUSTOM_CALL &&
           strcmp(hlo_get_string(instruction, HLO_ATTR_CUSTOM_CALL_TARGET),
                  "AwsNeuronCustomNativeKernel") == 0;
}

const json_t *target_decode_kernel_config(struct nx_arena *arena,
                                          const struct hlo_instruction *call)
{
    struct nx_bytes encoded = hlo_get_bytes(call, HLO_ATTR_BACKEND_CONFIG);
    size_t size = BASE64_DECODE_LENGTH(encoded.size);
    uint8_t *decoded = NX_NEW(arena, uint8_t, size + 1);
    struct base64_decode_ctx base64;
    base64_decode_init(&base64);
    return base64_decode_update(&base64, &size, decoded, encoded.size, (const char *)encoded.data)
               ? config_parse(arena, (struct nx_bytes){decoded, size})
               : nullptr;
}
