/* `compile` as the neuronx-cc of a program under `nxcc emulate`. */
#pragma once

#include "compile_options/options.h"
#include "hlo/ir.h"
#include "support/command.h"

/* Parses the command line. In an emulation, the flags of `nxcc emulate` follow it. */
[[nodiscard]] struct compile_options *parse_request(struct command *command,
                                                    struct nx_error *error);
/* In an emulation, records `module` and its findings. Fails as emulator_record_graph() does, or if
 * the caller would store the NEFF in a cache that is not the emulation's. */
[[nodiscard]] bool record_emulated_graph(struct command *command,
                                         const struct compile_options *request,
                                         const struct hlo_module *module, struct nx_error *error);
