/* The fields of XLA's CompileOptionsProto that the plugin uses. */
#pragma once

#include "hlo/wire.h"

/* Returns the last field `number` of `message`, or a zeroed field. Clears `is_valid` if `message`
 * is malformed. */
struct wire_field pjrt_find_field(struct nx_bytes message, uint64_t number, bool *is_valid);

/* The device ids of a program's partitions, in order. */
struct pjrt_device_ids {
    int64_t *items;
    size_t count, capacity;
};

/* Parses the device assignment in `options`. Without one, the partitions take the first devices.
 * Fails if there are several replicas, or more than `max_count` partitions. */
[[nodiscard]] bool pjrt_parse_device_ids(struct nx_arena *arena, struct nx_bytes options,
                                         size_t max_count, struct pjrt_device_ids *ids,
                                         struct nx_error *error);
/* XLA's options, from jit(compiler_options=...), have no effect here. As XLA does, this fails for a
 * name that cannot be one of them. */
[[nodiscard]] bool pjrt_check_option_names(struct nx_bytes options, struct nx_error *error);
/* Returns a serialized DeviceAssignmentProto. */
struct nx_bytes pjrt_encode_device_assignment(struct nx_arena *arena, struct pjrt_device_ids ids);
