/* The reader of HloModuleProto in protobuf's text format. */
#include "fuzz.h"
#include "round_trip.h"

#include <stdlib.h>
#include <string.h>

/* The prefix selects this reader, whatever the mutated input starts with. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char prefix[] = "id: 0\n";
    size_t prefix_size = sizeof prefix - 1;
    uint8_t *text = malloc(prefix_size + size);
    if (!text)
        return 0;
    memcpy(text, prefix, prefix_size);
    if (size > 0)
        memcpy(text + prefix_size, data, size);
    check_round_trip((struct nx_bytes){text, prefix_size + size});
    free(text);
    return 0;
}
