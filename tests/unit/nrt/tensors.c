#include "fixture.h"

START_TEST(slice_keeps_the_storage_of_a_freed_tensor)
{
    init_runtime();
    struct nrt_tensor *segment, *slice;
    ASSERT_OK(nrt_tensor_allocate(NRT_PLACEMENT_DEVICE, 1, VECTOR_BYTES, nullptr, &segment));
    ASSERT_OK(nrt_tensor_write(segment, make_sequence(), 0, VECTOR_BYTES));
    ASSERT_OK(nrt_tensor_allocate_slice(segment, 16, 32, nullptr, &slice));
    ck_assert_ptr_eq(nrt_tensor_get_va(slice), (char *)nrt_tensor_get_va(segment) + 16);
    ck_assert_uint_ne(nrt_tensor_get_trace_id(slice), nrt_tensor_get_trace_id(segment));
    nrt_tensor_free(&segment);
    ck_assert_ptr_null(segment);

    int32_t value;
    int core_index;
    ASSERT_OK(nrt_tensor_read(slice, &value, 4, sizeof value));
    ASSERT_OK(nrt_tensor_get_lnc_index(slice, &core_index));
    ck_assert(value == 5 && core_index == 1 && nrt_tensor_get_size(slice) == 32);
    ck_assert(get_used_bytes(0) == 0 && get_used_bytes(1) == VECTOR_BYTES);
    nrt_tensor_free(&slice);
    ck_assert_uint_eq(get_used_bytes(1), 0);
}
END_TEST

START_TEST(rejects_ranges_past_the_end)
{
    init_runtime();
    struct nrt_tensor *tensor = create_tensor(16, nullptr), *slice;
    char buffer[32] = {};
    const char *message = "out of bounds: tensor weights has 16 bytes";
    ASSERT_OK(nrt_tensor_write(tensor, buffer, 16, 0));
    ASSERT_FAILS(nrt_tensor_write(tensor, buffer, 1, 16), NRT_INVALID, "16 bytes at offset 1");
    ASSERT_FAILS(nrt_tensor_read(tensor, buffer, SIZE_MAX, 2), NRT_INVALID, message);
    ASSERT_FAILS(nrt_tensor_copy(tensor, 0, tensor, 9, 8), NRT_INVALID, message);
    ASSERT_FAILS(nrt_tensor_memset(tensor, 17, 0, 0), NRT_INVALID, message);
    ASSERT_FAILS(nrt_tensor_allocate_slice(tensor, 8, 9, nullptr, &slice), NRT_INVALID, message);
    ASSERT_FAILS(nrta_tensor_write(tensor, buffer, 0, 17, 0, 0, nullptr, nullptr), NRT_INVALID,
                 message);
    ASSERT_FAILS(nrt_tensor_read(create_slice(tensor, 4, 4), buffer, 0, 5), NRT_INVALID,
                 "has 4 bytes");
    ASSERT_FAILS(nrt_tensor_read(nullptr, buffer, 0, 1), NRT_INVALID, "is NULL");
    ASSERT_FAILS(nrt_tensor_read(tensor, nullptr, 0, 1), NRT_INVALID, "buffer is NULL");
}
END_TEST

START_TEST(enforces_the_memory_limit_of_a_core)
{
    init_runtime();
    struct nrt_memory_stats stats;
    struct nrt_tensor *tensor;
    create_tensor(1024, nullptr);
    ASSERT_OK(nrt_get_vnc_memory_stats(0, &stats, sizeof stats, nullptr));
    ck_assert(stats.used_bytes == 1024 && stats.limit_bytes == UINT64_C(24) << 30);
    ASSERT_FAILS(nrt_tensor_allocate(NRT_PLACEMENT_DEVICE, 0, stats.limit_bytes, "cache", &tensor),
                 NRT_RESOURCE, "tensor cache");
    ASSERT_FAILS(nrt_tensor_allocate(NRT_PLACEMENT_HOST, 0, SIZE_MAX, "cache", &tensor),
                 NRT_RESOURCE, "tensor cache");
    ASSERT_FAILS(nrt_tensor_allocate(NRT_PLACEMENT_DEVICE, 4, 1, "x", &tensor), NRT_INVALID,
                 "visible cores are 0 to 3");
    ASSERT_OK(nrt_tensor_allocate(NRT_PLACEMENT_HOST, 0, 4096, nullptr, &tensor));
    ck_assert_uint_eq(get_used_bytes(0), 1024);
    nrt_tensor_free(&tensor);
}
END_TEST

