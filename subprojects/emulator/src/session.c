/* The session holds no lock, so fork() cannot leave one locked: shared state is published with
 * atomic operations, and is immutable afterwards. */
#include "hlo/verify.h"
#include "import/read.h"
#include "internal.h"

#include <stdatomic.h>

#define DEFAULT_TARGET "trn2"

/* The options for one value of NEURON_CC_FLAGS, which a program may change between compiles. */
struct options_entry {
    struct nx_arena *arena; /* owns the entry; for the first entry, also the session */
    const char *environment_flags;
    struct engine_options *options;
    struct options_entry *next;
};

struct emulator_session {
    struct emulator_workspace workspace;
    struct emulator_topology topology;
    struct engine_client *client;
    struct options_entry *_Atomic options_list; /* newest first */
    _Atomic uint64_t *peaks;                    /* by core id; null without a workspace */
    const char *core_settings;                  /* of format_core_settings(), at creation */
    struct emulator_session *replaced;          /* by emulator_refresh_session(), or null */
};

static struct emulator_session *_Atomic process_session;

static const char *get_environment_flags()
{
    const char *flags = getenv(COMPILER_FLAGS_VARIABLE);
    return flags ? flags : "";
}

[[nodiscard]] static bool add_options_entry(struct nx_arena *arena, void *context,
                                            struct nx_error *error)
{
    struct emulator_session *session = context;
    struct options_entry *entry = NX_NEW(arena, struct options_entry, 1);
    entry->arena = arena;
    entry->environment_flags = nx_strdup(arena, get_environment_flags());
    entry->options =
        emulator_create_options(arena, DEFAULT_TARGET, session->workspace.config.flags, error);
    if (!entry->options)
        return false;
    entry->next = session->options_list;
    while (!atomic_compare_exchange_weak(&session->options_list, &entry->next, entry)) {
    }
    return true;
}

[[nodiscard]] static struct engine_options *get_current_options(struct emulator_session *session,
                                                                struct nx_error *error)
{
    for (struct options_entry *entry = session->options_list; entry; entry = entry->next)
        if (strcmp(entry->environment_flags, get_environment_flags()) == 0)
            return entry->options;
    /* The entry's arena lives as long as the process. */
    return nx_guard_and_retain(add_options_entry, session, error) ? emulator_get_options(session)
                                                                  : nullptr;
}

/* Returns the values of the variables that a program may set to choose its cores. */
static const char *format_core_settings(struct nx_arena *arena)
{
    static const char *const names[] = {"NEURON_RT_VISIBLE_CORES", "NEURON_RT_NUM_CORES",
                                        "NEURON_LOGICAL_NC_CONFIG", "NEURON_RT_FAKE_INSTANCE_TYPE"};
    struct nx_text text = nx_text_new(arena);
    for (size_t i = 0; i < NX_COUNT(names); i++)
        nx_text_printf(&text, "%s\n", get_variable(names[i]) ?: "");
    return text.data;
}

[[nodiscard]] static bool create_session(struct nx_arena *arena, void *context,
                                         struct nx_error *error)
{
    struct emulator_session *session = NX_NEW(arena, struct emulator_session, 1);
    struct emulator_workspace *workspace = &session->workspace;
    struct emulator_topology *topology = &session->topology;
    session->core_settings = format_core_settings(arena);
    if (!emulator_open_workspace(arena, workspace, error) ||
        !add_options_entry(arena, session, error) ||
        !emulator_build_topology(arena,
                                 &engine_get_compile_options(emulator_get_options(session))->target,
                                 workspace->config.core_count, topology, error))
        return false;
    if (workspace->directory) {
        session->peaks = emulator_map_peaks(arena, workspace, error);
        if (!session->peaks)
            return false;
    }
    session->client = engine_client_new(
        &(struct engine_client_options){.core_count = topology->core_count,
                                        .core_memory_limit = topology->core_memory_bytes},
        error);
    *(struct emulator_session **)context = session;
    return session->client != nullptr;
}

