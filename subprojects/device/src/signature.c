/* Combines the runtime's list of a model's tensors with the metadata of its NEFF. */
#include "internal.h"

#include "base/map.h"
#include "neff/contents.h"
#include "tensor/npy.h"

#include <stdlib.h>

static enum nx_type get_element_type(enum nrt_dtype dtype)
{
    static const enum nx_type types[] = {
        [NRT_DTYPE_INT8] = NX_S8,       [NRT_DTYPE_UINT8] = NX_U8,    [NRT_DTYPE_INT16] = NX_S16,
        [NRT_DTYPE_UINT16] = NX_U16,    [NRT_DTYPE_INT32] = NX_S32,   [NRT_DTYPE_UINT32] = NX_U32,
        [NRT_DTYPE_INT64] = NX_S64,     [NRT_DTYPE_UINT64] = NX_U64,  [NRT_DTYPE_FLOAT16] = NX_F16,
        [NRT_DTYPE_BFLOAT16] = NX_BF16, [NRT_DTYPE_FLOAT32] = NX_F32, [NRT_DTYPE_FP32R] = NX_F32,
    };
    return (size_t)dtype < NX_COUNT(types) ? types[dtype] : NX_INVALID;
}

/* Returns null unless the shape is valid and has `size` bytes. */
static const struct hlo_shape *make_shape(struct nx_arena *arena, enum nx_type type,
                                          struct hlo_ints dims, size_t size)
{
    struct nx_error ignored_error;
    if (type == NX_INVALID || dims.count > HLO_MAX_RANK)
        return nullptr;
    const struct hlo_shape *shape = hlo_make_array_shape(arena, type, dims);
    return hlo_check_shape(shape, &ignored_error) && hlo_get_shape_bytes(shape) == size ? shape
                                                                                        : nullptr;
}

static const struct hlo_shape *make_runtime_shape(struct nx_arena *arena,
                                                  const struct nrt_tensor_info *info)
{
    int64_t dims[HLO_MAX_RANK];
    if (info->rank > HLO_MAX_RANK || (info->rank > 0 && !info->dimensions))
        return nullptr;
    for (size_t i = 0; i < info->rank; i++)
        dims[i] = info->dimensions[i];
    return make_shape(arena, get_element_type(info->dtype), (struct hlo_ints){dims, info->rank},
                      info->size);
}

[[nodiscard]] static bool collect_specs(struct nx_arena *arena,
                                        const struct nrt_tensor_info_array *infos,
                                        enum nrt_tensor_usage usage, struct neff_ports ports,
                                        struct hlo_io_specs *specs, struct nx_error *error)
{
    struct nx_map *ports_by_name = nx_map_new(arena);
    for (size_t i = 0; i < ports.count; i++)
        *nx_map_get_slot(ports_by_name, ports.items[i].name, strlen(ports.items[i].name)) =
            (void *)&ports.items[i];
    for (const struct nrt_tensor_info *info = infos->items; info < infos->items + infos->count;
         info++) {
        if (info->usage != usage)
            continue;
        struct hlo_io_spec spec = {
            .name = nx_strndup(arena, info->name, strnlen(info->name, sizeof info->name))};
        const struct neff_port *port = nx_map_get(ports_by_name, spec.name, strlen(spec.name));
        if (port) {
            spec.label = port->label;
            spec.shape = make_shape(arena, nx_find_dtype_by_name(port->dtype),
                                    (struct hlo_ints){port->dims, port->rank}, info->size);
        }
        if (!spec.shape)
            spec.shape = make_runtime_shape(arena, info);
        if (!spec.shape)
            return nx_fail(error,
                           "tensor %s has %zu bytes, which do not match its dtype %d and shape",
                           nx_make_printable(arena, spec.name), info->size, info->dtype);
        NX_PUSH(arena, specs, spec);
    }
    return true;
}

static int compare_names(const void *left, const void *right)
{
    return strverscmp(((const struct hlo_io_spec *)left)->name,
                      ((const struct hlo_io_spec *)right)->name);
}

static void sort_specs(struct hlo_io_specs *specs)
{
    if (specs->count > 1)
        qsort(specs->items, specs->count, sizeof *specs->items, compare_names);
}

bool device_build_signature(struct nx_arena *arena, struct nx_bytes neff,
                            const struct nrt_tensor_info_array *infos,
                            struct hlo_signature *signature, struct nx_error *error)
{
    /* The runtime has accepted the NEFF, so metadata that nxcc cannot read is no error. */
    struct nx_error ignored_error;
    struct neff container;
    struct neff_contents contents;
    if (!neff_open(arena, neff, "the NEFF", &container, &ignored_error) ||
        !neff_read_contents(arena, &container, &contents, &ignored_error))
        contents = (struct neff_contents){};
    if (!collect_specs(arena, infos, NRT_USAGE_INPUT, contents.inputs, &signature->inputs, error) ||
        !collect_specs(arena, infos, NRT_USAGE_OUTPUT, contents.outputs, &signature->outputs,
                       error))
        return false;
    /* AWS's runtime documents no order, so the numbers in the names define it. */
    if (neff_detect_kind(neff) != NEFF_KIND_HOST) {
        sort_specs(&signature->inputs);
        sort_specs(&signature->outputs);
    }
    return true;
}
