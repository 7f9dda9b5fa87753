#include "supervisor/progress.h"

#include "base/process.h"

#include <inttypes.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

constexpr int INITIAL_DELAY_MS = 500;
constexpr int DEFAULT_COLUMNS = 80;

/* Returns true if `worker` is blocked on terminal input, which the progress line would
 * overwrite. */
static bool is_reading_terminal(struct nx_arena *arena, pid_t worker)
{
    char call[64];
    const char *reading_stdin = nx_format(arena, "%d 0x0 ", SYS_read);
    read_text(nx_format(arena, "/proc/%d/syscall", worker), call, sizeof call);
    return nx_starts_with(call, reading_stdin) && isatty(STDIN_FILENO);
}

static bool is_in_background(void)
{
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    return foreground > 0 && foreground != getpgrp();
}

/* Truncates by bytes: a character's width never exceeds its UTF-8 length, so the line never
 * wraps. */
static const char *truncate_to_terminal(struct nx_arena *arena, const char *activity,
                                        const char *metrics)
{
    struct winsize window = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    size_t columns = window.ws_col ? window.ws_col : DEFAULT_COLUMNS;
    char *line = nx_alloc(arena, columns, 1);
    size_t length = columns > strlen(metrics) ? columns - strlen(metrics) : 1;
    length = nx_escape_text(line, length, activity, strlen(activity));
    nx_escape_text(line + length, columns - length, metrics, strlen(metrics));
    return line;
}

static const char *format_progress_line(struct nx_arena *arena, const char *command,
                                        const struct shared_state *shared_state, int64_t elapsed_ms)
{
    struct nx_text activity = nx_text_new(arena), metrics = nx_text_new(arena);
    nx_text_add(&activity, command);
    for (int level = NXCC_ACTIVITY_JOB; level <= NXCC_ACTIVITY_PASS; level++) {
        const char *name = LOAD_STRING(arena, shared_state->activity[level].name);
        if (name)
            nx_text_printf(&activity, ": %s", name);
    }
    uint64_t done = shared_state->done, total = shared_state->total;
    if (total)
        nx_text_printf(&metrics, "  %" PRIu64 "/%" PRIu64, done, total);
    nx_text_printf(&metrics, "  %.1f s  %s", (double)elapsed_ms / 1000,
                   nx_format_size(shared_state->resident_bytes).text);
    const char *line = truncate_to_terminal(arena, activity.data, metrics.data);
    return terminal_has_color() ? nx_format(arena, "\033[2m%s\033[0m", line) : line;
}

void progress_show(const struct invocation *invocation, const struct shared_state *shared_state)
{
    int64_t elapsed_ms = get_monotonic_ms() - invocation->started_ms;
    if (elapsed_ms < INITIAL_DELAY_MS || shared_state->idle || !terminal_supports_cursor() ||
        is_in_background() || !terminal_is_ready(STDERR_FILENO, 0))
        return;
    struct nx_arena *arena = nx_arena_new(invocation->arena);
    if (is_reading_terminal(arena, shared_state->worker))
        terminal_erase_line();
    else
        terminal_show_line(
            format_progress_line(arena, invocation->line->command, shared_state, elapsed_ms));
    nx_arena_free(arena);
}
