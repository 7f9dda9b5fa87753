/* Tensor sets, which map the names of a model's inputs or outputs to tensors. */
#pragma once

#include "tensor.h"

/* A name with its hash, which a model computes once for all of its executions. */
struct tensor_key {
    const char *name;
    unsigned length, hash;
};

struct tensor_key make_tensor_key(const char *name);
/* Returns null if `set` is null or lacks `key`. */
struct nrt_tensor *find_tensor(const struct nrt_tensor_set *set, const struct tensor_key *key);
