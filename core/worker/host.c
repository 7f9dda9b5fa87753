#include "worker/host.h"

#include "base/machine.h"
#include "base/number.h"
#include "base/process.h"
#include "common/vendor.h"
#include "config.h"
#include "worker/files.h"
#include "worker/tool.h"
#include "worker/watchdog.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

struct session {
    struct nxcc_host host; /* first member, so the pointers are interconvertible */
    const struct invocation *invocation;
    struct shared_state *shared_state;
    const struct nxcc_command_info *info;
    const struct flags_result *parsed; /* or NULL */
    _Atomic bool has_log;
    pthread_mutex_t arena_lock;
};

static struct session *get_session(struct nxcc_host *host)
{
    return (struct session *)host;
}

/* Returns a new arena that lives until the process exits. Thread-safe. */
static struct nx_arena *create_persistent_arena(struct session *session)
{
    pthread_mutex_lock(&session->arena_lock);
    struct nx_arena *arena = nx_arena_new(session->invocation->arena);
    pthread_mutex_unlock(&session->arena_lock);
    return arena;
}

/* ---- Flags ---- */

/* Prints `help` escaped, because it contains text from the plugin. */
static void print_help(struct nx_arena *arena, const char *help)
{
    char *rest = nx_strdup(arena, help);
    while (rest && *rest)
        puts(nx_make_printable(arena, strsep(&rest, "\n")));
}

static const struct nxcc_arguments *parse_arguments(struct nxcc_host *host, int argc, char **argv,
                                                    unsigned options, int *status)
{
    struct session *session = get_session(host);
    const struct flags_command_line *line = session->invocation->line;
    const struct flags_result *parsed = flags_parse_command(line, session->info, argc, argv);
    const struct nxcc_arguments *arguments = &parsed->arguments;
    session->parsed = parsed;
    *status = NXCC_EXIT_OK;
    if (parsed->help) {
        print_help(line->arena, flags_format_command_help(line, parsed->help, session->info));
        return nullptr;
    }
    log_parse_errors(log_warning, parsed->warnings, parsed->warning_count);
    if (arguments->problem_count == 0 || (options & NXCC_PARSE_LENIENT))
        return arguments;
    log_parse_errors(log_error, arguments->problems, arguments->problem_count);
    *status = arguments->problems[0]->status;
    return nullptr;
}

static const struct nxcc_value *get_flag_value(struct nxcc_host *host, const char *name)
{
    const struct session *session = get_session(host);
    const struct nxcc_value *command_get_value =
        session->parsed ? flags_get_value(session->parsed, name) : nullptr;
    return command_get_value ? command_get_value
                             : flags_get_value(&session->invocation->line->result, name);
}

static const char *const *filter_command_line(struct nxcc_host *host, const char *const *names)
{
    const struct session *session = get_session(host);
    return flags_remove_named(session->invocation->line, session->info, names);
}

/* ---- Messages ---- */

static void write_record(struct nxcc_host *host, enum nxcc_log_level level, const char *logger,
                         const char *format, ...) NX_PRINTF(4, 5);

static void write_record(struct nxcc_host *, enum nxcc_log_level level, const char *logger,
                         const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    log_vrecord(level, logger, format, arguments);
    va_end(arguments);
}

static void report_error(struct nxcc_host *, const char *code, const char *text, const char *hint)
{
    log_error(code, text, hint);
}

static void report_warning(struct nxcc_host *, const char *code, const char *text, const char *hint)
{
    log_warning(code, text, hint);
}

static int report_internal_error(struct nxcc_host *host, const char *error_class,
                                 const char *location, const char *message)
{
    struct shared_state *shared_state = get_session(host)->shared_state;
    struct bug_record *bug = &shared_state->bug;
    STORE_STRING(bug->error_class, error_class);
    STORE_STRING(bug->location,
                 location ? location : shared_state->activity[NXCC_ACTIVITY_JOB].name);
    STORE_STRING(bug->message, message);
    /* Copy the activity now: the command may clear it before it returns. */
    memcpy(bug->activity, shared_state->activity, sizeof bug->activity);
    shared_state->has_bug = true;
    return NXCC_EXIT_FAILURE;
}

static void explain_failure(struct nxcc_host *host, const struct nxcc_failure *details)
{
    struct shared_state *shared_state = get_session(host)->shared_state;
    struct failure_record *record = &shared_state->failure;
    struct nxcc_failure failure = {0};
    memcpy(&failure, details, NX_MIN(details->size, sizeof failure));
    record->options = failure.options;
    STORE_STRING(record->summary, failure.summary);
    STORE_STRING(record->code, failure.code);
    STORE_STRING(record->message, failure.message);
    STORE_STRING(record->signature, failure.signature);
    STORE_STRING(record->retry_reason, failure.retry_reason);
    STORE_STRING(record->detail, failure.detail);
    STORE_STRING(record->advice, failure.advice);
    STORE_STRING(record->activity[NXCC_ACTIVITY_JOB].name, failure.job);
    STORE_STRING(record->activity[NXCC_ACTIVITY_PASS].name, failure.pass);
    STORE_STRING(record->activity[NXCC_ACTIVITY_ITEM].name, failure.instruction);
    STORE_STRING(record->activity[NXCC_ACTIVITY_ITEM].source, failure.source);
    shared_state->has_failure = !(failure.options & NXCC_FAILURE_IF_KILLED);
}

