/* The data flow of the module just before auto-cast, across tuples, loops and data movement. */
#pragma once

#include "compare/compare.h"
#include "compiler/cast.h"
#include "compiler/scopes.h"

/* A traced value, a constant or an input that another value reads. */
struct compare_producer {
    const struct compare_value *value;
    size_t input_index;   /* within one rank, or COMPARE_NO_INPUT */
    size_t operand_index; /* of the reader */
    bool is_direct;       /* no integer or predicate lies between it and the reader */
};

struct compare_producers {
    struct compare_producer *items;
    size_t count, capacity;
};

/* One instruction of the module. */
struct compare_value {
    /* The instruction's metadata. Passes copy its address to each derived instruction, so as the
     * first member it identifies the value in every variant. */
    struct hlo_origin origin;
    size_t index;
    const struct hlo_instruction *instruction;
    const struct hlo_computation *computation;
    struct opt_names names;
    bool is_observable; /* an array in the entry computation or a control-flow body */
    bool is_traced;     /* observable, floating-point, and computed rather than moved */
    bool is_cast;
    enum opt_cast_format format;        /* if `is_cast` */
    struct compare_producers producers; /* if `is_traced` or `is_cast` */
};

struct compare_graph {
    struct hlo_module *module;
    struct compare_value *values;
    size_t value_count;
    struct compare_producers *output_producers; /* for each output of one rank */
};

/* Modifies the metadata pointers of `module`. `settings` determine which values are cast. */
[[nodiscard]] struct compare_graph *compare_graph_new(struct nx_arena *arena,
                                                      struct hlo_module *module,
                                                      const struct opt_settings *settings,
                                                      struct nx_error *error);
/* Returns the value of `instruction`, which is in `graph->module` or a clone of it, or null. */
struct compare_value *compare_find_value(const struct compare_graph *graph,
                                         const struct hlo_instruction *instruction);
/* `position` may be null if it is unknown. */
struct compare_site compare_make_site(const struct compare_value *value,
                                      const struct compare_position *position);

static inline bool compare_is_matmul(const struct hlo_instruction *instruction)
{
    return instruction->opcode == HLO_DOT || instruction->opcode == HLO_CONVOLUTION;
}
