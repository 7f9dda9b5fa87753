/* Diagnosis of a failure of AWS's compiler. */
#pragma once

#include "compile.h"
#include "hlo/ir.h"
#include "vendor/failure.h"

/* Classifies `compiler_output`, finds the instruction that it names, and passes the diagnosis to
 * the host, which prints and reports it when the command exits. */
struct failure explain_vendor_failure(struct command *command,
                                      const struct compile_options *request,
                                      struct failure_compiler_output compiler_output);
/* Returns a line of advice that names the largest tensors of the verified `module`, or NULL. */
const char *describe_largest_tensors(const struct hlo_module *module,
                                     const struct target_options *options);
/* Reads the model without verifying it. Returns NULL if it is unspecified, unreadable or a pipe. */
[[nodiscard]] struct hlo_module *
reread_model(struct nx_arena *arena, const struct compile_options *request, struct nx_error *error);
