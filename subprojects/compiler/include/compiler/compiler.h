/* The host compiler, as stages that a caller takes in order:
 *
 *     import_load_module, front_check_*  ->  compiler_lower  ->  compiler_plan  ->  compiler_pack
 *
 * Each changes the module in place. engine/engine.h loads the result, and compare/compare.h
 * checks it against the model. */
#pragma once

#include "base/string_list.h"
#include "compiler/passes.h"
#include "import/import.h"
#include "neff/host.h"
#include "runtime/runtime.h"

/* The zero value compiles at -O0, with no casts and no observer. */
struct compiler_options {
    /* The level, the precision, and the observer of every stage. */
    struct opt_settings passes;
    struct nx_string_list skipped_passes;
    const char *model; /* its path, for messages; may be NULL */

    /* If set, sees the module after each pass, and the module is then verified. */
    bool (*after_pass)(void *context, size_t index, const char *name, struct nx_error *error);
    void *context;

    bool trusts_passes; /* plan without verifying the lowered module */
    bool keeps_order;   /* plan without scheduling */
    enum rt_allocator allocator;

    unsigned threads; /* 0 for no limit */
    bool uncompressed;
};

/* Runs the passes, and fails unless the executor can run the result. */
[[nodiscard]] bool compiler_lower(struct hlo_module *module, const struct compiler_options *options,
                                  struct nx_error *error);
/* Verifies the output of the stage `after`. A failure is an internal error. */
[[nodiscard]] bool compiler_verify(const struct hlo_module *module, const char *after,
                                   const struct compiler_options *options, struct nx_error *error);

/* Reorders the instructions of `module` to shorten the live ranges of their values. */
void compiler_schedule(struct hlo_module *module);
/* Schedules a lowered module and places its buffers, in an arena of `arena_bytes`. */
[[nodiscard]] bool compiler_plan(struct hlo_module *module, const struct compiler_options *options,
                                 size_t *arena_bytes, struct nx_error *error);
/* Prepares every kernel of a planned module, and sets `working_bytes` to the workspace size. */
[[nodiscard]] bool compiler_try_loading(const struct hlo_module *module,
                                        const struct compiler_options *options,
                                        size_t *working_bytes, struct nx_error *error);

/* What a NEFF records about the compile that made it. */
struct compiler_record {
    const char *settings; /* the text of a JSON object */
    const char *tool_version;
    size_t arena_bytes;
    struct nx_bytes program; /* hlo_write_program() of the module, or empty to encode it */
};

/* The NEFF of a planned module, for neff_host_to_output() or neff_host_to_bytes(). */
struct neff_host compiler_pack(const struct hlo_module *module,
                               const struct compiler_options *options,
                               struct compiler_record record);
/* A binary module with the signature of `module`, whose one custom call holds `neff`. */
struct nx_bytes compiler_wrap(const struct hlo_module *module, struct nx_bytes neff);
