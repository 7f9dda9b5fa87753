/* The text reader's state for the current module and computation. A name may be used before its
 * definition: such operands are resolved at the end of their computation, and callees at the end of
 * the module. */
#pragma once

#include "base/map.h"
#include "text/parser.h"

struct operand {
    struct hlo_instruction *instruction; /* NULL until it is defined */
    struct nx_bytes name;
    const struct hlo_shape *declared_shape; /* or NULL */
};

struct unresolved_operand {
    struct hlo_instruction **slot;
    struct operand operand;
};

struct unresolved_callee {
    struct hlo_computation **slot;
    struct nx_bytes name;
};

typedef NX_LIST(struct operand) operand_list;
typedef NX_LIST(const uint8_t *) position_list;

struct parser {
    struct scanner *s;
    struct hlo_module *module;
    struct hlo_frames frames;
    struct nx_map *computations; /* by name */
    position_list positions;     /* by computation */
    NX_LIST(struct unresolved_callee) unresolved_callees;
    size_t nesting, expanded_ranks;
};

/* The state of the computation being parsed. */
struct scope {
    struct hlo_computation *computation;
    struct nx_map *instructions; /* by name */
    position_list positions;     /* by instruction */
    NX_LIST(struct unresolved_operand) unresolved_operands;
    operand_list pending_operands; /* a stack, because operands may be nested instructions */
};

static inline const char *copy_name(struct parser *p, struct nx_bytes name)
{
    return nx_strndup(p->s->arena, (const char *)name.data, name.size);
}

void hlo_parse_instruction(struct parser *p, struct scope *scope);
/* Fails unless `operand` is defined, and has its `declared_shape` if there is one. */
void hlo_bind_operand(struct scanner *s, struct hlo_instruction **slot, struct operand operand);

/* Parses the computation after its `name`, which may be empty. */
struct hlo_computation *hlo_parse_computation(struct parser *p, struct nx_bytes name);
struct hlo_computation *hlo_open_computation(struct parser *p, const char *name,
                                             const uint8_t *position);
