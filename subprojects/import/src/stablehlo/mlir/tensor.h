/* Allocation of a constant's elements. */
#pragma once

#include "mlir/file.h"

/* Returns zeroed memory that is aligned for any element type and owned by the module's arena. */
uint8_t *mlir_allocate_tensor(struct mlir_file *file, mlir_position position, size_t bytes);
