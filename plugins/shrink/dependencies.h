/* The inputs that an attempt's result depends on, besides the candidate and the flags. */
#pragma once

#include "test_case.h"
#include "vendor/cache_key.h"

struct dependencies {
    /* The files that the test command, the compiler, the flags or the model name. Some may not
     * exist. */
    struct cache_fingerprints files;
    /* The nxcc version, the test command, the programs' paths and the variables of a cache key. */
    struct nx_string_list settings;
    const char *vendor_version; /* NULL unless dependencies_identify_compiler() got one */
    /* The lists may be incomplete: a shell command or script can read any file or variable. */
    bool is_incomplete;
};

/* Lists the dependencies, and declares the files as inputs. Only test_case->model must be set. */
struct dependencies dependencies_collect(struct command *command,
                                         const struct test_case *test_case);
/* Adds the output of `vendor --version`, which runs in `directory`, and the identity that the
 * cache would use. */
void dependencies_identify_compiler(struct command *command, const char *vendor,
                                    const char *directory, struct dependencies *dependencies);
