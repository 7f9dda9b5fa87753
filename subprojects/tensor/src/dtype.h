/* The names and descr codes of element types in NumPy and its extension ml_dtypes. */
#pragma once

#include "tensor/type.h"

#define NPY_MAGIC "\x93NUMPY"

constexpr int NPY_MAGIC_BYTES = sizeof NPY_MAGIC - 1;
constexpr int NPY_VOID = 'V';

/* Returns the kind character of a descr, such as 'f' in "<f4", or NPY_VOID for a type that NumPy
 * lacks. */
char nx_get_dtype_kind(enum nx_type type);
/* Returns NX_INVALID if no type matches. */
enum nx_type nx_find_dtype_by_descr(char kind, size_t bytes);
