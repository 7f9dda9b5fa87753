/* Converts the named axes of a mesh to a device order. */
#include "lower/mesh.h"

#include "hlo/frontend.h"

#include <inttypes.h>

struct mesh {
    struct nx_bytes names[HLO_MAX_RANK];
    int64_t sizes[HLO_MAX_RANK];
    size_t rank;
    int64_t device_count;
    struct hlo_ints ids; /* empty for the default order 0, 1, 2... */
};

static const struct mlir_attribute *get_required_member(struct lowering *lowering,
                                                        const struct mlir_attribute *dictionary,
                                                        const char *name,
                                                        enum mlir_attribute_kind kind)
{
    mlir_charge_budget(lowering->file, lowering->operation->position,
                       dictionary->kind == MLIR_DICTIONARY ? dictionary->entries.count : 1,
                       sizeof(void *));
    const struct mlir_attribute *value = mlir_find_member(dictionary, name, kind);
    if (!value)
        mlir_fail_with_hint(lowering->file, lowering->operation->position,
                            "upgrade nxcc, or save the model as text",
                            "%s has a mesh or a sharding in an unsupported format",
                            lowering->operation->definition->name);
    return value;
}

static const struct mlir_attribute *find_mesh(struct lowering *lowering, struct nx_bytes name)
{
    struct mlir_operation *user = lowering->operation;
    shlo_resume_operation(lowering, shlo_find_symbol(lowering, name)->operation);
    const struct mlir_attribute *mesh = shlo_get_attribute(lowering, "mesh", MLIR_DICTIONARY);
    shlo_resume_operation(lowering, user);
    return mesh;
}

/* Returns the mesh that `user`, a sharding or a replica-group attribute, references or contains. */
static struct mesh get_mesh(struct lowering *lowering, const struct mlir_attribute *user)
{
    const struct mlir_attribute *symbol = mlir_find_member(user, "mesh", MLIR_STRING);
    const struct mlir_attribute *mesh_attribute =
        symbol ? find_mesh(lowering, symbol->string)
               : get_required_member(lowering, user, "mesh", MLIR_DICTIONARY);
    struct mlir_list axes = get_required_member(lowering, mesh_attribute, "axes", MLIR_LIST)->list;
    struct mesh mesh = {.device_count = 1};
    for (; mesh.rank < axes.count; mesh.rank++) {
        int64_t size =
            get_required_member(lowering, axes.items[mesh.rank], "size", MLIR_INTEGER)->integer;
        if (mesh.rank == HLO_MAX_RANK || size < 1 || size > HLO_MAX_RANKS / mesh.device_count)
            shlo_fail_invalid(
                lowering,
                "expected a mesh of at most %d axes and 1 to %d devices, which are the limits",
                HLO_MAX_RANK, HLO_MAX_RANKS);
        mesh.names[mesh.rank] =
            get_required_member(lowering, axes.items[mesh.rank], "name", MLIR_STRING)->string;
        mesh.sizes[mesh.rank] = size;
        mesh.device_count *= size;
    }
    for (size_t i = 0; mesh.rank > 0 && i < mesh_attribute->entries.count; i++)
        if (mlir_equals_text(mesh_attribute->entries.items[i].name, "device_ids"))
            mlir_attribute_to_integers(lowering->file, lowering->operation->position,
                                       mesh_attribute->entries.items[i].value, &mesh.ids);
    bool are_ids_valid = mesh.ids.count == 0 || mesh.ids.count == (size_t)mesh.device_count;
    for (size_t i = 0; i < mesh.ids.count; i++)
        are_ids_valid &= mesh.ids.items[i] >= 0 && mesh.ids.items[i] < mesh.device_count;
    if (!are_ids_valid)
        shlo_fail_invalid(lowering,
                          "expected one device id per mesh device, each below the device count");
    return mesh;
}

