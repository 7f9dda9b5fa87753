/* Unknown flags: determines which arguments they consume, and suggests corrections. */
#include "unknown_flags.h"

#include "argument.h"
#include "base/text.h"
#include "describe.h"

#include <string.h>

constexpr int MAX_HINTS = 5;

static bool is_internal_switch(const char *argument)
{
    return argument_starts_with(argument, "--enable-internal-") ||
           argument_starts_with(argument, "--disable-internal-");
}

/* Internal flags differ between releases of AWS's compiler. */
static bool is_internal(const char *argument)
{
    return is_internal_switch(argument) || argument_starts_with(argument, "--internal-");
}

/* The arity of an unknown flag is unknown, so it consumes all following non-flag arguments. If no
 * positional remains, the argument most likely to be a path becomes one. */
static void find_positionals(struct flags_state *pass)
{
    enum path_likelihood best_likelihood = PATH_LIKELY;
    int best_index = 0;
    for (size_t i = 0; i < pass->unknown_flags.count; i++) {
        struct unknown_flag unknown = pass->unknown_flags.items[i];
        for (int index = unknown.index + 1; index < unknown.end; index++) {
            enum path_likelihood likelihood = get_path_likelihood(pass->argv[index]);
            if (likelihood != PATH_UNLIKELY && is_internal_switch(pass->argv[unknown.index]))
                pass->positional[index] = true;
            if (likelihood >= best_likelihood) {
                best_likelihood = likelihood;
                best_index = index;
            }
        }
    }
    if (best_index && !memchr(pass->positional, true, pass->argc))
        pass->positional[best_index] = true;
}

static void record_use(struct flags_state *pass, struct unknown_flag unknown)
{
    for (int index = unknown.index; index < unknown.end; index++)
        if (!pass->positional[index])
            NX_PUSH(pass->arena, &pass->uses[unknown.index].arguments, pass->argv[index]);
}

static void add_unknown_arguments(struct nx_text *text, const struct flags_state *pass,
                                  struct unknown_flag unknown)
{
    const char *arguments = nx_join_strings(pass->arena, pass->uses[unknown.index].arguments, " ");
    nx_text_printf(text, " %s", nx_make_printable(pass->arena, arguments));
}

/* ---- Hints. `name` is the flag's name without any "=value". ---- */

static const char *make_unicode_dash_hint(struct flags_state *pass, const char *name)
{
    struct nx_text corrected = nx_text_new(pass->arena);
    const char *rest = name;
    while (*rest == '-' || get_unicode_dash_length(rest))
        rest += *rest == '-' ? 1 : get_unicode_dash_length(rest);
    bool found = name + strspn(name, "-") != rest;
    nx_text_add(&corrected, "--");
    while (*rest) {
        size_t dash = get_unicode_dash_length(rest);
        nx_text_add_bytes(&corrected, dash ? "-" : rest, 1);
        rest += dash ? dash : 1;
        found = found || dash;
    }
    if (!found)
        return nullptr;
    bool is_short =
        !table_match_argument(pass->table, corrected.data).entry &&
        (corrected.size == 3 || table_match_argument(pass->table, corrected.data + 1).entry);
    return nx_format(pass->arena, "%s has a long dash, as text pasted from a manual may; type %s",
                     nx_make_printable(pass->arena, name),
                     nx_make_printable(pass->arena, corrected.data + is_short));
}

static const char *make_wrapper_hint(struct flags_state *pass, const char *name)
{
    static const char *const wrapper_flags[] = {
        "--cache_dir", "--compile_workdir", "--dump",
        "--log_level", "--no_cache",        "--retry_failed_compilation",
    };
    for (size_t i = 0; i < NX_COUNT(wrapper_flags); i++)
        if (argument_starts_with(name, wrapper_flags[i]) &&
            strlen(name) == strlen(wrapper_flags[i]))
            return nx_format(pass->arena,
                             "%s is for the framework's wrapper, which reads it from "
                             "NEURON_CC_FLAGS; remove it from the compiler's command line",
                             name);
    return nullptr;
}

