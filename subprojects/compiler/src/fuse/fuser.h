/* The state of the fusion pass for one computation.
 *
 * An operation that a loop can compute is deferred until its value is needed, and then joins the
 * open regions of its operands. A region closes, and becomes a fusion, when one of its values is
 * needed outside it. Until then nothing outside depends on it, so merging open regions cannot
 * create a cycle, and the closing order is a valid schedule. Links (views and reshapes) are cloned
 * into each user that can read through them. */
#pragma once

#include "fuse/body.h"
#include "fuse/loop_ops.h"

#define OPT_LOOP_KIND "kLoop"
#define OPT_DOT_KIND "kOutput"
#define OPT_ATTENTION_KIND "kCustom"

struct opt_region;

/* Fusion state of one instruction of the original computation. */
struct opt_node {
    struct hlo_instruction *instruction;
    struct hlo_instruction *value; /* in the fused computation; NULL until emitted */
    bool in_loop;
    size_t use_count;           /* includes uses through links */
    size_t last_user;           /* index; includes users through links */
    struct opt_node *only_user; /* direct user; NULL for several users or the root */
    struct opt_region *region;
    struct opt_node *next_member;
    size_t internal_use_count;
    size_t body, entry; /* `entry` is valid while `body` equals `body_serial` */
};

struct opt_fuser {
    struct hlo_builder builder;
    struct nx_arena *scratch;
    struct opt_body *body;
    size_t body_serial;
    struct opt_node *nodes;
    NX_LIST(struct opt_node *) stack;
};

static inline struct opt_node *opt_get_node(const struct opt_fuser *f,
                                            const struct hlo_instruction *original)
{
    return &f->nodes[original->index];
}

/* Returns the operand of `node` if `node` is a link that is not materialized; otherwise `node`. */
static inline struct opt_node *opt_get_source_node(const struct opt_fuser *f, struct opt_node *node)
{
    bool is_transparent = hlo_is_view_or_reshape(node->instruction) && !node->value;
    return is_transparent ? opt_get_node(f, node->instruction->operands[0]) : node;
}

/* Materializes the value of `node` in memory, and returns it. */
struct hlo_instruction *opt_materialize_node(struct opt_fuser *f, struct opt_node *node);
/* Appends an unfused clone of the instruction of `node`, and materializes its operands. */
void opt_emit_unfused(struct opt_fuser *f, struct opt_node *node);
/* Returns the body entry of the operand `node`, whose source must be materialized or already in the
 * body. */
size_t opt_get_operand_entry(struct opt_fuser *f, struct opt_node *node);

/* Assigns the loop operation `node`, and its deferred operands, to regions. */
void opt_join_regions(struct opt_fuser *f, struct opt_node *node);
void opt_close_region(struct opt_fuser *f, struct opt_node *member);
void opt_fuse_dot(struct opt_fuser *f, struct opt_node *dot);
/* Merges each dot-loop-dot chain with the shape of attention. `computation` is already fused. */
void opt_fuse_attention(struct opt_body *body, struct hlo_computation *computation);
