/* Selects the jobs and the model: --pipeline lists the jobs, and --state restricts them to a
 * range. */
#include "base/json.h"
#include "rules.h"

#include <libgen.h>
#include <string.h>

/* An inclusive range of jobs in standard pipeline order. */
struct job_range {
    const char *name;
    enum job_id first, last;
};

static const struct job_range groups[] = {
    {"compile", JOB_HLO_TO_TENSORIZER, JOB_BIR_SIM},
    {"tensorize", JOB_HLO_TO_TENSORIZER, JOB_STATIC_IO_TRANSPOSE},
    {"verify", JOB_HLO_TO_TENSORIZER, JOB_HLO_TO_TENSORIZER},
};

/* Every other job in the standard pipeline is a single-job stage. */
static const struct job_range stages[] = {
    {"Frontend", JOB_HLO_TO_TENSORIZER, JOB_STATIC_IO_TRANSPOSE},
    {"BirCodeGenLoop", JOB_WALRUS_DRIVER, JOB_WALRUS_DRIVER},
    {"Backend", JOB_BACKEND, JOB_NEFF_WRAPPER},
    {"Kelper", JOB_KELPER, JOB_NEFF_WRAPPER},
};

static const struct job_range *find_range(const struct job_range *table, size_t count,
                                          const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(table[i].name, name) == 0)
            return &table[i];
    return nullptr;
}

/* ---- --pipeline ---- */

bool compile_options_has_job(const struct compile_options *options, enum job_id job)
{
    for (size_t i = 0; i < options->jobs.count; i++)
        if (options->jobs.items[i] == job)
            return true;
    return false;
}

static bool is_standard_job(const struct compile_options *options, enum job_id job)
{
    bool is_single_module = !options->flags.meta_module;
    bool has_golden_inputs = options->flags.images.count > 0;
    switch (job) {
    case JOB_XLA_INFER_GOLDENS:
        return is_single_module &&
               (has_golden_inputs || options->flags.internal_compiler_debug_mode_numerical);
    case JOB_STATIC_IO_TRANSPOSE:
        return is_single_module;
    case JOB_BACKEND:
        return options->flags.internal_run_standalone_legacy_compilation ||
               options->flags.enable_experimental_tensorized_scheduler;
    case JOB_NEFF_WRAPPER:
        return options->flags.enable_internal_neff_wrapper;
    case JOB_BIR_SIM:
        return has_golden_inputs;
    default:
        return true;
    }
}

static bool fail_unknown_job(struct nx_arena *arena, const char *name, struct nx_error *error)
{
    struct nx_string_list names = {0};
    for (size_t i = 0; i < NX_COUNT(groups); i++)
        NX_PUSH(arena, &names, groups[i].name);
    for (size_t i = 0; i < JOB_COUNT; i++)
        NX_PUSH(arena, &names, jobs[i].name);
    struct nx_text choices = nx_text_new(arena);
    for (size_t i = 0; i < names.count; i++)
        nx_text_printf(&choices, "%s%s", i ? ", " : "", names.items[i]);
    nx_fail(error, "--pipeline names the unknown job '%s' (choose from %s)",
            nx_make_printable(arena, name), choices.data);
    const char *nearest = nx_find_closest_match(name, names.items, names.count);
    return nearest ? nx_set_hint(error, "did you mean %s?", nearest) : false;
}

[[nodiscard]] static bool add_jobs(struct compile_options *options, struct nx_string_list names,
                                   struct nx_error *error)
{
    struct nx_arena *arena = options->arena;
    for (size_t i = 0; i < names.count; i++) {
        const struct job_range *group = find_range(groups, NX_COUNT(groups), names.items[i]);
        enum job_id job;
        if (!group && !job_find_by_name(names.items[i], &job))
            return fail_unknown_job(arena, names.items[i], error);
        if (!group) {
            NX_PUSH(arena, &options->jobs, job);
            continue;
        }
        /* A golden job that is also listed explicitly runs only at that position. */
        for (job = group->first; job <= group->last; job++)
            if (is_standard_job(options, job) &&
                !(jobs[job].is_golden && nx_string_list_contains(names, jobs[job].name)))
                NX_PUSH(arena, &options->jobs, job);
    }
    return true;
}

static bool starts_with_job(struct nx_arena *arena, const char *value)
{
    const char *name = nx_strndup(arena, value, strcspn(value, ", "));
    enum job_id job;
    return find_range(groups, NX_COUNT(groups), name) || job_find_by_name(name, &job);
}

/* Returns the job names in --pipeline. Callers write `--pipeline verify model.hlo`, so if there is
 * no model argument, a last value that is not a job name is the model. */
static struct nx_string_list get_pipeline_names(struct compile_options *options)
{
    struct nx_arena *arena = options->arena;
    struct nx_string_list values = options->flags.pipeline, names = {0};
    if (!options->model && values.count > 1 &&
        !starts_with_job(arena, values.items[values.count - 1])) {
        options->model = values.items[--values.count];
        derive_list(options, &options->flags.pipeline, values, "its last word is the model");
    }
    for (size_t i = 0; i < values.count; i++)
        nx_string_list_add_tokens(arena, &names, values.items[i], ", ");
    return names;
}

/* ---- --state ---- */

static bool find_stage(const char *name, struct job_range *out)
{
    const struct job_range *stage = find_range(stages, NX_COUNT(stages), name);
    enum job_id job;
    if (stage)
        *out = *stage;
    else if (job_find_by_name(name, &job) && job <= JOB_BIR_SIM)
        *out = (struct job_range){name, job, job};
    else
        return false;
    return true;
}

