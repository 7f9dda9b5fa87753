/* Matches donated inputs to outputs. As in XLA, an output can reuse only an input of equal size. */
#include "analysis.h"

#include "base/map.h"

/* Returns the number of unmatched inputs of `bytes` in `pool`. */
static size_t *get_input_count(struct nx_arena *arena, struct nx_map *pool, uint64_t bytes)
{
    void **slot = nx_map_get_slot(pool, &bytes, sizeof bytes);
    if (!*slot)
        *slot = NX_NEW(arena, size_t, 1);
    return *slot;
}

/* Returns the subshape at `path`, and adds the index of its first leaf to `*leaf`. Returns nullptr
 * for an invalid path. */
static const struct hlo_shape *find_subshape(const struct hlo_shape *shape, struct hlo_ints path,
                                             size_t *leaf)
{
    for (size_t i = 0; i < path.count; i++) {
        size_t index = (size_t)path.items[i];
        if (index >= shape->element_count)
            return nullptr;
        /* Summing is quadratic over all aliases, so skip it for a flat tuple. */
        bool is_flat = shape->leaf_count == shape->element_count;
        *leaf += is_flat ? index : 0;
        for (size_t k = 0; !is_flat && k < index; k++)
            *leaf += shape->elements[k]->leaf_count;
        shape = shape->elements[index];
    }
    return shape;
}

/* Marks the donated parameter values, and the results that an alias names. Adds each other donated
 * input to `donated_pool`. */
static void apply_aliases(struct nx_arena *arena, const struct shard_sizes *shard_sizes,
                          struct donations *donations, struct nx_map *donated_pool)
{
    const struct hlo_flat_graph *graph = hlo_get_propagation_graph(shard_sizes->propagation);
    const struct hlo_computation *entry = graph->module->entry;
    for (size_t a = 0; a < graph->module->aliases.count; a++) {
        const struct hlo_alias *alias = &graph->module->aliases.items[a];
        if ((uint64_t)alias->parameter >= entry->parameters.count)
            continue;
        size_t first_input = 0, result = 0;
        const struct hlo_shape *input = find_subshape(
            entry->parameters.items[alias->parameter]->shape, alias->parameter_index, &first_input);
        bool has_result = alias->kind != HLO_DONOR &&
                          find_subshape(entry->root->shape, alias->output_index, &result);
        for (size_t i = 0; input && i < input->leaf_count; i++, result++) {
            if (first_input + i >= entry->parameters.items[alias->parameter]->shape->leaf_count)
                break;
            uint32_t value = graph->parameters[alias->parameter][first_input + i];
            uint64_t bytes = compute_value_bytes(shard_sizes, value);
            if (donations->is_donated_value[value])
                continue;
            donations->is_donated_value[value] = true;
            donations->donated_bytes = add_bytes(donations->donated_bytes, bytes);
            if (has_result && result < entry->root->shape->leaf_count &&
                !donations->is_aliased_result[result] &&
                compute_value_bytes(shard_sizes, graph->results[result]) == bytes)
                donations->is_aliased_result[result] = true;
            else
                ++*get_input_count(arena, donated_pool, bytes);
        }
    }
}

struct donations match_donations(struct nx_arena *arena, const struct shard_sizes *shard_sizes)
{
    const struct hlo_flat_graph *graph = hlo_get_propagation_graph(shard_sizes->propagation);
    const struct hlo_computation *entry = graph->module->entry;
    struct donations donations = {.is_donated_value = NX_NEW(arena, bool, graph->values.count),
                                  .is_aliased_result =
                                      NX_NEW(arena, bool, entry->root->shape->leaf_count)};
    struct nx_map *donated_pool = nx_map_new(arena), *retained_pool = nx_map_new(arena);
    apply_aliases(arena, shard_sizes, &donations, donated_pool);
    for (size_t p = 0; p < entry->parameters.count; p++)
        for (size_t i = 0; i < entry->parameters.items[p]->shape->leaf_count; i++)
            if (!donations.is_donated_value[graph->parameters[p][i]])
                ++*get_input_count(arena, retained_pool,
                                   compute_value_bytes(shard_sizes, graph->parameters[p][i]));
    for (size_t i = 0; i < entry->root->shape->leaf_count; i++) {
        uint64_t bytes = compute_value_bytes(shard_sizes, graph->results[i]);
        size_t *donated_count = get_input_count(arena, donated_pool, bytes),
               *retained_count = get_input_count(arena, retained_pool, bytes);
        if (!donations.is_aliased_result[i] && *donated_count > 0) {
            --*donated_count;
            donations.is_aliased_result[i] = true;
        }
        if (!donations.is_aliased_result[i] && *retained_count > 0) {
            --*retained_count;
            donations.donatable_bytes += bytes;
        }
    }
    return donations;
}
