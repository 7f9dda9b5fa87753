/* Adds context to a classified failure: the instruction or kernel that its message names, the
 * matching finding of `check`, and suggested commands. */
#include "vendor_failure.h"

#include "failure_kernel.h"
#include "failure_site.h"
#include "hlo/verify.h"
#include "import/read.h"
#include "paths.h"
#include "target/cost.h"
#include "target/findings.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

constexpr int MAX_PRINTED_OPERATORS = 3;
constexpr int MAX_PRINTED_TENSORS = 3;

struct explanation {
    struct nx_arena *arena;
    const struct compile_options *request;
    const struct failure *failure;
    struct nxcc_failure diagnosis;
    struct nx_string_list advice;
    bool is_model_valid; /* nxcc can read and verify the model, as `shrink` requires */
    bool has_finding;    /* `check` reports the cause */
};

struct hlo_module *reread_model(struct nx_arena *arena, const struct compile_options *request,
                                struct nx_error *error)
{
    /* Reading a pipe would consume the input of AWS's compiler. */
    const char *path = request->model;
    struct stat status;
    if (path && strcmp(path, "-") != 0 && stat(path, &status) == 0 &&
        (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)))
        return read_model_path(arena, path, error);
    nx_fail(error, "it is not a file or a directory");
    return nullptr;
}

/* ---- The model ---- */

static void describe_site(struct explanation *explanation,
                          const struct hlo_instruction *instruction)
{
    explanation->diagnosis.instruction = nx_strdup(explanation->arena, instruction->name);
    explanation->diagnosis.source = instruction->origin->source
                                        ? nx_strdup(explanation->arena, instruction->origin->source)
                                        : nullptr;
    explanation->diagnosis.detail = format_failure_site(explanation->arena, instruction);
}

/* An ambiguous name gets no source line, since any choice could be wrong. */
static void describe_ambiguous_site(struct explanation *explanation, struct hlo_matches sites)
{
    struct nx_arena *arena = explanation->arena;
    explanation->diagnosis.instruction = nx_strdup(arena, sites.items[0].instruction->name);
    explanation->diagnosis.detail =
        nx_format(arena, "ambiguous: %zu instructions have this name: %s", sites.count,
                  hlo_describe_matches(arena, sites));
}

/* Copies `line`, which may be NULL, out of the model's arena. */
static void add_advice_line(struct explanation *explanation, const char *line)
{
    if (line)
        NX_PUSH(explanation->arena, &explanation->advice, nx_strdup(explanation->arena, line));
}

const char *describe_largest_tensors(const struct hlo_module *module,
                                     const struct target_options *options)
{
    struct nx_arena *arena = module->arena;
    struct target_cost cost = target_estimate_cost(arena, module, options);
    struct nx_string_list largest = {0};
    for (size_t i = 0; i < cost.largest_count && i < MAX_PRINTED_TENSORS; i++)
        NX_PUSH(arena, &largest,
                nx_format(arena, "%s, %s, %s",
                          hlo_describe_instruction(arena, cost.largest[i].instruction),
                          hlo_shape_to_text(arena, cost.largest[i].shape),
                          nx_format_size(cost.largest[i].bytes).text));
    if (largest.count == 0)
        return nullptr;
    return nx_format(arena, "if memory ran out, reduce the largest tensors: %s",
                     nx_join_strings(arena, largest, "; "));
}

static void list_largest_operators(struct explanation *explanation, const struct hlo_module *module)
{
    struct nx_arena *arena = module->arena;
    struct target_instructions instructions =
        target_estimate_cost(arena, module, &explanation->request->target).instructions;
    struct nx_string_list largest = {0};
    for (size_t i = 0; i < instructions.largest_count && i < MAX_PRINTED_OPERATORS; i++)
        NX_PUSH(arena, &largest,
                nx_format(arena, "%s %s: %s",
                          hlo_opcodes[instructions.largest[i].instruction->opcode].name,
                          hlo_describe_instruction(arena, instructions.largest[i].instruction),
                          target_format_count(arena, instructions.largest[i].count)));
    if (largest.count > 0)
        NX_PUSH(explanation->arena, &explanation->advice,
                nx_format(explanation->arena,
                          "the largest operators, of at least %s instructions in all: %s",
                          target_format_count(arena, instructions.lower_bound),
                          nx_join_strings(arena, largest, "; ")));
}

static bool is_rejection(const struct failure *failure)
{
    return failure->kind == FAILURE_MODEL_REJECTED || failure->kind == FAILURE_TOO_LARGE;
}

static bool has_code(const struct failure *failure, const char *code)
{
    return code && ((failure->code && strcmp(failure->code, code) == 0) ||
                    (failure->equivalent_code && strcmp(failure->equivalent_code, code) == 0));
}