static void print_status_line(struct nxcc_host *host, const char *text)
{
    get_session(host)->shared_state->idle = true;
    log_status_line(text);
}

static void open_default_log(struct nxcc_host *host)
{
    struct session *session = get_session(host);
    if (atomic_exchange(&session->has_log, true) || session->invocation->log_path ||
        session->invocation->file_level.level == LOG_OFF)
        return;
    files_open_default_log();
}

/* ---- Activity ---- */

static void set_activity(struct nxcc_host *host, enum nxcc_activity level, const char *name,
                         const char *source)
{
    struct session *session = get_session(host);
    struct shared_state *shared_state = session->shared_state;
    if ((unsigned)level >= ACTIVITY_LEVELS)
        return;
    for (unsigned nested_level = level + 1; nested_level < ACTIVITY_LEVELS; nested_level++)
        shared_state->activity[nested_level].name[0] =
            shared_state->activity[nested_level].source[0] = '\0';
    STORE_STRING(shared_state->activity[level].name, name);
    STORE_STRING(shared_state->activity[level].source, name ? source : nullptr);
    if (level != NXCC_ACTIVITY_JOB)
        return;
    shared_state->idle = !name;
    /* Dots would corrupt the output of a command that prints data, and a tool prints its own. */
    if (!name)
        terminal_erase_line();
    else if (session->has_log && !shared_state->tool.running)
        log_dot();
}

static void set_progress(struct nxcc_host *host, uint64_t done, uint64_t total)
{
    struct shared_state *shared_state = get_session(host)->shared_state;
    atomic_store_explicit(&shared_state->done, done, memory_order_relaxed);
    atomic_store_explicit(&shared_state->total, total, memory_order_relaxed);
}

/* ---- Tools ---- */

static int run_tool(struct nxcc_host *host, const struct nxcc_tool *tool)
{
    return tool_run(get_session(host)->shared_state, tool);
}

static struct nxcc_process *start_tool(struct nxcc_host *host, const struct nxcc_tool *tool)
{
    return tool_start(get_session(host)->shared_state, tool);
}

static uint64_t get_available_memory(struct nxcc_host *)
{
    return nx_get_available_memory("");
}

static const char *find_vendor_compiler(struct nxcc_host *host, const char *name)
{
    const char *path = vendor_find(create_persistent_arena(get_session(host)), name);
    files_declare_program(path);
    /* If the journal is full, replay.sh only omits the choice of back end. */
    (void)journal_append(
        &get_session(host)->shared_state->journal,
        (struct journal_entry){JOURNAL_VENDOR, path ? path : "", name ? name : ""});
    return path;
}

struct nxcc_host *host_new(const struct invocation *invocation, struct shared_state *shared_state,
                           const struct nxcc_command_info *info)
{
    struct session *session = NX_NEW(invocation->arena, struct session, 1);
    *session = (struct session){
        .invocation = invocation,
        .shared_state = shared_state,
        .info = info,
        .arena_lock = PTHREAD_MUTEX_INITIALIZER,
    };
    files_init(invocation, shared_state);
    session->host = (struct nxcc_host){
        .size = sizeof(struct nxcc_host),
        .abi = NXCC_PLUGIN_ABI,
        .version = NXCC_VERSION,
        .program_name = invocation->program,
        .argc = invocation->line->original_argc,
        .argv = (const char *const *)invocation->line->original_argv,
        .parse = parse_arguments,
        .value = get_flag_value,
        .command_line_without = filter_command_line,
        .log = write_record,
        .error = report_error,
        .warning = report_warning,
        .internal_error = report_internal_error,
        .explain_failure = explain_failure,
        .status_line = print_status_line,
        .open_default_log = open_default_log,
        .activity = set_activity,
        .progress = set_progress,
        .declare_input = files_declare_input,
        .declare_temporary = files_declare_temporary,
        .declare_lock = files_declare_lock,
        .guard_output = files_guard_output,
        .run_tool = run_tool,
        .start_tool = start_tool,
        .wait_tools = tool_wait,
        .cancel_tool = tool_cancel,
        .release_tool = tool_release,
        .program_path = get_watchdog_program(invocation->arena),
        .available_memory = get_available_memory,
        .find_vendor_compiler = find_vendor_compiler,
        .declare_output = files_declare_output,
        .claim_output = files_claim_output,
        .use_of_file = files_describe_use,
    };
    return &session->host;
}