START_TEST(attaches_the_memory_of_the_client)
{
    init_runtime();
    struct nrt_tensor *tensor;
    char *memory = nrt_pinned_malloc(8, 0);
    ASSERT_OK(nrt_tensor_allocate_empty("staging", &tensor));
    ASSERT_FAILS(nrt_tensor_write(tensor, "", 0, 0), NRT_INVALID_HANDLE, "no attached buffer");
    ASSERT_OK(nrt_tensor_attach_buffer(tensor, memory, 8));
    ASSERT_OK(nrt_tensor_write(tensor, "attached", 0, 8));
    nrt_tensor_free(&tensor);
    ck_assert_mem_eq(memory, "attached", 8);
    ASSERT_OK(nrt_pinned_free(memory));
}
END_TEST

START_TEST(adding_a_name_again_replaces_its_tensor)
{
    init_runtime();
    struct nrt_tensor *second = create_tensor(4, nullptr), *found;
    struct nrt_tensor_set *set = INPUTS(create_tensor(4, nullptr));
    ASSERT_OK(nrt_add_tensor_to_tensor_set(set, "input0", second));
    ASSERT_OK(nrt_get_tensor_from_tensor_set(set, "input0", &found));
    ck_assert_ptr_eq(found, second);
    ASSERT_FAILS(nrt_get_tensor_from_tensor_set(set, "input1", &found), NRT_FAILURE,
                 "named input1");
}
END_TEST

START_TEST(casts_with_round_to_nearest_even)
{
    init_runtime();
    const float values[] = {9, 1.00390625f, 1.01171875f, -70000};
    struct nrt_typed_tensor wide = {create_tensor(sizeof values, values), 1, NRT_DTYPE_FLOAT32};
    struct nrt_typed_tensor narrow = {create_tensor(10, nullptr), 2, NRT_DTYPE_BFLOAT16};
    uint64_t sequence_id;
    uint16_t bits[3];
    ASSERT_OK(nrta_tensor_cast(&wide, &narrow, 3, 0, 0, nullptr, &sequence_id));
    ASSERT_OK(nrta_tensor_read(bits, narrow.tensor, 4, sizeof bits, 0, 0, nullptr, &sequence_id));
    wait_for_request(sequence_id);
    ck_assert(bits[0] == 0x3f80 && bits[1] == 0x3f82 && bits[2] == 0xc789);

    float widened[3];
    narrow.dtype = NRT_DTYPE_FLOAT16;
    ASSERT_OK(nrta_tensor_cast(&wide, &narrow, 3, 0, 1, nullptr, nullptr));
    ASSERT_OK(nrta_tensor_cast(&narrow, &wide, 3, 0, 1, nullptr, &sequence_id));
    wait_for_request(sequence_id);
    ASSERT_OK(nrt_tensor_read(wide.tensor, widened, 4, sizeof widened));
    ck_assert(widened[0] == values[1] && widened[2] == -__builtin_inff());

    ASSERT_FAILS(nrta_tensor_cast(&wide, &narrow, 4, 0, 0, nullptr, nullptr), NRT_INVALID,
                 "out of bounds");
    ASSERT_FAILS(nrta_tensor_cast(&wide, &narrow, UINT64_C(1) << 63, 0, 0, nullptr, nullptr),
                 NRT_INVALID, "out of bounds");
    narrow.dtype = NRT_DTYPE_INT16;
    ASSERT_FAILS(nrta_tensor_cast(&wide, &narrow, 1, 0, 0, nullptr, nullptr), NRT_INVALID,
                 "cannot cast");
}
END_TEST

UNIT_TESTS(tensors, slice_keeps_the_storage_of_a_freed_tensor, rejects_ranges_past_the_end,
           enforces_the_memory_limit_of_a_core, attaches_the_memory_of_the_client,
           adding_a_name_again_replaces_its_tensor, casts_with_round_to_nearest_even)
