/* The mutator for execute.c. Byte mutations almost never produce a valid module, so this mutates
 * the IR, then repairs shapes from the expected shape in the verifier's error message. */
#include "base/number.h"
#include "hlo/io.h"
#include "hlo/verify.h"
#include "import/read.h"
#include "tensor/random.h"

#include <stdlib.h>
#include <string.h>

constexpr int MAX_ATTEMPTS = 12;
constexpr int MAX_REPAIRS = 40;
constexpr int MAX_LITERAL_BYTES = 512;

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed);

struct mutator {
    uint8_t *data;
    size_t size, capacity;
    unsigned seed;
    struct nx_arena *arena;
    struct hlo_module *module;
    NX_LIST(struct hlo_instruction *) instructions;
    const char *current_name; /* name of the instruction being verified */
};

/* A substitution in every shape of the module, which preserves most shape rules. */
struct substitution {
    enum nx_type old_type, new_type;
    int64_t old_size, new_size;
};

static size_t draw_index(struct mutator *m, size_t count)
{
    return (size_t)rand_r(&m->seed) % count;
}

static int64_t mutate_integer(struct mutator *m, int64_t old)
{
    static const int64_t boundary_values[] = {0,
                                              0,
                                              1,
                                              1,
                                              2,
                                              3,
                                              -1,
                                              -2,
                                              8,
                                              17,
                                              33,
                                              64,
                                              257,
                                              1025,
                                              INT32_MAX,
                                              INT32_MIN,
                                              INT64_C(1) << 32,
                                              INT64_C(1) << 45,
                                              -(INT64_C(1) << 45),
                                              INT64_MAX,
                                              INT64_MIN};
    return draw_index(m, 2) ? boundary_values[draw_index(m, NX_COUNT(boundary_values))]
                            : (int64_t)((uint64_t)old + draw_index(m, 7) - 3);
}

static enum nx_type draw_type(struct mutator *m)
{
    return NX_PRED + draw_index(m, NX_C128);
}

static void set_shape(struct mutator *m, struct hlo_instruction *instruction,
                      const struct hlo_shape *shape)
{
    if (instruction->opcode == HLO_CONSTANT) {
        if (!hlo_is_array(shape) || !hlo_check_shape(shape, &(struct nx_error){0}) ||
            hlo_get_shape_bytes(shape) > MAX_LITERAL_BYTES)
            return;
        const void *values = nx_alloc(m->arena, hlo_get_shape_bytes(shape), 1);
        nx_random_fill(shape->type, (void *)values, hlo_count_elements(shape),
                       nx_get_default_distribution(shape->type), m->seed, 0);
        instruction->literal = nx_copy_array(m->arena, &values, 1, sizeof values);
    }
    instruction->shape = shape;
}

static struct hlo_ints substitute_sizes(struct mutator *m, struct hlo_ints sizes,
                                        const struct substitution *substitution)
{
    int64_t *items = nx_copy_array(m->arena, sizes.items, sizes.count, sizeof *items);
    for (size_t i = 0; i < sizes.count; i++)
        items[i] = items[i] == substitution->old_size ? substitution->new_size : items[i];
    return (struct hlo_ints){items, sizes.count};
}

static const struct hlo_shape *substitute_shape(struct mutator *m, const struct hlo_shape *shape,
                                                const struct substitution *substitution)
{
    if (shape->type != NX_TUPLE)
        return hlo_make_array_shape(
            m->arena, shape->type == substitution->old_type ? substitution->new_type : shape->type,
            substitute_sizes(m, hlo_get_dims(shape), substitution));
    const struct hlo_shape **parts =
        NX_NEW(m->arena, const struct hlo_shape *, shape->element_count);
    for (size_t i = 0; i < shape->element_count; i++)
        parts[i] = substitute_shape(m, shape->elements[i], substitution);
    return hlo_make_tuple_shape(m->arena, parts, shape->element_count);
}

static void substitute_all_shapes(struct mutator *m, const struct substitution *substitution)
{
    static const enum hlo_attribute_key sizes[] = {HLO_ATTR_SLICE_LIMIT, HLO_ATTR_SLICE_SIZES,
                                                   HLO_ATTR_WINDOW_SIZE, HLO_ATTR_FFT_LENGTH};
    for (size_t i = 0; i < m->instructions.count; i++) {
        struct hlo_instruction *instruction = m->instructions.items[i];
        const struct hlo_shape *shape = substitute_shape(m, instruction->shape, substitution);
        if (!hlo_shape_equal(shape, instruction->shape))
            set_shape(m, instruction, shape);
        for (size_t k = 0; k < NX_COUNT(sizes); k++)
            hlo_set_ints(m->arena, instruction, sizes[k],
                         substitute_sizes(m, hlo_get_ints(instruction, sizes[k]), substitution));
    }
}

