/* `nxcc show`: prints a model, or a host NEFF's program, in the format that --format selects. */
#include "show/show.h"
#include "hlo/io.h"
#include "hlo/lookup.h"
#include "hlo/print.h"
#include "hlo/verify.h"
#include "show/page.h"
#include "show/scope_graph.h"
#include "support/model.h"
#include "support/model_file.h"
#include "support/print.h"

#include <unistd.h>

/* Above this instruction count, Graphviz takes minutes. */
constexpr int MAX_FAST_DOT_INSTRUCTIONS = 2000;

constexpr size_t AUTOMATIC_DEPTH = SIZE_MAX;
constexpr size_t DEFAULT_EDGE_DEPTH = 2;
/* Scopes and FLOPs do not depend on the target, so only the page requires --target. */
static const char default_target[] = "trn2";

struct view {
    struct command *command;
    const char *format;
    const char *around; /* or null */
    size_t depth;       /* AUTOMATIC_DEPTH without --depth */
    struct hlo_module *module;
    struct report report; /* empty until analyze_module() */
    int64_t ranks;
};

static bool has_format(const struct view *view, const char *format)
{
    return strcmp(view->format, format) == 0;
}

[[nodiscard]] static bool parse_flags(struct command *command, struct view *view,
                                      struct nx_error *error)
{
    const struct nxcc_value *depth = command_get_value(command, "depth");
    *view = (struct view){.command = command,
                          .format = command_read_format(command, error),
                          .around = command_get_value(command, "around")->text,
                          .depth = depth->text ? (size_t)depth->integer : AUTOMATIC_DEPTH};
    if (!view->format)
        return false;
    if (command->arguments->positional_count != 1)
        return command_fail_usage(command, error, "expected one model, but got %zu files",
                                  command->arguments->positional_count);
    if (depth->text && !view->around && !has_format(view, "dot"))
        return command_fail_usage(command, error, "--depth needs --around or --format dot");
    if (depth->integer < 0)
        return command_fail_usage(command, error, "--depth cannot be negative");
    if (view->around && has_format(view, "html"))
        return command_fail_usage(command, error,
                                  "--format html covers the entire model: omit --around");
    if (has_format(view, "proto") && !command_get_value(command, "output")->text &&
        isatty(STDOUT_FILENO))
        return command_fail_usage(command, error,
                                  "binary HLO is not for a terminal: pass --output");
    return true;
}

/* Returns false after it has reported an error. */
static bool select_target(struct view *view, const char *path)
{
    struct command *command = view->command;
    struct compile_options *request = command_parse_compile_options(command, get_command_info());
    if (!request->flags.target && !request->flags.arch && !has_format(view, "html"))
        request->flags.target = default_target;
    if (!command_resolve_compile_options(
            command, request, (struct compile_options_context){.purpose = OPTIONS_FOR_CHECK}))
        return false;
    view->report = report_create(command->arena, request, path);
    view->ranks = request->flags.ranks;
    return true;
}

[[nodiscard]] static bool analyze_module(struct view *view, struct nx_error *error)
{
    return report_analyze_module(view->command, &view->report, view->module, view->ranks, error);
}

[[nodiscard]] static struct hlo_module *load_module(struct command *command, const char *path,
                                                    struct nx_error *error)
{
    struct inspect_file file;
    if (!inspect_open_file(command->arena, path, &file, error) ||
        !inspect_read_program(command->arena, &file, error))
        return nullptr;
    struct nx_error verify_error = {0};
    if (!hlo_verify_module(file.module, &command->activity, &verify_error))
        command->host->warning(
            command->host, nullptr,
            nx_format(command->arena, "%s is not valid: %s", file.name, verify_error.message),
            nullptr);
    else if (file.kind == NEFF_KIND_HOST && !command_get_value(command, "as-stored")->integer)
        inspect_make_portable(file.module);
    return file.module;
}

/* Sets `*scope` to the scope that --around names, or to 0 if it names none. An instruction's name
 * takes precedence. */
[[nodiscard]] static bool find_around_scope(struct view *view, size_t *scope,
                                            struct nx_error *error)
{
    struct nx_arena *arena = view->command->arena;
    *scope = 0;
    if (view->around[0] == '%' ||
        hlo_find_instructions(arena, view->module, view->around).count > 0)
        return true;
    return analyze_module(view, error) &&
           (!view->report.cost ||
            find_scope(arena, &view->report.cost->profile, view->around, scope, error));
}