/* Returns the finding with the failure's code, preferring one at `site`; or NULL. A rejection
 * without a code matches only by `site`. */
static const struct target_finding *find_matching_finding(const struct failure *failure,
                                                          const struct target_findings *findings,
                                                          const struct hlo_instruction *site)
{
    const struct target_finding_list lists[] = {findings->list, findings->older_release_findings};
    const struct target_finding *first = nullptr;
    for (size_t k = 0; k < NX_COUNT(lists); k++)
        for (size_t i = 0; i < lists[k].count; i++) {
            const struct target_finding *finding = lists[k].items[i];
            if (failure->code && !has_code(failure, finding->code))
                continue;
            for (size_t s = 0; s < finding->sites.count; s++)
                if (finding->sites.items[s] == site)
                    return finding;
            if (!first && (failure->code || finding->severity == TARGET_ERROR))
                first = finding;
        }
    return first;
}

static void add_matching_finding(struct explanation *explanation, const struct hlo_module *module,
                                 const struct hlo_instruction *site)
{
    struct nx_arena *arena = module->arena;
    struct target_findings findings =
        target_check_module(arena, module, &explanation->request->target);
    const struct target_finding *finding =
        find_matching_finding(explanation->failure, &findings, site);
    explanation->has_finding = finding != nullptr;
    if (!finding || finding->sites.count == 0 || explanation->failure->kind == FAILURE_TOO_LARGE)
        return;
    if (!explanation->diagnosis.detail && finding->sites.count == 1)
        describe_site(explanation, finding->sites.items[0]);
    add_advice_line(
        explanation,
        nx_format(arena, "%s; %s", target_format_finding_summary(arena, finding), finding->remedy));
}

/* Returns true if a kernel can cause `failure`, which no finding explains. */
static bool may_be_caused_by_kernel(const struct failure *failure)
{
    return failure->kind == FAILURE_INTERNAL || failure->kind == FAILURE_CRASH ||
           failure->kind == FAILURE_UNKNOWN ||
           (failure->kind == FAILURE_MODEL_REJECTED && failure->topic != FAILURE_TOPIC_MEMORY);
}

[[nodiscard]] static bool inspect_model(struct nx_arena *arena, void *context,
                                        struct nx_error *error)
{
    struct explanation *explanation = context;
    const struct failure *failure = explanation->failure;
    const struct hlo_module *module = reread_model(arena, explanation->request, error);
    if (!module)
        return false;
    struct hlo_matches sites = find_failure_sites(arena, module, failure->names);
    const struct hlo_instruction *site = sites.count == 1 ? sites.items[0].instruction : nullptr;
    if (site)
        describe_site(explanation, site);
    else if (sites.count > 1)
        describe_ambiguous_site(explanation, sites);

    explanation->is_model_valid = hlo_verify_module(module, nullptr, error);
    explanation->has_finding = !explanation->is_model_valid; /* the rule invalid-module */
    if (!explanation->is_model_valid)
        return false;
    bool has_target = explanation->request->target.lnc != 0;
    if (has_target && is_rejection(failure))
        add_matching_finding(explanation, module, site);
    if (failure->topic == FAILURE_TOPIC_KERNEL ||
        (!explanation->has_finding && may_be_caused_by_kernel(failure)))
        add_advice_line(explanation, describe_failed_kernels(arena, module, site, failure));
    if (failure->kind == FAILURE_TOO_LARGE)
        list_largest_operators(explanation, module);
    if (has_target && (failure->kind == FAILURE_KILLED || failure->topic == FAILURE_TOPIC_MEMORY))
        add_advice_line(explanation,
                        describe_largest_tensors(module, &explanation->request->target));
    return true;
}

/* ---- Suggested commands ---- */

/* Appends the flags that have all of `traits`; if `traits` is 0, those that affect the result. */
static void add_flags(const struct compile_options *request, unsigned traits,
                      struct nx_string_list *argv)
{
    for (size_t i = 0; i < request->uses.count; i++) {
        const struct compile_flag_use *use = &request->uses.items[i];
        if (use->positional || (use->traits & traits) != traits ||
            (!traits && (use->traits & (COMPILE_FLAG_NOT_IN_CACHE_KEY | COMPILE_FLAG_WRITES_FILE))))
            continue;
        for (size_t k = 0; k < use->arguments.count; k++)
            if (use->arguments.items[k] != request->model)
                NX_PUSH(request->arena, argv, use->arguments.items[k]);
    }
}

/* Frameworks compile in a temporary directory, so the model's path is made absolute. Returns NULL
 * if the model was read from a pipe. */
