#pragma once

#include "common/invocation.h"

/* Handles --version, and returns the exit status. */
int version_show(const struct invocation *invocation);
