/* Resolves the input, one argument for each line, for each back end and for `check`. */
#include "fuzz.h"

#include "base/json.h"
#include "compile_options/options.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct compile_options_context contexts[] = {
        {.purpose = OPTIONS_FOR_COMPILE},
        {.purpose = OPTIONS_FOR_COMPILE, .vendor = "neuronx-cc"},
        {.purpose = OPTIONS_FOR_CHECK},
    };
    struct nx_arena *arena = nx_arena_new(nullptr);
    struct nx_string_list arguments =
        nx_split_string(arena, nx_strndup(arena, (const char *)data, size), "\n");
    for (size_t i = 0; i < NX_COUNT(contexts); i++) {
        struct compile_options *request = compile_options_parse_arguments(arena, arguments);
        if (compile_options_resolve(request, contexts[i]) != (request->status == 0))
            abort();
        compile_options_to_json(request);
        compile_options_filter_arguments(request, COMPILE_FLAG_NOT_IN_CACHE_KEY);
        if (strchr(nx_json_format_line(arena, compile_options_build_record(request, 0)), '/'))
            abort();
    }
    nx_arena_free(arena);
    return 0;
}
