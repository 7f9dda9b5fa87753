/* A mock of AWS's libnrt.so.1. It accepts any NEFF, lists its tensors in an arbitrary order, and
 * copies inputK to outputK. */
#include "device/nrt_abi.h"

#include <stdlib.h>
#include <string.h>

constexpr size_t TENSOR_BYTES = 4;

static const char *const names[] = {"output10", "input10", "input2", "output2"};
static char memory[4][TENSOR_BYTES];

enum nrt_status nrt_init(int, const char *, const char *)
{
    return NRT_SUCCESS;
}

void nrt_close(void)
{
}

enum nrt_status nrt_load(const void *, size_t, int32_t, int32_t, struct nrt_model **model)
{
    *model = (struct nrt_model *)memory;
    return NRT_SUCCESS;
}

enum nrt_status nrt_unload(struct nrt_model *)
{
    return NRT_SUCCESS;
}

enum nrt_status nrt_get_model_tensor_info(struct nrt_model *, struct nrt_tensor_info_array **array)
{
    static uint32_t dimension = TENSOR_BYTES;
    *array = calloc(1, sizeof **array + 4 * sizeof(struct nrt_tensor_info));
    if (!*array)
        return NRT_RESOURCE;
    (*array)->count = 4;
    for (size_t i = 0; i < 4; i++) {
        struct nrt_tensor_info *info = &(*array)->items[i];
        *info = (struct nrt_tensor_info){
            "", names[i][0] == 'o', TENSOR_BYTES, NRT_DTYPE_UINT8, &dimension, 1};
        memcpy(info->name, names[i], strlen(names[i]) + 1);
    }
    return NRT_SUCCESS;
}

enum nrt_status nrt_free_model_tensor_info(struct nrt_tensor_info_array *array)
{
    free(array);
    return NRT_SUCCESS;
}

enum nrt_status nrt_tensor_allocate(enum nrt_placement, int, size_t, const char *name,
                                    struct nrt_tensor **tensor)
{
    for (size_t i = 0; i < 4; i++)
        if (strcmp(name, names[i]) == 0)
            *tensor = (struct nrt_tensor *)memory[i];
    return NRT_SUCCESS;
}

void nrt_tensor_free(struct nrt_tensor **)
{
}

enum nrt_status nrt_tensor_read(const struct nrt_tensor *tensor, void *buffer, size_t, size_t size)
{
    memcpy(buffer, tensor, size);
    return NRT_SUCCESS;
}

enum nrt_status nrt_tensor_write(struct nrt_tensor *tensor, const void *buffer, size_t, size_t size)
{
    memcpy(tensor, buffer, size);
    return NRT_SUCCESS;
}

enum nrt_status nrt_allocate_tensor_set(struct nrt_tensor_set **)
{
    return NRT_SUCCESS;
}

void nrt_destroy_tensor_set(struct nrt_tensor_set **)
{
}

enum nrt_status nrt_add_tensor_to_tensor_set(struct nrt_tensor_set *, const char *,
                                             struct nrt_tensor *)
{
    return NRT_SUCCESS;
}

enum nrt_status nrt_execute(struct nrt_model *, const struct nrt_tensor_set *,
                            struct nrt_tensor_set *)
{
    memcpy(memory[0], memory[1], TENSOR_BYTES);
    memcpy(memory[3], memory[2], TENSOR_BYTES);
    return NRT_EXEC_COMPLETED_WITH_NUM_ERR;
}
