#include "mismatch.h"

#include "hlo/random.h"
#include "hlo/ranks.h"
#include "isolated.h"
#include "report.h"
#include "search.h"
#include "shrink/reducer/edit.h"
#include "support/io/inputs.h"

/* The seeds of the generated inputs that are tried for an anonymized graph. */
constexpr uint64_t ANONYMOUS_SEED_COUNT = 4;

bool check_mismatch_flags(struct command *command, struct nx_error *error)
{
    static const char *const names[] = {"input",       "input-dir", "random-inputs",
                                        "save-inputs", "rtol",      "atol"};
    if (!command_get_value(command, "mismatch")->integer) {
        for (size_t i = 0; i < NX_COUNT(names); i++)
            if (command_get_value(command, names[i])->origin == NXCC_ORIGIN_COMMAND_LINE)
                return command_fail_usage(command, error, "--%s needs --mismatch", names[i]);
        return true;
    }
    if (command_get_value(command, "test")->text)
        return command_fail_usage(command, error, "--mismatch and --test cannot be combined");
    return check_input_flags(command, error) && check_tolerance_flags(command, error);
}

/* ---- Setup ---- */

/* Returns the flags of `compile` for the host, which rejects those that nxcc does not know. */
static struct nx_string_list collect_host_flags(const struct session *s)
{
    struct nx_string_list arguments = {};
    for (size_t i = 0; i < s->flags.count; i++) {
        const struct flag *flag = &s->flags.items[i];
        if (flag->is_limit ||
            !compile_options_parse_arguments(s->arena, flag->arguments)->uses.items[0].name)
            continue;
        for (size_t k = 0; k < flag->arguments.count; k++)
            NX_PUSH(s->arena, &arguments, flag->arguments.items[k]);
    }
    return arguments;
}

[[nodiscard]] static const void *const *read_model_inputs(struct prober *prober,
                                                          const struct hlo_module *module)
{
    struct session *s = prober->s;
    if (hlo_infer_ranks(module).count > 1) {
        nx_fail(s->error, "--mismatch runs on one core, but %s has several ranks",
                nx_make_printable(s->arena, s->test_case.model));
        nx_set_hint(s->error, "export the model for one device");
        return nullptr;
    }
    struct nx_arena *scratch = nx_arena_new(s->arena);
    const struct engine_executable *executable =
        host_compile(scratch, &prober->host, module, PRECISION_AS_FLAGS, s->error);
    const struct engine_program *program = executable ? engine_get_program(executable) : nullptr;
    struct inputs inputs = {};
    bool succeeded =
        program && inputs_read(s->command, program, s->test_case.input_files, &inputs, s->error) &&
        save_generated_inputs(s->command, program, &inputs, s->error);
    nx_arena_free(scratch);
    return succeeded ? inputs.data : nullptr;
}

/* ---- Stored NEFFs ---- */

/* Reuses the NEFFs of a previous run only if the model's results on the device are unchanged. */
[[nodiscard]] static bool open_stored_neffs(struct session *s, struct digest configuration,
                                            const struct probe *model_probe)
{
    struct nx_text digests = nx_text_new(s->arena);
    for (size_t i = 0; i < model_probe->signature->outputs.count; i++) {
        struct nx_bytes output = {
            model_probe->device_outputs[i],
            hlo_get_shape_bytes(model_probe->signature->outputs.items[i].shape)};
        nx_text_add(&digests, digest_candidate(output, (struct flags){}).text);
    }
    struct nx_bytes bytes = {(const uint8_t *)digests.data, digests.size};
    s->first.signature = nx_strdup(s->arena, digest_candidate(bytes, (struct flags){}).text);
    struct attempt_result stored = {};
    result_store_load(&s->results, configuration, s->dependencies.files, &stored);
    s->is_resumed = stored.signature && strcmp(stored.signature, s->first.signature) == 0;
    return s->is_resumed || result_store_reset(&s->results, &s->first, s->error);
}

static void remove_stored_neffs(const struct session *s)
{
    remove_matching_files(s, s->directory, "[0-9a-f]{64}\\.(neff|log)");
}

/* ---- Outcomes ---- */

static bool report_no_mismatch(const struct prober *prober)
{
    struct session *s = prober->s;
    remove_stored_neffs(s);
    nx_fail(
        s->error,
        "%s has no mismatch: the device's outputs are the host's, within --rtol %g and --atol %g",
        nx_make_printable(s->arena, s->test_case.model), prober->tolerance.relative,
        prober->tolerance.absolute);
    return nx_set_hint(s->error, "pass the inputs and the compile flags that gave wrong values, or "
                                 "lower --rtol; `nxcc compare` shows what the casts alone do");
}

static const struct hlo_instruction *find_random_instruction(const struct hlo_module *module)
{
    for (size_t i = 0; i < module->entry->instructions.count; i++)
        if (!is_deterministic(module->entry->instructions.items[i]))
            return module->entry->instructions.items[i];
    return nullptr;
}

