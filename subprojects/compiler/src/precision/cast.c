/* Auto-cast. A value is narrowed by an nxcc-round, which preserves its type, so no shape changes.
 * The traversal tracks which values are already representable in the format, and rounds each other
 * value at most once. Data movement does not round: the consumer of the moved value does, unless it
 * is exempt. docs/precision.md has the rules. */
#include "compiler/cast.h"

#include "base/number.h"
#include "precision/format.h"
#include "precision/operations.h"

#include <math.h>

constexpr int MAX_LOGGED_SITES = 1000;

/* The source of a value, ignoring data movement. For mixed sources, the largest enumerator
 * applies. */
enum source { COMPUTED, LOADED, EXEMPT };

struct value {
    enum source source;
    bool is_representable;             /* in the cast format, without rounding */
    struct hlo_instruction *narrowed;  /* the rounded value, created on demand */
    struct hlo_instruction *unrounded; /* the f32 result, for a sum that consumes it */
};

struct cast {
    const struct opt_precision *precision;
    struct nx_arena *scratch;
    NX_LIST(struct value) values; /* by index in the rewritten computation */
    struct opt_cast_sites *sites;
    bool narrowed_any; /* for the current instruction */
};

/* The returned pointer is valid until the next call. */
static struct value *get_value_state(struct cast *cast, const struct hlo_instruction *instruction)
{
    while (cast->values.count <= instruction->index)
        NX_PUSH(cast->scratch, &cast->values, (struct value){0});
    return &cast->values.items[instruction->index];
}

static bool is_narrowable(const struct cast *cast, const struct hlo_instruction *x)
{
    return opt_is_narrowing(cast->precision->format, x->shape->type);
}

static bool needs_rounding(struct cast *cast, const struct hlo_instruction *x)
{
    return is_narrowable(cast, x) && !get_value_state(cast, x)->is_representable;
}

static bool is_known_representable(struct cast *cast, const struct hlo_instruction *x)
{
    enum opt_cast_format format = cast->precision->format;
    switch (x->opcode) {
    case HLO_CONSTANT:
        return is_narrowable(cast, x) && hlo_count_elements(x->shape) == 1 &&
               opt_can_represent_value(format, nx_get_double(x->shape->type, x->literal[0], 0));
    case HLO_GET_TUPLE_ELEMENT:
        return get_value_state(cast, x->operands[0])->is_representable;
    case HLO_CONVERT:
        if (is_narrowable(cast, x->operands[0]))
            return get_value_state(cast, x->operands[0])->is_representable;
        return opt_can_represent_type(format, x->operands[0]->shape->type);
    default:
        for (size_t k = 0; k < x->operand_count; k++)
            if (needs_rounding(cast, x->operands[k]))
                return false;
        return opt_preserves_magnitudes(x);
    }
}

static bool is_exempt(const struct cast *cast, const struct hlo_instruction *x)
{
    return opt_is_exempt(x) ||
           (!cast->precision->casts_highest_precision && opt_is_highest_precision_dot(x));
}

static enum source classify_source(struct cast *cast, const struct hlo_instruction *x)
{
    if (is_exempt(cast, x))
        return EXEMPT;
    if (x->opcode == HLO_PARAMETER || x->opcode == HLO_CONSTANT)
        return LOADED;
    if (x->opcode == HLO_GET_TUPLE_ELEMENT)
        return get_value_state(cast, x->operands[0])->source;
    enum source source = COMPUTED;
    for (size_t k = 0; opt_is_data_movement(x) && k < x->operand_count; k++)
        if (needs_rounding(cast, x->operands[k]))
            source = NX_MAX(source, get_value_state(cast, x->operands[k])->source);
    return source;
}

static struct hlo_instruction *append_and_track(struct cast *cast, struct hlo_builder *b,
                                                struct hlo_instruction *instruction)
{
    if (instruction->opcode != HLO_PARAMETER)
        hlo_append_instruction(b->module->arena, b->computation, instruction);
    bool is_representable = is_known_representable(cast, instruction);
    enum source source = classify_source(cast, instruction);
    get_value_state(cast, instruction)->is_representable = is_representable;
    get_value_state(cast, instruction)->source = source;
    return instruction;
}

/* Rounding commutes with a broadcast, so the smaller operand is rounded instead. */
static struct hlo_instruction *round_value(struct hlo_builder *b, struct hlo_instruction *x,
                                           enum opt_cast_format format)
{
    if (x->opcode != HLO_BROADCAST)
        return opt_emit_round(b, x, format);
    return hlo_emit_broadcast(b, opt_emit_round(b, x->operands[0], format), hlo_get_dims(x->shape),
                              hlo_get_ints(x, HLO_ATTR_DIMENSIONS));
}

