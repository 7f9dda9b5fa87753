/* The options of `compile`, as one typed struct.
 *
 * compile_options_parse() or compile_options_parse_arguments() parses the arguments.
 * compile_options_resolve() then selects the back end, validates the flags and computes the derived
 * fields. Warnings and errors are collected in `messages`. No function here prints or writes files,
 * and all memory belongs to the arena. */
#pragma once

#include "base/list.h"
#include "compile_options/flags.h"
#include "compile_options/jobs.h"
#include "target/target.h"

#include <jansson.h>

enum compile_message_severity {
    COMPILE_MESSAGE_NOTE,
    COMPILE_MESSAGE_WARNING,
    COMPILE_MESSAGE_ERROR
};

struct compile_message {
    enum compile_message_severity severity;
    const char *code, *text, *hint; /* `code` and `hint` may be NULL */
};

/* One flag with its values, or one positional, as it was typed. */
struct compile_flag_use {
    const char *name; /* the canonical name; NULL for an unknown flag or a positional */
    bool positional;
    unsigned traits;                 /* enum compile_flag_trait */
    struct nx_string_list arguments; /* such as "--lnc" "2" */
    struct nx_string_list values;    /* such as "2"; empty for a switch or an unknown flag */
};

enum compile_cast_scope { COMPILE_CAST_NONE, COMPILE_CAST_MATMULT, COMPILE_CAST_ALL };
enum compile_cast_format {
    COMPILE_FORMAT_BF16,
    COMPILE_FORMAT_FP16,
    COMPILE_FORMAT_TF32,
    COMPILE_FORMAT_FP8_E4M3,
    COMPILE_FORMAT_FP32
};

/* The combined effect of --auto-cast, --fast-math and --fp32-cast, after applying their
 * precedence. */
struct compile_precision {
    enum compile_cast_scope scope;
    enum compile_cast_format format;
    enum compile_cast_format transpose_format; /* COMPILE_FORMAT_FP32 if transposes are lossless */
    bool saturate_infinity;                    /* requested, and supported by the target */
    bool casts_highest_precision;              /* the release ignores a dot's precision=HIGHEST */
};

/* --internal-inject-error. */
enum fault_kind { FAULT_NONE, FAULT_ERROR, FAULT_ABORT, FAULT_SEGV, FAULT_KILL, FAULT_HANG };

struct compile_fault {
    enum fault_kind kind;
    enum job_id job;
};

struct compile_options {
    struct nx_arena *arena;
    struct compile_flags flags; /* as parsed; after compile_options_resolve(), as derived */
    struct nx_string_list positionals;
    NX_LIST(struct compile_flag_use) uses; /* in command-line order, including driver flags */

    NX_LIST(struct compile_message) messages;
    int status; /* the exit status for the first error, or 0 */

    /* compile_options_resolve() sets the remaining fields. */
    const char *vendor; /* AWS's compiler, or NULL for the host back end */
    const char *model;  /* NULL if none is named */
    NX_LIST(enum job_id) jobs;
    struct target_options target; /* `lnc` is 0 if the target is unknown to nxcc */
    struct compile_precision precision;
    int optimization_level;               /* 0 to 2 */
    unsigned max_threads;                 /* 0 for no limit */
    struct nx_string_list skipped_passes; /* one name each */
    bool skip_target_check;
    struct compile_fault fault;

    struct compile_options_state *state; /* private */
};

/* ---- Parsing ---- */

/* Parses a complete command line, such as the host's `argv`. `info` is
 * compile_options_command_info, or another command's table that includes its rows. */
struct compile_options *compile_options_parse(struct nx_arena *arena,
                                              const struct nxcc_command_info *info, int argc,
                                              const char *const *argv);
/* Parses the `arguments` that would follow `nxcc compile`, including driver flags. */
struct compile_options *compile_options_parse_arguments(struct nx_arena *arena,
                                                        struct nx_string_list arguments);

/* ---- Resolution ---- */

enum compile_options_purpose {
    OPTIONS_FOR_COMPILE,
    OPTIONS_FOR_COMPILE_WITHOUT_MODEL, /* flags only: the caller supplies the models */
    OPTIONS_FOR_CHECK,   /* no back end is selected, and any number of models is allowed */
    OPTIONS_FOR_COMPARE, /* no back end or job is selected, and the positionals are not read */
};

struct compile_options_context {
    enum compile_options_purpose purpose;
    const char *vendor; /* the path found for flags.vendor_cc, or NULL */
    bool needs_vendor;  /* --backend=auto may not fall back on the host */
};

/* Returns true if the caller must search for AWS's compiler before compile_options_resolve(). */
bool compile_options_may_use_vendor(const struct compile_options *options);
/* Returns false if `messages` has an error. With the vendor back end, an unknown flag or a rule
 * violation is only a warning, since nxcc's flag table may be older than AWS's compiler. */
[[nodiscard]] bool compile_options_resolve(struct compile_options *options,
                                           struct compile_options_context context);

/* ---- Queries. `field` points into options->flags. ---- */

/* Returns true if the flag has a value: explicit, from the environment, default or derived. */
bool compile_options_is_set(const struct compile_options *options, const void *field);
/* Returns the 1-based argv index of the flag's last use, or 0 if it is not on the command line. */
int compile_options_get_position(const struct compile_options *options, const void *field);

bool compile_options_has_job(const struct compile_options *options, enum job_id job);
/* Returns true if --skip-pass names `pass`. */
bool compile_options_is_pass_skipped(const struct compile_options *options, const char *pass);
/* Returns true if --internal-suppress-error covers `code`, which may be NULL. */
bool compile_options_is_error_suppressed(const struct compile_options *options, const char *code);
/* Returns true if either debug mode is enabled. */
bool compile_options_is_debug_mode(const struct compile_options *options);

/* Returns the path within `value`, a value of the COMPILE_FLAG_READS_FILE flag `use`: the MODEL of
 * --kernel NAME=MODEL, and otherwise all of `value`. */
const char *compile_options_find_path(const struct compile_flag_use *use, const char *value);
/* Returns `value` with that path made absolute, or `value` itself if the path does not exist. */
const char *compile_options_make_path_absolute(struct nx_arena *arena,
                                               const struct compile_flag_use *use,
                                               const char *value);
/* Returns the arguments of `use`, with the paths of its input files made absolute. */
struct nx_string_list compile_options_resolve_input_paths(struct nx_arena *arena,
                                                          const struct compile_flag_use *use);

/* Returns the original arguments from argv[1] on, including "compile", without the flags that have
 * any of `traits`. items[count] is NULL. */
struct nx_string_list compile_options_filter_arguments(const struct compile_options *options,
                                                       unsigned traits);
/* Returns the argv for AWS's compiler. items[count] is NULL. */
struct nx_string_list compile_options_build_vendor_argv(const struct compile_options *options);

/* ---- JSON serialization. The arena owns the results. ---- */

/* Returns {NAME: {"value": ..., "origin": ..., "reason": ...}} for every flag. */
json_t *compile_options_to_json(const struct compile_options *options);
/* Returns {NAME: value} for the flags that have all of `traits` and are not
 * COMPILE_FLAG_UNRECORDED. The result contains no paths. */
json_t *compile_options_build_record(const struct compile_options *options, unsigned traits);