static bool report_no_fault(const struct prober *prober, const struct scope *scope,
                            const struct probe *model_probe)
{
    struct session *s = prober->s;
    size_t output = find_output(model_probe, OUTPUT_ROUNDED);
    const char *difference =
        nx_format_difference(s->arena, &model_probe->outputs[output].difference);
    const struct hlo_instruction *random = find_random_instruction(scope->module);
    if (s->inconclusive_count > 0) {
        nx_fail(s->error, "no wrong instruction was found, but %zu tries were inconclusive",
                s->inconclusive_count);
        nx_set_hint(s->error, "--verbose info logs why; a result may also differ from run to run");
    } else if (random) {
        nx_fail(s->error,
                "no instruction is wrong, but the device need not produce the host's "
                "random values for %s",
                hlo_describe_instruction(s->arena, random));
        nx_set_hint(s->error, "make the random values an input of the model");
    } else if (find_output(model_probe, OUTPUT_WRONG) == SIZE_MAX) {
        nx_fail(s->error, "no instruction is wrong: the difference is rounding that accumulates");
        nx_set_hint(s->error, "`nxcc compare` finds the casts that matter; to search for a smaller "
                              "fault, lower --rtol");
    } else {
        nx_fail(s->error, "no instruction is wrong alone, and the mismatch vanishes when nxcc "
                          "rewrites the model");
        nx_set_hint(s->error,
                    "it may depend on the file's format or on aliased outputs; report the "
                    "original model");
    }
    return nx_add_error_context(s->error, "output%zu differs (%s)", output, difference);
}

/* Returns a probe of `fault` without names, on generated inputs, or null if that has no mismatch.
 */
static struct probe *anonymize_fault(struct prober *prober, const struct probe *fault)
{
    struct session *s = prober->s;
    report_session_step(s, "names");
    for (uint64_t seed = 0; seed < ANONYMOUS_SEED_COUNT && !is_search_stopped(prober); seed++) {
        struct nx_arena *arena = nx_arena_new(s->arena);
        struct subgraph subgraph = fault->subgraph;
        subgraph.module = shrink_anonymize(arena, subgraph.module, false);
        /* The lowered module has the input types that the flags imply. */
        const struct engine_executable *executable =
            host_compile(arena, &prober->host, subgraph.module, PRECISION_AS_FLAGS, s->error);
        const void **inputs =
            executable ? hlo_generate_random_inputs(arena, engine_get_program(executable)->module,
                                                    seed, s->error)
                       : nullptr;
        s->has_error = !inputs;
        struct probe *probe =
            inputs ? run_probe_on_inputs(prober, arena, subgraph, inputs, nullptr) : nullptr;
        if (probe && find_output(probe, OUTPUT_WRONG) != SIZE_MAX) {
            probe->scope_description = fault->scope_description;
            return probe;
        }
        nx_arena_free(arena);
    }
    return nullptr;
}

[[nodiscard]] static bool save_fault(struct session *s, const struct probe *fault)
{
    set_best_result(s, make_candidate(s, fault->subgraph.module));
    return save_best_result(s) && save_probe_files(s, fault);
}

/* Saves `fault`, and with --anonymize replaces it. Returns the probe of SMALL, or null. */
[[nodiscard]] static const struct probe *save_result(struct prober *prober,
                                                     const struct probe *fault)
{
    struct session *s = prober->s;
    if (!save_fault(s, fault))
        return nullptr;
    if (!s->anonymizes)
        return fault;
    const struct probe *anonymous = anonymize_fault(prober, fault);
    if (anonymous)
        switch_to_anonymized_result(s, make_candidate(s, anonymous->subgraph.module));
    else if (!s->has_error)
        report_failed_anonymization(s);
    return anonymous && save_fault(s, anonymous) ? anonymous : nullptr;
}

bool shrink_mismatch(struct session *s, const struct hlo_module *module, const char *model_path,
                     struct digest configuration)
{
    struct prober prober = {.s = s,
                            .tolerance = {command_get_value(s->command, "rtol")->real,
                                          command_get_value(s->command, "atol")->real}};
    s->mismatch.runtime_version = query_runtime_version(s->arena, s->error);
    if (!s->mismatch.runtime_version ||
        !host_open(s->arena, collect_host_flags(s), &prober.host, s->error))
        return false;
    struct hlo_module *inlined = inline_calls(s->arena, module);
    if (inlined)
        edit_finish(inlined);
    struct scope scope = {.module = inlined ? inlined : module,
                          .inputs = read_model_inputs(&prober, module)};
    if (!scope.inputs)
        return false;

    report_session_step(s, "first run");
    struct nx_arena *arena = nx_arena_new(s->arena);
    struct subgraph whole = wrap_module(arena, scope.module);
    whole.module = hlo_module_clone(arena, module);
    struct probe *model_probe =
        run_probe_on_inputs(&prober, arena, whole, scope.inputs, model_path);
    if (!model_probe->outputs) {
        remove_stored_neffs(s);
        if (!s->has_error)
            *s->error = model_probe->error;
        return nx_add_error_context(s->error, "%s",
                                    nx_make_printable(s->arena, s->test_case.model));
    }
    if (find_output(model_probe, OUTPUT_ROUNDED) == SIZE_MAX)
        return report_no_mismatch(&prober);
    if (!open_stored_neffs(s, configuration, model_probe))
        return false;

    report_session_step(s, "instructions");
    const struct probe *fault = find_fault(&prober, &scope, model_probe);
    if (s->has_error)
        return false;
    if (!fault && !s->is_out_of_attempts) {
        /* The search has measured the device's rounding error, which the first run lacked. */
        classify_rounding(&prober, model_probe);
        return report_no_fault(&prober, &scope, model_probe);
    }
    const struct probe *result = fault ? fault : model_probe;
    const struct hlo_module *named = result->subgraph.module;
    collect_sources(s, named, named, named);
    result = save_result(&prober, result);
    if (!result)
        return false;
    describe_result(s, result, fault != nullptr);
    if (fault)
        remove_stored_neffs(s);
    return true;
}