static void mutate_attribute(struct mutator *m, struct hlo_instruction *instruction)
{
#define X(id, form) [HLO_ATTR_##id] = #form,
    static const char *const forms[] = {
#include "hlo/attributes.def"
    };
#undef X
    enum hlo_attribute_key key = draw_index(m, HLO_ATTRIBUTE_COUNT);
    if (instruction->attribute_count > 0 && draw_index(m, 4))
        key = instruction->attributes[draw_index(m, instruction->attribute_count)].key;
    if (strcmp(forms[key], "INT") == 0)
        hlo_set_int(m->arena, instruction, key, mutate_integer(m, hlo_get_int(instruction, key)));
    if (strcmp(forms[key], "INTS") != 0)
        return;
    struct hlo_ints old = hlo_get_ints(instruction, key);
    int64_t *items = NX_NEW(m->arena, int64_t, old.count + 1);
    for (size_t i = 0; i < old.count; i++)
        items[i] = old.items[i];
    size_t count = old.count == 0 || !draw_index(m, 8) ? old.count + 1 : old.count;
    size_t a = draw_index(m, count), b = draw_index(m, count);
    int64_t old_value = items[a];
    items[a] = a == b || draw_index(m, 2) ? mutate_integer(m, old_value) : items[b];
    if (a != b && items[a] == items[b])
        items[b] = old_value;
    hlo_set_ints(m->arena, instruction, key, (struct hlo_ints){items, count - !draw_index(m, 8)});
}

static void mutate_opcode(struct mutator *m, struct hlo_instruction *instruction)
{
    for (int i = 0; i < HLO_OPCODE_COUNT && instruction->operand_count > 0; i++) {
        enum hlo_opcode opcode = draw_index(m, HLO_OPCODE_COUNT);
        int operands = hlo_opcodes[opcode].operand_count;
        if (operands == HLO_ANY ||
            (operands > 0 && (size_t)operands <= instruction->operand_count)) {
            instruction->opcode = opcode;
            instruction->operand_count =
                operands == HLO_ANY ? instruction->operand_count : (size_t)operands;
            return;
        }
    }
}

static void mutate_shape(struct mutator *m, struct hlo_instruction *instruction, bool is_global)
{
    const struct hlo_shape *shape = instruction->shape;
    struct substitution substitution = {.old_type = NX_INVALID};
    if (!hlo_is_array(shape))
        return;
    if (shape->rank > 0 && draw_index(m, 2)) {
        substitution.old_size = shape->dims[draw_index(m, shape->rank)];
        substitution.new_size = mutate_integer(m, substitution.old_size);
    } else {
        substitution = (struct substitution){.old_type = shape->type, .new_type = draw_type(m)};
    }
    if (is_global)
        substitute_all_shapes(m, &substitution);
    else
        set_shape(m, instruction, substitute_shape(m, shape, &substitution));
}

static void apply_random_mutation(struct mutator *m)
{
    struct hlo_module *module = m->module;
    struct hlo_computation *computation = module->entry;
    if (draw_index(m, 2))
        computation = module->computations.items[draw_index(m, module->computations.count)];
    struct hlo_instruction **list = computation->instructions.items;
    struct hlo_instruction *instruction = list[draw_index(m, computation->instructions.count)];
    size_t choice = draw_index(m, 12);
    if (choice < 4)
        mutate_attribute(m, instruction);
    else if (choice < 8)
        mutate_shape(m, instruction, choice < 7);
    else if (choice < 9)
        mutate_opcode(m, instruction);
    else if (choice < 11 && instruction->operand_count > 0)
        instruction->operands[draw_index(m, instruction->operand_count)] =
            list[draw_index(m, instruction->index)];
    else
        computation->root = instruction;
}

static void record_instruction(void *context, const char *name, const char *)
{
    if (name)
        ((struct mutator *)context)->current_name = name;
}

