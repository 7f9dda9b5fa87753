/* Monitors running tools: relays their output, and classifies their termination. */
#include "worker/tool.h"

#include "base/clock.h"
#include "base/number.h"
#include "common/classify.h"
#include "vendor/failure.h"
#include "worker/foreground.h"
#include "worker/launch.h"
#include "worker/watchdog.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

constexpr int MAX_LINE_LENGTH = 8192;
constexpr int CHUNK_BYTES = 16384;
constexpr int POLL_MS = 50;

struct stream {
    struct nx_text captured;
    size_t length;
    char line[MAX_LINE_LENGTH]; /* a longer line is truncated for on_line(), but relayed in full */
};

struct tool_process {
    struct nxcc_process process; /* first member, so the pointers are interconvertible */
    struct nx_arena *arena;
    struct nxcc_tool tool; /* its strings are valid only during tool_start() */
    struct shared_state *command;
    struct launch launch;
    int start_error, banner_signal;
    bool cancelled, banner_on_stderr;
    uint64_t started;
    struct stream streams[2];
};

static double get_elapsed_seconds(uint64_t start)
{
    return (double)(nx_get_monotonic_ns() - start) / (double)NX_NANOSECONDS_PER_SECOND;
}

/* ---- Output ---- */

/* Returns the signal of a banner such as [F139] in `line`, or 0. [F130] and [F131] are excluded,
 * because interrupts have no banner. */
static int parse_banner_signal(const char *line)
{
    for (; (line = strstr(line, "[F13")); line++)
        if (line[4] >= '2' && line[4] <= '9' && line[5] == ']' && (line[6] == ' ' || !line[6]))
            return 130 + line[4] - '0' - 128;
    return 0;
}

static void end_line(struct tool_process *tool_process, int index)
{
    struct stream *stream = &tool_process->streams[index];
    stream->line[stream->length] = '\0';
    stream->length = 0;
    int signal_number = parse_banner_signal(stream->line);
    if (signal_number) {
        tool_process->banner_signal = signal_number;
        tool_process->banner_on_stderr |= index == 1;
    } else if (!tool_process->banner_signal &&
               nx_starts_with(stream->line, "Fatal Python error: ")) {
        /* A worker of the tool crashed. This matters only if the tool then fails. */
        tool_process->banner_signal = failure_parse_crash_signal(stream->line);
    }
    if (tool_process->tool.on_line)
        tool_process->tool.on_line(tool_process->tool.context, index + 1, stream->line);
}

/* `text` grows to twice `capture_limit` before its head is discarded, so the cost is linear. */
static void append_capture(struct nx_text *text, size_t capture_limit, const char *bytes,
                           size_t size)
{
    if (text->size / 2 > capture_limit) {
        memmove(text->data, text->data + text->size - capture_limit, capture_limit);
        text->size = capture_limit;
    }
    nx_text_add_bytes(text, bytes, size);
}

/* Relays one read() of pipe `index`. Returns the bytes read, or 0 at end of file. */
static ssize_t relay_chunk(struct tool_process *tool_process, int index)
{
    struct stream *stream = &tool_process->streams[index];
    char chunk[CHUNK_BYTES];
    ssize_t size = TEMP_FAILURE_RETRY(read(tool_process->launch.pipes[index], chunk, sizeof chunk));
    if (size <= 0)
        return 0;
    if (!(tool_process->tool.options & NXCC_TOOL_QUIET))
        terminal_write(index ? stderr : stdout, chunk, (size_t)size);
    if (tool_process->tool.capture_bytes)
        append_capture(&stream->captured, tool_process->tool.capture_bytes, chunk, (size_t)size);
    for (ssize_t i = 0; i < size; i++) {
        if (chunk[i] == '\n')
            end_line(tool_process, index);
        else if (stream->length < MAX_LINE_LENGTH - 1)
            stream->line[stream->length++] = chunk[i];
    }
    return size;
}

/* Reads only the bytes already buffered: an unkillable process may keep writing to the pipe. */
static void drain_pipe(struct tool_process *tool_process, int index)
{
    int remaining_bytes = 0;
    ioctl(tool_process->launch.pipes[index], FIONREAD, &remaining_bytes);
    for (ssize_t size = 1; remaining_bytes > 0 && size > 0; remaining_bytes -= (int)size)
        size = relay_chunk(tool_process, index);
    if (tool_process->streams[index].length)
        end_line(tool_process, index);
}

/* ---- Termination ---- */

