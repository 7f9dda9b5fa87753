#include "diagnosis/trace.h"

#include "base/isolate.h"
#include "base/number.h"
#include "diagnosis/symbols.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

constexpr int SYMBOLIZE_TIMEOUT_MS = 10000;
constexpr int MAX_STACK_FAULT_DISTANCE = 64 << 10;
constexpr int NULL_PAGE_SIZE = 4096;

struct region {
    uintptr_t start, end;
    uintptr_t module_start;
    bool writable;
    const char *path; /* or empty */
};

struct regions {
    struct region *items;
    size_t count, capacity;
};

struct stack {
    const char *maps;
    const uintptr_t *frames;
    size_t count;
};

/* A line is "START-END PERMISSIONS OFFSET DEVICE INODE PATH". */
static struct regions read_regions(struct nx_arena *arena, const char *maps)
{
    struct regions regions = {0};
    struct region module = {.path = ""};
    char *rest = nx_strdup(arena, maps);
    for (char *line; (line = strsep(&rest, "\n"));) {
        char *fields[5];
        for (size_t i = 0; i < NX_COUNT(fields); i++)
            fields[i] = strsep(&line, " ");
        if (!line || !strchr(fields[0], '-'))
            continue;
        struct region region = {
            .start = strtoull(fields[0], nullptr, 16),
            .end = strtoull(strchr(fields[0], '-') + 1, nullptr, 16),
            .writable = strchr(fields[1], 'w') != nullptr,
            .path = line + strspn(line, " "),
        };
        if (*region.path && strcmp(region.path, module.path) != 0)
            module = region;
        region.module_start = module.start;
        NX_PUSH(arena, &regions, region);
    }
    return regions;
}

static const struct region *find_region(const struct regions *regions, uintptr_t address)
{
    for (size_t i = 0; i < regions->count; i++)
        if (address >= regions->items[i].start && address < regions->items[i].end)
            return &regions->items[i];
    return nullptr;
}

static bool is_stack_overflow(const struct fault_record *fault, const struct regions *regions)
{
    const struct region *stack = find_region(regions, fault->stack_pointer);
    if (!fault->stack_pointer || !regions->count)
        return false;
    return !stack || !stack->writable ||
           fault->stack_pointer - fault->address < MAX_STACK_FAULT_DISTANCE;
}

static const char *describe_segv(struct nx_arena *arena, const struct fault_record *fault,
                                 const struct regions *regions)
{
    if (is_stack_overflow(fault, regions))
        return "stack overflow";
    if (fault->code == SI_KERNEL)
        return "invalid memory access";
    const char *description = fault->address == fault->frames[0] ? "call through an invalid pointer"
                              : fault->address < NULL_PAGE_SIZE  ? "null pointer access"
                              : fault->code == SEGV_ACCERR       ? "forbidden memory access"
                                                                 : "access to unmapped memory";
    return nx_format(arena, "%s at 0x%" PRIxPTR, description, fault->address);
}

static const char *describe_fault(struct nx_arena *arena, const struct fault_record *fault,
                                  const struct regions *regions, pid_t worker)
{
    if (fault->code <= 0 && fault->sender == worker)
        return "raised by the command itself";
    if (fault->code <= 0)
        return nx_format(arena, "sent by process %d", fault->sender);
    if (fault->signal == SIGSEGV)
        return describe_segv(arena, fault, regions);
    if (fault->signal == SIGBUS && fault->code == BUS_ADRERR)
        return "a mapped file was truncated, or could not be read or written";
    if (fault->signal == SIGFPE && fault->code == FPE_INTDIV)
        return "integer division by zero, or overflow in one";
    return nullptr;
}

static void symbolize_stack(void *context, size_t, void *result)
{
    const struct stack *stack = context;
    symbols_find(stack->maps, stack->frames, stack->count, result);
}

static void add_frames(struct nx_arena *arena, struct stack *stack, const struct regions *regions,
                       struct trace *trace)
{
    struct isolation_config isolation = {symbolize_stack, stack, 1, sizeof(struct symbols),
                                         SYMBOLIZE_TIMEOUT_MS};
    const struct isolated_result *job = run_isolated(arena, &isolation);
    const struct symbols *symbols = job->result;
    size_t next = 0, symbol_count = job->termination == ISOLATED_RETURNED ? symbols->count : 0;
    for (size_t i = 0; i < stack->count; i++) {
        const struct region *region = find_region(regions, stack->frames[i]);
        struct frame frame = {.offset = stack->frames[i]};
        if (region && *region->path)
            frame = (struct frame){.module = region->path,
                                   .offset = frame.offset - region->module_start};
        if (next == symbol_count || symbols->items[next].frame != i)
            NX_PUSH(arena, &trace->frames, frame);
        for (; next < symbol_count && symbols->items[next].frame == i; next++) {
            frame.function = LOAD_STRING(arena, symbols->items[next].function);
            frame.file = LOAD_STRING(arena, symbols->items[next].file);
            frame.line = symbols->items[next].line;
            frame.inlined = symbols->items[next].inlined;
            NX_PUSH(arena, &trace->frames, frame);
        }
    }
}

struct trace trace_read(struct nx_arena *arena, const struct fault_record *fault, pid_t worker)
{
    const char *maps = LOAD_STRING(arena, fault->maps);
    struct stack stack = {maps ? maps : "", fault->frames,
                          NX_MIN(fault->frame_count, MAX_FRAME_COUNT)};
    struct regions regions = read_regions(arena, stack.maps);
    struct trace trace = {
        .cause = describe_fault(arena, fault, &regions, worker),
        .is_external_signal = fault->code <= 0 && fault->sender != worker,
        .in_main_thread = fault->in_main_thread,
    };
    add_frames(arena, &stack, &regions, &trace);
    return trace;
}