/* The array shape after ", expected " in a message, or NULL. */
static const struct hlo_shape *parse_expected_shape(struct mutator *m, const char *message)
{
    char *cursor = strstr(message, ", expected ");
    if (!cursor)
        return nullptr;
    cursor += strlen(", expected ");
    enum nx_type type = nx_find_type_by_name(cursor, strcspn(cursor, "["));
    cursor = strchr(cursor, '[');
    if (type == NX_INVALID || !cursor)
        return nullptr;
    int64_t dims[HLO_MAX_RANK];
    size_t rank = 0;
    while (rank < HLO_MAX_RANK && *cursor && *cursor != ']' && cursor[1] != ']')
        dims[rank++] = strtoll(cursor + 1, &cursor, 10);
    return hlo_make_array_shape(m->arena, type, (struct hlo_ints){dims, rank});
}

/* Parses the number after `phrase` in `message`. Returns false unless it is below `count`. */
[[nodiscard]] static bool parse_index_after(const char *message, const char *phrase, size_t count,
                                            size_t *number)
{
    const char *found = strstr(message, phrase);
    *number = found ? strtoul(found + strlen(phrase), nullptr, 10) : count;
    return *number < count;
}

[[nodiscard]] static bool repair_instruction(struct mutator *m, struct hlo_instruction *instruction,
                                             const char *message)
{
    const struct hlo_shape *shape = parse_expected_shape(m, message);
    size_t i = 0;
    if (instruction->opcode == HLO_TUPLE) {
        const struct hlo_shape **parts =
            NX_NEW(m->arena, const struct hlo_shape *, instruction->operand_count);
        for (i = 0; i < instruction->operand_count; i++)
            parts[i] = instruction->operands[i]->shape;
        instruction->shape = hlo_make_tuple_shape(m->arena, parts, instruction->operand_count);
    } else if (shape && strstr(message, ": the result is ")) {
        set_shape(m, instruction, shape);
    } else if (shape && parse_index_after(message, ": operand ", instruction->operand_count, &i)) {
        set_shape(m, instruction->operands[i], shape);
    } else if (shape && parse_index_after(message, ": result element ",
                                          instruction->shape->element_count, &i)) {
        struct hlo_shape *tuple = hlo_make_tuple_shape(m->arena, instruction->shape->elements,
                                                       instruction->shape->element_count);
        ((const struct hlo_shape **)tuple->elements)[i] = shape;
        instruction->shape = hlo_make_tuple_shape(m->arena, tuple->elements, tuple->element_count);
    } else {
        return false;
    }
    return true;
}

[[nodiscard]] static bool repair_module(struct mutator *m, struct nx_error *error)
{
    const struct nx_activity activity = {.on_item = record_instruction, .context = m};
    for (int repair = 0; repair < MAX_REPAIRS; repair++) {
        if (hlo_verify_module(m->module, &activity, error))
            return true;
        size_t i = 0;
        while (i < m->instructions.count && m->instructions.items[i]->name != m->current_name)
            i++;
        if (i == m->instructions.count ||
            !repair_instruction(m, m->instructions.items[i], error->message))
            break;
    }
    return false;
}

[[nodiscard]] static bool mutate_module(struct nx_arena *arena, void *context,
                                        struct nx_error *error)
{
    struct mutator *m = context;
    m->arena = arena;
    struct hlo_module *original =
        read_model_bytes(arena, (struct nx_bytes){m->data, m->size}, "seed", error);
    for (int attempt = 0; original && attempt < MAX_ATTEMPTS; attempt++) {
        m->module = hlo_module_clone(arena, original);
        m->instructions.count = 0;
        for (size_t c = 0; c < m->module->computations.count; c++) {
            const struct hlo_computation *computation = m->module->computations.items[c];
            for (size_t i = 0; i < computation->instructions.count; i++)
                NX_PUSH(arena, &m->instructions, computation->instructions.items[i]);
        }
        apply_random_mutation(m);
        if (!repair_module(m, error))
            continue;
        struct nx_bytes text = hlo_write_text(arena, m->module);
        if (text.size > m->capacity)
            return false;
        memcpy(m->data, text.data, text.size);
        m->size = text.size;
        return true;
    }
    return false;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed)
{
    struct mutator m = {.data = data, .size = size, .capacity = capacity, .seed = seed};
    if (draw_index(&m, 16) && nx_run_guarded(mutate_module, &m, &(struct nx_error){0}))
        return m.size;
    return LLVMFuzzerMutate(data, size, capacity);
}