/* Makes a new session the process's, unless another thread has already replaced `existing`. */
[[nodiscard]] static struct emulator_session *replace_session(struct emulator_session *existing,
                                                              struct nx_error *error)
{
    struct emulator_session *created = nullptr;
    struct nx_arena *arena = nx_guard_and_retain(create_session, &created, error);
    if (!arena)
        return nullptr;
    created->replaced = existing;
    if (atomic_compare_exchange_strong(&process_session, &existing, created))
        return created;
    engine_client_free(created->client);
    nx_arena_free(arena);
    return existing;
}

struct emulator_session *emulator_get_session(struct nx_error *error)
{
    struct emulator_session *existing = process_session;
    return existing ? existing : replace_session(nullptr, error);
}

[[nodiscard]] static bool has_current_core_settings(struct nx_arena *arena, void *context,
                                                    struct nx_error *)
{
    const struct emulator_session *session = context;
    return strcmp(session->core_settings, format_core_settings(arena)) == 0;
}

struct emulator_session *emulator_refresh_session(struct nx_error *error)
{
    struct emulator_session *existing = process_session;
    return existing && nx_run_guarded(has_current_core_settings, existing, error)
               ? existing
               : replace_session(existing, error);
}

const struct emulator_topology *emulator_get_topology(const struct emulator_session *session)
{
    return &session->topology;
}

struct engine_client *emulator_get_client(const struct emulator_session *session)
{
    return session->client;
}

struct engine_options *emulator_get_options(const struct emulator_session *session)
{
    return session->options_list->options;
}

struct graph_record {
    const struct emulator_workspace *workspace;
    struct emulator_graph graph;
    const struct compile_options *request;
};

[[nodiscard]] static bool record_graph(struct nx_arena *arena, void *context,
                                       struct nx_error *error)
{
    struct graph_record *record = context;
    struct emulator_graph *graph = &record->graph;
    if (!graph->module) {
        /* An invalid model is recorded without findings. Its compile then reports the error. */
        struct hlo_module *module = read_model_bytes(arena, graph->model, graph->name, error);
        if (module && hlo_verify_module(module, nullptr, error))
            graph->module = module;
    }
    /* Queries allocate in the request's arena, and other threads share the request. */
    struct compile_options request = *record->request;
    request.arena = arena;
    return emulator_record_graph(arena, record->workspace, graph, &request, error);
}

struct engine_executable *emulator_compile(struct emulator_session *session,
                                           const struct emulator_graph *graph,
                                           struct nx_error *error)
{
    struct engine_options *options = get_current_options(session, error);
    if (!options)
        return nullptr;
    struct graph_record record = {&session->workspace, *graph, engine_get_compile_options(options)};
    if (session->workspace.directory && !nx_run_guarded(record_graph, &record, error))
        return nullptr;
    if (graph->module)
        return engine_compile_module(session->client, graph->module, options, nullptr, error);
    return engine_compile(session->client, graph->model, graph->name, options, nullptr, error);
}

struct finding_record {
    const struct emulator_workspace *workspace;
    const char *graph_name;
    const struct engine_finding *finding;
};

[[nodiscard]] static bool record_finding(struct nx_arena *arena, void *context,
                                         struct nx_error *error)
{
    const struct finding_record *record = context;
    return emulator_record_finding(arena, record->workspace, record->graph_name, record->finding,
                                   error);
}

void emulator_report_finding(struct emulator_session *session, const char *graph_name,
                             const struct engine_finding *finding)
{
    struct finding_record record = {&session->workspace, graph_name, finding};
    struct nx_error error;
    /* If the journal is unwritable, the next compile reports that. */
    if (session->workspace.directory)
        (void)nx_run_guarded(record_finding, &record, &error);
}

void emulator_publish_peak_memory(struct emulator_session *session)
{
    for (size_t i = 0; session->peaks && i < session->topology.core_count; i++) {
        _Atomic uint64_t *published = &session->peaks[session->topology.core_ids[i]];
        uint64_t peak_bytes = engine_get_memory_stats(session->client, i).peak_bytes;
        uint64_t previous_bytes = *published;
        while (previous_bytes < peak_bytes &&
               !atomic_compare_exchange_weak(published, &previous_bytes, peak_bytes)) {
        }
    }
}
