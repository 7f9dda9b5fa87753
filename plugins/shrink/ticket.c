/* Writes the archive for a ticket to AWS: the graph, the command, the versions, the log and, for a
 * mismatch, the arrays. No text in it has a path of the user's machine. */
#include "session.h"

#include "base/process.h"
#include "redact.h"

#include <archive.h>
#include <archive_entry.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define GRAPH_NAME "model.pb"

struct ticket {
    struct session *s;
    struct nx_arena *arena;
    struct nx_output *output;
    struct archive *archive;
    struct nx_string_list private_paths;
    struct nx_map *listed_paths; /* the set of `private_paths` */
    bool has_write_error;        /* `s->error` then has it */
};

/* ---- The archive ---- */

static la_ssize_t write_block(struct archive *, void *context, const void *bytes, size_t size)
{
    struct ticket *ticket = context;
    ticket->has_write_error |= !nx_output_write(ticket->output, bytes, size, ticket->s->error);
    return ticket->has_write_error ? ARCHIVE_FATAL : (la_ssize_t)size;
}

static void free_archive(void *archive)
{
    archive_write_fail(archive);
    archive_write_free(archive);
}

static bool report_archive_error(const struct ticket *ticket)
{
    if (!ticket->has_write_error)
        nx_fail(ticket->s->error, "cannot write %s: %s",
                nx_make_printable(ticket->arena, ticket->s->ticket_path),
                (ticket->archive ? archive_error_string(ticket->archive) : nullptr)
                    ?: "out of memory");
    return false;
}

[[nodiscard]] static bool open_archive(struct ticket *ticket)
{
    ticket->output = command_open_registered_output(ticket->s->command, ticket->s->ticket_path,
                                                    ticket->s->error);
    if (!ticket->output)
        return false;
    struct archive *archive = ticket->archive = archive_write_new();
    if (!archive)
        return report_archive_error(ticket);
    nx_arena_own(ticket->arena, free_archive, archive);
    return (archive_write_set_format_pax_restricted(archive) == ARCHIVE_OK &&
            archive_write_add_filter_gzip(archive) == ARCHIVE_OK &&
            archive_write_set_bytes_in_last_block(archive, 1) == ARCHIVE_OK &&
            archive_write_open(archive, ticket, nullptr, write_block, nullptr) == ARCHIVE_OK) ||
           report_archive_error(ticket);
}

[[nodiscard]] static bool add_member(struct ticket *ticket, const char *name, struct nx_bytes bytes)
{
    const char *path = nx_format(ticket->arena, "ticket/%s", name);
    struct archive_entry *entry = archive_entry_new();
    if (!entry)
        return report_archive_error(ticket);
    archive_entry_set_pathname(entry, path);
    archive_entry_set_size(entry, (la_int64_t)bytes.size);
    archive_entry_set_mode(entry, AE_IFREG | 0644);
    archive_entry_set_mtime(entry, time(nullptr), 0);
    bool succeeded = archive_write_header(ticket->archive, entry) == ARCHIVE_OK;
    archive_entry_free(entry);
    for (size_t offset = 0; succeeded && offset < bytes.size;) {
        la_ssize_t count =
            archive_write_data(ticket->archive, bytes.data + offset, bytes.size - offset);
        succeeded = count > 0;
        offset += (size_t)count;
    }
    return succeeded || report_archive_error(ticket);
}

/* ---- The members ---- */

static void add_private_path(struct ticket *ticket, const char *path)
{
    void **slot = path && strlen(path) > 1
                      ? nx_map_get_slot(ticket->listed_paths, path, strlen(path))
                      : nullptr;
    if (!slot || *slot)
        return;
    *slot = ticket;
    NX_PUSH(ticket->arena, &ticket->private_paths, path);
}

