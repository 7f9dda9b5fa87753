/* The results file. Each result is appended as one line, so a kill loses at most the last one. */
#include "result_store.h"

#include "base/json.h"
#include "base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <nettle/base16.h>
#include <nettle/sha2.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

constexpr int FORMAT_VERSION = 2;
constexpr int MAX_FILE_BYTES = 256 << 20;

static const enum test_result values[] = {RESULT_UNKNOWN, RESULT_REPRODUCED, RESULT_NOT_REPRODUCED};

/* ---- Digests ---- */

static void add_text(struct sha256_ctx *hash, const char *text)
{
    sha256_update(hash, strlen(text) + 1, (const uint8_t *)text);
}

static struct digest finish_digest(struct sha256_ctx *hash, struct nx_bytes module,
                                   struct flags flags)
{
    /* Resource limits are not hashed: they may be raised between runs, and an attempt that hit one
     * has no stored result. */
    for (size_t i = 0; i < flags.count; i++)
        for (size_t k = 0; k < flags.items[i].arguments.count && !flags.items[i].is_limit; k++)
            add_text(hash, flags.items[i].arguments.items[k]);
    sha256_update(hash, module.size, module.data);
    uint8_t sum[SHA256_DIGEST_SIZE];
    sha256_digest(hash, sizeof sum, sum);
    struct digest digest = {0};
    base16_encode_update(digest.text, sizeof sum, sum);
    return digest;
}

struct digest digest_candidate(struct nx_bytes candidate, struct flags flags)
{
    struct sha256_ctx hash;
    sha256_init(&hash);
    return finish_digest(&hash, candidate, flags);
}

struct digest digest_configuration(const struct dependencies *dependencies, struct nx_bytes model,
                                   struct flags flags, bool anonymizes)
{
    struct sha256_ctx hash;
    sha256_init(&hash);
    for (size_t i = 0; i < dependencies->settings.count; i++)
        add_text(&hash, dependencies->settings.items[i]);
    /* A result with names must never be resumed as an anonymized one. */
    add_text(&hash, anonymizes ? "anonymous" : "");
    return finish_digest(&hash, model, flags);
}

/* ---- Dependencies ---- */

/* Returns a digest, since a path need not be valid UTF-8. */
static const char *encode_fingerprint(struct nx_arena *arena, struct cache_fingerprint fingerprint)
{
    const char *text = nx_format(arena, "%s %s", fingerprint.state, fingerprint.path);
    struct nx_bytes bytes = {(const uint8_t *)text, strlen(text)};
    return nx_strdup(arena, digest_candidate(bytes, (struct flags){0}).text);
}

/* A file that the first attempts modified, such as a test's log, is an output and is omitted. */
static json_t *encode_input_files(const struct result_store *results)
{
    json_t *fingerprints = json_array();
    for (size_t i = 0; i < results->files.count; i++) {
        struct cache_fingerprint fingerprint = results->files.items[i];
        if (strcmp(cache_get_fingerprint(results->arena, fingerprint.path).state,
                   fingerprint.state) == 0)
            json_array_append_new(fingerprints,
                                  json_string(encode_fingerprint(results->arena, fingerprint)));
    }
    return fingerprints;
}

static bool are_files_unchanged(const struct result_store *results,
                                const json_t *stored_fingerprints)
{
    struct nx_map *current = nx_map_new(results->arena);
    for (size_t i = 0; i < results->files.count; i++) {
        const char *fingerprint = encode_fingerprint(results->arena, results->files.items[i]);
        *nx_map_get_slot(current, fingerprint, strlen(fingerprint)) = current;
    }
    for (size_t i = 0; i < json_array_size(stored_fingerprints); i++) {
        const char *fingerprint = json_string_value(json_array_get(stored_fingerprints, i));
        if (!fingerprint || !nx_map_get(current, fingerprint, strlen(fingerprint)))
            return false;
    }
    return json_is_array(stored_fingerprints);
}

/* ---- The file ---- */

static void cache_result(struct result_store *results, const char *digest,
                         enum test_result classification)
{
    *nx_map_get_slot(results->known, digest, strlen(digest)) = (void *)&values[classification];
}

enum test_result result_store_lookup(const struct result_store *results, struct digest candidate)
{
    const enum test_result *found =
        nx_map_get(results->known, candidate.text, strlen(candidate.text));
    return found ? *found : RESULT_UNKNOWN;
}

static bool parse_header(const struct result_store *results, json_t *line,
                         struct attempt_result *first)
{
    int version = 0;
    const char *stored_configuration = nullptr;
    json_t *jobs_json = nullptr;
    json_int_t peak = 0;
    struct attempt_result failure = {.ending = ATTEMPT_FAILED};
    if (json_unpack(line, "{si ss so sF sI}", "version", &version, "question",
                    &stored_configuration, "jobs", &jobs_json, "seconds", &failure.seconds,
                    "peak_bytes", &peak) != 0 ||
        version != FORMAT_VERSION ||
        strcmp(stored_configuration, results->configuration.text) != 0 ||
        !are_files_unchanged(results, json_object_get(line, "files")))
        return false;
    failure.signature = json_string_value(json_object_get(line, "signature"));
    failure.instruction = json_string_value(json_object_get(line, "instruction"));
    failure.peak_bytes = (uint64_t)peak;
    for (size_t i = 0; json_is_string(json_array_get(jobs_json, i)); i++)
        NX_PUSH(results->arena, &failure.jobs, json_string_value(json_array_get(jobs_json, i)));
    *first = failure;
    return true;
}

