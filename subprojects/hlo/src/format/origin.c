/* Builds origins from the metadata and the stack frame table that a reader parsed. */
#include "hlo/op_name.h"
#include "hlo/reading.h"

#include <inttypes.h>
#include <string.h>

/* Many locations may share one name, so a longer name is truncated to its last bytes. */
constexpr int MAX_NAME_LENGTH = 512;

static const char *copy_optional_string(struct nx_arena *arena, struct nx_bytes text)
{
    if (text.size == 0 || text.data[0] == '\0')
        return nullptr;
    return nx_strndup(arena, (const char *)text.data, text.size);
}

const char *hlo_copy_location_name(struct nx_arena *arena, struct nx_bytes name)
{
    if (name.size > MAX_NAME_LENGTH)
        name = (struct nx_bytes){name.data + name.size - MAX_NAME_LENGTH, MAX_NAME_LENGTH};
    return copy_optional_string(arena, name);
}

void hlo_set_thread(struct nx_arena *arena, struct hlo_computation *computation,
                    struct nx_bytes name)
{
    const char *thread = copy_optional_string(arena, name);
    computation->thread = thread && strcmp(thread, "main") != 0 ? thread : nullptr;
}

static bool is_valid_id(int64_t id, size_t count)
{
    return id >= 1 && (uint64_t)id <= count;
}

void hlo_add_location(struct nx_arena *scratch, struct hlo_frames *frames, int64_t file_id,
                      int64_t function_id, struct hlo_location location)
{
    if (is_valid_id(file_id, frames->files.count))
        location.file = frames->files.items[file_id - 1];
    if (is_valid_id(function_id, frames->functions.count))
        location.function = frames->functions.items[function_id - 1];
    NX_PUSH(scratch, &frames->locations, location);
}

/* A parent must precede its children, so a stack cannot contain a cycle. */
void hlo_add_frame(struct nx_arena *arena, struct hlo_frames *frames, int64_t location_id,
                   int64_t parent_id)
{
    struct hlo_frame *frame = nullptr;
    if (is_valid_id(location_id, frames->locations.count) &&
        frames->locations.items[location_id - 1].file) {
        frame = NX_NEW(arena, struct hlo_frame, 1);
        frame->location = frames->locations.items[location_id - 1];
        if (is_valid_id(parent_id, frames->frames.count))
            frame->parent = frames->frames.items[parent_id - 1].frame;
    }
    NX_PUSH(arena, &frames->frames, (struct hlo_frame_entry){frame, nullptr});
}

static const char *format_source(struct nx_arena *arena, const struct hlo_location *location)
{
    return location->line > 0 ? nx_format(arena, "%s:%" PRId64, location->file, location->line)
                              : location->file;
}

const struct hlo_origin *hlo_metadata_to_origin(struct nx_arena *arena, struct hlo_frames *frames,
                                                const struct hlo_metadata *metadata)
{
    struct hlo_origin *origin = NX_NEW(arena, struct hlo_origin, 1);
    origin->op_type = copy_optional_string(arena, metadata->op_type);
    origin->op_name = copy_optional_string(arena, metadata->op_name);

    struct hlo_frame explicit_frame = {0};
    if (is_valid_id(metadata->frame_id, frames->frames.count)) {
        struct hlo_frame_entry *entry = &frames->frames.items[metadata->frame_id - 1];
        if (entry->frame && !entry->source)
            entry->source = format_source(arena, &entry->frame->location);
        explicit_frame.parent = entry->frame;
        origin->source = entry->source;
    }
    const char *file = hlo_copy_location_name(arena, metadata->file);
    if (file) {
        explicit_frame.location = metadata->location;
        explicit_frame.location.file = file;
        origin->source = format_source(arena, &explicit_frame.location);
    }
    if (origin->source)
        origin->explicit_frame = nx_copy_array(arena, &explicit_frame, 1, sizeof explicit_frame);
    return origin;
}

static const struct hlo_frame inherited_marker;

bool hlo_has_explicit_source(const struct hlo_origin *origin)
{
    return origin->source && origin->explicit_frame != &inherited_marker;
}

const struct hlo_origin *hlo_inherit_source(struct nx_arena *arena, const struct hlo_origin *origin,
                                            const struct hlo_origin *caller)
{
    if (hlo_has_explicit_source(origin) || !caller->source || origin->source == caller->source)
        return origin;
    struct hlo_origin *copy = nx_copy_array(arena, origin, 1, sizeof *origin);
    copy->source = caller->source;
    copy->explicit_frame = &inherited_marker;
    return copy;
}

/* Visits callers before callees, so a source propagates through any number of calls. */
void hlo_propagate_source_locations(struct hlo_module *module)
{
    const struct hlo_origin **callers =
        NX_NEW(module->arena, const struct hlo_origin *, module->computations.count);
    for (size_t c = module->computations.count; c-- > 0;) {
        const struct hlo_computation *computation = module->computations.items[c];
        for (size_t i = 0; i < computation->instructions.count; i++) {
            struct hlo_instruction *instruction = computation->instructions.items[i];
            if (callers[c] && instruction->opcode != HLO_PARAMETER)
                instruction->origin =
                    hlo_inherit_source(module->arena, instruction->origin, callers[c]);
            for (size_t k = 0; instruction->origin->source && k < instruction->callee_count; k++)
                if (!callers[instruction->callees[k]->index])
                    callers[instruction->callees[k]->index] = instruction->origin;
        }
    }
}
