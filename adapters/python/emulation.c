/* The workspace of nxcc.emulate(). */
#include "bridge.h"
#include "emulator/workspace.h"

struct emulation_start {
    const char *directory, *nxcc_path, *adapter_directory;
    PyObject *flags;
    struct emulator_config config;
};

/* Returns a JSON string with one code point for each byte of `bytes`. */
static json_t *bytes_to_json(struct nx_arena *arena, const char *bytes)
{
    struct nx_text text = nx_text_new(arena);
    for (const uint8_t *byte = (const uint8_t *)bytes; *byte; byte++)
        if (*byte < 0x80)
            nx_text_add_bytes(&text, byte, 1);
        else
            nx_text_printf(&text, "%c%c", 0xC0 | *byte >> 6, 0x80 | (*byte & 0x3F));
    return json_string(text.data);
}

static json_t *start_emulation(struct nx_arena *arena, const void *context, struct nx_error *error)
{
    const struct emulation_start *start = context;
    struct emulator_config config = start->config;
    for (ssize_t i = 0; i < PyList_Size(start->flags); i++)
        NX_PUSH(arena, &config.flags, PyBytes_AsString(PyList_GetItem(start->flags, i)));
    struct emulator_workspace workspace;
    struct nx_string_list variables = {};
    if (!emulator_resolve_config(arena, config, &workspace, error) ||
        !emulator_create_workspace(arena, start->directory, start->nxcc_path, &workspace, error) ||
        !emulator_build_environment(arena, &workspace, start->adapter_directory, &variables, error))
        return nullptr;
    json_t *settings = nx_json_own(arena, json_array());
    for (size_t i = 0; i < variables.count; i++)
        json_array_append_new(settings, bytes_to_json(arena, variables.items[i]));
    return json_incref(settings);
}

PyObject *nxcc_start_emulation(const char *directory, const char *nxcc_path,
                               const char *adapter_directory, PyObject *flags, size_t core_count,
                               bool is_strict, const char *capture_directory)
{
    struct emulation_start start = {
        .directory = directory,
        .nxcc_path = nxcc_path,
        .adapter_directory = adapter_directory,
        .flags = flags,
        .config = {.core_count = core_count,
                   .is_strict = is_strict,
                   .capture_directory = capture_directory},
    };
    return bridge_call_json_function(start_emulation, &start);
}

static json_t *summarize_emulation(struct nx_arena *arena, const void *, struct nx_error *error)
{
    struct emulator_workspace workspace;
    if (!emulator_open_workspace(arena, &workspace, error))
        return nullptr;
    if (!workspace.directory) {
        nx_fail(error, "no emulation is active: " EMULATOR_WORKSPACE_VARIABLE " is not set");
        return nullptr;
    }
    json_t *summary = emulator_read_summary(arena, &workspace, error);
    return summary ? json_pack("{sO ss}", "summary", summary, "text",
                               emulator_format_summary(arena, summary))
                   : nullptr;
}

PyObject *nxcc_summarize_emulation()
{
    return bridge_call_json_function(summarize_emulation, nullptr);
}
