/* A cached vendor compile: look up the key, wait for a concurrent compile of the same key, try
 * the remote cache, or else compile and store. A result is stored only if no input of its key
 * changed during the compile. */
#include "cached.h"

#include "base/clock.h"
#include "base/number.h"
#include "base/output_lock.h"
#include "base/quantity.h"
#include "support/cache.h"

#include <string.h>
#include <unistd.h>

constexpr int MAX_SHARED_BYTES = 256 << 10; /* limit for each output stream of a shared failure */

struct cached {
    struct command *command;
    const struct compile_options *request;
    struct cache cache;
    struct remote_cache remote;
    double deadline_seconds; /* of --timeout, on the monotonic clock; or 0 */
    struct cache_key *key;   /* NULL if the result is not to be stored */
    struct cache_compiler compiler;
    struct cache_lock lock;
    bool has_wrapper, was_corrupt;
    struct cache_fingerprints
        outputs; /* these change if another run writes to this run's outputs */
    double start_seconds;
};

static void release_lock(void *resource)
{
    struct cached *cached = resource;
    cache_release_lock(&cached->lock, CACHE_NO_RESULT, (struct nx_bytes){0});
}

static void warn_cache_error(const struct cached *cached, const char *consequence,
                             const struct nx_error *cache_error)
{
    WARN(cached->command, cache_error->hint[0] ? cache_error->hint : nullptr, "%s: %s", consequence,
         cache_error->message);
}

static double compute_deadline(struct command *command)
{
    const char *text = command_get_value(command, "timeout")->text;
    double seconds = 0;
    return text && nx_parse_duration(text, &seconds) && seconds > 0
               ? nx_get_monotonic_seconds() + seconds
               : 0;
}

/* Returns the remote cache, with a timeout that leaves most of the remaining --timeout to the
 * compile. */
static struct remote_cache get_remote_within_deadline(const struct cached *cached)
{
    constexpr double MAX_FRACTION = 0.25;
    constexpr double MIN_SECONDS = 0.001;
    struct remote_cache remote = cached->remote;
    double max_seconds = MAX_FRACTION * (cached->deadline_seconds - nx_get_monotonic_seconds());
    if (cached->deadline_seconds)
        remote.timeout_seconds = NX_MIN(remote.timeout_seconds, NX_MAX(max_seconds, MIN_SECONDS));
    return remote;
}

struct cached *cached_new(struct command *command, const struct compile_options *request)
{
    const char *root = request->flags.cache;
    if (!root || !*root)
        return nullptr;
    struct cached *cached = NX_NEW(command->arena, struct cached, 1);
    *cached = (struct cached){.command = command, .request = request};
    cached->has_wrapper = request_has_wrapper(request);
    nx_arena_own(command->arena, release_lock, cached);
    cached->deadline_seconds = compute_deadline(command);
    struct nx_error cache_error;
    if (!command_open_cache(command, root, &cached->cache, &cached->remote, &cache_error))
        warn_cache_error(cached, "nothing is evicted from the cache", &cache_error);
    command->host->declare_output(command->host, cached->cache.root);
    return cached;
}

static void count_miss(const struct cached *cached, enum cache_reason reason)
{
    struct cache_counters increment = {0};
    increment.misses[reason] = 1;
    cache_add_counters(&cached->cache, increment);
}

/* ---- Before the vendor ---- */

[[nodiscard]] static bool compute_key(struct cached *cached)
{
    struct command *command = cached->command;
    struct cache_key *key = command_start_cache_key(command, cached->request);
    struct nx_error cache_error;
    if (key->bypass_message) {
        LOG(command, INFO, "The cache is not used: %s", key->bypass_message);
        count_miss(cached, key->bypass_reason);
        return false;
    }
    if (!cache_check_compiler(command->arena, cached->request->vendor, &cache_error) ||
        !command_identify_compiler(command, &cached->cache, cached->request->vendor,
                                   CACHE_VERSION_READ_WRITE, &cached->compiler, &cache_error)) {
        warn_cache_error(cached, "the cache is not used", &cache_error);
        count_miss(cached, CACHE_UNKNOWN_INPUT);
        return false;
    }
    cache_key_finish(key, cached->compiler.version, cached->compiler.launcher_hash);
    cached->key = key;
    return true;
}

