/* Implements nxcc_host, the services that nxcc provides to a command. */
#pragma once

#include "common/invocation.h"
#include "common/shared_state.h"

/* `shared_state` may be NULL for a built-in command, which only parses its flags. */
struct nxcc_host *host_new(const struct invocation *invocation, struct shared_state *shared_state,
                           const struct nxcc_command_info *info);
