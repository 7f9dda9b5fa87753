#include "hlo/lookup.h"

#include "base/text.h"

#include <string.h>

constexpr int MAX_DESCRIBED_MATCHES = 6;

static struct hlo_matches collect_matches(struct nx_arena *arena, const struct hlo_module *module,
                                          const char *name, bool is_qualified)
{
    struct hlo_matches matches = {0};
    for (size_t c = module->computations.count; c-- > 0;) {
        struct hlo_computation *computation = module->computations.items[c];
        size_t prefix_length = is_qualified ? strlen(computation->name) + 1 : 0;
        if (is_qualified &&
            !(nx_starts_with(name, computation->name) && name[prefix_length - 1] == '/'))
            continue;
        for (size_t i = 0; i < computation->instructions.count; i++)
            if (strcmp(computation->instructions.items[i]->name, name + prefix_length) == 0)
                NX_PUSH(arena, &matches,
                        (struct hlo_match){computation, computation->instructions.items[i]});
    }
    return matches;
}

struct hlo_matches hlo_find_instructions(struct nx_arena *arena, const struct hlo_module *module,
                                         const char *name)
{
    struct hlo_matches matches = collect_matches(arena, module, name, false);
    return matches.count > 0 ? matches : collect_matches(arena, module, name, true);
}

const char *hlo_describe_matches(struct nx_arena *arena, struct hlo_matches matches)
{
    struct nx_text text = nx_text_new(arena);
    for (size_t i = 0; i < matches.count && i < MAX_DESCRIBED_MATCHES; i++) {
        const struct hlo_instruction *instruction = matches.items[i].instruction;
        nx_text_printf(&text, "%s%s/%s", i ? ", " : "", matches.items[i].computation->name,
                       instruction->name);
        if (instruction->origin->source)
            nx_text_printf(&text, " at %s", instruction->origin->source);
    }
    if (matches.count > MAX_DESCRIBED_MATCHES)
        nx_text_printf(&text, " and %zu more", matches.count - MAX_DESCRIBED_MATCHES);
    return nx_make_printable(arena, text.data);
}
