/* Builds opcodes, default attributes and shapes from the values that a reader parsed. */
#include "hlo/reading.h"

#include "base/number.h"
#include "format/attribute_specs.h"
#include "hlo/reader.h"
#include "hlo/unknown.h"

#include <inttypes.h>
#include <string.h>

constexpr int MAX_QUOTED_BYTES = 80;
constexpr int MAX_INSPECTED_BYTES = 4096;

bool hlo_is_text(struct nx_bytes bytes)
{
    for (size_t i = 0; i < NX_MIN(bytes.size, MAX_INSPECTED_BYTES); i++)
        if (bytes.data[i] < ' ' && (bytes.data[i] < '\t' || bytes.data[i] > '\r'))
            return false;
    return true;
}

const char *hlo_quote_text(struct nx_arena *arena, struct nx_bytes text)
{
    char escaped[4 * MAX_QUOTED_BYTES + 1];
    nx_escape_text(escaped, sizeof escaped, (const char *)text.data,
                   NX_MIN(text.size, MAX_QUOTED_BYTES));
    return nx_format(arena, "'%s%s'", escaped, text.size > MAX_QUOTED_BYTES ? "..." : "");
}

static bool is_lowercase_identifier(struct nx_bytes name, const char *extra_characters)
{
    bool is_valid = name.size > 0 && name.size <= MAX_QUOTED_BYTES && name.data[0] >= 'a';
    for (size_t i = 0; is_valid && i < name.size; i++) {
        uint8_t c = name.data[i];
        is_valid =
            (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || (c && strchr(extra_characters, c));
    }
    return is_valid;
}

bool hlo_read_opcode(struct nx_arena *arena, struct nx_bytes name, enum hlo_opcode *out,
                     struct nx_error *error)
{
    if (name.size == 0)
        return nx_fail(error, "expected an opcode, found none");
    if (hlo_find_opcode((const char *)name.data, name.size, out))
        return true;
    *out = HLO_UNKNOWN;
    if (is_lowercase_identifier(name, "-_."))
        return true;
    nx_fail(error, "unknown opcode %s", hlo_quote_text(arena, name));
    return nx_set_hint(error, "%s",
                       hlo_get_opcode_hint(arena, nx_strndup(arena, (const char *)name.data,
                                                             NX_MIN(name.size, MAX_QUOTED_BYTES))));
}

bool hlo_is_possible_type_name(struct nx_bytes name)
{
    /* Type names from NumPy, C and MLIR are user errors, not types of a newer XLA. */
    static const char *const non_xla_prefixes[] = {"bfloat", "bool", "complex", "double", "float",
                                                   "fp",     "half", "i",       "uint"};
    for (size_t i = 0; i < NX_COUNT(non_xla_prefixes); i++)
        if (name.size >= strlen(non_xla_prefixes[i]) &&
            memcmp(name.data, non_xla_prefixes[i], strlen(non_xla_prefixes[i])) == 0)
            return false;
    return is_lowercase_identifier(name, "_") &&
           nx_find_type_by_name((const char *)name.data, name.size) == NX_INVALID &&
           !hlo_bytes_equal_string(name, "invalid");
}

static void set_default(struct nx_arena *arena, struct hlo_instruction *instruction,
                        enum hlo_attribute_key key, int64_t value)
{
    if (hlo_get_int(instruction, key) == 0)
        hlo_set_int(arena, instruction, key, value);
}

static bool are_all_equal(struct hlo_ints values, int64_t value)
{
    for (size_t i = 0; i < values.count; i++)
        if (values.items[i] != value)
            return false;
    return true;
}

/* Removes attributes with default values, which only some producers emit. */
static void remove_defaults(struct nx_arena *arena, struct hlo_instruction *instruction)
{
    if (are_all_equal(hlo_get_ints(instruction, HLO_ATTR_OPERAND_PRECISION), 0))
        hlo_set_ints(arena, instruction, HLO_ATTR_OPERAND_PRECISION, (struct hlo_ints){0});
    if (instruction->opcode == HLO_RESHAPE &&
        are_all_equal(hlo_get_ints(instruction, HLO_ATTR_DIMENSIONS), -1))
        hlo_set_ints(arena, instruction, HLO_ATTR_DIMENSIONS, (struct hlo_ints){0});
    if (hlo_bytes_equal_string(hlo_get_bytes(instruction, HLO_ATTR_THREAD), "main"))
        hlo_set_bytes(arena, instruction, HLO_ATTR_THREAD, "", 0);
}

void hlo_fill_defaults(struct nx_arena *arena, struct hlo_instruction *instruction)
{
    if (instruction->attribute_count > 0)
        remove_defaults(arena, instruction);
    if (hlo_get_int(instruction, HLO_ATTR_TOTAL_ORDER) == HLO_KEYWORD_WEAK_ORDER) {
        hlo_set_int(arena, instruction, HLO_ATTR_TOTAL_ORDER, false);
        hlo_set_int(arena, instruction, HLO_ATTR_WEAK_ORDER, true);
    }
    if (instruction->opcode == HLO_CONVOLUTION) {
        set_default(arena, instruction, HLO_ATTR_FEATURE_GROUPS, 1);
        set_default(arena, instruction, HLO_ATTR_BATCH_GROUPS, 1);
    }
    if (instruction->opcode == HLO_TRIANGULAR_SOLVE)
        set_default(arena, instruction, HLO_ATTR_TRANSPOSE_A, HLO_A_NO_TRANSPOSE);
    if (hlo_get_int(instruction, HLO_ATTR_CHANNEL_ID) < 0)
        hlo_set_int(arena, instruction, HLO_ATTR_CHANNEL_ID, 0);
}

bool hlo_declare_ranks(struct hlo_module *module, int64_t *field, int64_t count,
                       struct nx_error *error)
{
    *field = count;
    if (count >= 0 && count <= HLO_MAX_RANKS &&
        module->replica_count * module->partition_count <= HLO_MAX_RANKS)
        return true;
    return nx_fail(error, "expected at most %d ranks, the limit, found a count of %" PRId64,
                   HLO_MAX_RANKS, count);
}

[[nodiscard]] static bool set_layout(struct nx_arena *arena, struct hlo_shape *shape,
                                     struct hlo_ints layout, struct nx_error *error)
{
    bool valid = layout.count == shape->rank, row_major = true;
    for (size_t i = 0; valid && i < layout.count; i++) {
        valid = hlo_ints_find(layout, (int64_t)i) >= 0;
        row_major &= layout.items[i] == (int64_t)(layout.count - 1 - i);
    }
    if (!valid)
        return nx_fail(error, "expected the layout of %s to name each of its %zu dimensions once",
                       hlo_shape_to_text(arena, shape), shape->rank);
    if (!row_major)
        shape->layout = nx_copy_array(arena, layout.items, layout.count, sizeof *layout.items);
    return true;
}

struct hlo_shape *hlo_make_checked_array(struct nx_arena *arena, enum nx_type type,
                                         struct hlo_ints dims, struct hlo_ints layout, bool dynamic,
                                         struct nx_error *error)
{
    if (dims.count > HLO_MAX_RANK) {
        nx_fail(error, "a shape has more than %d dimensions, which is the limit on rank",
                HLO_MAX_RANK);
        return nullptr;
    }
    if (nx_types[type].class == NX_CLASS_NONE && dims.count > 0) {
        nx_fail(error, "expected no dimensions on a %s, found %zu", nx_types[type].name,
                dims.count);
        return nullptr;
    }
    struct hlo_shape *shape = hlo_make_array_shape(arena, type, dims);
    shape->dynamic = dynamic;
    if (!hlo_check_shape(shape, error))
        return nullptr;
    return layout.count == 0 || set_layout(arena, shape, layout, error) ? shape : nullptr;
}

const struct hlo_placement *hlo_copy_placement(struct nx_arena *arena,
                                               struct hlo_placement placement)
{
    if (placement.tail_alignment == 1)
        placement.tail_alignment = 0;
    bool has_non_default = placement.tiles.count > 0 || placement.tail_alignment ||
                           placement.element_bits || placement.memory_space;
    return has_non_default ? nx_copy_array(arena, &placement, 1, sizeof placement) : nullptr;
}

const struct hlo_shape *hlo_make_checked_tuple(struct nx_arena *arena,
                                               const struct hlo_shape *const *elements,
                                               size_t count, struct nx_error *error)
{
    const struct hlo_shape *shape = hlo_make_tuple_shape(arena, elements, count);
    if (NX_MAX(count, shape->leaf_count) > HLO_MAX_TUPLE_LEAVES) {
        nx_fail(error, "a tuple holds more than %d values, which is the limit",
                HLO_MAX_TUPLE_LEAVES);
        return nullptr;
    }
    return hlo_check_shape(shape, error) ? shape : nullptr;
}

bool hlo_check_tuple_depth(size_t depth, struct nx_error *error)
{
    return depth < HLO_MAX_TUPLE_DEPTH ||
           nx_fail(error, "tuples are nested more than %d deep, which is the limit",
                   HLO_MAX_TUPLE_DEPTH);
}
