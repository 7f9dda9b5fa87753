#include "signature.h"

#include "hlo/frontend.h"
#include "hlo/propagation.h"
#include "storage.h"
#include "tokens.h"
#include "types.h"

struct builder {
    struct nx_arena *arena, *scratch;
    size_t device_count;
    const struct hlo_propagation *propagation; /* null for one device */
    struct nx_error *error;
};

static struct pjrt_arrays allocate_arrays(struct nx_arena *arena, size_t capacity)
{
    return (struct pjrt_arrays){.items = NX_NEW(arena, struct pjrt_array, capacity),
                                .shardings = NX_NEW(arena, const uint8_t *, capacity + 1),
                                .sharding_sizes = NX_NEW(arena, size_t, capacity + 1),
                                .layouts = NX_NEW(arena, const char *, capacity)};
}

/* Returns the shape of one tile, or null unless `tiling` divides `shape` evenly. */
static const struct hlo_shape *get_tile_shape(const struct builder *builder,
                                              const struct hlo_shape *shape,
                                              const struct hlo_tiling *tiling)
{
    if (tiling->tile_counts.count == 0)
        return shape;
    if (tiling->tile_counts.count != shape->rank || !tiling->tiles ||
        (size_t)tiling->rank_count != builder->device_count)
        return nullptr;
    int64_t dims[HLO_MAX_RANK];
    for (size_t d = 0; d < shape->rank; d++) {
        if (shape->dims[d] % tiling->tile_counts.items[d] != 0)
            return nullptr;
        dims[d] = shape->dims[d] / tiling->tile_counts.items[d];
    }
    return hlo_make_array_shape(builder->arena, shape->type, (struct hlo_ints){dims, shape->rank});
}

static size_t get_tile_offset(const struct pjrt_array *array, struct hlo_ints tile_counts,
                              int64_t tile)
{
    int64_t byte_strides[HLO_MAX_RANK], offset = 0;
    pjrt_compute_byte_strides(array->global_shape, byte_strides);
    for (size_t d = tile_counts.count; d-- > 0; tile /= tile_counts.items[d])
        offset += tile % tile_counts.items[d] * array->shard_shape->dims[d] * byte_strides[d];
    return hlo_count_elements(array->global_shape) ? (size_t)offset : 0;
}

static const struct pjrt_shard *locate_shards(const struct builder *builder,
                                              const struct pjrt_array *array,
                                              const struct hlo_tiling *tiling, bool is_unreduced)
{
    size_t device_count = builder->device_count;
    struct pjrt_shard *shards = NX_NEW(builder->arena, struct pjrt_shard, device_count);
    bool *is_seen = NX_NEW(builder->scratch, bool, device_count);
    for (size_t device = 0; device < device_count; device++) {
        int64_t tile = tiling->tiles ? tiling->tiles[device] : 0;
        int64_t term = tiling->partial_sums ? tiling->partial_sums[device]
                       : is_unreduced       ? (int64_t)device
                                            : 0;
        bool *is_replica = &is_seen[term * hlo_count_tiles(tiling) + tile];
        shards[device] = (struct pjrt_shard){get_tile_offset(array, tiling->tile_counts, tile),
                                             *is_replica, term > 0};
        *is_replica = true;
    }
    return shards;
}

[[nodiscard]] static bool add_array(const struct builder *builder, struct pjrt_arrays *arrays,
                                    const struct hlo_shape *shape, struct hlo_sharding sharding)
{
    struct nx_arena *arena = builder->arena, *scratch = builder->scratch;
    size_t index = arrays->count++;
    struct pjrt_array *array = &arrays->items[index];
    shape = pjrt_replace_token_shapes(scratch, shape);
    if (pjrt_type_to_number(shape->type) == 0)
        return nx_fail(builder->error, "PJRT has no element type for the parameter or output %s",
                       hlo_shape_to_text(scratch, shape));
    array->global_shape = hlo_make_array_shape(arena, shape->type, hlo_get_dims(shape));
    struct hlo_tiling tiling = hlo_sharding_to_tiling(scratch, &sharding, true);
    array->shard_shape = get_tile_shape(builder, array->global_shape, &tiling);
    /* The shards of a JAX array have equal shapes, so XLA replicates such a value too. */
    if (!array->shard_shape) {
        sharding = (struct hlo_sharding){};
        tiling = (struct hlo_tiling){};
        array->shard_shape = array->global_shape;
    }
    array->shards = locate_shards(builder, array, &tiling, sharding.kind == HLO_SHARDING_UNREDUCED);
    struct nx_bytes message = hlo_serialize_sharding(scratch, &sharding);
    arrays->shardings[index] = nx_copy_array(arena, message.data, message.size, 1);
    arrays->sharding_sizes[index] = message.size;
    arrays->layouts[index] = pjrt_get_row_major_layout(shape->rank);
    return true;
}

