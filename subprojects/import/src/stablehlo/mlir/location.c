/* Builds instruction metadata from the components of an MLIR location. */
#include "mlir/location.h"

#include "base/number.h"

/* Many locations may share one string, so longer strings are truncated. */
constexpr int MAX_PATH_LENGTH = 512;
constexpr int MAX_NAME_LENGTH = 1024;

static const struct hlo_origin *copy_metadata(struct mlir_file *file, struct hlo_origin metadata)
{
    return nx_copy_array(file->arena, &metadata, 1, sizeof metadata);
}

const struct hlo_origin *mlir_make_file_location(struct mlir_file *file, struct nx_bytes path,
                                                 uint64_t line)
{
    /* MLIR uses the path "-" for source that was parsed from a string; it names no file. */
    if (path.size == 0 || path.data[0] == '\0' || mlir_equals_text(path, "-"))
        return nullptr;
    if (path.size > MAX_PATH_LENGTH)
        path = (struct nx_bytes){path.data + path.size - MAX_PATH_LENGTH, MAX_PATH_LENGTH};
    bool has_line = line > 0 && line <= INT32_MAX;
    const char *source = has_line ? mlir_join_number(file, path, ':', line)
                                  : nx_strndup(file->arena, (const char *)path.data, path.size);
    return copy_metadata(file, (struct hlo_origin){.source = source});
}

const struct hlo_origin *mlir_make_name_location(struct mlir_file *file, struct nx_bytes name,
                                                 const struct hlo_origin *child)
{
    /* JAX suffixes a primitive's name with a colon, and nests the operation's name inside it. */
    bool is_type = name.size > 0 && name.data[name.size - 1] == ':';
    name.size = NX_MIN(name.size - is_type, MAX_NAME_LENGTH);
    if (name.size == 0 || name.data[0] == '\0')
        return child;
    struct hlo_origin metadata = child ? *child : (struct hlo_origin){0};
    *(is_type ? &metadata.op_type : &metadata.op_name) =
        nx_strndup(file->arena, (const char *)name.data, name.size);
    return copy_metadata(file, metadata);
}

const struct hlo_origin *mlir_fuse_locations(struct mlir_file *file, const struct hlo_origin *first,
                                             const struct hlo_origin *second)
{
    if (!first || !second)
        return first ? first : second;
    struct hlo_origin metadata = *first;
    metadata.op_type = metadata.op_type ? metadata.op_type : second->op_type;
    metadata.op_name = metadata.op_name ? metadata.op_name : second->op_name;
    metadata.source = metadata.source ? metadata.source : second->source;
    return copy_metadata(file, metadata);
}