static struct hlo_mesh_span get_axis_span(struct lowering *lowering, const struct mesh *mesh,
                                          const struct mlir_attribute *axis)
{
    struct nx_bytes name = get_required_member(lowering, axis, "name", MLIR_STRING)->string;
    const struct mlir_attribute *sub_axis = mlir_find_member(axis, "part", MLIR_INTEGERS);
    size_t index = 0;
    while (index < mesh->rank && !mlir_bytes_equal(mesh->names[index], name))
        index++;
    if (index == mesh->rank)
        shlo_fail_invalid(lowering, "the mesh has no axis %s",
                          mlir_quote_text(lowering->file, name));
    int64_t axis_size = mesh->sizes[index];
    if (!sub_axis || sub_axis->integers.count != 2)
        return (struct hlo_mesh_span){(int64_t)index, 1, axis_size};
    struct hlo_mesh_span span = {(int64_t)index, sub_axis->integers.items[0],
                                 sub_axis->integers.items[1]};
    if (span.pre_size < 1 || span.size < 1 || axis_size % span.pre_size != 0 ||
        axis_size / span.pre_size % span.size != 0)
        shlo_fail_invalid(lowering, "the sub-axis does not divide the axis %s",
                          mlir_quote_text(lowering->file, name));
    return span;
}

void shlo_set_mesh_groups(struct lowering *lowering, struct hlo_instruction *instruction,
                          const struct mlir_attribute *groups)
{
    struct mesh mesh = get_mesh(lowering, groups);
    struct hlo_mesh_groups rule = {.axis_sizes = {mesh.sizes, mesh.rank}, .devices.ids = mesh.ids};
    struct mlir_list axes = get_required_member(lowering, groups, "axes", MLIR_LIST)->list;
    for (size_t i = 0; i < axes.count; i++)
        NX_PUSH(lowering->file->scratch, &rule.spans,
                get_axis_span(lowering, &mesh, axes.items[i]));
    if (!hlo_set_mesh_groups(lowering->arena, instruction, &rule, &lowering->expanded_ranks,
                             lowering->file->error))
        mlir_throw_error(lowering->file, lowering->operation->position);
}

static bool contains_name(struct lowering *lowering, const struct mlir_attribute *names,
                          struct nx_bytes name)
{
    mlir_charge_budget(lowering->file, lowering->operation->position, names->list.count,
                       sizeof(void *));
    for (size_t i = 0; i < names->list.count; i++)
        if (names->list.items[i]->kind == MLIR_STRING &&
            mlir_bytes_equal(names->list.items[i]->string, name))
            return true;
    return false;
}

/* The sub-axes that partition a value, in grid order. Each has size > 1, so there are at most
 * 20. */
struct tiled_axes {
    struct hlo_mesh_span spans[HLO_MAX_RANK];
    size_t count;
    int64_t tile_count;
};

/* Factors each mesh axis at the sub-axis boundaries. The factors of `tiled_axes` come first in the
 * grid; the others, along which tiles are replicated, follow in their original order. */
static struct hlo_device_order arrange_devices(struct lowering *lowering, const struct mesh *mesh,
                                               const struct tiled_axes *tiled_axes)
{
    struct nx_arena *arena = lowering->file->scratch;
    hlo_int_list dims = {0}, replicated_factors = {0};
    int64_t *permutation = NX_NEW(arena, int64_t, 2 * HLO_MAX_RANK);
    size_t assigned_count = 0;
    for (size_t axis = 0; axis < mesh->rank; axis++) {
        for (int64_t pre_size = 1; pre_size < mesh->sizes[axis];
             pre_size *= dims.items[dims.count - 1]) {
            int64_t next_boundary = mesh->sizes[axis];
            size_t span_index = tiled_axes->count;
            for (size_t i = 0; i < tiled_axes->count; i++) {
                const struct hlo_mesh_span *span = &tiled_axes->spans[i];
                if (span->axis == (int64_t)axis && span->pre_size == pre_size)
                    span_index = i;
                else if (span->axis == (int64_t)axis && span->pre_size > pre_size &&
                         span->pre_size < next_boundary)
                    next_boundary = span->pre_size;
            }
            if (next_boundary % pre_size != 0)
                break;
            if (span_index < tiled_axes->count) {
                permutation[span_index] = (int64_t)dims.count;
                assigned_count++;
            } else {
                NX_PUSH(arena, &replicated_factors, (int64_t)dims.count);
            }
            NX_PUSH(arena, &dims,
                    span_index < tiled_axes->count ? tiled_axes->spans[span_index].size
                                                   : next_boundary / pre_size);
        }
    }
    if (assigned_count != tiled_axes->count)
        shlo_fail_invalid(lowering, "the sharding has overlapping sub-axes");
    for (size_t i = 0; i < replicated_factors.count; i++)
        permutation[assigned_count + i] = replicated_factors.items[i];
    return (struct hlo_device_order){hlo_list_to_ints(&dims), {permutation, dims.count}, mesh->ids};
}

