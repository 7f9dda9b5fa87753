/* The IR that all commands use. A module's arena owns all of its objects.
 *
 * Within a computation, operands precede their users, and that order is the schedule. Within a
 * module, callees precede their callers. Readers establish both orders, so a traversal needs no
 * recursion. */
#pragma once

#include "base/list.h"
#include "hlo/shape.h"

enum hlo_opcode {
#define X(id, name, operand_count, category, traits) HLO_##id,
#include "hlo/opcodes.def"
#undef X
    HLO_OPCODE_COUNT
};

constexpr int HLO_ANY = -1;

enum hlo_trait {
    HLO_ELEMENTWISE = 1,
    HLO_COMMUTATIVE = 2,
    HLO_EFFECT = 4, /* has a side effect: never deduplicated or constant-folded */
    HLO_COLLECTIVE = 8,
    HLO_NO_HOST = 16, /* the host back end cannot execute it */
    HLO_PRIVATE = 32, /* nxcc-specific; not an XLA opcode */
};

/* How an opcode derives its result from its operands. Auto-cast rounds by category. */
enum hlo_category {
    HLO_CATEGORY_COMPUTE,      /* may produce values that no operand contains */
    HLO_CATEGORY_SELECT,       /* picks operand elements by value, or changes only their sign */
    HLO_CATEGORY_MOVE,         /* copies operand elements regardless of their values */
    HLO_CATEGORY_REINDEX,      /* a move that is a strided view of its only operand */
    HLO_CATEGORY_CONTROL_FLOW, /* runs its callees as subprograms, not as scalar functions */
    HLO_CATEGORY_STRUCTURAL,   /* defines an input or a constant, or packs or unpacks a tuple */
};

struct hlo_opcode_info {
    const char *name;
    int operand_count;
    enum hlo_category category;
    unsigned traits;
};

extern const struct hlo_opcode_info hlo_opcodes[HLO_OPCODE_COUNT];
[[nodiscard]] bool hlo_find_opcode(const char *name, size_t length, enum hlo_opcode *out);

enum hlo_attribute_key {
#define X(id, form) HLO_ATTR_##id,
#include "hlo/attributes.def"
#undef X
    HLO_ATTRIBUTE_COUNT
};

enum hlo_direction { HLO_EQ, HLO_NE, HLO_LT, HLO_LE, HLO_GT, HLO_GE };
/* The next four enums use XLA's numbers. */
enum hlo_distribution { HLO_RNG_UNIFORM = 1, HLO_RNG_NORMAL };
enum hlo_rng_algorithm { HLO_RNG_DEFAULT, HLO_RNG_THREE_FRY, HLO_RNG_PHILOX };
enum hlo_fft_type { HLO_FFT_FORWARD, HLO_FFT_INVERSE, HLO_FFT_REAL, HLO_FFT_INVERSE_REAL };
enum hlo_transpose_a { HLO_A_NO_TRANSPOSE = 1, HLO_A_TRANSPOSE, HLO_A_ADJOINT };

/* Every value is stored as bytes, so copying and comparison do not depend on `key`. */
struct hlo_attribute {
    enum hlo_attribute_key key;
    struct nx_bytes value;
};

/* A source location in the user's program. `file` and `function` may be NULL. */
struct hlo_location {
    const char *file, *function;
    int64_t line, end_line, column, end_column;
};

struct hlo_frame {
    struct hlo_location location;
    const struct hlo_frame *parent; /* its caller, or NULL */
};

/* The source metadata of an instruction. Any string may be NULL. */
struct hlo_origin {
    const char *op_type, *op_name;
    const char *source; /* "file:line" */
    /* The structured form of `source` from the input file, for the writers, or NULL. Its location
     * is the one in the metadata itself, and may be empty; its parent is the innermost stack frame,
     * if any. */
    const struct hlo_frame *explicit_frame;
};

/* Returns `origin`, or a copy with the source of `caller` if it has no explicit source. JAX
 * attaches a source to the call of a library function, but not to the function's body. The writers
 * omit an inherited source. */
const struct hlo_origin *hlo_inherit_source(struct nx_arena *arena, const struct hlo_origin *origin,
                                            const struct hlo_origin *caller);

struct hlo_computation;
struct hlo_module;

/* Applies hlo_inherit_source() to each computation, using its first caller. `module` must be in
 * canonical order. */
void hlo_propagate_source_locations(struct hlo_module *module);

struct hlo_instruction {
    const char *name; /* for messages; passes preserve it, so it need not be unique */
    enum hlo_opcode opcode;
    size_t index; /* position in its computation: the key for side tables */
    const struct hlo_shape *shape;
    size_t operand_count;
    struct hlo_instruction **operands;
    /* In wire order. while: body, condition. select-and-scatter: select, scatter.
     * conditional: by index, or true then false. */
    size_t callee_count;
    struct hlo_computation **callees;
    size_t attribute_count;
    const struct hlo_attribute *attributes; /* sorted by key; immutable, so copies share it */
    /* Of a constant: one pointer for each leaf, aligned for its type. NULL if a dump elided it. */
    const void *const *literal;
    const struct hlo_origin *origin; /* never NULL */
};

struct hlo_computation {
    const char *name;
    size_t index; /* position in its module */
    NX_LIST(struct hlo_instruction *) instructions;
    NX_LIST(struct hlo_instruction *) parameters; /* by number */
    struct hlo_instruction *root;
    const char *thread; /* the execution thread; NULL for the main thread */
};