[[nodiscard]] static bool parse_range(struct compile_options *options, const char *text,
                                      struct job_range *out, struct nx_error *error)
{
    struct nx_arena *arena = options->arena;
    struct nx_string_list parts = {0};
    nx_string_list_add_tokens(arena, &parts, text, ":");
    struct job_range from, to;
    if (parts.count != 4 || strcmp(parts.items[0], "in") != 0 ||
        strcmp(parts.items[2], "out") != 0 || !find_stage(parts.items[1], &from) ||
        !find_stage(parts.items[3], &to)) {
        nx_fail(error, "--state is '%s'; expected in:STAGE:out:STAGE or a JSON object",
                nx_make_printable(arena, text));
    } else if (from.first > to.last) {
        nx_fail(error, "--state starts at %s, which comes after its end, %s", from.name, to.name);
    } else {
        *out = (struct job_range){to.name, from.first, to.last};
        return true;
    }
    return nx_set_hint(error,
                       "the stages, in order, are Frontend, WalrusDriver (or BirCodeGenLoop), "
                       "Backend (or Kelper) and BIRSim");
}

[[nodiscard]] static bool restrict_to_range(struct compile_options *options, const char *text,
                                            struct nx_error *error)
{
    struct job_range range = {0};
    if (!parse_range(options, text, &range, error))
        return false;
    /* A range that ends at a non-standard job enables that job. */
    enum job_id end;
    if (job_find_by_name(range.name, &end) && end == range.last && !is_standard_job(options, end) &&
        !compile_options_has_job(options, end))
        NX_PUSH(options->arena, &options->jobs, end);
    size_t retained_count = 0;
    for (size_t i = 0; i < options->jobs.count; i++) {
        enum job_id job = options->jobs.items[i];
        if (job > JOB_BIR_SIM || (job >= range.first && job <= range.last))
            options->jobs.items[retained_count++] = job;
    }
    options->jobs.count = retained_count;
    return true;
}

/* {"model": [PATH], "state_dir": "work/sg00", "state_id": "sg00"}, as in the log's replay lines. */
[[nodiscard]] static bool read_json_state(struct compile_options *options, const char *text,
                                          struct nx_error *error)
{
    struct nx_arena *arena = options->arena;
    struct nx_bytes bytes = {(const uint8_t *)text, strlen(text)};
    json_t *state = nx_json_parse(arena, bytes, 0, "--state", error), *model = nullptr;
    json_error_t json_error;
    const char *directory = nullptr, *id = "sg00";
    if (!state || json_unpack_ex(state, &json_error, 0, "{s?o s?s s?s}", "model", &model,
                                 "state_dir", &directory, "state_id", &id) != 0) {
        if (state)
            nx_fail(error, "--state is not the expected JSON: %s",
                    nx_make_printable(arena, json_error.text));
        return nx_set_hint(error, "write {\"model\": [\"FILE\"], \"state_dir\": \"DIRECTORY\"}");
    }
    if (!options->model)
        options->model = json_string_value(json_is_array(model) ? json_array_get(model, 0) : model);
    if (directory && !compile_options_get_position(options, &options->flags.temp_dir)) {
        if (strcmp(basename(nx_strdup(arena, directory)), id) == 0)
            directory = dirname(nx_strdup(arena, directory));
        derive_value(options, &options->flags.temp_dir, directory, "from --state");
    }
    return true;
}

/* ---- The model ---- */

[[nodiscard]] static bool select_model(struct compile_options *options, struct nx_error *error)
{
    struct nx_string_list positionals = options->positionals;
    if (positionals.count > 0)
        options->model = positionals.items[0];
    if (positionals.count <= 1 || options->vendor)
        return true;
    nx_fail(error, "unrecognized arguments: %s (XLA takes one model, and the first was %s)",
            nx_make_printable(options->arena, positionals.items[1]),
            nx_make_printable(options->arena, options->model));
    error->code = "NCC_EARG002";
    if (positionals.items[0][0] == '-' || positionals.items[1][0] == '-')
        return nx_set_hint(error, "a flag and its value are two arguments, or one joined by '='");
    return nx_set_hint(error, "quote any value that contains spaces; a switch takes no value");
}

[[nodiscard]] static bool check_model_present(struct compile_options *options,
                                              struct nx_error *error)
{
    bool needed =
        compile_options_has_job(options, JOB_HLO_TO_TENSORIZER) || !options->flags.temp_dir;
    if (options->model || options->vendor || !needed ||
        options->state->purpose == OPTIONS_FOR_COMPILE_WITHOUT_MODEL)
        return true;
    FAIL_USAGE(options, error, "the following arguments are required: MODEL");
    return nx_set_hint(error,
                       "put it first: a flag that takes a list, such as --images, consumes every "
                       "argument up to the next flag");
}

bool resolve_jobs(struct compile_options *options, struct nx_error *error)
{
    const char *state = options->flags.state;
    bool is_json = state && state[strspn(state, " ")] == '{';
    if (!select_model(options, error) || (is_json && !read_json_state(options, state, error)) ||
        !add_jobs(options, get_pipeline_names(options), error) ||
        (state && !is_json && !restrict_to_range(options, state, error)))
        return false;
    if (options->flags.query_compute_placement) {
        options->jobs.count = 0;
        NX_PUSH(options->arena, &options->jobs, JOB_HLO_TO_TENSORIZER);
    }
    if (options->jobs.count == 0) {
        nx_fail(error, "--pipeline and --state leave no job to run");
        return nx_set_hint(error, "omit them to run the standard pipeline");
    }
    return check_model_present(options, error);
}

bool resolve_check_models(struct compile_options *options, struct nx_error *)
{
    if (options->positionals.count > 0)
        return true;
    get_pipeline_names(options);
    if (options->model)
        NX_PUSH(options->arena, &options->positionals, options->model);
    return true;
}
