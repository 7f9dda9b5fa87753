/* Helpers for the tests of libnrt.so.1. Check runs each test in its own process. */
#pragma once

#include "../unit.h"
#include "base/text.h"
#include "device/nrt_abi.h"

/* The element count of the s32 vectors in `step_model`. */
constexpr size_t LENGTH = 64;
constexpr size_t VECTOR_BYTES = LENGTH * sizeof(int32_t);

/* output0 = reverse(input0) + input1, which cannot be computed in place. */
extern const char step_model[];

#define ASSERT_OK(expression) ck_assert_int_eq(expression, NRT_SUCCESS)
/* Asserts the status of `expression`, and that it logs a message that contains `text`. */
#define ASSERT_FAILS(expression, status, text)                                                     \
    do {                                                                                           \
        start_log_capture();                                                                       \
        enum nrt_status status_ = (expression);                                                    \
        const char *log_ = stop_log_capture();                                                     \
        ck_assert_int_eq(status_, status);                                                         \
        ck_assert_msg(strstr(log_, text), "expected '%s' in: %s", text, log_);                     \
    } while (0)

void start_log_capture(void);
const char *stop_log_capture(void);

void init_runtime(void);
/* `test_arena` owns the NEFF, which is writable. */
struct nx_bytes compile_neff(const char *text);
/* `test_arena` owns the objects that these functions return. */
struct nrt_model *load_text(const char *text, int core_index);
/* `data` may be null. */
struct nrt_tensor *create_tensor(size_t size, const void *data);
struct nrt_tensor *create_slice(struct nrt_tensor *source, size_t offset, size_t size);
/* Names the null-terminated `tensors` with `prefix` and their index. */
struct nrt_tensor_set *create_set(const char *prefix, struct nrt_tensor *const *tensors);
#define INPUTS(...) create_set("input", (struct nrt_tensor *[]){__VA_ARGS__, nullptr})
#define OUTPUTS(...) create_set("output", (struct nrt_tensor *[]){__VA_ARGS__, nullptr})
/* Returns the values 0 to LENGTH - 1. */
const int32_t *make_sequence(void);

size_t get_used_bytes(uint32_t core_index);
/* Blocks on an eventfd until the request has completed. */
void wait_for_request(uint64_t sequence_id);
