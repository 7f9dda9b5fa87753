/* The device order check that replica groups and shardings share. */
#pragma once

#include "hlo/reading.h"

/* Fails unless the dims, ids and permutation of `ranks` arrange exactly `total` ranks. */
[[nodiscard]] bool hlo_check_arrangement(const struct hlo_device_order *ranks, int64_t total,
                                         struct nx_error *error);
