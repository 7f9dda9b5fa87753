/* Unusual and malformed .npy headers. The `run` tests cover the headers that NumPy writes. */
#include "tensor/npy.h"

#include "../unit.h"

#include <string.h>

#define HEADER(descr, shape) "{'descr': '" descr "', 'fortran_order': False, 'shape': " shape ", }"

static const uint8_t data[8] = {0, 1, 2, 0x0f, 0xf7, 5, 6, 7};

/* The data starts at a multiple of 64, plus `misalignment`. */
static struct nx_bytes build_npy_file(const char *header, size_t misalignment)
{
    size_t start = 512 + misalignment;
    uint16_t length = (uint16_t)(start - 10);
    char *file = nx_try_alloc(test_arena, start + sizeof data);
    memcpy(file, nx_format(test_arena, "\x93NUMPY\1...%-*s", length, header), start);
    file[7] = 0;
    memcpy(file + 8, &length, sizeof length);
    memcpy(file + start, data, sizeof data);
    return (struct nx_bytes){(const uint8_t *)file, start + sizeof data};
}

static struct nx_tensor parse_tensor(struct nx_bytes file, enum nx_type expected)
{
    struct nx_error error = {0};
    struct nx_tensor tensor;
    ck_assert_msg(nx_npy_parse(test_arena, file, nullptr, expected, &tensor, &error), "%s",
                  error.message);
    return tensor;
}

static void assert_rejected(struct nx_bytes file, const char *meta, const char *message)
{
    struct nx_bytes meta_bytes = {(const uint8_t *)meta, meta ? strlen(meta) : 0};
    struct nx_error error = {0};
    struct nx_tensor tensor;
    ck_assert(
        !nx_npy_parse(test_arena, file, meta ? &meta_bytes : nullptr, NX_F16, &tensor, &error));
    ck_assert_msg(strstr(error.message, message), "'%s' lacks '%s'", error.message, message);
}

START_TEST(reads_headers_of_other_writers)
{
    static const char *const headers[] = {
        "{\"shape\":(1,2),\"fortran_order\":False,\"descr\":\"=i4\"}",
        "{ 'descr' : 'i4' ,\n 'fortran_order' : True , 'shape' : ( 1L , 2L , ) }",
    };
    for (size_t i = 0; i < NX_COUNT(headers); i++) {
        struct nx_tensor tensor = parse_tensor(build_npy_file(headers[i], 0), NX_INVALID);
        ck_assert(tensor.type == NX_S32 && tensor.rank == 2 && tensor.dims[1] == 2);
        ck_assert_mem_eq(tensor.data, data, sizeof data);
    }
    ck_assert(parse_tensor(build_npy_file(HEADER("<f1", "(8,)"), 0), NX_INVALID).type == NX_F8E5M2);
}
END_TEST

START_TEST(copies_only_misaligned_data)
{
    struct nx_bytes aligned = build_npy_file(HEADER("<f8", "()"), 8);
    ck_assert_ptr_eq(parse_tensor(aligned, NX_F64).data, aligned.data + aligned.size - sizeof data);
    const void *copy = parse_tensor(build_npy_file(HEADER("<f8", "()"), 4), NX_F64).data;
    ck_assert_uint_eq((uintptr_t)copy % 8, 0);
    ck_assert_mem_eq(copy, data, sizeof data);
}
END_TEST

START_TEST(canonicalizes_unused_bits)
{
    struct nx_bytes nibbles = build_npy_file(HEADER("|V1", "(5,)"), 0);
    ck_assert_mem_eq(parse_tensor(build_npy_file(HEADER("|b1", "(5,)"), 0), NX_PRED).data,
                     "\0\1\1\1\1", 5);
    ck_assert_mem_eq(parse_tensor(nibbles, NX_S4).data, "\0\1\2\xff\7", 5);
    ck_assert_mem_eq(parse_tensor(nibbles, NX_U4).data, "\0\1\2\x0f\7", 5);
}
END_TEST

START_TEST(explains_bad_headers)
{
#define EIGHT "1,1,1,1,1,1,1,1,"
    static const char *const cases[][2] = {
        {"[]", "byte 10: expected '{'"},
        {"{'descr': '<f4'", "expected ',' or '}', found the end of the header"},
        {"{'descr': '<f4', 'shape': ()}", "'fortran_order'"},
        {"{'other': 1}", "expected 'descr'"},
        {"{'descr': [('a', '<f4')]}", "a dtype of booleans or numbers"},
        {HEADER("|O", "()"), "found '|O'"},
        {HEADER("<f16", "()"), "'f16' is not an element type"},
        {HEADER("<f0", "()"), "'f0' is not an element type"},
        {HEADER("|V2", "()"), "expected float16"},
        {HEADER("<f4", "(-1,)"), "a dimension"},
        {HEADER("<f4", "(9223372036854775808,)"), "a dimension"},
        {HEADER("<f4", "(4294967296, 4294967296)"), "limit"},
        {HEADER("<f4", "(0, 9223372036854775807)"), "limit"},
        {HEADER("<f4", "(" EIGHT EIGHT EIGHT EIGHT EIGHT EIGHT EIGHT EIGHT "1)"), "limit of 64"},
        {HEADER("<f4", "(3,)"), "expected 12 bytes of data from byte 512, found 8"},
    };
    for (size_t i = 0; i < NX_COUNT(cases); i++)
        assert_rejected(build_npy_file(cases[i][0], 0), nullptr, cases[i][1]);
}
END_TEST

START_TEST(explains_bad_meta_files)
{
    struct nx_bytes file = build_npy_file(HEADER("|V2", "(4,)"), 0);
    assert_rejected(file, "{", "ml_dtype");
    assert_rejected(file, "{\"ml_dtype\": \"a\\nb\"}", "unknown dtype a\\x0ab");
    assert_rejected(file, "{\"ml_dtype\": \"float8_e5m2\"}", "its elements have 2");
}
END_TEST

START_TEST(rejects_every_truncation)
{
    struct nx_bytes file = build_npy_file(HEADER("<i2", "(4,)"), 0);
    for (size_t size = 0; size < file.size; size++)
        assert_rejected((struct nx_bytes){file.data, size}, nullptr,
                        size < 6 ? "not a .npy file" : "truncated");
}
END_TEST

UNIT_TESTS(npy, reads_headers_of_other_writers, copies_only_misaligned_data,
           canonicalizes_unused_bits, explains_bad_headers, explains_bad_meta_files,
           rejects_every_truncation)
