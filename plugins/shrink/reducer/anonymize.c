/* Copies a module through an allowlist. Numeric data is preserved: opcodes, shapes and numeric
 * attributes. A string is preserved only if this file lists it, so a field or attribute that is
 * added to the IR later is dropped by default. */
#include "shrink/reducer/reducer.h"

#include "base/map.h"
#include "hlo/frontend.h"
#include "hlo/sharding.h"
#include "tensor/element.h"

#include <string.h>

/* Scalars and short lists are epsilons, shapes and indices, which often cause the failure. */
constexpr int MAX_KEPT_ELEMENTS = 16;
constexpr int PATTERN_LENGTH = 7;
constexpr int MAX_NUMERIC_CONFIG_BYTES = 64;

/* ---- The allowlists ---- */

static const char *const allowed_targets[] = {
#define CUSTOM_CALL(name, ...) name,
#include "hlo/custom_calls.def"
#undef CUSTOM_CALL
    nullptr,
};

/* Shardy's frontend attributes, without which the module has another meaning. */
static const char *const allowed_frontend_keys[] = {
    "xla.sdy.meshes",
    "xla.sdy.sharding",
    "xla.sdy.in_shardings",
    "xla.sdy.out_shardings",
    "xla.sdy.manual_axes",
    "xla.sdy.sharding_group_id",
    "xla.sdy.tuple_args_shardings",
    "xla.sdy.tuple_results_shardings",
    "xla.sdy.use_tuple_args",
    nullptr,
};

static const char *const shardy_keywords[] = {
    "sdy",       "sdy.mesh",   "sdy.sharding", "sdy.sharding_per_value",
    "mesh",      "device_ids", "manual_axes",  "replicated",
    "unreduced", "i64",        "True",         "true",
    nullptr,
};

/* XLA's values of a fusion kind, an execution thread and a shuffle mode, and that of auto_cast. */
static const char *const attribute_keywords[] = {
    "kLoop", "kInput", "kOutput", "kCustom", "main", "host", "rotate", "none", nullptr,
};

static bool is_listed(const char *const *allowlist, struct nx_bytes text)
{
    for (; *allowlist; allowlist++)
        if (strlen(*allowlist) == text.size && memcmp(*allowlist, text.data, text.size) == 0)
            return true;
    return false;
}

/* Whether `text` is `prefix` followed by decimal digits. */
static bool is_numbered(const char *text, const char *prefix)
{
    return nx_starts_with(text, prefix) &&
           !text[strlen(prefix) + strspn(text + strlen(prefix), "0123456789")];
}

/* ---- Strings ---- */

struct anonymizer {
    struct nx_arena *arena;
    struct nx_map *pseudonyms; /* by original name */
    size_t pseudonym_count, instruction_count;
    bool keeps_small_constants;
};

/* Equal names get equal pseudonyms, so references to a mesh, an axis or a thread stay valid. */
static const char *get_pseudonym(struct anonymizer *a, struct nx_bytes name)
{
    void **slot = nx_map_get_slot(a->pseudonyms, name.data, name.size);
    if (!*slot)
        *slot = nx_format(a->arena, "name%zu", a->pseudonym_count++);
    return *slot;
}

static struct nx_bytes filter_name(struct anonymizer *a, const char *const *allowlist,
                                   struct nx_bytes name)
{
    return is_listed(allowlist, name) ? name : hlo_string_to_bytes(get_pseudonym(a, name));
}

/* Keeps punctuation, keywords, integers and priorities such as p1. Renames every other token. */
static struct nx_bytes filter_shardy_text(struct anonymizer *a, const char *text)
{
    static const char punctuation[] = " #@<>[]{}()=,:?\"\\";
    struct nx_text filtered = nx_text_new(a->arena);
    for (bool is_quoted = false; *text;) {
        size_t length = strcspn(text, punctuation);
        const char *token = nx_strndup(a->arena, text, length ? length : 1);
        bool is_syntax = is_listed(shardy_keywords, hlo_string_to_bytes(token)) ||
                         is_numbered(token, "") || is_numbered(token, "p");
        is_quoted ^= *token == '"';
        nx_text_add(&filtered, length == 0 || (is_syntax && !is_quoted)
                                   ? token
                                   : get_pseudonym(a, hlo_string_to_bytes(token)));
        text += strlen(token);
    }
    return hlo_text_to_bytes(&filtered);
}

