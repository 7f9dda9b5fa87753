#include "compile_options.h"

#include <inttypes.h>

/* Field numbers, each prefixed by its message. */
enum {
    OPTIONS_BUILD = 3,
    OPTIONS_OVERRIDE = 7,
    OVERRIDE_NAME = 1,
    BUILD_REPLICA_COUNT = 4,
    BUILD_PARTITION_COUNT = 5,
    BUILD_ASSIGNMENT = 9,
    ASSIGNMENT_REPLICA_COUNT = 1,
    ASSIGNMENT_PARTITION_COUNT = 2,
    ASSIGNMENT_PARTITION = 3,
    PARTITION_DEVICE_IDS = 1,
};

struct wire_field pjrt_find_field(struct nx_bytes message, uint64_t number, bool *is_valid)
{
    struct wire_field found = {};
    struct wire_cursor cursor = wire_open_cursor(message);
    for (struct wire_field field; wire_read_field(&cursor, &field);)
        if (field.number == number)
            found = field;
    *is_valid &= cursor.position == cursor.end;
    return found;
}

static void parse_assignment(struct nx_arena *arena, struct nx_bytes assignment,
                             struct pjrt_device_ids *ids, bool *is_valid)
{
    struct wire_cursor cursor = wire_open_cursor(assignment);
    for (struct wire_field field; wire_read_field(&cursor, &field);) {
        if (field.number != ASSIGNMENT_PARTITION)
            continue;
        /* With one replica, the packed and the unpacked form both have one varint as payload. */
        struct wire_cursor payload =
            wire_open_cursor(pjrt_find_field(field.bytes, PARTITION_DEVICE_IDS, is_valid).bytes);
        uint64_t id = 0;
        *is_valid &= wire_read_varint(&payload, &id);
        NX_PUSH(arena, ids, (int64_t)id);
    }
    *is_valid &= cursor.position == cursor.end;
}

bool pjrt_parse_device_ids(struct nx_arena *arena, struct nx_bytes options, size_t max_count,
                           struct pjrt_device_ids *ids, struct nx_error *error)
{
    bool is_valid = true;
    struct nx_bytes build = pjrt_find_field(options, OPTIONS_BUILD, &is_valid).bytes;
    uint64_t replica_count = pjrt_find_field(build, BUILD_REPLICA_COUNT, &is_valid).value;
    uint64_t partition_count = pjrt_find_field(build, BUILD_PARTITION_COUNT, &is_valid).value;
    *ids = (struct pjrt_device_ids){};
    parse_assignment(arena, pjrt_find_field(build, BUILD_ASSIGNMENT, &is_valid).bytes, ids,
                     &is_valid);
    if (!is_valid)
        return nx_fail(error, "the compile options are not a valid CompileOptionsProto");
    if (replica_count > 1) {
        nx_fail(error, "num_replicas is %" PRIu64 ", expected 1", replica_count);
        return nx_set_hint(error, "use partitions, as jit, shard_map and pmap do in JAX 0.10");
    }
    if (partition_count == 0)
        partition_count = 1;
    if (partition_count > max_count)
        return nx_fail(error, "num_partitions is %" PRIu64 ", but the device count is %zu",
                       partition_count, max_count);
    if (ids->count == 0)
        for (uint64_t id = 0; id < partition_count; id++)
            NX_PUSH(arena, ids, (int64_t)id);
    return ids->count == partition_count ||
           nx_fail(error, "num_partitions is %" PRIu64 ", but the assignment has %zu devices",
                   partition_count, ids->count);
}

bool pjrt_check_option_names(struct nx_bytes options, struct nx_error *error)
{
    struct wire_cursor cursor = wire_open_cursor(options);
    for (struct wire_field field; wire_read_field(&cursor, &field);) {
        if (field.number != OPTIONS_OVERRIDE)
            continue;
        struct nx_bytes name = pjrt_find_field(field.bytes, OVERRIDE_NAME, &(bool){true}).bytes;
        char printable_name[128];
        nx_escape_text(printable_name, sizeof printable_name, (const char *)name.data, name.size);
        if (!nx_starts_with(printable_name, "xla_")) {
            nx_fail(error, "No such compile option: '%s'", printable_name);
            return nx_set_hint(error, "pass the flags of the Neuron compiler in NEURON_CC_FLAGS");
        }
    }
    return true;
}

struct nx_bytes pjrt_encode_device_assignment(struct nx_arena *arena, struct pjrt_device_ids ids)
{
    struct nx_arena *scratch = nx_arena_new(arena);
    struct wire_output output = wire_output_new(scratch, 0);
    wire_put_integer(&output, ASSIGNMENT_REPLICA_COUNT, 1);
    wire_put_integer(&output, ASSIGNMENT_PARTITION_COUNT, ids.count);
    for (size_t i = 0; i < ids.count; i++) {
        struct wire_mark partition = wire_begin_field(&output, ASSIGNMENT_PARTITION);
        struct wire_mark device_ids = wire_begin_field(&output, PARTITION_DEVICE_IDS);
        wire_put_varint(&output, (uint64_t)ids.items[i]);
        wire_end_field(&output, device_ids);
        wire_end_field(&output, partition);
    }
    struct nx_bytes assignment = wire_finish_output(arena, &output);
    nx_arena_free(scratch);
    return assignment;
}
