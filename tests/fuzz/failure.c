/* Classifies the input as the stderr of AWS's compiler, and then as its log. */
#include "fuzz.h"

#include "base/list.h"
#include "vendor/failure.h"

#include <stdlib.h>
#include <string.h>

static void check_classification(struct nx_arena *arena,
                                 struct failure_compiler_output compiler_output)
{
    struct failure failure = failure_classify(arena, compiler_output);
    const char *texts[] = {failure.code, failure.message, failure.job,
                           failure.pass, failure.subject, failure.signature};
    for (size_t i = 0; i < NX_COUNT(texts); i++)
        if (texts[i] && strcmp(nx_make_printable(arena, texts[i]), texts[i]) != 0)
            abort();
    if (!*failure.signature || !failure.retry_reason)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct nx_arena *arena = nx_arena_new(nullptr);
    check_classification(arena, (struct failure_compiler_output){.errors = {data, size}});
    check_classification(arena,
                         (struct failure_compiler_output){.log = {data, size}, .status = 134});
    nx_arena_free(arena);
    return 0;
}
