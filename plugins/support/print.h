/* Selects the format of a report, and prints it with detection of write errors. */
#pragma once

#include "support/command.h"

#include <jansson.h>

/* Returns the value of --format, or "json" for --json. Fails if the two flags contradict. */
[[nodiscard]] const char *command_read_format(struct command *command, struct nx_error *error);
/* Prints `document`, and flushes. */
[[nodiscard]] bool print_document(struct nx_bytes document, struct nx_error *error);
/* Fails if anything printed so far could not be written. */
[[nodiscard]] bool flush_standard_output(struct nx_error *error);
/* Prints `report`, flushes, and releases it. */
[[nodiscard]] bool print_json_report(json_t *report, struct nx_error *error);