static void warn_of_large_graph(struct command *command, size_t instruction_count)
{
    if (instruction_count > MAX_FAST_DOT_INSTRUCTIONS)
        command->host->warning(command->host, nullptr,
                               nx_format(command->arena,
                                         "the graph has %zu instructions, so Graphviz will be slow",
                                         instruction_count),
                               "--around NAME draws a part of it");
}

/* Renders --format dot or model-explorer. `focus` is the instruction of --around, or null. */
[[nodiscard]] static bool render_graph(struct view *view, const struct hlo_instruction *focus,
                                       size_t scope, struct nx_bytes *out, struct nx_error *error)
{
    struct nx_arena *arena = view->command->arena;
    bool is_dot = has_format(view, "dot");
    view->report.cost = scope > 0 ? view->report.cost : nullptr;
    if (!view->report.cost && !(is_dot && focus) && !analyze_module(view, error))
        return false;
    const struct target_cost *cost = view->report.cost;
    hlo_assign_printed_names(view->module);
    if (is_dot && (!cost || cost->profile.scopes.count == 1)) {
        warn_of_large_graph(view->command, hlo_count_instructions(view->module));
        *out = inspect_write_dot(arena, view->module, focus);
        return true;
    }
    if (!cost) {
        nx_fail(error, "--format model-explorer requires a valid model");
        return nx_set_hint(error, "--format dot draws an invalid one");
    }
    struct scope_graph graph = build_scope_graph(arena, cost, scope);
    if (!is_dot) {
        *out = write_model_explorer(arena, &graph, view->report.path);
        return true;
    }
    size_t depth = view->depth == AUTOMATIC_DEPTH ? choose_dot_depth(arena, &graph) : view->depth;
    if (depth > graph.focus_height)
        warn_of_large_graph(view->command, graph.focus_node_count);
    *out = write_scope_dot(arena, &graph, depth);
    return true;
}

[[nodiscard]] static bool render_module(struct view *view, struct nx_bytes *out,
                                        struct nx_error *error)
{
    struct nx_arena *arena = view->command->arena;
    struct hlo_module *module = view->module;
    if (has_format(view, "html")) {
        if (!analyze_module(view, error))
            return false;
        *out = render_model_page(&view->report);
        return true;
    }
    size_t scope = 0;
    const struct hlo_instruction *focus = nullptr;
    size_t edge_depth = view->depth == AUTOMATIC_DEPTH ? DEFAULT_EDGE_DEPTH : view->depth;
    if (view->around && (!find_around_scope(view, &scope, error) ||
                         (scope == 0 && !(focus = inspect_extract_subgraph(module, view->around,
                                                                           edge_depth, error)))))
        return false;
    if (has_format(view, "dot") || has_format(view, "model-explorer"))
        return render_graph(view, focus, scope, out, error);
    if (scope > 0 && !extract_scope(module, view->report.cost, scope, error))
        return false;
    if (command_get_value(view->command, "elide-constants")->integer)
        inspect_elide_constants(module);
    if (has_format(view, "json")) {
        hlo_assign_printed_names(module);
        *out = inspect_write_json(arena, module);
    } else {
        *out = has_format(view, "proto") ? hlo_write_binary(arena, module)
                                         : hlo_write_text(arena, module);
    }
    return true;
}

[[nodiscard]] static bool run_show(struct command *command, struct nx_error *error)
{
    struct view view;
    if (!parse_flags(command, &view, error))
        return false;
    const char *path = command->arguments->positionals[0];
    const char *destination = command_get_value(command, "output")->text;
    bool needs_costs = view.around || has_format(&view, "html") || has_format(&view, "dot") ||
                       has_format(&view, "model-explorer");
    if (needs_costs && !select_target(&view, path))
        return true;
    command_declare_model_input(command, path);
    struct nx_output *output = nullptr;
    if (destination && strcmp(destination, "-") != 0 &&
        !(output = command_open_output(command, destination, error)))
        return false;

    command->host->activity(command->host, NXCC_ACTIVITY_JOB, "Read", nullptr);
    view.module = load_module(command, path, error);
    if (!view.module)
        return false;
    command->host->activity(command->host, NXCC_ACTIVITY_JOB, "Write", nullptr);
    struct nx_bytes bytes = {};
    if (!render_module(&view, &bytes, error))
        return false;
    command->host->activity(command->host, NXCC_ACTIVITY_JOB, nullptr, nullptr);
    if (output)
        return nx_output_write(output, bytes.data, bytes.size, error) &&
               nx_output_commit(output, error);
    return print_document(bytes, error);
}

const char *get_command_name(void)
{
    return "show";
}

int run_command(struct nxcc_host *host, int argc, char **argv)
{
    return command_main(host, argc, argv, 0, run_show);
}
