/* Compiles in a scratch arena. The executable decodes its own copy of the program, as a loaded one
 * does, so it retains nothing of the model or of the passes. */
#include "aliases.h"
#include "hlo/io.h"
#include "hlo/verify.h"
#include "import/read.h"
#include "options.h"
#include "target/cost.h"

struct compile_task {
    struct engine_client *client;
    const struct hlo_module *module; /* null to import `model` */
    struct nx_bytes model;
    const char *name;
    struct engine_options *options;
    const struct nx_activity *activity;
    struct engine_executable *executable;
};

static const char *copy_optional_string(struct nx_arena *arena, const char *text)
{
    return text ? nx_strdup(arena, text) : nullptr;
}

static struct engine_finding copy_finding(struct nx_arena *arena,
                                          const struct target_finding *finding)
{
    struct engine_site *sites = NX_NEW(arena, struct engine_site, finding->sites.count);
    for (size_t i = 0; i < finding->sites.count; i++) {
        const struct hlo_instruction *instruction = finding->sites.items[i];
        sites[i] = (struct engine_site){nx_strdup(arena, instruction->name),
                                        copy_optional_string(arena, instruction->origin->op_name),
                                        copy_optional_string(arena, instruction->origin->source)};
    }
    return (struct engine_finding){.severity = finding->severity,
                                   .rule = nx_strdup(arena, finding->rule),
                                   .code = copy_optional_string(arena, finding->code),
                                   .cause = nx_strdup(arena, finding->cause),
                                   .remedy = copy_optional_string(arena, finding->remedy),
                                   .sites = sites,
                                   .site_count = finding->sites.count};
}

static void collect_findings(struct engine_executable *executable, const struct hlo_module *module,
                             const struct compile_options *request)
{
    struct target_finding_list all =
        target_check_module(module->arena, module, &request->target).list;
    NX_LIST(struct engine_finding) findings = {};
    for (size_t i = 0; i < all.count; i++)
        if (!compile_options_is_error_suppressed(request, all.items[i]->code))
            NX_PUSH(executable->arena, &findings, copy_finding(executable->arena, all.items[i]));
    executable->program.findings = findings.items;
    executable->program.finding_count = findings.count;
}

/* Returns a verified module in `scratch` that the passes may modify. */
[[nodiscard]] static struct hlo_module *
import_module(struct nx_arena *scratch, const struct compile_task *task, struct nx_error *error)
{
    if (task->module)
        return hlo_module_clone(scratch, task->module);
    struct hlo_module *module = read_model_bytes(scratch, task->model, task->name, error);
    if (!module || hlo_verify_module(module, task->activity, error))
        return module;
    import_add_error_context(scratch, task->name, error);
    return nullptr;
}

/* Lowers and plans `module`, and fills `executable->stored`. The stages are those of the standard
 * job list of `nxcc compile`, which also puts the computations in canonical order after each. */
[[nodiscard]] static bool run_stages(const struct compile_task *task, struct hlo_module *module,
                                     struct nx_error *error)
{
    struct engine_executable *executable = task->executable;
    /* Queries allocate in the request's arena, and other threads may share the request. */
    struct compile_options request = *task->options->request;
    request.arena = module->arena;
    request.model = task->name;
    struct compiler_options options = engine_get_compiler_options(&request, task->activity);
    if (!engine_admit_module(module, &request, task->activity, error))
        return false;
    if (!request.skip_target_check)
        collect_findings(executable, module, &request);
    struct target_memory memory = target_estimate_memory(module->arena, module, &request.target);
    executable->program.memory.temporary_bytes = memory.constants + memory.intermediates;
    hlo_canonicalize_module(module);
    if (!compiler_lower(module, &options, error))
        return false;
    hlo_canonicalize_module(module);
    size_t arena_bytes;
    if (!engine_plan_module(module, &request, &options, &arena_bytes, error))
        return false;
    hlo_canonicalize_module(module);
    struct nx_bytes program = hlo_write_program(module->arena, module);
    executable->stored = (struct neff_host){
        .program = {nx_copy_array(executable->arena, program.data, program.size, 1), program.size},
        .format = NEFF_HOST_FORMAT,
        .optlevel = options.passes.level,
        .jobs = options.threads,
        .arena_bytes = arena_bytes,
        .settings = task->options->settings,
        .compressed = !options.uncompressed,
    };
    return true;
}

[[nodiscard]] static bool compile_executable(struct nx_arena *arena, void *context,
                                             struct nx_error *error)
{
    struct compile_task *task = context;
    struct nx_arena *scratch = nx_arena_new(arena);
    engine_use_c_locale(scratch);
    engine_retain_options(arena, task->options);
    struct engine_executable *executable = task->executable =
        engine_create_executable(arena, task->client, nx_make_printable(scratch, task->name));
    struct hlo_module *module = import_module(scratch, task, error);
    if (!module || !run_stages(task, module, error))
        return false;
    struct engine_load_options options = {.aliases = engine_collect_aliases(arena, module)};
    nx_arena_free(scratch);
    struct engine_program *program = &executable->program;
    program->module = hlo_read_binary(arena, executable->stored.program, program->name, error);
    return program->module && engine_prepare_executable(executable, &options, error);
}

struct engine_executable *engine_compile(struct engine_client *client, struct nx_bytes model,
                                         const char *name, struct engine_options *options,
                                         const struct nx_activity *activity, struct nx_error *error)
{
    struct compile_task task = {
        .client = client, .model = model, .name = name, .options = options, .activity = activity};
    return nx_guard_and_retain(compile_executable, &task, error) ? task.executable : nullptr;
}

struct engine_executable *engine_compile_module(struct engine_client *client,
                                                const struct hlo_module *module,
                                                struct engine_options *options,
                                                const struct nx_activity *activity,
                                                struct nx_error *error)
{
    struct compile_task task = {.client = client,
                                .module = module,
                                .name = module->name,
                                .options = options,
                                .activity = activity};
    return nx_guard_and_retain(compile_executable, &task, error) ? task.executable : nullptr;
}
