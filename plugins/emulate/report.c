#include "report.h"

#include "emulator/workspace.h"
#include "support/annotations.h"
#include "support/page/page.h"
#include "support/print.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static bool has_format(const struct summary_writer *writer, const char *format)
{
    return strcmp(writer->format, format) == 0;
}

/* Returns the first argument that is a file, as in "python train.py", or else the program. */
static const char *find_script_path(struct nx_string_list argv)
{
    struct stat status;
    for (size_t i = 1; i < argv.count; i++)
        if (stat(argv.items[i], &status) == 0 && S_ISREG(status.st_mode))
            return argv.items[i];
    return argv.items[0];
}

bool open_summary_writer(struct command *command, struct nx_string_list argv,
                         struct summary_writer *out, struct nx_error *error)
{
    const char *path = command_get_value(command, "summary")->text;
    *out = (struct summary_writer){.format = command_get_value(command, "format")->text,
                                   .script_path = find_script_path(argv),
                                   .saved_stdout = -1};
    if (path) {
        out->format = out->format ? out->format : "json";
        out->output = command_open_output(command, path, error);
        return out->output != nullptr;
    }
    if (!out->format || has_format(out, "text")) /* stderr always gets the text */
        out->format = nullptr;
    if (!out->format || has_format(out, "github"))
        return true;
    out->saved_stdout = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    return (out->saved_stdout >= 0 && dup2(STDERR_FILENO, STDOUT_FILENO) >= 0) ||
           nx_fail_errno(error, errno, "cannot redirect standard output");
}

static struct nx_bytes render_summary(struct nx_arena *arena, const struct summary_writer *writer,
                                      const json_t *summary)
{
    if (has_format(writer, "json"))
        return nx_json_format_document(arena, summary);
    if (has_format(writer, "html"))
        return render_page(arena, "emulation", summary);
    if (has_format(writer, "text")) {
        const char *text = emulator_format_summary(arena, summary);
        return (struct nx_bytes){(const uint8_t *)text, strlen(text)};
    }
    struct annotations annotations = {};
    collect_annotations(arena, summary, writer->script_path, &annotations);
    return has_format(writer, "sarif") ? format_sarif_log(arena, annotations)
                                       : format_github_annotations(arena, annotations);
}

bool write_summary(struct nx_arena *arena, const struct summary_writer *writer,
                   const json_t *summary, struct nx_error *error)
{
    if (!writer->format)
        return true;
    struct nx_bytes document = render_summary(arena, writer, summary);
    if (writer->output)
        return nx_output_write(writer->output, document.data, document.size, error) &&
               nx_output_commit(writer->output, error);
    if (writer->saved_stdout >= 0) {
        if (dup2(writer->saved_stdout, STDOUT_FILENO) < 0)
            return nx_fail_errno(error, errno, "cannot restore standard output");
        close(writer->saved_stdout);
    } else if (document.size > 0) {
        putchar('\n'); /* an annotation must start a line, and the program may not have ended one */
    }
    return print_document(document, error);
}
