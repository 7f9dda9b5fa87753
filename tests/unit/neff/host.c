/* Writing a host NEFF and reading it back. AWS's layouts are tested through neff-info. */
#include "../unit.h"
#include "neff/contents.h"

#include <string.h>

constexpr int MIB = 1 << 20;
constexpr int HASH_OFFSET = 0xAC;

static const int64_t dims[] = {2, 3};
static const struct neff_port inputs[] = {{"say \"x\\\"", "float32", 2, dims, 24, nullptr},
                                          {"line\n\xff", "bool", 0, nullptr, 1, nullptr}};
static const struct neff_port outputs[] = {{"y", "int8", 1, dims, 2, nullptr},
                                           {"y", "int8", 1, dims, 2, nullptr}};

static struct neff_host make_host(struct nx_bytes program, bool compressed)
{
    return (struct neff_host){.program = program,
                              .optlevel = 2,
                              .jobs = 3,
                              .arena_bytes = UINT64_C(5) << 32,
                              .tool_version = "1.2.3",
                              .inputs = {inputs, NX_COUNT(inputs)},
                              .outputs = {outputs, NX_COUNT(outputs)},
                              .compressed = compressed};
}

/* Returns incompressible pseudorandom bytes, followed by zeros. */
static struct nx_bytes make_program(size_t random_bytes, size_t zero_bytes)
{
    uint8_t *bytes = nx_try_alloc(test_arena, random_bytes + zero_bytes);
    ck_assert_ptr_nonnull(bytes);
    uint64_t state = 1;
    for (size_t i = 0; i < random_bytes; i++) {
        state = state * UINT64_C(6364136223846793005) + 1;
        bytes[i] = (uint8_t)(state >> 56);
    }
    return (struct nx_bytes){bytes, random_bytes + zero_bytes};
}

static struct neff write_and_open(struct neff_host host)
{
    struct nx_error error = {0};
    struct nx_bytes file;
    struct neff neff;
    ck_assert_msg(neff_host_to_bytes(test_arena, &host, &file, &error) &&
                      neff_open(test_arena, file, "m.neff", &neff, &error),
                  "%s", error.message);
    return neff;
}

static struct neff_host assert_round_trip(struct neff *neff, struct nx_bytes program)
{
    struct nx_error error = {0};
    struct neff_host host;
    ck_assert_msg(neff_read_host(test_arena, neff, &host, &error), "%s", error.message);
    ck_assert_uint_eq(host.program.size, program.size);
    ck_assert(memcmp(host.program.data, program.data, program.size) == 0);
    return host;
}

START_TEST(programs_of_any_size_round_trip)
{
    static const size_t sizes[] = {0, 1, 511, 512, 10240, MIB / 4, MIB + 1};
    for (size_t i = 0; i < 2 * NX_COUNT(sizes); i++) {
        struct nx_bytes program = make_program(sizes[i / 2], 0);
        struct neff neff = write_and_open(make_host(program, i % 2));
        struct neff_host host = assert_round_trip(&neff, program);
        ck_assert_int_eq(neff.compressed, i % 2);
        ck_assert_uint_eq(neff.payload.size % 10240, 0);
        ck_assert(host.optlevel == 2 && host.jobs == 3 && host.arena_bytes == UINT64_C(5) << 32);
    }
}
END_TEST

START_TEST(an_uncompressed_program_is_not_copied)
{
    struct nx_bytes program = make_program(5000, 0);
    struct neff neff = write_and_open(make_host(program, false));
    const uint8_t *data = assert_round_trip(&neff, program).program.data;
    ck_assert(data > neff.file.data && data < neff.file.data + neff.file.size);
}
END_TEST

START_TEST(deflating_resumes_after_incompressible_data)
{
    struct nx_bytes program = make_program(MIB, 30 * MIB);
    struct neff neff = write_and_open(make_host(program, true));
    assert_round_trip(&neff, program);
    ck_assert_uint_lt(neff.file.size, 10 * MIB);
}
END_TEST