static const char *format_model_command(const struct compile_options *request, const char *name,
                                        const char *extra_arguments, unsigned traits)
{
    struct nx_arena *arena = request->arena;
    char *model = request->model ? realpath(request->model, nullptr) : nullptr;
    if (!model)
        return nullptr;
    nx_arena_own(arena, free, model);
    struct nx_string_list argv = nx_split_string(arena, name, " ");
    NX_PUSH(arena, &argv, model);
    nx_string_list_add_tokens(arena, &argv, extra_arguments, " ");
    add_flags(request, traits, &argv);
    if (compile_options_get_position(request, &request->flags.vendor_cc))
        NX_PUSH(arena, &argv, nx_format(arena, "--vendor-cc=%s", request->vendor));
    NX_PUSH(arena, &argv, nullptr);
    return format_shell_command(arena, argv.items);
}

/* Returns true if only a smaller graph can show the cause. */
static bool needs_reduction(const struct explanation *explanation)
{
    const struct failure *failure = explanation->failure;
    return failure->kind == FAILURE_INTERNAL || failure->kind == FAILURE_CRASH ||
           (failure->kind == FAILURE_MODEL_REJECTED && !explanation->has_finding &&
            !failure->retry_may_help);
}

static void add_next_command(struct explanation *explanation)
{
    const struct compile_options *request = explanation->request;
    enum failure_kind kind = explanation->failure->kind;
    const char *purpose = nullptr, *suggestion = nullptr;
    bool should_shrink = needs_reduction(explanation) || kind == FAILURE_UNKNOWN;
    if (explanation->has_finding && (is_rejection(explanation->failure) || should_shrink)) {
        purpose = "to see all that is known to be rejected, and where";
        suggestion =
            format_model_command(request, "nxcc check", nullptr, COMPILE_FLAG_AFFECTS_CHECK);
    } else if (should_shrink && explanation->is_model_valid) {
        purpose = "to find a small graph that fails in this way";
        suggestion = format_model_command(request, "nxcc shrink", "-o shrunk.hlo.pb --", 0);
    } else if (should_shrink && request->model && fnmatch("*.py", request->model, 0) == 0) {
        purpose = nx_format(explanation->arena, "%s is the script that NKI generates for a kernel",
                            nx_make_printable(explanation->arena, request->model));
        suggestion = "run that kernel in NKI's simulator, and remove its statements until it "
                     "compiles; report the last one to AWS";
    } else if (kind == FAILURE_SILENT) {
        purpose = "to see how far it gets, run it again with";
        suggestion = "--verbose=info";
    }
    if (suggestion)
        add_advice_line(explanation, nx_format(explanation->arena, "%s: %s", purpose, suggestion));
}

struct failure explain_vendor_failure(struct command *command,
                                      const struct compile_options *request,
                                      struct failure_compiler_output compiler_output)
{
    static const char *const summaries[] = {
        [FAILURE_SILENT] = "failed with no message",
        [FAILURE_UNKNOWN] = "failed",
        [FAILURE_USAGE] = "rejected the command line",
        [FAILURE_MODEL_REJECTED] = "rejected the model",
        [FAILURE_TOO_LARGE] = "rejected the model: it generates too many instructions",
        [FAILURE_INTERNAL] = "reported an internal error",
        [FAILURE_CRASH] = "crashed",
        [FAILURE_KILLED] = "was killed",
        [FAILURE_ENVIRONMENT] = "failed because of the machine, not the model",
    };
    struct nx_arena *arena = command->arena;
    struct failure failure = failure_classify(arena, compiler_output);
    struct explanation explanation = {.arena = arena, .request = request, .failure = &failure};
    explanation.diagnosis = (struct nxcc_failure){
        .size = sizeof explanation.diagnosis,
        .summary = nx_format(arena, "AWS's compiler %s", summaries[failure.kind]),
        .code = failure.code,
        .message = failure.message,
        .signature = failure.signature,
        .job = failure.job,
        .pass = failure.pass,
        .instruction = failure.subject,
        .retry_reason = failure.retry_reason,
        .options = failure.retry_may_help ? NXCC_FAILURE_MAY_RETRY : 0,
    };
    add_advice_line(&explanation, failure.advice);
    struct nx_error model_error = {0};
    if (failure.kind != FAILURE_USAGE && !nx_run_guarded(inspect_model, &explanation, &model_error))
        LOG(command, INFO, "The diagnosis cannot use the model: %s", model_error.message);
    add_next_command(&explanation);
    if (needs_reduction(&explanation))
        explanation.diagnosis.options |= NXCC_FAILURE_IS_BUG; /* keeps a reproducer */
    explanation.diagnosis.advice = nx_join_strings(arena, explanation.advice, "\n");
    command->host->explain_failure(command->host, &explanation.diagnosis);
    return failure;
}
