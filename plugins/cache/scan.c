/* `cache scan`: the state of AWS's cache, with its failures grouped by signature; and its repair.
 */
#include "actions.h"
#include "base/map.h"
#include "base/quantity.h"
#include "support/print.h"
#include "vendor/aws_cache.h"
#include "vendor/failure.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

constexpr int MAX_LISTED_ENTRIES = 5;

struct item {
    struct aws_entry entry; /* after any repair */
    struct failure failure; /* if the entry is failed */
    double lock_age;        /* if it is locked */
    bool repaired;
};

struct failure_group {
    const struct item *first;
    size_t count;
};

struct scan {
    struct command *command;
    struct nx_arena *arena;
    const char *root;
    bool should_repair;
    double lock_age; /* minimum age in seconds of a lock to remove; negative removes none */
    struct item *items;
    size_t count, counts[AWS_STATE_COUNT], repaired, repairable;
    NX_LIST(struct failure_group *) groups;
};

static void classify_entry(struct scan *scan, struct item *item, struct aws_entry entry)
{
    *item = (struct item){.entry = entry, .repaired = item->repaired};
    if (entry.state == AWS_STATE_LOCKED)
        item->lock_age = aws_get_lock_age(&entry);
    if (entry.state != AWS_STATE_FAILED)
        return;
    struct nx_arena *scratch = nx_arena_new(scan->arena);
    struct failure_compiler_output compiler_output = {0};
    struct nx_error read_error;
    if (nx_file_read(scratch, aws_entry_get_file_path(scratch, &entry, AWS_LOG), UINT64_MAX,
                     &compiler_output.errors, &read_error))
        item->failure = failure_classify(scan->arena, compiler_output);
    else
        item->failure.signature = "its log cannot be read";
    nx_arena_free(scratch);
}

/* ---- Repair ---- */

static bool needs_reset(struct nx_arena *arena, const struct item *item)
{
    const struct aws_entry *entry = &item->entry;
    if (entry->state != AWS_STATE_BROKEN)
        return item->failure.retry_may_help;
    /* Missing inputs cannot be regenerated here. The framework rewrites them on its next miss. */
    return access(aws_entry_get_file_path(arena, entry, AWS_DONE), F_OK) == 0 ||
           entry->has_placeholder_neff;
}

[[nodiscard]] static bool repair_entry(struct scan *scan, struct item *item, struct nx_error *error)
{
    const char *path = item->entry.path, *lock = item->entry.lock;
    /* Reread the entry: another process may have changed it since the cache was listed. */
    if (item->entry.state != AWS_STATE_DONE && item->entry.state != AWS_STATE_TODO)
        classify_entry(scan, item, aws_entry_read(scan->arena, path, false));
    if (scan->lock_age >= 0 && aws_get_lock_age(&item->entry) >= scan->lock_age) {
        if (unlink(lock) != 0 && errno != ENOENT)
            return nx_fail_errno(error, errno, "cannot remove %s",
                                 nx_make_printable(scan->arena, lock));
        item->repaired = true;
        classify_entry(scan, item, aws_entry_read(scan->arena, path, false));
    }
    if (!needs_reset(scan->arena, item) || access(lock, F_OK) == 0)
        return true;
    if (!aws_entry_reset(scan->arena, &item->entry, error))
        return false;
    item->repaired = true;
    classify_entry(scan, item, aws_entry_read(scan->arena, path, false));
    return true;
}

/* ---- Output ---- */

static int compare_groups_by_count(const void *left, const void *right)
{
    const struct failure_group *a = *(const struct failure_group *const *)left;
    const struct failure_group *b = *(const struct failure_group *const *)right;
    if (a->count != b->count)
        return a->count < b->count ? 1 : -1;
    return (a->first > b->first) - (a->first < b->first);
}

static void count_entries(struct scan *scan)
{
    struct nx_map *by_signature = nx_map_new(scan->arena);
    for (const struct item *item = scan->items; item < scan->items + scan->count; item++) {
        scan->counts[item->entry.state]++;
        scan->repaired += item->repaired;
        scan->repairable += needs_reset(scan->arena, item);
        const char *signature = item->failure.signature;
        if (!signature)
            continue;
        void **slot = nx_map_get_slot(by_signature, signature, strlen(signature));
        if (!*slot) {
            *slot = nx_copy_array(scan->arena, &(struct failure_group){item, 0}, 1,
                                  sizeof(struct failure_group));
            NX_PUSH(scan->arena, &scan->groups, *slot);
        }
        ((struct failure_group *)*slot)->count++;
    }
    if (scan->groups.count > 0)
        qsort(scan->groups.items, scan->groups.count, sizeof(struct failure_group *),
              compare_groups_by_count);
}

static json_t *item_to_json(struct nx_arena *arena, const struct item *item)
{
    const struct aws_entry *entry = &item->entry;
    bool failed = entry->state == AWS_STATE_FAILED;
    return json_pack("{so ss so so so ss? sb}", "path", nx_string_to_json(arena, entry->path),
                     "state", aws_state_names[entry->state], "signature",
                     nx_string_to_json(arena, item->failure.signature), "transient",
                     failed ? json_boolean(item->failure.retry_may_help) : json_null(),
                     "compiler_version", nx_string_to_json(arena, entry->version), "problem",
                     entry->broken_reason, "repaired", item->repaired);
}

