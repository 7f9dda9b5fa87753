/* The header of a .npy file, versions 1 to 3. Errors do not name the file. */
#pragma once

#include "tensor/npy.h"

struct npy_header {
    char kind; /* the kind character of the descr */
    size_t item_bytes;
    bool big_endian, fortran_order;
    size_t rank;
    int64_t dims[NX_NPY_MAX_RANK];
    size_t data_offset;
};

bool nx_npy_has_magic(struct nx_bytes file);
[[nodiscard]] bool nx_npy_parse_header(struct nx_bytes file, struct npy_header *out,
                                       struct nx_error *error);
