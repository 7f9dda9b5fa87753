/* The file services of nxcc_host, documented in the API header. Thread-safe. */
#pragma once

#include "common/invocation.h"
#include "common/shared_state.h"

/* Initializes the process-wide file state. Call it before the other functions. */
void files_init(const struct invocation *invocation, struct shared_state *shared_state);
/* Opens the default log file, or logs a warning. */
void files_open_default_log(void);

void files_declare_input(struct nxcc_host *host, const char *path);
/* Protects `path`, which may be NULL, like an input, but keeps it out of the reproducer. */
void files_declare_program(const char *path);
void files_declare_output(struct nxcc_host *host, const char *path);
void files_declare_temporary(struct nxcc_host *host, const char *path);
void files_declare_lock(struct nxcc_host *host, const char *path, const char *text);
int files_guard_output(struct nxcc_host *host, const char *path);
const char *files_claim_output(struct nxcc_host *host, const char *path);
const char *files_describe_use(struct nxcc_host *host, const char *path);