static void classify_exit(struct tool_process *tool_process, int watchdog_status)
{
    static const enum nxcc_tool_ending public_codes[] = {
        [TERMINATION_SUCCESS] = NXCC_TOOL_SUCCEEDED,
        [TERMINATION_FAILURE] = NXCC_TOOL_FAILED,
        [TERMINATION_CRASH] = NXCC_TOOL_CRASHED,
        [TERMINATION_KILLED] = NXCC_TOOL_KILLED,
        [TERMINATION_MEMORY_LIMIT] = NXCC_TOOL_OUT_OF_MEMORY,
        [TERMINATION_TIMEOUT] = NXCC_TOOL_TIMED_OUT,
        [TERMINATION_INTERRUPTED] = NXCC_TOOL_INTERRUPTED};
    const struct worker_exit *end = &tool_process->launch.shared_state->end;
    int status = end->reported ? end->wait_status : watchdog_status ? watchdog_status : SIGKILL;
    struct exit_info exit_info = {
        .signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0,
        .status = WIFEXITED(status) ? WEXITSTATUS(status) : 0,
        .deadline_exceeded = end->deadline_exceeded,
        .memory_limit_exceeded = end->memory_limit_exceeded,
        .tool_signal = tool_process->banner_signal,
    };
    struct termination termination = classify_termination(&exit_info);
    bool exceeded_limit = end->deadline_exceeded || end->memory_limit_exceeded;
    bool cancelled = tool_process->cancelled && end->stopped && !exceeded_limit;
    tool_process->process.ending = cancelled ? NXCC_TOOL_CANCELLED : public_codes[termination.kind];
    tool_process->process.signal = cancelled ? 0 : termination.signal;
    /* A tool that exits with 0 after SIGTERM is still reported as terminated. */
    tool_process->process.status = exit_info.signal          ? 128 + exit_info.signal
                                   : !status && end->stopped ? 128 + SIGTERM
                                                             : exit_info.status;
}

static void finish_tool(struct tool_process *tool_process)
{
    int watchdog_status = launch_reap(&tool_process->launch);
    for (int i = 0; i < 2; i++) {
        drain_pipe(tool_process, i);
        close(tool_process->launch.pipes[i]);
    }
    int errno_value = tool_process->start_error ? tool_process->start_error
                                                : tool_process->launch.shared_state->start_error;
    if (errno_value) {
        tool_process->process.ending = NXCC_TOOL_NOT_STARTED;
        tool_process->process.status = -errno_value;
    } else {
        classify_exit(tool_process, watchdog_status);
    }
}

static void update_public_fields(struct tool_process *tool_process)
{
    struct nxcc_process *process = &tool_process->process;
    const struct nx_text *out = &tool_process->streams[0].captured,
                         *err = &tool_process->streams[1].captured;
    process->seconds = get_elapsed_seconds(tool_process->started);
    process->resident_bytes =
        tool_process->launch.watchdog ? tool_process->launch.shared_state->resident_bytes : 0;
    process->peak_bytes =
        tool_process->launch.shared_state ? tool_process->launch.shared_state->peak_bytes : 0;
    process->output_size = NX_MIN(out->size, tool_process->tool.capture_bytes);
    process->errors_size = NX_MIN(err->size, tool_process->tool.capture_bytes);
    process->output = out->data + out->size - process->output_size;
    process->errors = err->data + err->size - process->errors_size;
}

/* The watchdog holds both pipes open until it exits, so end of file means that it has exited. */
static void poll_tool(struct tool_process *tool_process, const struct pollfd pipes[2])
{
    bool closed = false;
    if (tool_process->tool.pid && tool_process->launch.shared_state)
        *tool_process->tool.pid = tool_process->launch.shared_state->worker;
    for (int i = 0; i < 2; i++)
        closed |= pipes[i].revents && relay_chunk(tool_process, i) == 0;
    if (closed || launch_has_exited(&tool_process->launch))
        finish_tool(tool_process);
    update_public_fields(tool_process);
    if (tool_process->tool.on_poll)
        tool_process->tool.on_poll(tool_process->tool.context);
    tool_process->command->tool.running -= tool_process->process.ending != NXCC_TOOL_RUNNING;
}

/* ---- Services ---- */

