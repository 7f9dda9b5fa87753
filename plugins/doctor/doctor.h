/* The checks of `nxcc doctor`, and their results. */
#pragma once

#include "base/list.h"
#include "support/command.h"

enum check_status { CHECK_OK, CHECK_NOTE, CHECK_ERROR };

struct check_result {
    const char *check;
    enum check_status status;
    const char *detail;
    const char *next_step; /* NULL if no action is needed */
};

struct doctor_context {
    struct command *command;
    NX_LIST(struct check_result) results;
    const char *vendor, *vendor_version; /* NULL if not known */
    bool is_first_on_path;
};

void record_result(struct doctor_context *context, const char *check, enum check_status status,
                   const char *next_step, const char *format, ...) NX_PRINTF(5, 6);
/* Runs `argv` and waits for it to exit. The captured output is allocated in the command's arena. */
struct nxcc_process run_subprocess(struct doctor_context *context, const char *const *argv);

void check_vendor(struct doctor_context *context);
void check_path_order(struct doctor_context *context);
void check_plugins(struct doctor_context *context);
void check_executor(struct doctor_context *context);
void check_memory(struct doctor_context *context);
void check_cache(struct doctor_context *context);
