/* The state of a search, and the function through which its steps submit candidates to the
 * oracle. */
#pragma once

#include "shrink/reducer/reducer.h"

struct search {
    struct nx_arena *arena;
    const struct shrink_oracle *oracle;
    const char *reported_name;
    const struct hlo_module *current; /* the last module that failed */
    struct nx_arena *current_arena;   /* freed at the next reduction; NULL once retained */
    bool stopped;
};

/* Returns the current module, and keeps it alive so that candidates can share its data. */
const struct hlo_module *search_retain_current(struct search *search);
void search_report_step(const struct search *search, const char *name);

/* Creates candidate `k` in `arena`, or returns NULL to skip it. */
typedef struct hlo_module *candidate_factory(struct nx_arena *arena, void *context, size_t k);
/* Evaluates candidates 0 to `count` - 1 in order, and makes the first failing one the current
 * module. Returns its index, or `count`. Invalid candidates are skipped. */
size_t search_find_first_failing(struct search *search, size_t count, candidate_factory *make,
                                 void *context);

/* ---- The steps ---- */

/* Removes from one computation of the current module the instructions that the failure does not
 * need. `likely`, indexed by instruction, marks those that it probably needs. */
void search_subset(struct search *search, size_t computation, const bool *likely);
void search_dimensions(struct search *search);