[[nodiscard]] static bool add_parameters(const struct builder *builder,
                                         const struct hlo_computation *entry,
                                         struct pjrt_arrays *parameters)
{
    *parameters = allocate_arrays(builder->arena, entry->parameters.count);
    for (size_t i = 0; i < entry->parameters.count; i++) {
        struct hlo_sharding sharding = {};
        if (builder->propagation && entry->parameters.items[i]->shape->leaf_count > 0)
            sharding = hlo_get_parameter_sharding(builder->scratch, builder->propagation, i, 0);
        if (!add_array(builder, parameters, entry->parameters.items[i]->shape, sharding))
            return false;
    }
    return true;
}

/* JAX marks an output in host memory with a custom call, which only annotations may follow. */
static enum pjrt_memory_kind find_memory_kind(const struct hlo_instruction *output)
{
    for (; output->opcode == HLO_CUSTOM_CALL && output->operand_count == 1;
         output = output->operands[0]) {
        const char *name = hlo_get_frontend_attribute(output, "_xla_buffer_placement");
        for (enum pjrt_memory_kind kind = 0; name && kind < PJRT_MEMORY_KIND_COUNT; kind++)
            if (strcmp(name, pjrt_memory_kind_names[kind]) == 0)
                return kind;
    }
    return PJRT_DEVICE_MEMORY;
}

[[nodiscard]] static bool add_outputs(const struct builder *builder,
                                      const struct hlo_instruction *root,
                                      struct pjrt_arrays *outputs)
{
    size_t count = root->shape->leaf_count;
    const struct hlo_shape *const *shapes = hlo_get_leaf_shapes(builder->scratch, &root->shape);
    bool has_operand_per_output = root->opcode == HLO_TUPLE && root->operand_count == count;
    *outputs = allocate_arrays(builder->arena, count);
    for (size_t i = 0; i < count; i++) {
        struct hlo_sharding sharding = {};
        if (builder->propagation)
            sharding = hlo_get_result_sharding(builder->scratch, builder->propagation, i);
        if (!add_array(builder, outputs, shapes[i], sharding))
            return false;
        outputs->items[i].memory_kind =
            find_memory_kind(has_operand_per_output ? root->operands[i] : root);
    }
    return true;
}

/* `compiled` has the arrays that the engine reads or writes for `arrays`. */
[[nodiscard]] static bool check_compiled_types(const struct builder *builder,
                                               struct pjrt_arrays arrays,
                                               struct hlo_io_specs compiled)
{
    for (size_t i = 0; i < arrays.count; i++) {
        const struct hlo_shape *declared = arrays.items[i].global_shape,
                               *actual = compiled.items[i].shape;
        if (!hlo_shape_equal(declared, actual)) {
            nx_fail(builder->error,
                    "the compile flags change %s from %s to %s, but JAX's arrays keep their types",
                    compiled.items[i].name, hlo_shape_to_text(builder->scratch, declared),
                    hlo_shape_to_text(builder->scratch, actual));
            return nx_set_hint(builder->error, "omit --upcast-all-to-fp32, or use float32 arrays");
        }
    }
    return true;
}

bool pjrt_build_signature(struct nx_arena *arena, const struct hlo_module *module,
                          const struct engine_program *program, size_t device_count,
                          struct pjrt_signature *signature, struct nx_error *error)
{
    struct builder builder = {arena, module->arena, device_count, nullptr, error};
    if (device_count > 1)
        builder.propagation =
            hlo_propagate_shardings(builder.scratch, module, (int64_t)device_count);
    if (!add_parameters(&builder, module->entry, &signature->parameters) ||
        !add_outputs(&builder, module->entry->root, &signature->outputs) ||
        !check_compiled_types(&builder, signature->parameters, program->signature.inputs) ||
        !check_compiled_types(&builder, signature->outputs, program->signature.outputs))
        return false;
    for (size_t i = 0; i < program->aliases.count; i++)
        signature->parameters.items[program->aliases.items[i].input_index].is_donated = true;
    return true;
}
