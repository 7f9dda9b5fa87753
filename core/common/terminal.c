#include "common/terminal.h"

#include "base/process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

static struct terminal_state private_state;
static struct terminal_state *state = &private_state;
static bool is_nonblocking;

static const char erase_sequence[] = "\r\033[K";

void terminal_share(struct terminal_state *shared)
{
    state = shared;
}

bool terminal_is_ready(int fd, int timeout_ms)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, timeout_ms) != 0;
}

void terminal_enable_nonblocking(void)
{
    is_nonblocking = true;
}

void terminal_relay_if_stalled(int fd)
{
    constexpr int STALL_TIMEOUT_MS = 500;
    int pipe_fds[2];
    if (!is_nonblocking || terminal_is_ready(fd, STALL_TIMEOUT_MS) ||
        pipe2(pipe_fds, O_CLOEXEC) != 0)
        return;
    pid_t pid;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, pipe_fds[0], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, fd, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    if (posix_spawn(&pid, "/bin/cat", &actions, nullptr, (char *[]){"cat", nullptr}, environ) == 0)
        dup2(pipe_fds[1], fd);
    posix_spawn_file_actions_destroy(&actions);
    close(pipe_fds[0]);
    close(pipe_fds[1]);
}

/* Gives up after 10 ms, because the lock holder may be dead or blocked on a full pipe. */
static void lock_terminal(void)
{
    for (int attempt = 0; attempt < 50 && atomic_exchange(&state->locked, true); attempt++)
        usleep(200);
}

static void erase_locked(void)
{
    if (!atomic_exchange(&state->line_shown, false))
        return;
    terminal_relay_if_stalled(STDERR_FILENO);
    write_all(STDERR_FILENO, erase_sequence, sizeof erase_sequence - 1);
}

void terminal_write(FILE *stream, const char *bytes, size_t size)
{
    if (size == 0)
        return;
    lock_terminal();
    erase_locked();
    terminal_relay_if_stalled(fileno(stream));
    fflush(stdout); /* preserves the order with the command's buffered output */
    fwrite(bytes, 1, size, stream);
    fflush(stream);
    state->mid_line[stream == stderr] = bytes[size - 1] != '\n';
    state->locked = false;
}

void terminal_end_line(FILE *stream)
{
    if (state->mid_line[stream == stderr])
        terminal_write(stream, "\n", 1);
}

void terminal_show_line(const char *text)
{
    if (atomic_exchange(&state->locked, true))
        return;
    /* The cursor returns to column 0, so that the command's output overwrites the line. */
    const struct iovec parts[] = {
        {"\r", 1}, {(char *)text, strlen(text)}, {"\033[K\r", sizeof "\033[K\r" - 1}};
    if (!state->mid_line[1] && !(state->mid_line[0] && isatty(STDOUT_FILENO)))
        state->line_shown = writev(STDERR_FILENO, parts, 3) > 0;
    state->locked = false;
}

void terminal_erase_line(void)
{
    lock_terminal();
    erase_locked();
    state->locked = false;
}

bool terminal_supports_cursor(void)
{
    const char *term_name = getenv("TERM");
    return isatty(STDERR_FILENO) && !(term_name && strcmp(term_name, "dumb") == 0);
}

bool terminal_has_color(void)
{
    const char *no_color = getenv("NO_COLOR");
    return !(no_color && *no_color) && terminal_supports_cursor();
}