/* Removes a stale wrapped NEFF, which would be mistaken for this model's. */
static void remove_wrapped_neff(const struct cached *cached)
{
    struct nx_output_lock output_lock;
    if (nx_output_lock_find_owner(cached->command->arena, CACHE_WRAPPED_NAME, &output_lock) !=
        NX_LOCK_OWNER_OTHER)
        unlink(CACHE_WRAPPED_NAME);
}

[[nodiscard]] static enum cache_status restore_outputs(struct cached *cached,
                                                       struct command *scratch,
                                                       struct cache_entry *entry,
                                                       struct nx_error *error)
{
    enum cache_status status = cache_find_entry(&cached->cache, scratch->arena, cached->key, entry);
    if (status != CACHE_ENTRY_FOUND)
        return status;
    struct nx_output *neff =
        command_open_registered_output(scratch, cached->request->flags.output, error);
    struct nx_output *wrapped =
        neff && entry->has_wrapped
            ? command_open_registered_output(scratch, CACHE_WRAPPED_NAME, error)
            : nullptr;
    if (!neff || (entry->has_wrapped && !wrapped))
        return CACHE_CANNOT_WRITE;
    status = cache_read_entry(entry, neff, wrapped, error);
    if (status != CACHE_ENTRY_FOUND)
        return status;
    if (cached->has_wrapper && !wrapped)
        remove_wrapped_neff(cached);
    if ((wrapped && !nx_output_commit(wrapped, error)) || !nx_output_commit(neff, error))
        return CACHE_CANNOT_WRITE;
    cache_touch_entry(entry);
    return CACHE_ENTRY_FOUND;
}

[[nodiscard]] static enum cached_step serve_from_cache(struct cached *cached,
                                                       struct nx_error *error)
{
    struct command *command = cached->command, scratch = *command;
    scratch.arena = nx_arena_new(command->arena);
    struct cache_entry entry = {0};
    enum cache_status status = restore_outputs(cached, &scratch, &entry, error);
    nx_arena_free(scratch.arena);
    cached->was_corrupt |= status == CACHE_ENTRY_CORRUPT;
    if (status != CACHE_ENTRY_FOUND)
        return status == CACHE_CANNOT_WRITE ? CACHED_CANNOT_WRITE : CACHED_RUN_VENDOR;

    cache_add_counters(
        &cached->cache,
        (struct cache_counters){.hits = 1, .saved_ms = (uint64_t)(entry.seconds * 1000)});
    LOG(command, INFO, "Cache hit: %s, which took %.1f s to compile", cached->key->name,
        entry.seconds);
    command->host->activity(command->host, NXCC_ACTIVITY_PASS, "cache-hit", nullptr);
    command->host->status_line(command->host, "Compiler status PASS");
    return CACHED_SERVED;
}

/* Header of a serialized failure. It is followed by the stderr, log and stdout texts. */
struct failure_header {
    int64_t status;
    uint64_t sizes[3];
};

[[nodiscard]] static bool deserialize_failure(struct nx_bytes bytes,
                                              struct failure_compiler_output *compiler_output)
{
    struct failure_header header;
    if (bytes.size < sizeof header)
        return false;
    memcpy(&header, bytes.data, sizeof header);
    struct nx_bytes *texts[] = {&compiler_output->errors, &compiler_output->log,
                                &compiler_output->output};
    size_t offset = sizeof header;
    for (size_t i = 0; i < NX_COUNT(texts); offset += header.sizes[i++]) {
        if (header.sizes[i] > bytes.size - offset)
            return false;
        *texts[i] = (struct nx_bytes){bytes.data + offset, header.sizes[i]};
    }
    compiler_output->status = (int)header.status;
    return compiler_output->status > 0;
}