static const char *format_list(struct lowering *lowering, const char *prefix, struct hlo_ints list)
{
    struct nx_text text = nx_text_new(lowering->file->scratch);
    nx_text_printf(&text, "%s[", prefix);
    for (size_t i = 0; i < list.count; i++)
        nx_text_printf(&text, "%s%" PRId64, i ? "," : "", list.items[i]);
    nx_text_add(&text, "]");
    return text.data;
}

static struct nx_bytes make_entry(struct lowering *lowering, const char *name, const char *value)
{
    struct nx_text entries = nx_text_new(lowering->file->scratch);
    hlo_entries_add(&entries, hlo_string_to_bytes(name), hlo_string_to_bytes(value));
    return hlo_text_to_bytes(&entries);
}

/* XLA's sharding syntax loses the boundaries between axes, which propagation needs. */
static void record_axis_sizes(struct lowering *lowering, const struct mesh *mesh)
{
    if (lowering->has_mesh_axis_sizes || mesh->device_count == 1)
        return;
    lowering->has_mesh_axis_sizes = true;
    const char *sizes = format_list(lowering, "", (struct hlo_ints){mesh->sizes, mesh->rank});
    hlo_add_module_frontend_attributes(lowering->builder.module,
                                       make_entry(lowering, HLO_MESH_AXIS_SIZES, sizes));
}

static struct grid partition_mesh(struct lowering *lowering, const struct mlir_attribute *sharding,
                                  struct mlir_list dimensions,
                                  const struct mlir_attribute *manual_axes)
{
    struct mesh mesh = get_mesh(lowering, sharding);
    struct tiled_axes tiled_axes = {.tile_count = 1};
    hlo_int_list sizes = {0};
    uint32_t open_dimensions = 0;
    record_axis_sizes(lowering, &mesh);
    if (dimensions.count > HLO_MAX_RANK)
        shlo_fail_invalid(lowering, "the sharding has more than %d dimensions, which is the limit",
                          HLO_MAX_RANK);
    for (size_t d = 0; d < dimensions.count; d++) {
        const struct mlir_attribute *axes = dimensions.items[d];
        int64_t previous_tile_count = tiled_axes.tile_count;
        for (size_t i = 0; axes->kind == MLIR_LIST && i < axes->list.count; i++) {
            if (axes->list.items[i]->kind == MLIR_STRING) {
                open_dimensions |= 1U << d;
                continue;
            }
            struct hlo_mesh_span span = get_axis_span(lowering, &mesh, axes->list.items[i]);
            if (span.size == 1 ||
                (manual_axes && !contains_name(lowering, manual_axes, mesh.names[span.axis])))
                continue;
            if (span.size > mesh.device_count / tiled_axes.tile_count)
                shlo_fail_invalid(lowering, "the sharding uses an axis twice");
            tiled_axes.spans[tiled_axes.count++] = span;
            tiled_axes.tile_count *= span.size;
        }
        NX_PUSH(lowering->file->scratch, &sizes, tiled_axes.tile_count / previous_tile_count);
    }
    NX_PUSH(lowering->file->scratch, &sizes, mesh.device_count / tiled_axes.tile_count);
    return (struct grid){.sharding = {HLO_SHARDING_TILED, hlo_list_to_ints(&sizes),
                                      .devices = arrange_devices(lowering, &mesh, &tiled_axes)},
                         .device_count = mesh.device_count,
                         .open_dimensions = open_dimensions};
}

