/* Calls the PJRT plugin through its function table, as jaxlib does. */
#pragma once

#include "../unit.h"
#include "abi.h"

/* Named as in PJRT, in upper case. */
enum slot {
    ERROR_DESTROY = 0,
    ERROR_MESSAGE = 1,
    ERROR_GET_CODE = 2,
    CLIENT_CREATE = 10,
    CLIENT_LOOKUP_DEVICE = 17,
    CLIENT_COMPILE = 20,
    CLIENT_BUFFER_FROM_HOST_BUFFER = 22,
    DEVICE_MEMORY_STATS = 34,
    LOADED_EXECUTABLE_DESTROY = 50,
    LOADED_EXECUTABLE_EXECUTE = 55,
    EXECUTABLE_DESERIALIZE_AND_LOAD = 56,
    BUFFER_DESTROY = 58,
    BUFFER_DELETE = 67,
    BUFFER_IS_DELETED = 68,
    BUFFER_TO_HOST_BUFFER = 70,
    BUFFER_COPY_TO_DEVICE = 69,
    CLIENT_DMA_MAP = 110,
};

struct call_result {
    int32_t code; /* 0 on success */
    const char *message;
};

/* Keeps the `struct_size` of `arguments`. */
struct call_result call_slot(enum slot slot, void *arguments);
/* Both set the `struct_size` of `arguments` to its size. The second asserts success. */
#define TRY_CALL(slot, arguments)                                                                  \
    ((arguments)->header.struct_size = sizeof *(arguments), call_slot(slot, arguments))
#define CALL(slot, arguments) ck_assert_str_eq(TRY_CALL(slot, arguments).message, "")

struct pjrt_client *get_client();
struct pjrt_device *get_device(int32_t id);
