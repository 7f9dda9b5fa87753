/* A bump allocator of zeroed blocks, with a list of resources to release. */
#include "base/arena.h"

#include "base/list.h"
#include "base/number.h"
#include "base/text.h"

#include <setjmp.h>
#include <stdckdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* Under AddressSanitizer, a poisoned redzone after each block detects overruns. */
#ifndef __has_feature
#define __has_feature(feature) 0 /* NOLINT(bugprone-reserved-identifier) */
#endif
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
#include <sanitizer/asan_interface.h>
constexpr int REDZONE_BYTES = 16;
#else
#define ASAN_POISON_MEMORY_REGION(address, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(address, size) ((void)0)
constexpr int REDZONE_BYTES = 0;
#endif

constexpr int ALIGNMENT = 16;
constexpr int TENSOR_ALIGNMENT = 64;
constexpr int FIRST_CHUNK_BYTES = 4 << 10;
constexpr int MIN_MAPPED_BYTES = 256 << 10;
constexpr int HUGE_PAGE = 2 << 20;

struct chunk {
    struct chunk *next;
    alignas(ALIGNMENT) char bytes[];
};

struct resource {
    struct resource *next;
    void (*release)(void *);
    void *value;
};

struct nx_arena {
    char *next;
    size_t free_bytes, chunk_size;
    struct chunk *chunks;
    struct resource *resources;
    struct nx_arena *children, *sibling, **link;
};

struct guard {
    jmp_buf handler;
    struct nx_arena *volatile arena;
    volatile bool has_failed_allocation; /* so that an error of the function is of that kind */
};

struct mapping {
    void *address;
    size_t size;
};

static thread_local struct guard *innermost_guard;
static thread_local size_t failed_allocation_bytes;

[[noreturn]] static void raise_out_of_memory(size_t bytes)
{
    if (!innermost_guard)
        abort(); /* a bug in the caller: no guard can return the error */
    failed_allocation_bytes = bytes;
    longjmp(innermost_guard->handler, 1);
}

struct nx_arena *nx_guard_and_retain(nx_guarded_function *function, void *context,
                                     struct nx_error *error)
{
    struct guard guard, *outer = innermost_guard;
    volatile bool succeeded = false;
    guard.arena = nullptr;
    guard.has_failed_allocation = false;
    innermost_guard = &guard;
    if (setjmp(guard.handler) == 0) {
        guard.arena = nx_arena_new(nullptr);
        succeeded = function(guard.arena, context, error);
    } else {
        nx_fail(error, "out of memory: another %s was refused",
                nx_format_size(failed_allocation_bytes).text);
        nx_set_hint(error, "free some memory, raise `ulimit -v`, or use a larger machine");
        guard.has_failed_allocation = true;
    }
    innermost_guard = outer;
    if (succeeded)
        return guard.arena;
    if (guard.has_failed_allocation)
        error->kind = NX_ERROR_OUT_OF_MEMORY;
    nx_arena_free(guard.arena);
    return nullptr;
}

bool nx_run_guarded(nx_guarded_function *function, void *context, struct nx_error *error)
{
    struct nx_arena *arena = nx_guard_and_retain(function, context, error);
    bool succeeded = arena != nullptr;
    nx_arena_free(arena);
    return succeeded;
}

struct nx_arena *nx_arena_new(struct nx_arena *parent)
{
    struct nx_arena *arena = calloc(1, sizeof *arena);
    if (!arena)
        raise_out_of_memory(sizeof *arena);
    arena->chunk_size = FIRST_CHUNK_BYTES;
    if (parent) {
        arena->sibling = parent->children;
        if (arena->sibling)
            arena->sibling->link = &arena->sibling;
        arena->link = &parent->children;
        parent->children = arena;
    }
    return arena;
}

struct nx_arena *nx_arena_new_scratch(void)
{
    return nx_arena_new(innermost_guard ? innermost_guard->arena : nullptr);
}

void nx_arena_free(struct nx_arena *arena)
{
    if (!arena)
        return;
    for (struct nx_arena *child = arena->children, *next; child; child = next) {
        next = child->sibling;
        nx_arena_free(child);
    }
    for (struct resource *resource = arena->resources; resource; resource = resource->next)
        resource->release(resource->value);
    for (struct chunk *chunk = arena->chunks, *next; chunk; chunk = next) {
        next = chunk->next;
        free(chunk);
    }
    if (arena->link) {
        *arena->link = arena->sibling;
        if (arena->sibling)
            arena->sibling->link = arena->link;
    }
    free(arena);
}

/* Filling an arena of many megabytes costs more in page faults than in anything else. */
static struct chunk *allocate_huge_chunk(void)
{
    struct chunk *chunk = aligned_alloc(HUGE_PAGE, HUGE_PAGE);
    if (chunk)
        madvise(chunk, HUGE_PAGE, MADV_HUGEPAGE);
    return chunk;
}

