/* Callers of other PJRT versions. Sizes and offsets here are numbers from the ABI, so that they do
 * not depend on the plugin's declarations. */
#include "fixture.h"

#include <string.h>

constexpr size_t BLOCK_SIZE = 512;
constexpr uint8_t CANARY = 0xa5;

/* Returns a struct of `struct_size` bytes that is zero but for its object, followed by canaries. */
static uint8_t *make_arguments(size_t struct_size, const void *object)
{
    uint8_t *block = NX_NEW(test_arena, uint8_t, BLOCK_SIZE);
    memcpy(block, &struct_size, sizeof struct_size);
    memcpy(block + 16, (const void *)&object, sizeof object);
    memset(block + struct_size, CANARY, BLOCK_SIZE - struct_size);
    return block;
}

static void assert_canaries(const uint8_t *block, size_t first)
{
    for (size_t i = first; i < BLOCK_SIZE; i++)
        ck_assert_msg(block[i] == CANARY, "byte %zu was overwritten", i);
}

static int64_t read_int64(const uint8_t *block, size_t offset)
{
    int64_t value;
    memcpy(&value, block + offset, sizeof value);
    return value;
}

START_TEST(reports_table_size_and_version)
{
    const uint8_t *table = (const uint8_t *)GetPjrtApi();
    ck_assert_int_eq(read_int64(table, 0), 1144);
    ck_assert_int_eq(read_int64(table, 32), (int64_t)112 << 32);
}
END_TEST

START_TEST(writes_nothing_past_struct_size)
{
    /* Device_MemoryStats has 185 bytes, with bytes_limit at 80 and its flag at 88. */
    for (size_t struct_size = 32; struct_size <= 185; struct_size++) {
        uint8_t *block = make_arguments(struct_size, get_device(0));
        ck_assert_int_eq(call_slot(DEVICE_MEMORY_STATS, block).code, 0);
        assert_canaries(block, struct_size);
        if (struct_size > 88)
            ck_assert(block[88] == 1 && read_int64(block, 80) > 0);
    }
}
END_TEST

START_TEST(keeps_fields_of_newer_versions)
{
    uint8_t *block = make_arguments(BLOCK_SIZE, get_device(0));
    memset(block + 192, CANARY, BLOCK_SIZE - 192);
    ck_assert_int_eq(call_slot(DEVICE_MEMORY_STATS, block).code, 0);
    ck_assert_int_gt(read_int64(block, 80), 0);
    assert_canaries(block, 192);
}
END_TEST

START_TEST(reads_nothing_past_struct_size)
{
    /* The compile options follow these 48 bytes, so the canaries would be a wild pointer. */
    static const char code[] = "HloModule m ENTRY e { ROOT c = s32[] constant(1) }";
    const char *data =
        nx_format(test_arena, "\x0a\x16nxcc PJRT executable 1\x12%c%s", (int)strlen(code), code);
    size_t size = strlen(data);
    uint8_t *block = make_arguments(48, get_client());
    memcpy(block + 24, (const void *)&data, sizeof data);
    memcpy(block + 32, &size, sizeof size);
    ck_assert_str_eq(call_slot(EXECUTABLE_DESERIALIZE_AND_LOAD, block).message, "");
    assert_canaries(block, 48);
    struct pjrt_object_args destruction = {};
    memcpy(&destruction.self, block + 40, sizeof destruction.self);
    ck_assert_ptr_nonnull(destruction.self.executable);
    CALL(LOADED_EXECUTABLE_DESTROY, &destruction);
}
END_TEST

START_TEST(rejects_struct_without_required_field)
{
    uint8_t *block = make_arguments(24, get_client());
    struct call_result result = call_slot(CLIENT_LOOKUP_DEVICE, block);
    ck_assert_int_eq(result.code, PJRT_INVALID_ARGUMENT);
    ck_assert_ptr_nonnull(
        strstr(result.message, "Client_LookupDevice: struct_size is 24, expected at least 40"));
    assert_canaries(block, 24);
}
END_TEST

START_TEST(reports_unimplemented_slot)
{
    ck_assert_int_eq(call_slot(CLIENT_DMA_MAP, make_arguments(40, get_client())).code, 12);
}
END_TEST

UNIT_TESTS(struct_size, reports_table_size_and_version, writes_nothing_past_struct_size,
           keeps_fields_of_newer_versions, reads_nothing_past_struct_size,
           rejects_struct_without_required_field, reports_unimplemented_slot)