static struct hlo_instruction *narrow_value(struct cast *cast, struct hlo_builder *b,
                                            struct hlo_instruction *x)
{
    if (!needs_rounding(cast, x))
        return x;
    cast->narrowed_any = true;
    if (!get_value_state(cast, x)->narrowed) {
        struct hlo_instruction *narrowed = round_value(b, x, cast->precision->format);
        get_value_state(cast, narrowed)->is_representable = true;
        get_value_state(cast, x)->narrowed = narrowed;
    }
    return get_value_state(cast, x)->narrowed;
}

static struct hlo_instruction *narrow_result(struct hlo_builder *b, struct hlo_instruction *result,
                                             const struct hlo_shape *, void *cast)
{
    struct hlo_instruction *narrowed = narrow_value(cast, b, result);
    if (narrowed != result)
        get_value_state(cast, narrowed)->unrounded = result;
    return narrowed;
}

/* An input or constant that is only moved to an output is still loaded, and so narrowed. */
static struct hlo_instruction *narrow_loaded(struct hlo_builder *b, struct hlo_instruction *output,
                                             const struct hlo_shape *, void *cast)
{
    const struct hlo_instruction *source_value = output;
    while (source_value->opcode == HLO_GET_TUPLE_ELEMENT)
        source_value = source_value->operands[0];
    return get_value_state(cast, source_value)->source == LOADED ? narrow_value(cast, b, output)
                                                                 : output;
}

static bool sums_first_operand(const struct hlo_instruction *instruction)
{
    return instruction->opcode == HLO_BATCH_NORM_TRAINING || opt_is_sum(instruction);
}

static struct hlo_instruction *narrow_operation(struct cast *cast, struct hlo_builder *b,
                                                struct hlo_instruction *instruction)
{
    bool accumulates_in_f32 =
        !cast->precision->narrow_accumulation && sums_first_operand(instruction);
    for (size_t k = 0; k < instruction->operand_count; k++) {
        struct hlo_instruction *x = instruction->operands[k];
        struct hlo_instruction *unrounded = get_value_state(cast, x)->unrounded;
        instruction->operands[k] =
            k == 0 && accumulates_in_f32 && unrounded ? unrounded : narrow_value(cast, b, x);
    }
    append_and_track(cast, b, instruction);
    if (get_value_state(cast, instruction)->is_representable)
        return instruction;
    return opt_map_leaves(b, instruction, instruction->shape, narrow_result, cast);
}

static bool is_nontrivial_transpose(const struct hlo_instruction *instruction)
{
    if (instruction->opcode != HLO_TRANSPOSE)
        return false;
    struct hlo_ints permutation = hlo_get_ints(instruction, HLO_ATTR_DIMENSIONS);
    for (size_t i = 0; i < permutation.count; i++)
        if (permutation.items[i] != (int64_t)i)
            return true;
    return false;
}

static struct hlo_instruction *emit_saturation(struct hlo_builder *b, struct hlo_instruction *x,
                                               double limit)
{
    struct hlo_instruction *low = hlo_emit_splat(b, x->shape, -limit);
    return HLO_EMIT(b, HLO_CLAMP, x->shape, low, x, hlo_emit_splat(b, x->shape, limit));
}

/* Models the rounding and saturation of a transpose on the matmul engine. Returns the format
 * used. */
static enum opt_cast_format prepare_transpose(struct cast *cast, struct hlo_builder *b,
                                              struct hlo_instruction *transpose)
{
    const struct opt_precision *precision = cast->precision;
    struct hlo_instruction *x = transpose->operands[0];
    enum opt_cast_format format = OPT_FP32;
    bool lossy = precision->lossy_transposes &&
                 opt_is_narrowing(precision->transpose_format, x->shape->type);
    /* A saturated value must remain finite through every later rounding. */
    double limit = opt_get_saturation_limit(x->shape->type);
    if (precision->scope == OPT_CAST_ALL && is_narrowable(cast, x)) {
        format = precision->format;
        limit = fmin(limit, opt_get_format_max(format));
        x = lossy ? narrow_value(cast, b, x) : x;
    }
    if (lossy) {
        format = precision->transpose_format;
        limit = fmin(limit, opt_get_format_max(format));
    }
    if (precision->saturate_infinity && isfinite(limit))
        x = emit_saturation(b, x, limit);
    if (lossy)
        x = format == precision->format ? narrow_value(cast, b, x) : opt_emit_round(b, x, format);
    cast->narrowed_any = x != transpose->operands[0];
    transpose->operands[0] = x;
    return format;
}

static bool is_compute_operation(const struct hlo_instruction *instruction)
{
    enum hlo_category category = hlo_get_category(instruction);
    return category == HLO_CATEGORY_COMPUTE || category == HLO_CATEGORY_SELECT;
}

