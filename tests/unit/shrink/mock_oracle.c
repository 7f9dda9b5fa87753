#include "mock_oracle.h"

#include "base/map.h"
#include "hlo/io.h"
#include "hlo/verify.h"

#include <string.h>

struct hlo_module *parse_module(const char *text)
{
    struct nx_error error;
    struct hlo_module *module = hlo_read_text(
        test_arena, (struct nx_bytes){(const uint8_t *)text, strlen(text)}, "m", &error);
    ck_assert_msg(module && hlo_verify_module(module, nullptr, &error), "%s", error.message);
    return module;
}

const struct hlo_instruction *find_instruction(const struct hlo_module *module, const char *name)
{
    for (size_t c = 0; c < module->computations.count; c++)
        for (size_t i = 0; i < module->computations.items[c]->instructions.count; i++)
            if (strcmp(module->computations.items[c]->instructions.items[i]->name, name) == 0)
                return module->computations.items[c]->instructions.items[i];
    return nullptr;
}

struct nx_string_list split_names(const char *list)
{
    return nx_split_string(test_arena, list, " ");
}

static bool has_loop(const struct hlo_module *module)
{
    for (size_t i = 0; i < module->entry->instructions.count; i++)
        if (module->entry->instructions.items[i]->opcode == HLO_WHILE)
            return true;
    return false;
}

static bool has_fault(const struct hlo_module *module, const struct fault *fault)
{
    for (size_t i = 0; i < fault->required.count; i++)
        if (!find_instruction(module, fault->required.items[i]))
            return false;
    const struct hlo_instruction *first = find_instruction(module, fault->required.items[0]);
    bool has_producer = !fault->producer;
    for (size_t k = 0; !has_producer && k < first->operand_count; k++)
        has_producer = strcmp(first->operands[k]->name, fault->producer) == 0;
    return has_producer &&
           (!fault->min_element_count ||
            (int64_t)hlo_count_elements(first->shape) >= fault->min_element_count) &&
           (!fault->inhibitor || !find_instruction(module, fault->inhibitor) ||
            find_instruction(module, fault->inhibitor_override)) &&
           (!fault->needs_loop || has_loop(module));
}

struct mock_oracle {
    struct fault fault;
    struct nx_map
        *seen; /* the plugin stores results, so only a new candidate counts as an attempt */
    size_t count;
};

static size_t find_first_failing(void *context, const struct shrink_candidate *candidates,
                                 size_t count)
{
    struct mock_oracle *mock = context;
    size_t first = count;
    for (size_t i = count; i-- > 0;) {
        void **slot =
            nx_map_get_slot(mock->seen, candidates[i].bytes.data, candidates[i].bytes.size);
        mock->count += !*slot;
        *slot = mock;
        struct nx_arena *scratch = nx_arena_new(test_arena);
        struct nx_error error;
        const struct hlo_module *module =
            hlo_read_binary(scratch, candidates[i].bytes, "candidate", &error);
        if (!module || !hlo_verify_module(module, nullptr, &error))
            ck_abort_msg("%s", error.message);
        first = has_fault(module, &mock->fault) ? i : first;
        nx_arena_free(scratch);
    }
    return first;
}

struct shrink_result shrink_with_fault(const struct hlo_module *module, struct fault fault)
{
    ck_assert(has_fault(module, &fault));
    struct nx_bytes before = hlo_write_binary(test_arena, module);
    struct mock_oracle mock = {fault, nx_map_new(test_arena), 0};
    struct shrink_oracle oracle = {find_first_failing, &mock,
                                   fault.batch_size ? fault.batch_size : 1, nullptr, nullptr};
    const struct hlo_module *reduced =
        shrink_module(test_arena, module, fault.reported_name, &oracle);
    ck_assert(has_fault(reduced, &fault));
    struct nx_bytes after = hlo_write_binary(test_arena, module);
    ck_assert(before.size == after.size && memcmp(before.data, after.data, after.size) == 0);
    return (struct shrink_result){reduced, mock.count, hlo_count_instructions(reduced)};
}
