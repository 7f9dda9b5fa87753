#include "tensor_set.h"

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

struct set_entry {
    UT_hash_handle hh;
    struct nrt_tensor *tensor;
    char name[];
};

struct nrt_tensor_set {
    struct set_entry *entries;
};

struct tensor_key make_tensor_key(const char *name)
{
    struct tensor_key key = {.name = name, .length = (unsigned)strlen(name)};
    HASH_VALUE(name, key.length, key.hash);
    return key;
}

static struct set_entry *find_entry(const struct nrt_tensor_set *set, const struct tensor_key *key)
{
    struct set_entry *entry;
    HASH_FIND_BYHASHVALUE(hh, set->entries, key->name, key->length, key->hash, entry);
    return entry;
}

struct nrt_tensor *find_tensor(const struct nrt_tensor_set *set, const struct tensor_key *key)
{
    const struct set_entry *entry = set ? find_entry(set, key) : nullptr;
    return entry ? entry->tensor : nullptr;
}

/* Returns a new entry without a tensor, or null if memory is exhausted. */
[[nodiscard]] static struct set_entry *add_entry(struct nrt_tensor_set *set,
                                                 const struct tensor_key *key)
{
    struct set_entry *entry = calloc(1, sizeof *entry + key->length + 1);
    if (!entry)
        return nullptr;
    memcpy(entry->name, key->name, key->length);
    HASH_ADD_KEYPTR_BYHASHVALUE(hh, set->entries, entry->name, key->length, key->hash, entry);
    if (entry->hh.tbl)
        return entry;
    free(entry);
    return nullptr;
}

enum nrt_status nrt_allocate_tensor_set(struct nrt_tensor_set **set)
{
    if (!set)
        return reject_null(__func__, "set");
    *set = calloc(1, sizeof **set);
    return *set ? NRT_SUCCESS : report_out_of_memory(__func__);
}

void nrt_destroy_tensor_set(struct nrt_tensor_set **set)
{
    if (!set || !*set)
        return;
    struct set_entry *entry = (*set)->entries;
    HASH_CLEAR(hh, (*set)->entries);
    while (entry) {
        struct set_entry *next = entry->hh.next;
        release_tensor(entry->tensor);
        free(entry);
        entry = next;
    }
    free(*set);
    *set = nullptr;
}

enum nrt_status nrt_add_tensor_to_tensor_set(struct nrt_tensor_set *set, const char *name,
                                             struct nrt_tensor *tensor)
{
    if (!set || !name || !tensor)
        return reject_null(__func__, !set ? "set" : !name ? "name" : "tensor");
    struct tensor_key key = make_tensor_key(name);
    struct set_entry *entry = find_entry(set, &key);
    if (!entry)
        entry = add_entry(set, &key);
    if (!entry)
        return report_out_of_memory(__func__);
    tensor->reference_count++;
    if (entry->tensor)
        release_tensor(entry->tensor);
    entry->tensor = tensor;
    return NRT_SUCCESS;
}

enum nrt_status nrt_get_tensor_from_tensor_set(struct nrt_tensor_set *set, const char *name,
                                               struct nrt_tensor **tensor)
{
    if (!set || !name || !tensor)
        return reject_null(__func__, !set ? "set" : !name ? "name" : "tensor");
    struct tensor_key key = make_tensor_key(name);
    *tensor = find_tensor(set, &key);
    return *tensor ? NRT_SUCCESS
                   : log_failure(__func__, NRT_FAILURE, "the set has no tensor named %s",
                                 make_display_name(name).text);
}