[[nodiscard]] static enum cached_step
wait_for_lock(struct cached *cached, struct failure_compiler_output *shared, struct nx_error *error)
{
    struct nxcc_host *host = cached->command->host;
    for (;;) {
        host->activity(host, NXCC_ACTIVITY_PASS, "cache-wait", nullptr);
        cached->lock = cache_acquire_lock(&cached->cache, cached->key->name);
        host->activity(host, NXCC_ACTIVITY_PASS, nullptr, nullptr);
        if (cached->lock.result == CACHE_FAILED &&
            deserialize_failure(cached->lock.payload, shared)) {
            cache_add_counters(&cached->cache, (struct cache_counters){.shared_failures = 1});
            return CACHED_SHARED_FAILURE;
        }
        enum cached_step step = serve_from_cache(cached, error);
        if (step != CACHED_RUN_VENDOR || cached->lock.held ||
            cached->lock.result != CACHE_NO_RESULT)
            return step;
    }
}

/* Called with the key's lock held, so that concurrent runs download the entry once. */
[[nodiscard]] static enum cached_step serve_from_remote(struct cached *cached,
                                                        struct nx_error *error)
{
    struct nxcc_host *host = cached->command->host;
    struct remote_cache remote = get_remote_within_deadline(cached);
    struct nx_error cache_error;
    host->activity(host, NXCC_ACTIVITY_PASS, "cache-download", nullptr);
    enum remote_status status = remote_cache_download(&remote, cached->key, &cache_error);
    host->activity(host, NXCC_ACTIVITY_PASS, nullptr, nullptr);
    cached->was_corrupt |= status == REMOTE_CORRUPT;
    if (status == REMOTE_FAILED)
        warn_cache_error(cached, "only the local cache is searched", &cache_error);
    if (status != REMOTE_FOUND)
        return CACHED_RUN_VENDOR;
    LOG(cached->command, INFO, "Downloaded %s from %s", cached->key->name, remote.url);
    release_lock(cached);
    return serve_from_cache(cached, error);
}

enum cached_step cached_look_up(struct cached *cached, struct failure_compiler_output *shared,
                                struct nx_error *error)
{
    if (!cached || !compute_key(cached))
        return CACHED_RUN_VENDOR;
    enum cached_step step = serve_from_cache(cached, error);
    if (step == CACHED_RUN_VENDOR)
        step = wait_for_lock(cached, shared, error);
    if (step == CACHED_RUN_VENDOR && cached->remote.url)
        step = serve_from_remote(cached, error);
    if (step != CACHED_RUN_VENDOR)
        return step;
    struct cache_closest_entry nearest =
        cache_find_closest_entry(&cached->cache, cached->key, false);
    enum cache_reason reason =
        cached->was_corrupt ? CACHE_CORRUPT : cache_get_miss_reason(&nearest);
    LOG(cached->command, INFO, "Cache miss (%s): %s", cache_reason_names[reason],
        cached->key->name);
    count_miss(cached, reason);
    return CACHED_RUN_VENDOR;
}

/* Records the fingerprint of the backup of `path`: a run that commits to a guarded path first
 * writes a copy to the backup path. Disables caching if this run does not hold the output lock. */
static void track_output(struct cached *cached, const char *path)
{
    struct nx_arena *arena = cached->command->arena;
    struct nx_output_lock output_lock;
    if (nx_output_lock_find_owner(arena, nx_follow_links(arena, path), &output_lock) ==
        NX_LOCK_OWNER_SELF)
        NX_PUSH(arena, &cached->outputs, cache_get_fingerprint(arena, output_lock.backup_path));
    else
        cached->key = nullptr;
}

void cached_start(struct cached *cached)
{
    if (!cached)
        return;
    /* Without this lock, compiles in one directory could store each other's wrapped NEFF. */
    struct nxcc_host *host = cached->command->host;
    if (cached->has_wrapper && host->guard_output(host, CACHE_WRAPPED_NAME) != 0)
        cached->key = nullptr;
    track_output(cached, cached->request->flags.output);
    if (cached->has_wrapper)
        track_output(cached, CACHE_WRAPPED_NAME);
    if (!cached->key)
        release_lock(cached);
    cached->start_seconds = nx_get_monotonic_seconds();
}

/* ---- After the vendor ---- */

static const char *find_changed_input(const struct cached *cached)
{
    return cache_key_find_changed_input(cached->key, cached->request, (const char *const *)environ);
}