static struct nx_bytes filter_frontend_attributes(struct anonymizer *a, struct nx_bytes entries)
{
    struct nx_text filtered = nx_text_new(a->arena);
    for (struct hlo_entry entry; hlo_read_next_entry(&entries, &entry);)
        if (is_listed(allowed_frontend_keys, entry.name))
            hlo_entries_add(&filtered, entry.name,
                            filter_shardy_text(a, (const char *)entry.value.data));
    return hlo_text_to_bytes(&filtered);
}

/* Returns true for a short numeric `config`, such as the k of a top-k or the axis of a softmax. */
static bool is_numeric_config(struct nx_bytes config)
{
    return config.size <= MAX_NUMERIC_CONFIG_BYTES &&
           strspn((const char *)config.data, "0123456789-+.e, [](){}") == config.size;
}

/* Returns the value to retain, or empty bytes to drop the attribute. */
static struct nx_bytes filter_attribute(struct anonymizer *a, struct hlo_attribute attribute)
{
    enum attribute_form { INT, INTS, REAL, BYTES };
    static const int forms[] = {
#define X(id, form) form,
#include "hlo/attributes.def"
#undef X
    };
    const struct nx_bytes value = attribute.value, dropped = {0};
    struct hlo_sharding sharding;
    switch (attribute.key) {
    case HLO_ATTR_IS_COMPOSITE: /* valid only with the frontend attributes that are dropped */
        return dropped;
    case HLO_ATTR_TOLERANCE: /* three numbers */
        return value;
    case HLO_ATTR_BACKEND_CONFIG:
        return is_numeric_config(value) ? value : dropped;
    case HLO_ATTR_CUSTOM_CALL_TARGET:
        return filter_name(a, allowed_targets, value);
    case HLO_ATTR_AUTO_CAST:
    case HLO_ATTR_FUSION_KIND:
    case HLO_ATTR_OPCODE:
    case HLO_ATTR_SHUFFLE_MODE:
    case HLO_ATTR_THREAD:
        return filter_name(a, attribute_keywords, value);
    case HLO_ATTR_FRONTEND:
        return filter_frontend_attributes(a, value);
    case HLO_ATTR_SHARDING: /* printed from its parsed form, which has no metadata */
        return hlo_parse_sharding(a->arena, value, &sharding)
                   ? hlo_string_to_bytes(hlo_sharding_to_text(a->arena, &sharding))
                   : dropped;
    default:
        return forms[attribute.key] == BYTES ? dropped : value;
    }
}

/* ---- Shapes and constants ---- */

/* The only string in a shape is the name of an unknown element type. */
static const struct hlo_shape *filter_shape(struct anonymizer *a, const struct hlo_shape *shape)
{
    if (!shape || (shape->element_count == 0 && !shape->unknown_type))
        return shape;
    struct hlo_shape *copy = nx_copy_array(a->arena, shape, 1, sizeof *shape);
    if (shape->unknown_type && !is_numbered(shape->unknown_type, "type"))
        copy->unknown_type = get_pseudonym(a, hlo_string_to_bytes(shape->unknown_type));
    const struct hlo_shape **elements =
        NX_NEW(a->arena, const struct hlo_shape *, shape->element_count);
    for (size_t i = 0; i < shape->element_count; i++)
        elements[i] = filter_shape(a, shape->elements[i]);
    copy->elements = elements;
    return copy;
}

/* The pattern is non-uniform, since a compiler would turn a uniform constant into a broadcast.
 * Integers are 0 or 1, so that they remain valid as indices. */
