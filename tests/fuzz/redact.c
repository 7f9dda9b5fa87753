/* Redacts the input as a compiler's log, and checks that a private path after it does not survive.
 */
#include "fuzz.h"

#include "shrink/redact.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char last_line[] = "\n/home/a b/model.py:3", redacted_line[] = "\n<path>:3";
    struct nx_arena *arena = nx_arena_new(nullptr);
    struct nx_text log = nx_text_new(arena);
    nx_text_add_bytes(&log, data, size);
    nx_text_add(&log, last_line);
    struct nx_bytes result = redact_paths(
        arena, (struct nx_bytes){(const uint8_t *)log.data, log.size},
        nx_split_string(arena, "/home/a b,net.py", ","), nx_split_string(arena, "file.neff", ","));
    size_t length = strlen(redacted_line);
    if (result.size < length ||
        memcmp(result.data + result.size - length, redacted_line, length) != 0)
        abort();
    nx_arena_free(arena);
    return 0;
}
