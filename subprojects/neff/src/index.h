/* Generates the JSON members that describe a host NEFF to tools that read AWS's NEFFs. */
#pragma once

#include "neff/host.h"

const char *neff_format_info(struct nx_arena *arena, const struct neff_host *host);
const char *neff_format_graph(struct nx_arena *arena, const struct neff_host *host);
const char *neff_format_definition(struct nx_arena *arena, const struct neff_host *host);
