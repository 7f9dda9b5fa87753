/* An instruction's sharding, between an OpSharding on the wire and text in the IR. */
#pragma once

#include "hlo/sharding.h"

struct nx_bytes hlo_encode_sharding(struct nx_arena *arena,
                                    const struct hlo_instruction *instruction);
