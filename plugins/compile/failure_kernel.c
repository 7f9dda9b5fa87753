#include "failure_kernel.h"

#include "base/string_list.h"
#include "target/kernel.h"

#include <string.h>

constexpr int MAX_PRINTED_KERNELS = 3;

struct kernel_calls {
    struct nx_string_list descriptions; /* of the first MAX_PRINTED_KERNELS */
    size_t count;
};

static void add_call(struct nx_arena *arena, struct kernel_calls *calls,
                     const struct target_kernel *kernel, const struct hlo_instruction *call)
{
    if (calls->count++ >= MAX_PRINTED_KERNELS)
        return;
    const char *name_and_file =
        nx_format(arena, "%s (%s)", kernel->name ?: "without a name", kernel->path ?: "no file");
    NX_PUSH(arena, &calls->descriptions,
            nx_format(arena, "%s, called by %s", nx_make_printable(arena, name_and_file),
                      hlo_describe_instruction(arena, call)));
}

static const char *format_calls(struct nx_arena *arena, const char *prefix,
                                struct kernel_calls calls)
{
    size_t omitted_count = calls.count - calls.descriptions.count;
    return nx_format(arena, "%s %s%s", prefix, nx_join_strings(arena, calls.descriptions, "; "),
                     omitted_count ? nx_format(arena, "; and %zu more calls", omitted_count) : "");
}

static bool is_named_in(const char *message, const struct target_kernel *kernel)
{
    return message && ((kernel->name && strstr(message, kernel->name)) ||
                       (kernel->path && *kernel->path && strstr(message, kernel->path)));
}

const char *describe_failed_kernels(struct nx_arena *arena, const struct hlo_module *module,
                                    const struct hlo_instruction *site,
                                    const struct failure *failure)
{
    struct kernel_calls all = {0}, named = {0}, at_site = {0};
    for (size_t c = module->computations.count; c-- > 0;)
        for (size_t i = 0; i < module->computations.items[c]->instructions.count; i++) {
            const struct hlo_instruction *call =
                module->computations.items[c]->instructions.items[i];
            struct target_kernel kernel;
            if (!target_read_kernel(arena, call, &kernel))
                continue;
            add_call(arena, &all, &kernel, call);
            if (is_named_in(failure->message, &kernel))
                add_call(arena, &named, &kernel, call);
            if (call == site)
                add_call(arena, &at_site, &kernel, call);
        }
    if (at_site.count > 0 || named.count > 0)
        return format_calls(arena, "look in the NKI kernel", at_site.count > 0 ? at_site : named);
    if (all.count == 0 || (site && failure->topic != FAILURE_TOPIC_KERNEL))
        return nullptr;
    return format_calls(arena, "the cause may be in the NKI kernel", all);
}
