/* Loads a NEFF for `run --device`. */
#pragma once

#include "device/device.h"
#include "engine/engine.h"

/* Loads the NEFF at `path` into the Neuron runtime, and sets `model`. Returns a description of it
 * for binding inputs and writing outputs. `arena` owns both. */
[[nodiscard]] const struct engine_program *
load_device_program(struct nx_arena *arena, struct engine_client *client, const char *path,
                    struct device_model **model, struct nx_error *error);
