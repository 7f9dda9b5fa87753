/* Executes a NEFF through the libnrt.so.1 that the dynamic loader finds: AWS's on a Neuron
 * instance, and nxcc's under `nxcc emulate`. That library logs its own errors to stderr. */
#pragma once

#include "hlo/signature.h"

struct device;
struct device_model;

/* Loads and initializes the runtime, which is closed with `arena`. A process may have one. */
[[nodiscard]] struct device *device_open(struct nx_arena *arena, struct nx_error *error);
/* Returns a printable version, such as "2.36.10.0". */
const char *device_get_runtime_version(const struct device *device);

/* Loads `neff` on the first visible core, and allocates its tensors there. The device owns the
 * model. `name` is for messages. */
[[nodiscard]] struct device_model *device_load(struct device *device, struct nx_bytes neff,
                                               const char *name, struct nx_error *error);
/* The tensors that the runtime lists. Their types, dimensions and labels come from the NEFF's
 * metadata where it has them, since the runtime has no scalars and lacks several types. */
const struct hlo_signature *device_get_signature(const struct device_model *model);

/* `inputs` and `outputs` have one pointer for each entry of the signature. */
[[nodiscard]] bool device_write_inputs(struct device_model *model, const void *const *inputs,
                                       struct nx_error *error);
[[nodiscard]] bool device_execute(struct device_model *model, struct nx_error *error);
[[nodiscard]] bool device_read_outputs(struct device_model *model, void *const *outputs,
                                       struct nx_error *error);
