/* Standard output and error, which the worker shares with the supervisor's progress line. */
#pragma once

#include <stdio.h>

struct terminal_state {
    _Atomic bool locked;
    _Atomic bool line_shown;
    _Atomic bool mid_line[2]; /* on stdout and stderr */
};

/* Until this is called, the state is private to the process. */
void terminal_share(struct terminal_state *shared);
/* Erases any progress line, writes `bytes` and flushes. Check ferror() for failure. */
void terminal_write(FILE *stream, const char *bytes, size_t size);
/* Writes a newline if the last terminal_write() to `stream` ended mid-line. */
void terminal_end_line(FILE *stream);

/* Returns true if `fd` is writable within `timeout_ms`. Ctrl-S or an idle reader can stall it. */
bool terminal_is_ready(int fd, int timeout_ms);
/* Enables relaying: output to a stalled stream is handed to a `cat` process, which writes it
 * later. */
void terminal_enable_nonblocking(void);
/* Relays `fd` if it is stalled and relaying is enabled. Call it before a write of a few KiB at
 * most. */
void terminal_relay_if_stalled(int fd);

/* Draws the progress line, unless it would overwrite a partial line of other output. */
void terminal_show_line(const char *text);
void terminal_erase_line(void);
/* Whether stderr is a terminal that can move its cursor. */
bool terminal_supports_cursor(void);
bool terminal_has_color(void);