struct grid shlo_sharding_to_grid(struct lowering *lowering, const struct mlir_attribute *sharding,
                                  const struct mlir_attribute *manual_axes)
{
    struct mlir_list dimensions =
        get_required_member(lowering, sharding, "dimensions", MLIR_LIST)->list;
    if (manual_axes ||
        shlo_get_unreduced_grid(lowering, sharding, nullptr).sharding.grid.items[0] == 1)
        return partition_mesh(lowering, sharding, dimensions, manual_axes);
    struct mlir_list extended = {0};
    for (size_t d = 0; d < dimensions.count; d++)
        NX_PUSH(lowering->file->scratch, &extended, dimensions.items[d]);
    NX_PUSH(lowering->file->scratch, &extended, mlir_find_member(sharding, "unreduced", MLIR_LIST));
    struct grid grid = partition_mesh(lowering, sharding, extended, nullptr);
    grid.is_unreduced = true;
    return grid;
}

struct grid shlo_get_unreduced_grid(struct lowering *lowering,
                                    const struct mlir_attribute *sharding,
                                    const struct mlir_attribute *manual_axes)
{
    static const struct mlir_attribute empty_list = {.kind = MLIR_LIST};
    const struct mlir_attribute *axes = mlir_find_member(sharding, "unreduced", MLIR_LIST);
    axes = axes ? axes : &empty_list;
    return partition_mesh(lowering, sharding, (struct mlir_list){&axes, 1, 1}, manual_axes);
}

const int64_t *shlo_get_grid_devices(struct lowering *lowering, const struct grid *grid)
{
    mlir_charge_budget(lowering->file, lowering->operation->position, (size_t)grid->device_count,
                       4 * sizeof(int64_t));
    const int64_t *ids =
        hlo_expand_device_ids(lowering->file->scratch, &grid->sharding.devices, grid->device_count);
    if (!ids)
        shlo_fail_invalid(lowering, "the sharding does not match the mesh");
    return ids;
}

static bool is_identity_permutation(struct hlo_ints permutation)
{
    for (size_t i = 0; i < permutation.count; i++)
        if (permutation.items[i] != (int64_t)i)
            return false;
    return true;
}

const char *shlo_format_grid(struct lowering *lowering, const struct grid *grid)
{
    static const int64_t kinds[] = {HLO_SHARDING_UNREDUCED, HLO_SHARDING_REPLICATED};
    struct hlo_sharding sharding = grid->sharding;
    int64_t replica_count = sharding.grid.items[sharding.grid.count - 1];
    if (replica_count == grid->device_count)
        return "{replicated}";
    if (grid->is_unreduced && sharding.grid.items[sharding.grid.count - 2] == grid->device_count)
        return "{unreduced}";
    sharding.grid.count -= replica_count == 1;
    sharding.last_kinds = (struct hlo_ints){&kinds[!grid->is_unreduced],
                                            (size_t)grid->is_unreduced + (replica_count > 1)};
    if (sharding.devices.ids.count > 0)
        sharding.devices = (struct hlo_device_order){
            .ids = {shlo_get_grid_devices(lowering, grid), (size_t)grid->device_count}};
    else if (is_identity_permutation(sharding.devices.permutation))
        sharding.devices = (struct hlo_device_order){.dims = {&grid->device_count, 1}};
    return hlo_sharding_to_text(lowering->file->scratch, &sharding);
}

void shlo_set_sharding_text(struct lowering *lowering, struct hlo_instruction *instruction,
                            const char *text)
{
    hlo_set_bytes(lowering->arena, instruction, HLO_ATTR_SHARDING, text, strlen(text));
}

struct hlo_instruction *shlo_emit_marker(struct lowering *lowering, const char *target,
                                         const struct hlo_shape *shape, struct hlo_instruction *x)
{
    struct hlo_instruction *marker = HLO_EMIT(&lowering->builder, HLO_CUSTOM_CALL, shape, x);
    hlo_set_bytes(lowering->arena, marker, HLO_ATTR_CUSTOM_CALL_TARGET, target, strlen(target));
    hlo_add_frontend_attributes(lowering->arena, marker,
                                make_entry(lowering, HLO_GENERATED_MARKER, "true"));
    return marker;
}

void shlo_set_marker_grid(struct lowering *lowering, struct hlo_instruction *marker,
                          const struct grid *grid)
{
    shlo_set_sharding_text(lowering, marker, shlo_format_grid(lowering, grid));
    hlo_int_list open = {0};
    for (int64_t d = 0; d < HLO_MAX_RANK; d++)
        if (grid->open_dimensions >> d & 1)
            NX_PUSH(lowering->file->scratch, &open, d);
    if (open.count == 0)
        return;
    const char *config = format_list(lowering, HLO_OPEN_DIMENSIONS, hlo_list_to_ints(&open));
    hlo_set_bytes(lowering->arena, marker, HLO_ATTR_BACKEND_CONFIG, config, strlen(config));
}

