/* The state between partial runs. The working directory holds the module in each form that it has
 * reached, as sg00/JOB.pb, and sg00/state.json, which is written last:
 *
 *     {"version": 1, "nxcc": "0.1.0", "forms": [{"sha256": ..., "settings": {...}, ...}, ...]}
 *
 * The hashes and settings keep a resumed run from mixing two models, or two sets of flags. */
#include "compilation.h"
#include "hlo/io.h"
#include "hlo/verify.h"
#include "import/read.h"
#include "paths.h"

#include <nettle/base16.h>
#include <nettle/sha2.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

constexpr int STATE_FORMAT = 1;
constexpr int MAX_INDEX_BYTES = 1 << 24;

static const char index_name[] = "sg00/state.json";

static const char *get_module_file_name(struct compilation *c, enum module_stage form)
{
    return nx_format(c->arena, "sg00/%s.pb", job_find_producer(form)->name);
}

static const char *compute_sha256(struct nx_arena *arena, struct nx_bytes bytes)
{
    struct sha256_ctx context;
    uint8_t digest[SHA256_DIGEST_SIZE];
    sha256_init(&context);
    sha256_update(&context, bytes.size, bytes.data);
    sha256_digest(&context, sizeof digest, digest);
    char *text = nx_alloc(arena, BASE16_ENCODE_LENGTH(sizeof digest) + 1, 1);
    base16_encode_update(text, sizeof digest, digest);
    return text;
}

/* Returns the current settings that affect `form`. The arena owns the result. */
static json_t *get_current_settings(struct compilation *c, enum module_stage form)
{
    if (form == MODULE_STAGE_SOURCE)
        return nx_json_own(c->arena, json_object());
    return compile_options_build_record(c->request, form == MODULE_STAGE_LOWERED
                                                        ? COMPILE_FLAG_AFFECTS_LOWERING
                                                        : COMPILE_FLAG_AFFECTS_PLANNING);
}

static json_t *get_saved_form(const struct compilation *c, enum module_stage form)
{
    return json_array_get(json_object_get(c->state, "forms"), form - MODULE_STAGE_SOURCE);
}

static bool has_hash(struct compilation *c, enum module_stage form, struct nx_bytes bytes)
{
    const char *saved = json_string_value(json_object_get(get_saved_form(c, form), "sha256"));
    return saved && strcmp(saved, compute_sha256(c->arena, bytes)) == 0;
}

bool state_save(struct compilation *c, struct nx_error *error)
{
    if (!c->workdir)
        return true;
    struct nx_bytes bytes = hlo_write_binary(c->arena, c->module);
    if (!save_file(c, get_module_file_name(c, c->form), bytes, error))
        return false;
    /* Drop the later forms, which a previous run saved and are now stale. */
    json_t *forms = json_array();
    for (enum module_stage form = MODULE_STAGE_SOURCE; form < c->form; form++)
        json_array_append(forms, get_saved_form(c, form));
    json_array_append_new(forms, json_pack("{ss sO sI}", "sha256", compute_sha256(c->arena, bytes),
                                           "settings", get_current_settings(c, c->form),
                                           "arena_bytes", (json_int_t)c->arena_bytes));
    c->state = nx_json_own(c->arena, json_pack("{si ss so}", "version", STATE_FORMAT, "nxcc",
                                               c->command->host->version, "forms", forms));
    return save_file(c, index_name, nx_json_format_document(c->arena, c->state), error);
}

/* ---- Resuming ---- */

[[nodiscard]] static bool read_index(struct compilation *c, struct nx_error *error)
{
    struct nx_bytes bytes;
    if (!nx_file_read(c->arena, workdir_get_path(c, index_name), MAX_INDEX_BYTES, &bytes, error))
        return false;
    c->state = nx_json_parse(c->arena, bytes, 0, index_name, error);
    int format = 0;
    const char *version = nullptr;
    if (json_unpack(c->state, "{si ss}", "version", &format, "nxcc", &version) != 0)
        return nx_fail(error, "%s is corrupt", index_name);
    if (format != STATE_FORMAT || strcmp(version, c->command->host->version) != 0)
        return nx_fail(error, "it is from nxcc %s, but this is %s",
                       nx_make_printable(c->arena, version), c->command->host->version);
    return true;
}

/* A replay line, which has the JSON form of --state, repeats the original model argument. That may
 * have been a pipe, or a temporary file that is now deleted. */
static bool is_replay_without_model(const struct compile_options *request)
{
    struct stat status;
    return request->flags.state && request->flags.state[0] == '{' &&
           (stat(request->model, &status) != 0 || S_ISFIFO(status.st_mode) ||
            S_ISCHR(status.st_mode));
}