static char *add_chunk(struct nx_arena *arena, size_t size, bool zeroed)
{
    size_t total_bytes = sizeof(struct chunk) + size;
    struct chunk *chunk = zeroed                     ? calloc(1, total_bytes)
                          : total_bytes == HUGE_PAGE ? allocate_huge_chunk()
                                                     : malloc(total_bytes);
    if (!chunk)
        return nullptr;
    chunk->next = arena->chunks;
    arena->chunks = chunk;
    ASAN_POISON_MEMORY_REGION(chunk->bytes, size);
    return chunk->bytes;
}

/* Returns null if a new chunk is needed and cannot be allocated. */
[[nodiscard]] static inline void *allocate_bytes(struct nx_arena *arena, size_t bytes)
{
    size_t padded_bytes = nx_round_up(NX_MAX(bytes, 1) + REDZONE_BYTES, ALIGNMENT);

    if (padded_bytes > arena->free_bytes && padded_bytes > arena->chunk_size / 2) {
        char *dedicated_chunk = add_chunk(arena, padded_bytes, true);
        if (dedicated_chunk)
            ASAN_UNPOISON_MEMORY_REGION(dedicated_chunk, bytes);
        return dedicated_chunk;
    }
    /* Pieces are zeroed one by one, so the unused end of a chunk costs no page faults. */
    if (padded_bytes > arena->free_bytes) {
        char *chunk = add_chunk(arena, arena->chunk_size, false);
        if (!chunk)
            return nullptr;
        arena->next = chunk;
        arena->free_bytes = arena->chunk_size;
        arena->chunk_size = NX_MIN(2 * arena->chunk_size, HUGE_PAGE - sizeof(struct chunk));
    }
    char *block = arena->next;
    arena->next += padded_bytes;
    arena->free_bytes -= padded_bytes;
    ASAN_UNPOISON_MEMORY_REGION(block, bytes);
    return memset(block, 0, bytes);
}

void *nx_alloc(struct nx_arena *arena, size_t count, size_t size)
{
    size_t bytes;
    if (ckd_mul(&bytes, count, size) || bytes > SIZE_MAX / 2)
        raise_out_of_memory(SIZE_MAX);
    void *memory = allocate_bytes(arena, bytes);
    if (!memory)
        raise_out_of_memory(bytes);
    return memory;
}

void nx_arena_own(struct nx_arena *arena, void (*release)(void *), void *resource)
{
    struct resource *entry = allocate_bytes(arena, sizeof *entry);
    if (!entry) {
        release(resource);
        raise_out_of_memory(sizeof *entry);
    }
    *entry = (struct resource){arena->resources, release, resource};
    arena->resources = entry;
}

static void *align_up(char *address, size_t alignment)
{
    return address + (-(uintptr_t)address & (alignment - 1));
}

static void release_mapping(void *resource)
{
    struct mapping *mapping = resource;
    if (mapping->address)
        munmap(mapping->address, mapping->size);
}

void *nx_try_alloc(struct nx_arena *arena, size_t bytes)
{
    if (bytes < MIN_MAPPED_BYTES)
        return align_up(nx_alloc(arena, bytes + TENSOR_ALIGNMENT - ALIGNMENT, 1), TENSOR_ALIGNMENT);
    if (bytes > SIZE_MAX / 2)
        return nullptr;

    struct mapping *mapping = NX_NEW(arena, struct mapping, 1);
    nx_arena_own(arena, release_mapping, mapping);
    size_t size = bytes >= HUGE_PAGE ? bytes + HUGE_PAGE : bytes;
    char *address = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (address == MAP_FAILED) {
        if (innermost_guard)
            innermost_guard->has_failed_allocation = true;
        return nullptr;
    }
    *mapping = (struct mapping){address, size};
    if (bytes < HUGE_PAGE)
        return address;
    /* Huge pages spare page faults and TLB misses. It is only advice, so failure is harmless. */
    address = align_up(address, HUGE_PAGE);
    madvise(address, bytes, MADV_HUGEPAGE);
    return address;
}

void *nx_copy_array(struct nx_arena *arena, const void *items, size_t count, size_t size)
{
    void *copy = nx_alloc(arena, count, size);
    if (count && size)
        memcpy(copy, items, count * size);
    return copy;
}

char *nx_strndup(struct nx_arena *arena, const char *text, size_t length)
{
    char *copy = nx_alloc(arena, length + 1, 1);
    if (length)
        memcpy(copy, text, length);
    return copy;
}

char *nx_strdup(struct nx_arena *arena, const char *text)
{
    return nx_strndup(arena, text, strlen(text));
}

void *nx_list_grow(struct nx_arena *arena, void *items, size_t *capacity, size_t item_size)
{
    size_t larger = NX_MAX(2 * *capacity, 4);
    void *grown = nx_alloc(arena, larger, item_size);
    if (*capacity)
        memcpy(grown, items, *capacity * item_size);
    *capacity = larger;
    return grown;
}
