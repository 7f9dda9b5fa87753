/* The reader of HLO text, in any encoding, and the recognition of other text. */
#include "fuzz.h"
#include "round_trip.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check_round_trip((struct nx_bytes){data, size});
    return 0;
}
