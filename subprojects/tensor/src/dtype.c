#include "dtype.h"

#include "tensor/npy.h"

#include <string.h>

static const struct {
    const char *name;
    char kind;
} dtypes[NX_TYPE_COUNT] = {
    [NX_PRED] = {"bool", 'b'},
    [NX_S1] = {"int1", NPY_VOID},
    [NX_S2] = {"int2", NPY_VOID},
    [NX_S4] = {"int4", NPY_VOID},
    [NX_S8] = {"int8", 'i'},
    [NX_S16] = {"int16", 'i'},
    [NX_S32] = {"int32", 'i'},
    [NX_S64] = {"int64", 'i'},
    [NX_U1] = {"uint1", NPY_VOID},
    [NX_U2] = {"uint2", NPY_VOID},
    [NX_U4] = {"uint4", NPY_VOID},
    [NX_U8] = {"uint8", 'u'},
    [NX_U16] = {"uint16", 'u'},
    [NX_U32] = {"uint32", 'u'},
    [NX_U64] = {"uint64", 'u'},
    [NX_F4E2M1FN] = {"float4_e2m1fn", NPY_VOID},
    [NX_F6E2M3FN] = {"float6_e2m3fn", NPY_VOID},
    [NX_F6E3M2FN] = {"float6_e3m2fn", NPY_VOID},
    [NX_F8E3M4] = {"float8_e3m4", NPY_VOID},
    [NX_F8E4M3] = {"float8_e4m3", NPY_VOID},
    [NX_F8E4M3FN] = {"float8_e4m3fn", NPY_VOID},
    [NX_F8E4M3FNUZ] = {"float8_e4m3fnuz", NPY_VOID},
    [NX_F8E4M3B11FNUZ] = {"float8_e4m3b11fnuz", NPY_VOID},
    [NX_F8E5M2] = {"float8_e5m2", NPY_VOID},
    [NX_F8E5M2FNUZ] = {"float8_e5m2fnuz", NPY_VOID},
    [NX_F8E8M0FNU] = {"float8_e8m0fnu", NPY_VOID},
    [NX_BF16] = {"bfloat16", NPY_VOID},
    [NX_F16] = {"float16", 'f'},
    [NX_F32] = {"float32", 'f'},
    [NX_F64] = {"float64", 'f'},
    [NX_C64] = {"complex64", 'c'},
    [NX_C128] = {"complex128", 'c'},
};

const char *nx_get_dtype_name(enum nx_type type)
{
    return dtypes[type].name ? dtypes[type].name : nx_types[type].name;
}

char nx_get_dtype_kind(enum nx_type type)
{
    return dtypes[type].kind;
}

enum nx_type nx_find_dtype_by_name(const char *name)
{
    for (enum nx_type type = 0; type < NX_TYPE_COUNT; type++)
        if (dtypes[type].name && strcmp(dtypes[type].name, name) == 0)
            return type;
    return NX_INVALID;
}

enum nx_type nx_find_dtype_by_descr(char kind, size_t bytes)
{
    /* ml_dtypes uses kind 'f', like NumPy's built-in floats, for this type only. */
    if (kind == 'f' && bytes == 1)
        return NX_F8E5M2;
    for (enum nx_type type = 0; type < NX_TYPE_COUNT; type++)
        if (dtypes[type].name && dtypes[type].kind == kind && nx_types[type].bytes == bytes)
            return type;
    return NX_INVALID;
}