/* Lists the paths that may be relative or contain spaces, which redact_paths() cannot recognize. */
static void collect_private_paths(struct ticket *ticket, const struct hlo_module *model)
{
    const struct session *s = ticket->s;
    ticket->listed_paths = nx_map_new(ticket->arena);
    char *working_directory = getcwd(nullptr, 0);
    nx_arena_own(ticket->arena, free, working_directory);
    add_private_path(ticket, working_directory);
    add_private_path(ticket, getenv("HOME"));
    add_private_path(ticket, s->work_directory);
    add_private_path(ticket, make_absolute_path(ticket->arena, s->test_case.model));
    for (size_t i = 0; i < s->dependencies.files.count; i++)
        if (strchr(s->dependencies.files.items[i].path, '/'))
            add_private_path(ticket, s->dependencies.files.items[i].path);
    for (size_t c = 0; c < model->computations.count; c++) {
        const struct hlo_computation *computation = model->computations.items[c];
        for (size_t i = 0; i < computation->instructions.count; i++)
            for (const struct hlo_frame *frame =
                     computation->instructions.items[i]->origin->explicit_frame;
                 frame; frame = frame->parent)
                add_private_path(ticket, frame->location.file);
    }
}

[[nodiscard]] static bool add_text(struct ticket *ticket, const char *name, struct nx_bytes text)
{
    struct nx_string_list public_names =
        nx_split_string(ticket->arena, "candidate.pb file.neff log-neuron-cc.txt neuronx-cc", " ");
    return add_member(ticket, name,
                      redact_paths(ticket->arena, text, ticket->private_paths, public_names));
}

/* Adds the file at `path`, if it is a regular file. */
[[nodiscard]] static bool add_file(struct ticket *ticket, const char *name, const char *path,
                                   bool is_text)
{
    struct stat status;
    struct nx_bytes bytes;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return true;
    return nx_file_read(ticket->arena, path, UINT64_MAX, &bytes, ticket->s->error) &&
           (is_text ? add_text : add_member)(ticket, name, bytes);
}

[[nodiscard]] static bool add_readme(struct ticket *ticket)
{
    const struct session *s = ticket->s;
    struct nx_text text = nx_text_new(ticket->arena);
    nx_text_printf(
        &text, "command:   %s\nsignature: %s\ncompiler:  %s\n",
        nx_format_shell_command(ticket->arena, build_reproduction_command(s, GRAPH_NAME)),
        s->first.signature, s->dependencies.vendor_version ?: "unknown");
    if (s->mismatch.runtime_version)
        nx_text_printf(&text, "runtime:   %s\n", s->mismatch.runtime_version);
    nx_text_printf(&text,
                   "nxcc:      %s\n\n" GRAPH_NAME " is a binary HloModuleProto. "
                   "log-neuron-cc.txt is the log of its compile.\n",
                   s->command->host->version);
    if (s->mismatch.difference)
        nx_text_printf(
            &text,
            "With the arrays in inputs, the NEFF gives the arrays in device. The expected "
            "ones, computed on a CPU, are in host.\n%s\n",
            s->mismatch.difference);
    return add_text(ticket, "README.txt", (struct nx_bytes){(const uint8_t *)text.data, text.size});
}

bool write_ticket(struct session *s, const struct hlo_module *model)
{
    struct ticket ticket = {.s = s, .arena = nx_arena_new(s->arena)};
    collect_private_paths(&ticket, model);
    bool succeeded = open_archive(&ticket) && add_readme(&ticket) &&
                     add_member(&ticket, GRAPH_NAME, s->best.bytes) &&
                     add_file(&ticket, "log-neuron-cc.txt", s->log, true);
    for (size_t i = 0; succeeded && i < s->mismatch.file_names.count; i++) {
        const char *name = s->mismatch.file_names.items[i];
        succeeded =
            add_file(&ticket, name, nx_format(ticket.arena, "%s/%s", s->directory, name), false);
    }
    succeeded =
        succeeded &&
        (archive_write_close(ticket.archive) == ARCHIVE_OK || report_archive_error(&ticket)) &&
        nx_output_commit(ticket.output, s->error);
    nx_arena_free(ticket.arena);
    return succeeded;
}
