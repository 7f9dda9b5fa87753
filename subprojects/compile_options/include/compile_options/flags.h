/* The flags of `compile`: the columns of their table, and the struct that holds their values. */
#pragma once

#include "base/string_list.h"

#include <nxcc/plugin.h>

enum compile_flag_trait {
    COMPILE_FLAG_NXCC_ONLY = 1 << 0, /* never forwarded to AWS's compiler */
    COMPILE_FLAG_UNRECORDED =
        1 << 1, /* depends on the machine, the time or a path: not in a NEFF */
    COMPILE_FLAG_NOT_IN_CACHE_KEY = 1 << 2, /* cannot affect the output of AWS's compiler */
    COMPILE_FLAG_AFFECTS_CHECK = 1 << 3,    /* can affect the result of `check` */
    COMPILE_FLAG_READS_FILE = 1 << 4, /* the values are input paths; --io-config may also be JSON */
    COMPILE_FLAG_WRITES_FILE = 1 << 5, /* the value is the path of an output file or directory */
    COMPILE_FLAG_OPTION_STRING =
        1 << 6, /* the value is an option string for a vendor compiler stage */
    COMPILE_FLAG_AFFECTS_LOWERING =
        1 << 7, /* affects the lowered module; a resumed run must repeat it */
    COMPILE_FLAG_AFFECTS_PLANNING =
        1 << 8, /* affects the planned module; a resumed run must repeat it */
    COMPILE_FLAG_RESOURCE_LIMIT = 1 << 9,   /* the value is a time or memory limit */
    COMPILE_FLAG_SELECTS_BACKEND = 1 << 10, /* chooses the back end or its executable */
    COMPILE_FLAG_RUN_CONTROL =
        1 << 11, /* controls how nxcc runs or reports, so `shrink` overrides it */
    COMPILE_FLAG_REQUIRED = 1 << 12, /* AWS's compiler requires it, so `shrink` never removes it */
    COMPILE_FLAG_SHARED_DIRECTORY = 1 << 13, /* names a directory that concurrent compiles share */
};

/* The value of a flag whose argument is optional. */
struct compile_optional_value {
    bool enabled;
    const char *keyword; /* NULL if the argument is absent, a number or a boolean */
};

/* A flag that is unset and has no default is 0, NULL or empty. */
#define COMPILE_FLAG_TYPE_BOOL bool
#define COMPILE_FLAG_TYPE_INT int64_t
#define COMPILE_FLAG_TYPE_FLOAT double
#define COMPILE_FLAG_TYPE_STRING const char *
#define COMPILE_FLAG_TYPE_PATH const char *
#define COMPILE_FLAG_TYPE_ENUM const char *
#define COMPILE_FLAG_TYPE_STRINGS struct nx_string_list /* one for each use */
#define COMPILE_FLAG_TYPE_LIST struct nx_string_list
#define COMPILE_FLAG_TYPE_ENUM_LIST struct nx_string_list
#define COMPILE_FLAG_TYPE_OPTIONAL_VALUE struct compile_optional_value

struct compile_flags {
#define FIELD(type, field, ...) COMPILE_FLAG_TYPE_##type field;
#define EXTRA FIELD
#define ROW(...)
#include "compile_options/flags.def"
#undef FIELD
#undef EXTRA
#undef ROW
};

enum {
    COMPILE_FLAG_COUNT = 0
#define FIELD(...) +1 /* NOLINT(bugprone-macro-parentheses) */
#define ROW FIELD
#define EXTRA(...)
#include "compile_options/flags.def"
#undef FIELD
#undef EXTRA
#undef ROW
};

/* The table for the parser and the help. */
extern const struct nxcc_command_info compile_options_command_info;

/* Returns the traits of the `compile` or driver flag `name`, or 0 if there is no such flag. */
unsigned compile_options_get_flag_traits(const char *name);