static const void *generate_pattern(struct nx_arena *arena, const struct hlo_shape *shape)
{
    size_t count = hlo_count_elements(shape);
    void *data = nx_alloc(arena, count, nx_types[shape->type].bytes);
    enum nx_type type = shape->type == NX_C64    ? NX_F32
                        : shape->type == NX_C128 ? NX_F64
                                                 : shape->type;
    for (size_t i = 0; i < count * (type == shape->type ? 1 : 2); i++)
        nx_set_double(type, data, i,
                      nx_is_float(type) ? 0.25 * (double)(1 + i % PATTERN_LENGTH)
                                        : (double)(i % 2));
    return data;
}

static const void *const *filter_literal(struct anonymizer *a,
                                         const struct hlo_instruction *constant)
{
    const struct hlo_shape *const *leaves = hlo_get_leaf_shapes(a->arena, &constant->shape);
    const void **literal =
        nx_copy_array(a->arena, constant->literal, constant->shape->leaf_count, sizeof *literal);
    for (size_t i = 0; i < constant->shape->leaf_count; i++)
        if (hlo_is_array(leaves[i]) && leaves[i]->rank > 0 &&
            (!a->keeps_small_constants || hlo_count_elements(leaves[i]) > MAX_KEPT_ELEMENTS))
            literal[i] = generate_pattern(a->arena, leaves[i]);
    return literal;
}

/* ---- Structure. Each initializer lists the retained fields. ---- */

static void anonymize_instruction(struct anonymizer *a, struct hlo_instruction *instruction)
{
    static const struct hlo_origin empty_metadata;
    const struct hlo_instruction original = *instruction;
    *instruction = (struct hlo_instruction){
        .name = nx_format(a->arena, "%s.%zu", hlo_opcodes[original.opcode].name,
                          a->instruction_count++),
        .opcode = original.opcode,
        .index = original.index,
        .shape = filter_shape(a, original.shape),
        .operand_count = original.operand_count,
        .operands = original.operands,
        .callee_count = original.callee_count,
        .callees = original.callees,
        .literal = original.literal ? filter_literal(a, &original) : nullptr,
        .origin = &empty_metadata,
    };
    for (size_t i = 0; i < original.attribute_count; i++) {
        struct nx_bytes value = filter_attribute(a, original.attributes[i]);
        hlo_set_bytes(a->arena, instruction, original.attributes[i].key, value.data, value.size);
    }
}

static void anonymize_computation(struct anonymizer *a, struct hlo_computation *computation,
                                  bool is_entry)
{
    const struct hlo_computation original = *computation;
    struct nx_bytes thread = hlo_string_to_bytes(original.thread);
    *computation = (struct hlo_computation){
        .name = is_entry ? "main" : nx_format(a->arena, "computation.%zu", original.index),
        .index = original.index,
        .instructions = original.instructions,
        .parameters = original.parameters,
        .root = original.root,
        .thread =
            thread.size ? (const char *)filter_name(a, attribute_keywords, thread).data : nullptr,
    };
    for (size_t i = 0; i < original.instructions.count; i++)
        anonymize_instruction(a, original.instructions.items[i]);
}

struct hlo_module *shrink_anonymize(struct nx_arena *arena, const struct hlo_module *original,
                                    bool keeps_small_constants)
{
    struct anonymizer a = {.arena = arena,
                           .pseudonyms = nx_map_new(arena),
                           .keeps_small_constants = keeps_small_constants};
    const struct hlo_module *clone = hlo_module_clone(arena, original);
    struct hlo_module *module = hlo_module_new(arena, "module");
    module->computations = clone->computations;
    module->entry = clone->entry;
    module->replica_count = clone->replica_count;
    module->partition_count = clone->partition_count;
    module->resolved_rank_count = clone->resolved_rank_count;
    module->has_global_shapes = clone->has_global_shapes;
    module->aliases = clone->aliases;
    module->entry_layout = filter_shape(&a, clone->entry_layout);
    module->frontend = filter_frontend_attributes(&a, clone->frontend);
    for (size_t i = 0; i < module->computations.count; i++) {
        struct hlo_computation *computation = module->computations.items[i];
        anonymize_computation(&a, computation, computation == module->entry);
    }
    return module;
}