/* Accepts sharding text or a serialized OpSharding, as XLA does. Text is stored in XLA's canonical
 * syntax, so that the writers can always serialize it. */
[[nodiscard]] static bool set_xla_sharding(struct lowering *lowering,
                                           struct hlo_instruction *instruction,
                                           struct nx_bytes text)
{
    struct hlo_sharding sharding;
    mlir_charge_budget(lowering->file, lowering->operation->position, text.size, sizeof(int64_t));
    if (hlo_parse_sharding(lowering->file->scratch, text, &sharding)) {
        shlo_set_sharding_text(lowering, instruction,
                               hlo_sharding_to_text(lowering->file->scratch, &sharding));
        return true;
    }
    /* A serialized message starts with its type, field 1, or is empty for `replicated`. */
    constexpr int TYPE_FIELD_TAG = 0x08;
    struct nx_error ignored;
    return (text.size == 0 || text.data[0] == TYPE_FIELD_TAG) &&
           hlo_decode_sharding(lowering->file->scratch, lowering->arena, text, instruction,
                               &ignored);
}

[[nodiscard]] static bool set_shardy_sharding(struct lowering *lowering,
                                              struct hlo_instruction *instruction,
                                              const struct mlir_attribute *value)
{
    if (value->kind == MLIR_LIST && value->list.count != 1)
        return true; /* per-result shardings of several results are dropped */
    if (value->kind == MLIR_LIST)
        value = value->list.items[0];
    if (value->kind != MLIR_DICTIONARY)
        return false;
    /* Inside a manual region a sharding only affects the non-manual axes, which are replicated. */
    if (!lowering->is_manual) {
        struct grid grid = shlo_sharding_to_grid(lowering, value, nullptr);
        shlo_set_sharding_text(lowering, instruction, shlo_format_grid(lowering, &grid));
    }
    return true;
}

void shlo_set_sharding(struct lowering *lowering, struct hlo_instruction *instruction,
                       const struct mlir_entry *attribute)
{
    const struct mlir_attribute *value = attribute->value;
    struct hlo_instruction discarded = {0};
    if (!instruction)
        instruction = &discarded;
    bool is_valid = true;
    if (mlir_equals_text(attribute->name, "mhlo.sharding"))
        is_valid =
            value->kind == MLIR_STRING && set_xla_sharding(lowering, instruction, value->string);
    else if (mlir_equals_text(attribute->name, "sdy.sharding"))
        is_valid = set_shardy_sharding(lowering, instruction, value);
    if (!is_valid)
        mlir_fail_with_hint(lowering->file, lowering->operation->position,
                            "correct the sharding; if a newer XLA wrote it, upgrade nxcc",
                            "cannot parse the sharding in the attribute %s of %s",
                            mlir_quote_text(lowering->file, attribute->name),
                            lowering->operation->definition->name);
}

struct hlo_instruction *shlo_apply_result_sharding(struct lowering *lowering,
                                                   struct hlo_instruction *x,
                                                   const struct mlir_attribute *attributes)
{
    const struct mlir_attribute *shardy =
        mlir_find_member(attributes, "sdy.sharding", MLIR_DICTIONARY);
    const struct mlir_attribute *gspmd = mlir_find_member(attributes, "mhlo.sharding", MLIR_STRING);
    if ((!shardy && !gspmd) || !hlo_is_array(x->shape) ||
        lowering->builder.module->partition_count == 1)
        return x;
    struct hlo_instruction *marker =
        shlo_emit_marker(lowering, "xla.sdy.FuncResultSharding", x->shape, x);
    marker->origin = x->origin;
    if (shardy) {
        struct grid grid = shlo_sharding_to_grid(lowering, shardy, nullptr);
        shlo_set_marker_grid(lowering, marker, &grid);
    } else {
        shlo_set_sharding(
            lowering, marker,
            &(struct mlir_entry){.name = mlir_string_to_bytes("mhlo.sharding"), .value = gspmd});
    }
    return marker;
}
