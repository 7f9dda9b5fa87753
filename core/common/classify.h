/* Classifies how a command terminated. The functions are pure, so tests need no processes. */
#pragma once

/* Observed exit data. */
struct exit_info {
    int status, signal; /* of the worker; `status` is valid only if `signal` is 0 */
    int interrupt;      /* the interrupt signal that nxcc received, or 0 */
    bool deadline_exceeded, memory_limit_exceeded;
    int tool_signal; /* the signal that killed a tool, or 0 */
    bool reported_bug;
};

enum termination_kind {
    TERMINATION_SUCCESS,
    TERMINATION_FAILURE, /* the command reported an error */
    TERMINATION_INTERNAL_ERROR,
    TERMINATION_CRASH,
    TERMINATION_KILLED,
    TERMINATION_MEMORY_LIMIT,
    TERMINATION_TIMEOUT,
    TERMINATION_INTERRUPTED
};

struct termination {
    enum termination_kind kind;
    int signal;      /* the cause of a crash, a kill or an interruption; otherwise 0 */
    int exit_status; /* of nxcc, unless it re-raises `signal` */
    bool in_tool;    /* the command failed because a tool was killed */
};

struct termination classify_termination(const struct exit_info *exit_info);
/* Returns 134 for [F134] and so on, or 0 if `termination` has no banner. */
int get_banner_number(struct termination termination);
/* Returns the signal that a shell encodes as exit `status` (134, 137 or 139), or 0. */
int get_relayed_signal(int status);
