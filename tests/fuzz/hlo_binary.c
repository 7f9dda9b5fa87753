/* Fuzzes the reader of binary HLO. Skips HLO text, which has a separate target. */
#include "fuzz.h"
#include "round_trip.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char keyword[] = "HloModule";
    if (size == 0 || !memmem(data, size, keyword, strlen(keyword)))
        check_round_trip((struct nx_bytes){data, size});
    return 0;
}
