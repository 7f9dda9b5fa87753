#include "types.h"

#include "base/list.h"
#include "functions.h"

#include <pthread.h>
#include <stdio.h>

/* By PJRT_Buffer_Type. */
static const enum nx_type types[] = {
    [1] = NX_PRED,        [2] = NX_S8,          [3] = NX_S16,
    [4] = NX_S32,         [5] = NX_S64,         [6] = NX_U8,
    [7] = NX_U16,         [8] = NX_U32,         [9] = NX_U64,
    [10] = NX_F16,        [11] = NX_F32,        [12] = NX_F64,
    [13] = NX_BF16,       [14] = NX_C64,        [15] = NX_C128,
    [16] = NX_F8E5M2,     [17] = NX_F8E4M3FN,   [18] = NX_F8E4M3B11FNUZ,
    [19] = NX_F8E5M2FNUZ, [20] = NX_F8E4M3FNUZ, [21] = NX_S4,
    [22] = NX_U4,         [24] = NX_S2,         [25] = NX_U2,
    [26] = NX_F8E4M3,     [27] = NX_F8E3M4,     [28] = NX_F8E8M0FNU,
    [29] = NX_F4E2M1FN,   [30] = NX_S1,         [31] = NX_U1,
};

enum nx_type pjrt_number_to_type(int32_t number)
{
    return (uint32_t)number < NX_COUNT(types) ? types[number] : NX_INVALID;
}

int32_t pjrt_type_to_number(enum nx_type type)
{
    for (size_t number = 0; number < NX_COUNT(types); number++)
        if (types[number] == type)
            return (int32_t)number;
    return 0;
}

void pjrt_import_elements(enum nx_type type, void *data, size_t count)
{
    uint8_t *bytes = data;
    unsigned bits = nx_types[type].bits;
    if (type == NX_PRED) {
        for (size_t i = 0; i < count; i++)
            bytes[i] = bytes[i] != 0;
    } else if (bits < 8) {
        unsigned sign = nx_types[type].class == NX_CLASS_SIGNED ? 1U << (bits - 1) : 0;
        for (size_t i = 0; i < count; i++)
            bytes[i] = (uint8_t)(((bytes[i] & ((1U << bits) - 1)) ^ sign) - sign);
    }
}

void pjrt_export_elements(enum nx_type type, void *data, size_t count)
{
    uint8_t *bytes = data;
    unsigned bits = nx_types[type].bits;
    for (size_t i = 0; bits < 8 && nx_types[type].class == NX_CLASS_SIGNED && i < count; i++)
        bytes[i] &= (1U << bits) - 1;
}

/* ---- Layouts ---- */

static char row_major_layouts[HLO_MAX_RANK + 1][HLO_MAX_RANK * sizeof "31,"];

static void format_layouts()
{
    for (int rank = 0; rank <= HLO_MAX_RANK; rank++) {
        char *end = stpcpy(row_major_layouts[rank], "{");
        for (int dimension = rank - 1; dimension >= 0; dimension--)
            end += sprintf(end, dimension ? "%d," : "%d", dimension);
        stpcpy(end, "}");
    }
}

const char *pjrt_get_row_major_layout(size_t rank)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, format_layouts);
    return row_major_layouts[rank];
}

bool pjrt_check_rank(size_t rank, struct nx_error *error)
{
    return rank <= HLO_MAX_RANK ||
           nx_fail(error, "an array has %zu dimensions; the limit is %d", rank, HLO_MAX_RANK);
}

bool pjrt_get_default_layout(struct pjrt_default_layout_args *args, struct nx_error *error)
{
    if (!pjrt_check_rank(args->rank, error))
        return false;
    args->layout = pjrt_get_row_major_layout(args->rank);
    return true;
}

bool pjrt_serialize_layout(struct pjrt_owned_list_args *args, struct nx_error *)
{
    return pjrt_set_borrowed_list(args, args->self.layout, strlen(args->self.layout));
}
