#include "print.h"

#include <errno.h>
#include <stdio.h>

const char *command_read_format(struct command *command, struct nx_error *error)
{
    const struct nxcc_value *format = command_get_value(command, "format");
    if (!command_get_value(command, "json")->integer)
        return format->text;
    if (format->origin != NXCC_ORIGIN_COMMAND_LINE || strcmp(format->text, "json") == 0)
        return "json";
    command_fail_usage(command, error, "--json contradicts --format %s", format->text);
    return nullptr;
}

bool print_document(struct nx_bytes document, struct nx_error *error)
{
    fwrite(document.data, 1, document.size, stdout);
    return flush_standard_output(error);
}

bool flush_standard_output(struct nx_error *error)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return true;
    nx_fail_errno(error, errno, "cannot write to standard output");
    clearerr(stdout); /* otherwise the driver reports the error again */
    return nx_set_hint(error,
                       "the output is incomplete; free disk space, or redirect it to another file");
}

bool print_json_report(json_t *report, struct nx_error *error)
{
    /* ASCII output prevents a name from sending a control sequence to the terminal. */
    bool dumped = json_dumpf(report, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII) == 0;
    putchar('\n');
    json_decref(report);
    return flush_standard_output(error) &&
           (dumped || nx_fail(error, "out of memory for the JSON report"));
}
