/* Brief warnings for the target's findings in a model. `check` prints the full report. */
#pragma once

#include "compile.h"
#include "hlo/ir.h"

/* Prints the findings for a verified `module` as warnings. Returns the number with error
 * severity. */
size_t report_findings(struct command *command, const struct compile_options *request,
                       const struct hlo_module *module);
