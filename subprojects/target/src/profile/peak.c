/* Attributes memory to scopes and source lines, and finds the remedies that fit the peak. */
#include "profile/program.h"

#include "base/map.h"
#include "base/number.h"

#include <stdlib.h>
#include <string.h>

/* A remedy is listed if it applies to at least the peak divided by this. */
constexpr uint64_t MIN_REMEDY_DIVISOR = 20;

struct tensor_use {
    /* Each is an operation index, or NO_INDEX. */
    uint32_t first_reader;
    uint32_t update_source; /* computes what an update stores in the tensor */
    bool is_read_by_backward_pass;
};

const char *target_get_buffer_kind_name(enum target_buffer_kind kind)
{
    static const char *const names[] = {
        [TARGET_BUFFER_INPUT] = "input",           [TARGET_BUFFER_OUTPUT] = "output",
        [TARGET_BUFFER_CONSTANT] = "constant",     [TARGET_BUFFER_RESIDUAL] = "residual",
        [TARGET_BUFFER_COLLECTIVE] = "collective", [TARGET_BUFFER_TEMPORARY] = "temporary",
    };
    return names[kind];
}

static const struct tensor_use *find_uses(struct nx_arena *arena, const struct program *program,
                                          const struct attribution *attributions)
{
    struct tensor_use *uses = NX_NEW(arena, struct tensor_use, program->tensors.count);
    for (size_t t = 0; t < program->tensors.count; t++)
        uses[t].first_reader = uses[t].update_source = NO_INDEX;
    for (size_t o = program->operations.count; o-- > 0;) {
        const struct operation *operation = &program->operations.items[o];
        bool is_backward =
            attributions[o].pass == PASS_BACKWARD ||
            (operation->is_fused && uses[operation->first_output].is_read_by_backward_pass);
        /* A loop slices or gathers a weight for the operation that really uses it. */
        bool is_transfer = operation->class == CLASS_COLLECTIVE ||
                           operation->class == CLASS_ASSIGN ||
                           operation->node->instruction->opcode == HLO_DYNAMIC_SLICE;
        uint32_t reader = is_transfer ? uses[operation->first_output].first_reader : NO_INDEX;
        if (operation->class == CLASS_UPDATE)
            uses[operation->inputs[0]].update_source =
                program->tensors.items[operation->inputs[1]].producer;
        for (size_t k = 0; k < operation->input_count; k++) {
            uses[operation->inputs[k]].first_reader = reader == NO_INDEX ? (uint32_t)o : reader;
            uses[operation->inputs[k]].is_read_by_backward_pass |= is_backward;
        }
    }
    return uses;
}

/* Returns the operation whose scope and source line describe `tensor`: the first user of an input,
 * the one whose results a loop stacks, or else the producer. */
static uint32_t find_owner(const struct operation *producer, const struct tensor *tensor,
                           const struct tensor_use *use)
{
    if (producer->class == CLASS_RESIDENT && use->first_reader != NO_INDEX)
        return use->first_reader;
    bool is_stack = producer->class == CLASS_ASSIGN && use->update_source != NO_INDEX &&
                    use->update_source > tensor->producer;
    return is_stack ? use->update_source : tensor->producer;
}

static enum target_buffer_kind classify_buffer(const struct operation *producer,
                                               const struct tensor *tensor, bool is_residual)
{
    if (producer->class == CLASS_RESIDENT)
        return producer->node->kind == HLO_NODE_PARAMETER ? TARGET_BUFFER_INPUT
                                                          : TARGET_BUFFER_CONSTANT;
    if (tensor->is_output)
        return TARGET_BUFFER_OUTPUT;
    if (is_residual)
        return TARGET_BUFFER_RESIDUAL;
    return producer->class == CLASS_COLLECTIVE ? TARGET_BUFFER_COLLECTIVE : TARGET_BUFFER_TEMPORARY;
}

/* An entry of the map from kind, scope and source line to a live group. */
struct group_entry {
    size_t index;
    uint64_t largest_bytes;
};

static void add_to_group(struct nx_arena *arena, struct nx_arena *scratch, struct nx_map *groups,
                         struct target_profile *profile, struct target_live_group buffer)
{
    const char *key = nx_format(scratch, "%d %zu %s", (int)buffer.kind, buffer.scope,
                                buffer.source ? buffer.source : "");
    void **slot = nx_map_get_slot(groups, key, strlen(key));
    if (!*slot) {
        struct group_entry entry = {profile->live_at_peak.count, buffer.bytes};
        *slot = nx_copy_array(scratch, &entry, 1, sizeof entry);
        NX_PUSH(arena, &profile->live_at_peak, buffer);
        return;
    }
    struct group_entry *entry = *slot;
    struct target_live_group *group = &profile->live_at_peak.items[entry->index];
    group->bytes = add_bytes(group->bytes, buffer.bytes);
    group->buffer_count++;
    if (buffer.bytes > entry->largest_bytes) {
        entry->largest_bytes = buffer.bytes;
        group->instruction = buffer.instruction;
        group->shape = buffer.shape;
    }
}

static int compare_groups(const void *left, const void *right)
{
    const struct target_live_group *a = left, *b = right;
    if (a->bytes != b->bytes)
        return a->bytes > b->bytes ? -1 : 1;
    if (a->scope != b->scope)
        return a->scope < b->scope ? -1 : 1;
    return a->kind != b->kind ? (int)a->kind - (int)b->kind
                              : strcmp(a->source ? a->source : "", b->source ? b->source : "");
}

