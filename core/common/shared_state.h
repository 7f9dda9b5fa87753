/* Shared memory of the supervisor, the watchdog and the worker. The worker's writes survive
 * SIGKILL. A crashing worker can corrupt it, so readers check all bounds. Only touched pages are
 * allocated. */
#pragma once

#include "base/text.h"
#include "common/log.h"
#include "common/path_journal.h"
#include "common/terminal.h"

#include <limits.h>
#include <sys/types.h>

constexpr int ACTIVITY_LEVELS = 3;
constexpr int MAX_FRAME_COUNT = 64;

enum phase { PHASE_STARTING, PHASE_LOADING, PHASE_REJECTED, PHASE_RUNNING };

struct activity {
    char name[256], source[256];
};

/* The settings that a watchdog enforces. */
struct watchdog_config {
    pid_t parent;
    int64_t deadline_ms;      /* on the monotonic clock, or 0 */
    uint64_t memory_limit;    /* or 0 */
    uint32_t ignored_signals; /* bit mask of the signals inherited as SIG_IGN */
    bool marks_tree;          /* see tree_set_marker() */
    bool runs_tool;           /* the worker executes a tool instead of loading a plugin */
};

/* The worker's termination, as observed by the watchdog. */
struct worker_exit {
    bool reported; /* the watchdog completed this struct */
    int wait_status;
    bool stopped; /* the watchdog signalled the worker to terminate */
    bool deadline_exceeded, memory_limit_exceeded;
};

struct tool_record {
    _Atomic int running;        /* number of running tools */
    _Atomic bool in_foreground; /* a tool handles the terminal's SIGINT and SIGQUIT */
    bool printed_banner;
    char running_name[512], failed_name[512];
    struct activity activity[ACTIVITY_LEVELS]; /* when `failed_name` was killed */
};

/* Conflicts of the command's files with the report, the log and stdout. */
struct driver_file_status {
    bool report_cancelled, log_cancelled, log_is_input, stdout_is_data;
};

struct bug_record {
    char error_class[128], location[256], message[2048];
    struct activity activity[ACTIVITY_LEVELS];
};

/* The arguments of explain_failure(). */
struct failure_record {
    unsigned options;
    char summary[256], code[64], message[2048], signature[1024], retry_reason[256], detail[1024];
    char advice[32768]; /* may hold a full command line */
    struct activity activity[ACTIVITY_LEVELS];
};

struct fault_record {
    _Atomic int signal;
    int code;
    pid_t sender;
    bool in_main_thread;
    uintptr_t address, stack_pointer;
    size_t frame_count;
    uintptr_t
        frames[MAX_FRAME_COUNT]; /* each within the instruction that faulted or made the call */
    char maps[1 << 20];          /* /proc/self/maps */
};

struct shared_state {
    /* Every run touches the members from here to the start of `default_log`, so they share one
     * page of memory. */
    uint64_t layout; /* magic number and struct size */
    struct watchdog_config watchdog_config;
    _Atomic uint64_t resident_bytes, peak_bytes; /* of the worker and its descendants */
    int start_error;                             /* errno if the worker could not start */
    _Atomic pid_t worker;
    _Atomic bool watchdog_has_own_group; /* it has left the caller's process group */
    _Atomic int phase;
    struct worker_exit end;
    struct terminal_state terminal;
    _Atomic bool log_failure_reported;
    _Atomic bool idle; /* the command has cleared its job */
    _Atomic uint64_t done, total;
    struct activity activity[ACTIVITY_LEVELS];
    _Atomic int tool_signal; /* that killed a tool, or that its banner named; or 0 */
    bool has_bug, has_failure;
    struct driver_file_status files;
    char default_log[PATH_MAX]; /* if the command opened it */

    struct nx_error load_error; /* with PHASE_REJECTED */
    struct tool_record tool;
    struct error_record last_error;
    struct bug_record bug;
    struct failure_record failure;
    struct log_tail log;
    struct fault_record fault;
    struct path_journal journal;
};

/* The handle with which a child process attaches the shared state. */
struct shared_state_handle {
    int fd; /* to close after the spawn, or -1 */
    struct nx_short_text name;
};

/* These return NULL on failure. */
[[nodiscard]] struct shared_state *shared_state_create(struct shared_state_handle *handle);
[[nodiscard]] struct shared_state *shared_state_attach(const char *name);
void shared_state_detach(struct shared_state *shared_state);

void store_string(char *field, size_t capacity, const char *text);
#define STORE_STRING(field, text) store_string(field, sizeof(field), text)
/* Returns a copy of the string in `field`, or NULL if it is empty. It may hold any bytes. */
const char *load_string(struct nx_arena *arena, const char *field, size_t capacity);
#define LOAD_STRING(arena, field) load_string(arena, field, sizeof(field))