/* A corrupt line is skipped, which costs one attempt. */
void result_store_load(struct result_store *results, struct digest configuration,
                       struct cache_fingerprints files, struct attempt_result *first)
{
    struct nx_arena *arena = results->arena;
    results->configuration = configuration;
    results->files = files;
    struct nx_string_list lines = nx_split_string(arena, results->stored_text, "\n");
    for (size_t i = 0; i < lines.count; i++) {
        struct nx_error ignored_error;
        struct nx_bytes text = {(const uint8_t *)lines.items[i], strlen(lines.items[i])};
        json_t *line = nx_json_parse(arena, text, 0, results->path, &ignored_error);
        if (i == 0 && !parse_header(results, line, first))
            return;
        const char *digest;
        int fails;
        if (json_unpack(line, "{ss sb}", "candidate", &digest, "fails", &fails) == 0)
            cache_result(results, digest, fails ? RESULT_REPRODUCED : RESULT_NOT_REPRODUCED);
    }
}

static void close_file(void *fd)
{
    close(*(int *)fd);
}

static bool fail_write(const struct result_store *results, struct nx_error *error)
{
    return nx_fail_errno(error, errno, "cannot write %s",
                         nx_make_printable(results->arena, results->path));
}

bool result_store_open(struct command *command, const char *directory, struct result_store *results,
                       struct nx_error *error)
{
    struct nx_arena *arena = command->arena;
    *results = (struct result_store){.arena = arena,
                                     .path = nx_format(arena, "%s/verdicts", directory),
                                     .fd = -1,
                                     .stored_text = "",
                                     .known = nx_map_new(arena)};
    if (!command_register_output(command, results->path, error))
        return false;
    results->fd = open(results->path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC | O_NOFOLLOW, 0666);
    if (results->fd < 0)
        return fail_write(results, error);
    nx_arena_own(arena, close_file, nx_copy_array(arena, &results->fd, 1, sizeof(int)));
    if (flock(results->fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        nx_fail(error, "another shrink is using %s", nx_make_printable(arena, directory));
        return nx_set_hint(error, "wait for it, or choose another output");
    }
    struct nx_arena *scratch = nx_arena_new(arena);
    struct nx_bytes file;
    bool was_read = nx_file_read(scratch, results->path, MAX_FILE_BYTES, &file, error);
    bool is_truncated = was_read && file.size > 0 && file.data[file.size - 1] != '\n';
    if (was_read && file.size > 0)
        results->stored_text = nx_strndup(arena, (const char *)file.data, file.size);
    nx_arena_free(scratch);
    return was_read &&
           (!is_truncated || write_all(results->fd, "\n", 1) || fail_write(results, error));
}

[[nodiscard]] static bool append_record(struct result_store *results, json_t *object,
                                        struct nx_error *error)
{
    const char *line =
        nx_format(results->arena, "%s\n", nx_json_format_line(results->arena, object));
    json_decref(object);
    return write_all(results->fd, line, strlen(line)) || fail_write(results, error);
}

bool result_store_record_anonymized(struct result_store *results, struct nx_bytes module,
                                    struct nx_error *error)
{
    struct digest digest = digest_candidate(module, (struct flags){0});
    return append_record(results, json_pack("{ss}", "anonymized", digest.text), error);
}

bool result_store_is_anonymized(const struct result_store *results, struct nx_bytes module)
{
    json_t *record =
        json_pack("{ss}", "anonymized", digest_candidate(module, (struct flags){0}).text);
    bool is_recorded = strstr(results->stored_text, nx_json_format_line(results->arena, record));
    json_decref(record);
    return is_recorded;
}

void result_store_clear(struct result_store *results)
{
    results->known = nx_map_new(results->arena);
}

bool result_store_reset(struct result_store *results, const struct attempt_result *first,
                        struct nx_error *error)
{
    struct nx_arena *arena = results->arena;
    result_store_clear(results);
    if (ftruncate(results->fd, 0) != 0)
        return fail_write(results, error);
    return append_record(
        results,
        json_pack("{si ss so so so so sf sI}", "version", FORMAT_VERSION, "question",
                  results->configuration.text, "files", encode_input_files(results), "signature",
                  nx_string_to_json(arena, first->signature), "instruction",
                  nx_string_to_json(arena, first->instruction), "jobs",
                  nx_strings_to_json(arena, first->jobs.items, first->jobs.count), "seconds",
                  first->seconds, "peak_bytes", (json_int_t)first->peak_bytes),
        error);
}

bool result_store_record(struct result_store *results, struct digest candidate,
                         enum test_result classification, bool is_persistent,
                         struct nx_error *error)
{
    cache_result(results, candidate.text, classification);
    return !is_persistent || append_record(results,
                                           json_pack("{ss sb}", "candidate", candidate.text,
                                                     "fails", classification == RESULT_REPRODUCED),
                                           error);
}
