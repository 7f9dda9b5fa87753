/* The reader of MLIR text, and the lowering behind it. */
#include "fuzz.h"
#include "import/stablehlo.h"
#include "round_trip.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct nx_bytes bytes = {data, size};
    if (size > 0 && stablehlo_text_reader.match(nullptr, bytes) == HLO_MATCH_YES)
        check_round_trip(bytes);
    return 0;
}
