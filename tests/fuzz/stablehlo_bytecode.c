/* The reader of MLIR bytecode: plain, as a portable artifact, and within jax.export's FlatBuffer.
 */
#include "fuzz.h"
#include "import/stablehlo.h"
#include "round_trip.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct nx_bytes bytes = {data, size};
    if (size > 0 && (stablehlo_bytecode_reader.match(nullptr, bytes) == HLO_MATCH_YES ||
                     stablehlo_export_reader.match(nullptr, bytes) == HLO_MATCH_YES))
        check_round_trip(bytes);
    return 0;
}
