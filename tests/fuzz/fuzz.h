/* The entry point of every fuzz target. It returns 0, and aborts if a check fails. A target ignores
 * the errors with which the code under test rejects an input. */
#pragma once

#include <stddef.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