static void add_remedy(struct nx_arena *arena, struct target_profile *profile,
                       struct target_remedy remedy)
{
    if (remedy.bytes == 0 || remedy.bytes < profile->peak_bytes / MIN_REMEDY_DIVISOR)
        return;
    NX_PUSH(arena, &profile->remedies, remedy);
    struct target_remedy *remedies = profile->remedies.items;
    for (size_t i = profile->remedies.count - 1; i > 0 && remedies[i - 1].bytes < remedy.bytes;
         i--) {
        remedies[i] = remedies[i - 1];
        remedies[i - 1] = remedy;
    }
}

/* `bytes_by_kind` are the totals at the peak. `replicated_bytes` is what sharding every input over
 * all ranks would save. */
static void choose_remedies(struct nx_arena *arena, struct nx_arena *scratch,
                            const struct program *program, const uint64_t *bytes_by_kind,
                            uint64_t replicated_bytes, struct target_profile *profile)
{
    uint64_t input_bytes = bytes_by_kind[TARGET_BUFFER_INPUT];
    uint64_t donatable_bytes =
        NX_MIN(match_donations(scratch, program->shard_sizes).donatable_bytes,
               bytes_by_kind[TARGET_BUFFER_OUTPUT]);
    add_remedy(arena, profile,
               (struct target_remedy){"remat",
                                      "recompute the residuals in the backward pass: apply "
                                      "jax.checkpoint to each layer, and lax.scan over the layers",
                                      bytes_by_kind[TARGET_BUFFER_RESIDUAL]});
    add_remedy(arena, profile,
               (struct target_remedy){"donation",
                                      "donate the inputs that the outputs replace, with "
                                      "donate_argnums",
                                      donatable_bytes});
    add_remedy(arena, profile,
               replicated_bytes > input_bytes / 4
                   ? (struct target_remedy){"sharding",
                                            "shard the inputs that are replicated on several "
                                            "cores, as FSDP does",
                                            replicated_bytes}
                   : (struct target_remedy){"sharding", "shard the inputs over more cores",
                                            input_bytes - donatable_bytes});
    add_remedy(arena, profile,
               (struct target_remedy){"batch", "use a smaller batch or shorter sequences",
                                      bytes_by_kind[TARGET_BUFFER_TEMPORARY]});
}

void explain_peak(struct nx_arena *arena, struct nx_arena *scratch, const struct program *program,
                  const struct attribution *attributions, struct target_profile *profile)
{
    const struct tensor_use *uses = find_uses(scratch, program, attributions);
    const struct shard_sizes *shard_sizes = program->shard_sizes;
    struct nx_map *groups = nx_map_new(scratch);
    uint64_t bytes_by_kind[TARGET_BUFFER_TEMPORARY + 1] = {}, replicated_bytes = 0;
    for (size_t t = 0; t < program->tensors.count; t++) {
        const struct tensor *tensor = &program->tensors.items[t];
        if (!has_own_buffer(program, tensor) || tensor->bytes == 0)
            continue;
        const struct operation *producer = &program->operations.items[tensor->producer];
        struct attribution owner = attributions[find_owner(producer, tensor, &uses[t])];
        enum target_buffer_kind kind =
            classify_buffer(producer, tensor,
                            attributions[tensor->producer].pass == PASS_FORWARD &&
                                uses[t].is_read_by_backward_pass);
        struct target_scope *scope = &profile->scopes.items[owner.scope];
        if (kind == TARGET_BUFFER_INPUT) {
            scope->parameter_bytes = add_bytes(scope->parameter_bytes, tensor->bytes);
            uint64_t min_bytes = compute_device_bytes(tensor->shape, shard_sizes->options) /
                                 (uint64_t)shard_sizes->ranks.count;
            if (shard_sizes->ranks.style == HLO_GLOBAL)
                replicated_bytes = add_bytes(replicated_bytes, tensor->bytes - min_bytes);
        } else if (kind >= TARGET_BUFFER_RESIDUAL) {
            scope->activation_bytes = add_bytes(scope->activation_bytes, tensor->bytes);
        }
        if (tensor->first_step > profile->peak_step || tensor->end_step <= profile->peak_step)
            continue;
        scope->live_bytes = add_bytes(scope->live_bytes, tensor->bytes);
        bytes_by_kind[kind] = add_bytes(bytes_by_kind[kind], tensor->bytes);
        add_to_group(arena, scratch, groups, profile,
                     (struct target_live_group){kind, owner.scope, owner.source, tensor->bytes, 1,
                                                producer->node->instruction, tensor->shape});
    }
    if (profile->live_at_peak.count > 0)
        qsort(profile->live_at_peak.items, profile->live_at_peak.count,
              sizeof *profile->live_at_peak.items, compare_groups);
    choose_remedies(arena, scratch, program, bytes_by_kind, replicated_bytes, profile);
}

const char *target_describe_remedies(struct nx_arena *arena, const struct target_profile *profile)
{
    const struct target_remedy *remedies = profile->remedies.items;
    if (profile->remedies.count == 0)
        return "make the largest tensors smaller";
    return profile->remedies.count == 1
               ? remedies[0].advice
               : nx_format(arena, "%s; or %s", remedies[0].advice, remedies[1].advice);
}