static struct hlo_instruction *apply_scope(struct cast *cast, struct hlo_builder *b,
                                           struct hlo_instruction *instruction)
{
    enum opt_cast_scope scope = cast->precision->scope;
    if (scope == OPT_CAST_MATMULT && opt_is_matmul(instruction))
        for (size_t k = 0; k < instruction->operand_count; k++)
            instruction->operands[k] = narrow_value(cast, b, instruction->operands[k]);
    if (scope != OPT_CAST_ALL)
        return append_and_track(cast, b, instruction);
    if (is_compute_operation(instruction))
        return narrow_operation(cast, b, instruction);
    append_and_track(cast, b, instruction);
    if (instruction != b->module->entry->root)
        return instruction;
    return opt_map_leaves(b, instruction, instruction->shape, narrow_loaded, cast);
}

[[nodiscard]] static struct hlo_instruction *cast_instruction(struct hlo_builder *b,
                                                              struct hlo_instruction *instruction,
                                                              void *context, struct nx_error *)
{
    struct cast *cast = context;
    if (opt_fold_tuple_element(instruction) != instruction)
        return opt_fold_tuple_element(instruction);
    if (is_exempt(cast, instruction)) {
        append_and_track(cast, b, instruction);
        if (is_compute_operation(instruction))
            get_value_state(cast, instruction)->unrounded = instruction;
        return instruction;
    }

    cast->narrowed_any = false;
    enum opt_cast_format format = cast->precision->format;
    if (is_nontrivial_transpose(instruction))
        format = prepare_transpose(cast, b, instruction);
    struct hlo_instruction *result = apply_scope(cast, b, instruction);
    if (cast->narrowed_any)
        NX_PUSH(b->module->arena, cast->sites, (struct opt_cast_site){instruction, format});
    return result;
}

/* Sets `is_cast` for control-flow callees. A combiner or comparator is part of its caller. */
static void mark_bodies(const struct hlo_computation *computation, bool *is_cast)
{
    for (size_t i = 0; i < computation->instructions.count; i++) {
        const struct hlo_instruction *instruction = computation->instructions.items[i];
        if (opt_is_control_flow(instruction) && !opt_is_exempt(instruction))
            for (size_t k = 0; k < instruction->callee_count; k++)
                is_cast[instruction->callees[k]->index] = true;
    }
}

bool opt_cast_module(struct hlo_module *module, const struct opt_settings *settings,
                     struct opt_cast_sites *sites, struct nx_error *error)
{
    const struct opt_precision *precision = &settings->precision;
    *sites = (struct opt_cast_sites){0};
    if (precision->scope == OPT_CAST_NONE && !precision->lossy_transposes &&
        !precision->saturate_infinity)
        return true;

    struct nx_arena *scratch = nx_arena_new(module->arena);
    struct cast cast = {.precision = precision, .scratch = scratch, .sites = sites};
    struct hlo_rewrite rewrite = {cast_instruction, &cast, settings->activity};
    bool *is_cast = NX_NEW(scratch, bool, module->computations.count);
    is_cast[module->entry->index] = true;
    bool succeeded = true;
    for (size_t c = module->computations.count; succeeded && c-- > 0;) {
        if (!is_cast[c])
            continue;
        mark_bodies(module->computations.items[c], is_cast);
        cast.values.count = 0;
        succeeded = opt_rewrite_computation(module, module->computations.items[c], &rewrite, error);
    }
    nx_arena_free(scratch);
    return succeeded;
}

static void log_sites(struct nx_arena *arena, const struct opt_settings *settings,
                      const struct opt_cast_sites *sites)
{
    size_t by_opcode[HLO_OPCODE_COUNT] = {0};
    for (size_t i = 0; i < sites->count; i++) {
        const struct opt_cast_site *site = &sites->items[i];
        by_opcode[site->instruction->opcode]++;
        if (i >= MAX_LOGGED_SITES)
            continue;
        const char *name = hlo_describe_instruction(arena, site->instruction);
        opt_log_decision(settings, site->format == OPT_FP32
                                       ? nx_format(arena, "infinities saturate in %s", name)
                                       : nx_format(arena, "cast to %s: %s",
                                                   opt_get_format_name(site->format), name));
    }
    struct nx_text summary = nx_text_new(arena);
    nx_text_printf(&summary, "operations cast: %zu", sites->count);
    for (size_t opcode = 0; opcode < HLO_OPCODE_COUNT; opcode++)
        if (by_opcode[opcode] > 0)
            nx_text_printf(&summary, ", %s %zu", hlo_opcodes[opcode].name, by_opcode[opcode]);
    if (sites->count > MAX_LOGGED_SITES)
        nx_text_printf(&summary, "; the first %d are listed", MAX_LOGGED_SITES);
    opt_log_decision(settings, summary.data);
}

bool opt_apply_auto_cast(struct hlo_module *module, const struct opt_settings *settings,
                         struct nx_error *error)
{
    struct opt_cast_sites sites;
    if (!opt_cast_module(module, settings, &sites, error))
        return false;
    if (settings->logs_decisions && (sites.count > 0 || settings->precision.scope != OPT_CAST_NONE))
        log_sites(module->arena, settings, &sites);
    return true;
}