[[nodiscard]] static bool check_key_unchanged(struct cached *cached, struct nx_error *error)
{
    struct command *command = cached->command;
    const char *input = find_changed_input(cached);
    if (input)
        return nx_fail(error, "%s changed during the compile",
                       nx_make_printable(command->arena, input));
    struct cache_compiler current;
    if (!command_identify_compiler(command, &cached->cache, cached->request->vendor,
                                   CACHE_VERSION_READ_WRITE, &current, error))
        return false;
    return (cache_are_fingerprints_current(command->arena, cached->compiler.fingerprints) &&
            strcmp(current.version, cached->compiler.version) == 0 &&
            strcmp(current.launcher_hash, cached->compiler.launcher_hash) == 0) ||
           nx_fail(error, "AWS's compiler has changed");
}

[[nodiscard]] static bool check_outputs_unchanged(void *context, struct nx_error *error)
{
    const struct cached *cached = context;
    return cache_are_fingerprints_current(cached->command->arena, cached->outputs) ||
           nx_fail(error, "another run wrote to the same output");
}

static void upload_entry(const struct cached *cached)
{
    struct remote_cache remote = get_remote_within_deadline(cached);
    struct nx_error cache_error;
    if (remote_cache_upload(&remote, cached->key, &cache_error))
        LOG(cached->command, INFO, "Uploaded %s to %s", cached->key->name, remote.url);
    else
        warn_cache_error(cached, "the result is cached only locally", &cache_error);
}

void cached_store_result(struct cached *cached)
{
    if (!cached || !cached->key)
        return;
    struct nx_arena *arena = cached->command->arena;
    struct cache_result result = {
        .neff = cached->request->flags.output,
        .wrapped = cached->has_wrapper && access(CACHE_WRAPPED_NAME, F_OK) == 0 ? CACHE_WRAPPED_NAME
                                                                                : nullptr,
        .seconds = nx_get_monotonic_seconds() - cached->start_seconds,
        .validate = check_outputs_unchanged,
        .context = cached,
    };
    NX_PUSH(arena, &cached->outputs, cache_get_fingerprint(arena, result.neff));
    if (cached->has_wrapper)
        NX_PUSH(arena, &cached->outputs, cache_get_fingerprint(arena, CACHE_WRAPPED_NAME));
    struct nx_error cache_error;
    bool is_valid =
        check_key_unchanged(cached, &cache_error) && check_outputs_unchanged(cached, &cache_error);
    bool stored = is_valid && cache_store_entry(&cached->cache, cached->key, &result, &cache_error);
    if (!stored) {
        warn_cache_error(cached, "the result is not cached", &cache_error);
        cache_add_counters(&cached->cache, (struct cache_counters){.not_stored = 1});
    }
    /* If the cache cannot store results, serializing the waiting runs would gain nothing. */
    cache_release_lock(&cached->lock, is_valid && !stored ? CACHE_NOT_STORABLE : CACHE_NO_RESULT,
                       (struct nx_bytes){0});
    if (stored && cached->remote.url)
        upload_entry(cached);
}

void cached_share_failure(struct cached *cached, struct failure_compiler_output compiler_output)
{
    if (!cached || !cached->key || find_changed_input(cached))
        return;
    struct nx_bytes texts[] = {compiler_output.errors, compiler_output.log, compiler_output.output};
    struct failure_header header = {.status = compiler_output.status};
    for (size_t i = 0; i < NX_COUNT(texts); i++)
        header.sizes[i] = NX_MIN(texts[i].size, MAX_SHARED_BYTES);
    struct nx_text bytes = nx_text_new(cached->command->arena);
    nx_text_add_bytes(&bytes, &header, sizeof header);
    for (size_t i = 0; i < NX_COUNT(texts); i++)
        if (header.sizes[i] > 0)
            nx_text_add_bytes(&bytes, texts[i].data + texts[i].size - header.sizes[i],
                              header.sizes[i]);
    cache_release_lock(&cached->lock, CACHE_FAILED,
                       (struct nx_bytes){(const uint8_t *)bytes.data, bytes.size});
}