struct nxcc_process *tool_start(struct shared_state *shared_state, const struct nxcc_tool *options)
{
    struct nx_arena *arena = nx_arena_new(nullptr);
    struct tool_process *tool_process = NX_NEW(arena, struct tool_process, 1);
    if (options)
        memcpy(&tool_process->tool, options, NX_MIN(options->size, sizeof tool_process->tool));
    tool_process->process = (struct nxcc_process){.size = sizeof tool_process->process,
                                                  .context = tool_process->tool.context};
    tool_process->arena = arena;
    tool_process->command = shared_state;
    tool_process->started = nx_get_monotonic_ns();
    for (int i = 0; i < 2; i++)
        tool_process->streams[i].captured = nx_text_new(arena);
    fflush(stdout);
    tool_process->start_error = launch_tool(arena, &tool_process->tool, &tool_process->launch);
    if (!tool_process->start_error)
        STORE_STRING(shared_state->tool.running_name, tool_process->tool.argv[0]);
    shared_state->tool.running++;
    update_public_fields(tool_process);
    return &tool_process->process;
}

int tool_wait(struct nxcc_host *, struct nxcc_process *const *processes, size_t count,
              double seconds)
{
    struct nx_arena *arena = nx_arena_new(nullptr);
    struct pollfd *pipes = NX_NEW(arena, struct pollfd, 2 * count);
    uint64_t start = nx_get_monotonic_ns();
    int exited_index = -1;
    for (bool should_wait = true; should_wait;) {
        double remaining_ms = seconds < 0 ? POLL_MS : (seconds - get_elapsed_seconds(start)) * 1000;
        nfds_t pipe_count = 0;
        for (size_t i = 0; i < count; i++) {
            const struct tool_process *tool_process = (const struct tool_process *)processes[i];
            if (tool_process && !tool_process->launch.watchdog)
                remaining_ms = 0;
            for (int j = 0; tool_process && !tool_process->process.ending && j < 2; j++)
                pipes[pipe_count++] = (struct pollfd){tool_process->launch.pipes[j], POLLIN, 0};
        }
        poll(pipes, pipe_count,
             pipe_count && remaining_ms > 0 ? (int)NX_MIN(remaining_ms + 1, POLL_MS) : 0);
        for (size_t i = 0, offset = 0; i < count; i++) {
            if (processes[i] && !processes[i]->ending)
                poll_tool((struct tool_process *)processes[i], &pipes[2 * offset++]);
            if (processes[i] && processes[i]->ending && exited_index < 0)
                exited_index = (int)i;
        }
        should_wait =
            pipe_count && exited_index < 0 && (seconds < 0 || get_elapsed_seconds(start) < seconds);
    }
    nx_arena_free(arena);
    return exited_index;
}

void tool_cancel(struct nxcc_host *, struct nxcc_process *process, enum nxcc_cancel mode)
{
    struct tool_process *tool_process = (struct tool_process *)process;
    if (tool_process && tool_process->launch.watchdog) {
        tool_process->cancelled = true;
        kill(tool_process->launch.watchdog, mode == NXCC_CANCEL_NOW ? WATCHDOG_KILL : SIGTERM);
    }
}

void tool_release(struct nxcc_host *host, struct nxcc_process *process)
{
    struct tool_process *tool_process = (struct tool_process *)process;
    if (!tool_process)
        return;
    tool_process->tool = (struct nxcc_tool){.options = NXCC_TOOL_QUIET};
    tool_cancel(host, process, NXCC_CANCEL_NOW);
    tool_wait(nullptr, &process, 1, -1);
    if (tool_process->launch.shared_state)
        shared_state_detach(tool_process->launch.shared_state);
    nx_arena_free(tool_process->arena);
}

int tool_run(struct shared_state *shared_state, const struct nxcc_tool *options)
{
    bool in_foreground = options && options->size >= offsetof(struct nxcc_tool, capture_bytes) &&
                         (options->options & NXCC_TOOL_FOREGROUND);
    if (in_foreground)
        foreground_start(shared_state);
    struct nxcc_process *process = tool_start(shared_state, options);
    const struct tool_process *tool_process = (const struct tool_process *)process;
    if (in_foreground)
        foreground_wait(shared_state, tool_process->launch.watchdog);
    tool_wait(nullptr, &process, 1, -1);
    if (options && process->signal && process->ending != NXCC_TOOL_OUT_OF_MEMORY) {
        STORE_STRING(shared_state->tool.failed_name, options->argv[0]);
        memcpy(shared_state->tool.activity, shared_state->activity, sizeof shared_state->activity);
        shared_state->tool.printed_banner = tool_process->banner_on_stderr;
        shared_state->tool_signal = process->signal;
    }
    int status = process->status;
    tool_release(nullptr, process);
    return status;
}
