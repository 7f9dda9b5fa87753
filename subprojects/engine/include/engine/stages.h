/* The stages of engine_compile(), for `nxcc compile`, which runs them as separate jobs. Unlike the
 * functions of engine.h, they allocate from the caller's arenas and need an enclosing
 * nx_run_guarded().
 */
#pragma once

#include "compile_options/options.h"
#include "compiler/compiler.h"

/* Fails if --skip-pass names a required pass. */
[[nodiscard]] bool engine_check_skipped_passes(const struct compile_options *request,
                                               struct nx_error *error);
/* Maps a resolved request to the compiler's options. `activity` may be null. */
struct compiler_options engine_get_compiler_options(const struct compile_options *request,
                                                    const struct nx_activity *activity);
/* Checks the size and the attributes of an imported module, and applies --ranks and --keep-f32
 * to it. */
[[nodiscard]] bool engine_admit_module(struct hlo_module *module,
                                       const struct compile_options *request,
                                       const struct nx_activity *activity, struct nx_error *error);
/* Checks the size of a lowered module, and calls compiler_plan(). */
[[nodiscard]] bool engine_plan_module(struct hlo_module *module,
                                      const struct compile_options *request,
                                      const struct compiler_options *options, size_t *arena_bytes,
                                      struct nx_error *error);
/* Returns the JSON text of the settings that a NEFF records. */
const char *engine_format_settings(const struct compile_options *request);
