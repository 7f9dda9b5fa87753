/* Converts MLIR locations to instruction metadata: the outermost name and the innermost source
 * line. nullptr represents an unknown location. */
#pragma once

#include "mlir/file.h"

const struct hlo_origin *mlir_make_file_location(struct mlir_file *file, struct nx_bytes path,
                                                 uint64_t line);
const struct hlo_origin *mlir_make_name_location(struct mlir_file *file, struct nx_bytes name,
                                                 const struct hlo_origin *child);
/* Returns `first`, with its missing fields copied from `second`. */
const struct hlo_origin *mlir_fuse_locations(struct mlir_file *file, const struct hlo_origin *first,
                                             const struct hlo_origin *second);