/* Deflate alone would exceed the reader's inflation limit for this program. */
START_TEST(a_huge_constant_of_zeros_stays_readable)
{
    struct nx_bytes program = make_program(0, NEFF_INFLATE_ALLOWANCE * 3 / 2);
    struct neff neff = write_and_open(make_host(program, true));
    struct nx_error error = {0};
    struct neff_contents contents;
    ck_assert_msg(neff_read_contents(test_arena, &neff, &contents, &error), "%s", error.message);
    ck_assert_uint_lt(neff.file.size, 5 * MIB);
}
END_TEST

START_TEST(bytes_and_uuid_are_deterministic)
{
    struct neff first = write_and_open(make_host(make_program(100, 0), true));
    struct neff again = write_and_open(make_host(make_program(100, 0), true));
    struct neff other = write_and_open(make_host(make_program(101, 0), true));
    ck_assert_uint_eq(first.file.size, again.file.size);
    ck_assert_mem_eq(first.file.data, again.file.data, first.file.size);
    ck_assert_mem_ne(first.header.uuid, other.header.uuid, sizeof first.header.uuid);
    ck_assert_uint_eq(first.header.uuid[6] >> 4, 4);
    ck_assert_mem_eq(first.payload.data + 4, "\0\0\0\0", 4); /* gzip's time */
}
END_TEST

START_TEST(port_names_are_escaped)
{
    struct neff neff = write_and_open(make_host(make_program(1, 0), true));
    struct nx_error error = {0};
    struct neff_contents contents;
    ck_assert_msg(neff_read_contents(test_arena, &neff, &contents, &error), "%s", error.message);
    ck_assert_str_eq(contents.target, "host");
    ck_assert_str_eq(contents.tool_version, "1.2.3");
    ck_assert(contents.missing.count == 0 && contents.inputs.count == 2);
    ck_assert_uint_eq(contents.outputs.count, 2);

    const struct neff_port *found = contents.inputs.items;
    ck_assert_str_eq(found[0].name, inputs[0].name);
    ck_assert(found[0].rank == 2 && found[0].dims[1] == 3 && found[0].bytes == 24);
    ck_assert_str_eq(found[1].name, "line\\x0a\\xff");
    ck_assert(found[1].rank == 0 && found[1].bytes == 1);
}
END_TEST

static bool is_readable(struct nx_bytes file)
{
    struct nx_arena *scratch = nx_arena_new(test_arena);
    struct nx_error error = {0};
    struct neff neff;
    struct neff_host host;
    bool read = neff_open(scratch, file, "m.neff", &neff, &error) &&
                neff_read_host(scratch, &neff, &host, &error);
    ck_assert(read || strstr(error.message, "m.neff"));
    nx_arena_free(scratch);
    return read;
}

START_TEST(rejects_every_truncation_and_payload_corruption)
{
    struct nx_bytes original = write_and_open(make_host(make_program(100, 0), true)).file;
    uint8_t *copy = nx_copy_array(test_arena, original.data, original.size, 1);
    struct nx_bytes changed = {copy, original.size};
    ck_assert(is_readable(changed));
    for (size_t i = 0; i < original.size; i++) {
        ck_assert(!is_readable((struct nx_bytes){original.data, i}));
        copy[i] ^= 0x10;
        if (i >= NEFF_HEADER_BYTES || (i >= HASH_OFFSET && i < HASH_OFFSET + 16))
            ck_assert(!is_readable(changed));
        copy[i] ^= 0x10;
    }
}
END_TEST

UNIT_TESTS(host, programs_of_any_size_round_trip, an_uncompressed_program_is_not_copied,
           deflating_resumes_after_incompressible_data, a_huge_constant_of_zeros_stays_readable,
           bytes_and_uuid_are_deterministic, port_names_are_escaped,
           rejects_every_truncation_and_payload_corruption)