/* A parameter whose buffer an output may reuse. An index is a path into nested tuples. */
struct hlo_alias {
    /* HLO_DONOR has no `output_index`. */ enum hlo_alias_kind {
        HLO_DONOR,
        HLO_MAY_ALIAS,
        HLO_MUST_ALIAS
    } kind;
    int64_t parameter;
    struct hlo_ints parameter_index, output_index;
};

struct hlo_aliases {
    struct hlo_alias *items;
    size_t count, capacity;
};

struct hlo_module {
    struct nx_arena *arena;
    const char *name;
    NX_LIST(struct hlo_computation *) computations;
    struct hlo_computation *entry;
    int64_t replica_count, partition_count; /* 0 if unspecified */
    /* nxcc-specific: the count from --ranks or from lowering. See hlo/ranks.h for the effective
     * count. */
    int64_t resolved_rank_count;
    bool has_global_shapes;

    /* The remaining fields do not affect results, and are stored unvalidated. The writers omit
     * values that no longer match the entry computation. */
    struct hlo_aliases aliases;
    struct nx_bytes frontend; /* see hlo/frontend.h */
    /* A tuple of the parameter shapes and then the result shape, with the caller's layouts. NULL if
     * the layouts of the instructions apply. */
    const struct hlo_shape *entry_layout;
    /* Format-specific settings: entries (hlo/entries.h) for text, protobuf fields for binary. */
    struct nx_bytes text_settings, binary_settings;
};

struct hlo_module *hlo_module_new(struct nx_arena *arena, const char *name);
/* The clone shares immutable objects with `module`, so `arena` must not outlive its arena. */
struct hlo_module *hlo_module_clone(struct nx_arena *arena, const struct hlo_module *module);
size_t hlo_count_instructions(const struct hlo_module *module);

/* Appends an empty computation to `module`. hlo_canonicalize_module() restores the callee-first
 * order. */
struct hlo_computation *hlo_computation_new(struct hlo_module *module, const char *name);
/* Removes computations unreachable from the entry, and orders callees before callers. The call
 * graph must be acyclic and within HLO_MAX_CALL_DEPTH. */
void hlo_canonicalize_module(struct hlo_module *module);

/* Returns a detached instruction with a copy of `operands`, or `count` null operands if NULL. */
struct hlo_instruction *hlo_instruction_new(struct nx_arena *arena, enum hlo_opcode opcode,
                                            const struct hlo_shape *shape,
                                            struct hlo_instruction *const *operands, size_t count);
/* Returns a detached copy of `instruction`, with separate operand and callee arrays. */
struct hlo_instruction *hlo_instruction_clone(struct nx_arena *arena,
                                              const struct hlo_instruction *instruction);
/* Appends `instruction` and sets its index. hlo_collect_parameters() updates `parameters`. */
void hlo_append_instruction(struct nx_arena *arena, struct hlo_computation *computation,
                            struct hlo_instruction *instruction);
/* Rebuilds `parameters`; fails unless they are numbered from 0 without gaps or repeats. */
[[nodiscard]] bool hlo_collect_parameters(struct nx_arena *arena,
                                          struct hlo_computation *computation,
                                          struct nx_error *error);

static inline enum hlo_category hlo_get_category(const struct hlo_instruction *instruction)
{
    return hlo_opcodes[instruction->opcode].category;
}

static inline bool hlo_has_trait(const struct hlo_instruction *instruction, enum hlo_trait trait)
{
    return (hlo_opcodes[instruction->opcode].traits & trait) != 0;
}

/* Attribute getters. Values are NUL-terminated, so hlo_get_string() can return any of them. */
int64_t hlo_get_int(const struct hlo_instruction *instruction, enum hlo_attribute_key key);
struct hlo_ints hlo_get_ints(const struct hlo_instruction *instruction, enum hlo_attribute_key key);
double hlo_get_real(const struct hlo_instruction *instruction, enum hlo_attribute_key key);
struct nx_bytes hlo_get_bytes(const struct hlo_instruction *instruction,
                              enum hlo_attribute_key key);
const char *hlo_get_string(const struct hlo_instruction *instruction, enum hlo_attribute_key key);

/* Attribute setters, which copy the value. Setting 0 or an empty value removes the attribute. */
void hlo_set_int(struct nx_arena *arena, struct hlo_instruction *instruction,
                 enum hlo_attribute_key key, int64_t value);
void hlo_set_ints(struct nx_arena *arena, struct hlo_instruction *instruction,
                  enum hlo_attribute_key key, struct hlo_ints value);
void hlo_set_real(struct nx_arena *arena, struct hlo_instruction *instruction,
                  enum hlo_attribute_key key, double value);
void hlo_set_bytes(struct nx_arena *arena, struct hlo_instruction *instruction,
                   enum hlo_attribute_key key, const void *bytes, size_t size);

/* Returns the printable opcode name from the model, also for HLO_UNKNOWN. */
const char *hlo_get_opcode_name(const struct hlo_instruction *instruction);
/* Returns a printable description: "dot.3 (jit(f)/dot_general at model.py:12)". */
const char *hlo_describe_instruction(struct nx_arena *arena,
                                     const struct hlo_instruction *instruction);