static json_t *scan_to_json(const struct scan *scan)
{
    struct nx_arena *arena = scan->arena;
    json_t *entries = json_array(), *counts = json_object(), *failures = json_array();
    for (size_t i = 0; i < scan->count; i++)
        json_array_append_new(entries, item_to_json(arena, &scan->items[i]));
    for (int state = 0; state < AWS_STATE_COUNT; state++)
        json_object_set_new(counts, aws_state_names[state],
                            json_integer((json_int_t)scan->counts[state]));
    for (size_t i = 0; i < scan->groups.count; i++) {
        const struct failure_group *failure_group = scan->groups.items[i];
        const struct failure *failure = &failure_group->first->failure;
        json_array_append_new(
            failures,
            json_pack("{so sI sb so}", "signature", nx_string_to_json(arena, failure->signature),
                      "count", (json_int_t)failure_group->count, "transient",
                      failure->retry_may_help, "example",
                      nx_string_to_json(arena, failure_group->first->entry.path)));
    }
    return json_pack("{si so so so so}", "version", JSON_VERSION, "root",
                     nx_string_to_json(arena, scan->root), "counts", counts, "failures", failures,
                     "entries", entries);
}

static const char *describe_entry(struct nx_arena *arena, const struct item *item)
{
    if (item->entry.state == AWS_STATE_BROKEN)
        return item->entry.broken_reason;
    if (item->lock_age < 0)
        return "being compiled";
    bool in_hours = item->lock_age >= 2 * 3600;
    return nx_format(arena, "for %.0f %s", item->lock_age / (in_hours ? 3600 : 60),
                     in_hours ? "h" : "min");
}

static void print_entries_in_state(const struct scan *scan, enum aws_state state)
{
    size_t total = scan->counts[state], printed_count = 0;
    if (total > 0)
        printf("\n%zu %s\n", total, aws_state_names[state]);
    for (size_t i = 0; i < scan->count && printed_count < MAX_LISTED_ENTRIES; i++) {
        const struct item *item = &scan->items[i];
        if (item->entry.state != state)
            continue;
        printf("  %s: %s\n", nx_make_printable(scan->arena, item->entry.path),
               describe_entry(scan->arena, item));
        printed_count++;
    }
    if (total > printed_count)
        printf("  and %zu more, which --json lists\n", total - printed_count);
}

static void print_scan(const struct scan *scan)
{
    struct nx_arena *arena = scan->arena;
    printf("%s: %zu entr%s", nx_make_printable(arena, scan->root), scan->count,
           scan->count == 1 ? "y" : "ies");
    for (int state = 0; state < AWS_STATE_COUNT; state++)
        printf(", %zu %s", scan->counts[state], aws_state_names[state]);
    printf("\n");
    for (size_t i = 0; i < scan->groups.count; i++) {
        const struct failure_group *failure_group = scan->groups.items[i];
        const struct failure *failure = &failure_group->first->failure;
        printf("\n%zu failed, %s: %s\n  %s%s\n", failure_group->count,
               failure->retry_may_help ? "transient" : "permanent", failure->signature,
               failure_group->count > 1 ? "such as " : "",
               nx_make_printable(arena, failure_group->first->entry.path));
    }
    print_entries_in_state(scan, AWS_STATE_LOCKED);
    print_entries_in_state(scan, AWS_STATE_BROKEN);
    if (scan->should_repair)
        printf("\nrepaired %zu\n", scan->repaired);
    else if (scan->repairable > 0)
        printf("\n--repair has %zu of these compiled again\n", scan->repairable);
    if (scan->counts[AWS_STATE_LOCKED] > 0 && scan->lock_age < 0)
        printf("%sif nothing is compiling, --repair --locks-older-than TIME removes locks\n",
               scan->should_repair || scan->repairable ? "" : "\n");
}

[[nodiscard]] static bool read_flags(struct scan *scan, struct nx_error *error)
{
    struct command *command = scan->command;
    const char *age = command_get_value(command, "locks-older-than")->text;
    scan->should_repair = command_get_value(command, "repair")->integer;
    scan->lock_age = -1;
    if (age && !nx_parse_duration(age, &scan->lock_age))
        return command_fail_usage(
            command, error,
            "argument --locks-older-than: invalid value: %s (expected a time such as 90m or 6h)",
            nx_make_printable(scan->arena, age));
    if (age && !scan->should_repair)
        command->host->warning(command->host, nullptr, "without --repair, no lock is removed",
                               nullptr);
    return true;
}

bool run_scan(const struct action_call *call, struct nx_error *error)
{
    struct command *command = call->command;
    struct scan scan = {.command = command, .arena = command->arena, .root = call->operand};
    struct aws_entries entries = {0};
    if (!read_flags(&scan, error) || !aws_cache_list(scan.arena, scan.root, &entries, error))
        return false;
    scan.count = entries.count;
    scan.items = NX_NEW(scan.arena, struct item, entries.count);
    for (size_t i = 0; i < entries.count; i++) {
        classify_entry(&scan, &scan.items[i], entries.items[i]);
        if (scan.should_repair && !repair_entry(&scan, &scan.items[i], error))
            return nx_set_hint(error, "run it as a user who can write to the cache");
    }
    count_entries(&scan);
    if (call->json)
        return print_json_report(scan_to_json(&scan), error);
    print_scan(&scan);
    return flush_standard_output(error);
}
