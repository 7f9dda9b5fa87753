/* Generates candidates in batches of the oracle's batch size, and verifies each before it is
 * evaluated. */
#include "search.h"

#include "edit.h"
#include "hlo/io.h"
#include "hlo/verify.h"

const struct hlo_module *search_retain_current(struct search *search)
{
    search->current_arena = nullptr;
    return search->current;
}

void search_report_step(const struct search *search, const char *name)
{
    nx_report_step(search->oracle->activity, name, 0, 1);
}

struct batch {
    struct shrink_candidate candidates[SHRINK_MAX_BATCH_SIZE];
    size_t indices[SHRINK_MAX_BATCH_SIZE];
    size_t count;
};

static void add_candidate(struct search *search, struct batch *batch, candidate_factory *make,
                          void *context, size_t k)
{
    struct nx_arena *arena = nx_arena_new(search->arena);
    struct hlo_module *module = make(arena, context, k);
    struct nx_error ignored_error;
    if (module)
        edit_finish(module);
    if (!module || !hlo_verify_module(module, nullptr, &ignored_error)) {
        nx_arena_free(arena);
        return;
    }
    batch->indices[batch->count] = k;
    batch->candidates[batch->count++] =
        (struct shrink_candidate){module, hlo_write_binary(arena, module)};
}

size_t search_find_first_failing(struct search *search, size_t count, candidate_factory *make,
                                 void *context)
{
    const struct shrink_oracle *oracle = search->oracle;
    for (size_t next = 0; next < count && !search->stopped;) {
        struct batch batch = {0};
        while (next < count && batch.count < oracle->batch_size)
            add_candidate(search, &batch, make, context, next++);
        if (batch.count == 0)
            break;
        size_t first = oracle->first_failing(oracle->context, batch.candidates, batch.count);
        search->stopped = first == SHRINK_STOP;
        for (size_t i = 0; i < batch.count; i++)
            if (i != first)
                nx_arena_free(batch.candidates[i].module->arena);
        if (first >= batch.count)
            continue;
        if (search->current_arena)
            nx_arena_free(search->current_arena);
        search->current = batch.candidates[first].module;
        search->current_arena = search->current->arena;
        return batch.indices[first];
    }
    return count;
}