/* Detects `--tensorizer-options=--a --b`, where a shell or a script removed the quotes. */
static const char *make_lost_quotes_hint(struct flags_state *pass, const char *name, int index)
{
    const struct nxcc_flag *previous_flag = pass->consumers[index - 1];
    if (!previous_flag || previous_flag->type != NXCC_FLAG_STRING)
        return nullptr;
    const char *value = strchr(pass->argv[index - 1], '=');
    if (!value || value[1 + strspn(value + 1, "'\" ")] != '-')
        return nullptr;
    value++;
    return nx_format(pass->arena,
                     "if %s belongs to --%s, its quotes were lost; pass one argument: --%s='%s %s'",
                     nx_make_printable(pass->arena, name), previous_flag->name, previous_flag->name,
                     nx_make_printable(pass->arena, value + strspn(value, "'\"")),
                     nx_make_printable(pass->arena, nx_strndup(pass->arena, pass->argv[index],
                                                               strcspn(pass->argv[index], "'\""))));
}

static const char *make_position_hint(struct flags_state *pass, const char *name)
{
    const struct flag_name *entry =
        table_match_argument(pass->line->result.state->table, name).entry;
    if (!entry || flag_is_reserved(pass->line, entry->flag))
        return nullptr;
    return nx_format(pass->arena, "%s works only before the command", entry->text);
}

static void add_candidates(struct nx_arena *arena, struct nx_string_list *names,
                           const struct flag_table *table)
{
    for (size_t i = 0; i < table->names.count; i++)
        if (flag_get_kind(table->names.items[i].flag) != NXCC_KIND_HARG)
            NX_PUSH(arena, names, table->names.items[i].text);
}

static const char *make_nearest_name_hint(struct flags_state *pass, const char *name)
{
    struct nx_string_list names = {0};
    add_candidates(pass->arena, &names, pass->table);
    add_candidates(pass->arena, &names, pass->line->result.state->table);
    const char *nearest = nx_find_closest_match(name, names.items, names.count);
    if (!nearest)
        return nullptr;
    return nx_format(pass->arena, "did you mean %s for %s?", nearest,
                     nx_make_printable(pass->arena, name));
}

static void add_hint(struct flags_state *pass, struct nx_string_list *hints, const char *hint)
{
    if (hint)
        NX_PUSH(pass->arena, hints, hint);
}

static void add_hints(struct flags_state *pass, struct nx_string_list *hints, int index)
{
    const char *name = nx_strndup(pass->arena, pass->argv[index], strcspn(pass->argv[index], "="));
    const char *definite_hint = make_unicode_dash_hint(pass, name);
    if (!definite_hint)
        definite_hint = make_wrapper_hint(pass, name);
    if (!definite_hint)
        definite_hint = make_position_hint(pass, name);
    add_hint(pass, hints, definite_hint);
    if (definite_hint)
        return;
    add_hint(pass, hints, make_lost_quotes_hint(pass, name, index));
    add_hint(pass, hints, make_nearest_name_hint(pass, name));
}

/* ---- Reports ---- */

static void warn_unknown_internal_flag(struct flags_state *pass, struct unknown_flag unknown)
{
    struct nx_text message = nx_text_new(pass->arena);
    nx_text_add(&message, "unknown internal flag:");
    add_unknown_arguments(&message, pass, unknown);
    nx_text_add(&message, " (these vary between releases, so it is not an error)");
    struct nx_string_list hints = {0};
    if (pass->warnings.count < MAX_HINTS)
        add_hints(pass, &hints, unknown.index);
    pass_add_warning(pass, (struct nxcc_problem){.word = pass->argv[unknown.index],
                                                 .message = message.data,
                                                 .hint = hints.count ? hints.items[0] : nullptr});
}

void resolve_unknown_flags(struct flags_state *pass)
{
    find_positionals(pass);
    struct nx_text message = nx_text_new(pass->arena);
    struct nx_string_list hints = {0};
    const char *first = nullptr;
    size_t unknown_count = 0;
    nx_text_add(&message, "unrecognized arguments:");
    for (size_t i = 0; i < pass->unknown_flags.count; i++) {
        struct unknown_flag unknown = pass->unknown_flags.items[i];
        record_use(pass, unknown);
        if (is_internal(pass->argv[unknown.index])) {
            warn_unknown_internal_flag(pass, unknown);
            continue;
        }
        first = first ? first : pass->argv[unknown.index];
        add_unknown_arguments(&message, pass, unknown);
        if (unknown_count++ < MAX_HINTS)
            add_hints(pass, &hints, unknown.index);
    }
    if (!first)
        return;
    nx_text_printf(&message, "\n%s", describe_usage_line(pass->line, pass->table->info));
    pass_add_error(pass,
                   (struct nxcc_problem){
                       .status = NXCC_EXIT_FAILURE,
                       .code = "NCC_EARG002",
                       .word = first,
                       .message = message.data,
                       .hint = hints.count ? nx_join_strings(pass->arena, hints, "; ") : nullptr,
                   });
}