/* A run may resume without a model argument. If it has one, that must be the saved model. */
[[nodiscard]] static bool check_same_model(struct compilation *c, struct nx_error *error)
{
    if (!c->request->model)
        return true;
    struct nx_arena *scratch = nx_arena_new(c->arena);
    struct nx_error read_error = {0};
    const struct hlo_module *module = read_model_path(scratch, c->request->model, &read_error);
    bool readable = module != nullptr;
    bool same = readable && has_hash(c, MODULE_STAGE_SOURCE, hlo_write_binary(scratch, module));
    nx_arena_free(scratch);
    if (!readable && !is_replay_without_model(c->request))
        return nx_fail(error, "%s", read_error.message);
    if (!readable) {
        LOG(c->command, INFO, "Resuming without the model: %s", read_error.message);
        return true;
    }
    return same || nx_fail(error, "it was saved for a model other than %s",
                           nx_make_printable(c->arena, c->request->model));
}

[[nodiscard]] static bool check_same_settings(struct compilation *c, enum module_stage form,
                                              struct nx_error *error)
{
    const json_t *saved = json_object_get(get_saved_form(c, form), "settings");
    json_t *current = get_current_settings(c, form), *current_value;
    const char *name;
    json_object_foreach(current, name, current_value)
    {
        const json_t *saved_value = json_object_get(saved, name);
        if (!json_equal(saved_value, current_value))
            return nx_fail(
                error, "%s ran with --%s %s, but it is now %s", job_find_producer(form)->name, name,
                nx_make_printable(c->arena, nx_json_format_line(c->arena, saved_value)),
                nx_make_printable(c->arena, nx_json_format_line(c->arena, current_value)));
    }
    return true;
}

[[nodiscard]] static struct hlo_module *load_form(struct compilation *c, enum module_stage form,
                                                  struct nx_error *error)
{
    if (!c->state && (!read_index(c, error) || !check_same_model(c, error)))
        return nullptr;
    if (!get_saved_form(c, form)) {
        nx_fail(error, "it stops before %s", job_find_producer(form)->name);
        return nullptr;
    }
    for (enum module_stage previous = MODULE_STAGE_SOURCE; previous <= form; previous++)
        if (!check_same_settings(c, previous, error))
            return nullptr;

    const char *name = get_module_file_name(c, form);
    struct nx_bytes bytes;
    if (!nx_file_read(c->arena, workdir_get_path(c, name), HLO_MAX_FILE_BYTES, &bytes, error))
        return nullptr;
    if (!has_hash(c, form, bytes)) {
        nx_fail(error, "%s has changed since it was saved", name);
        return nullptr;
    }
    struct hlo_module *module = hlo_read_binary(c->arena, bytes, name, error);
    if (form == MODULE_STAGE_PLANNED)
        c->arena_bytes =
            json_integer_value(json_object_get(get_saved_form(c, form), "arena_bytes"));
    return module && hlo_verify_module(module, &c->activity, error) ? module : nullptr;
}

struct hlo_module *state_load(struct compilation *c, const struct job *job, enum module_stage form,
                              struct nx_error *error)
{
    const char *producer = job_find_producer(form)->name;
    if (!c->request->flags.temp_dir) {
        nx_fail(error, "%s needs the result of %s, which has not run", job->name, producer);
        nx_set_hint(error, "run that first, or pass the --temp-dir of a previous run that did");
        return nullptr;
    }
    begin_step(c, "load-state", 0, 1);
    struct hlo_module *module = load_form(c, form, error);
    if (!module) {
        nx_add_error_context(error, "%s cannot start from the state in %s", job->name,
                             nx_make_printable(c->arena, c->workdir));
        nx_set_hint(error,
                    "run the stages up to %s again, with the same model, flags and --temp-dir",
                    producer);
    }
    return module;
}

const char *state_format_replay_command(const struct compilation *c, const char *job)
{
    static const char *const replaced[] = {"pipeline", "state", "temp-dir", "backend", nullptr};
    struct nxcc_host *host = c->command->host;
    char *absolute = realpath(c->workdir, nullptr);
    nx_arena_own(c->arena, free, absolute);
    const char *directory = nx_format(c->arena, "%s/sg00", absolute ? absolute : c->workdir);
    json_t *state = nx_json_own(c->arena, json_pack("{so ss}", "state_dir",
                                                    nx_string_to_json(c->arena, directory),
                                                    "state_id", "sg00"));
    struct nx_string_list line = {0};
    NX_PUSH(c->arena, &line, host->argv[0]);
    const char *const *arguments = host->command_line_without(host, replaced);
    /* Only the model can follow "--", and the saved state replaces it. */
    for (; *arguments && strcmp(*arguments, "--") != 0; arguments++)
        NX_PUSH(c->arena, &line, *arguments);
    const char *const added[] = {"--backend=host", "--state", nx_json_format_line(c->arena, state),
                                 "--pipeline",     job,       nullptr};
    for (size_t i = 0; i < NX_COUNT(added); i++)
        NX_PUSH(c->arena, &line, added[i]);
    return format_shell_command(c->arena, line.items);
}
