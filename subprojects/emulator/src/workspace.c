/* Creates a workspace, and reads its configuration in the emulated processes. */
#include "base/file.h"
#include "internal.h"

#include <errno.h>
#include <unistd.h>

constexpr uint64_t MAX_CONFIG_BYTES = 16 << 20;

/* The configuration file is a sequence of NUL-terminated fields. It is not JSON, because paths and
 * flags need not be UTF-8. */
enum config_field {
    FIELD_TARGET,
    FIELD_LNC,
    FIELD_CORE_COUNT,
    FIELD_IS_STRICT,
    FIELD_CAPTURE_DIRECTORY, /* empty for none */
    FIELD_FIRST_FLAG,
};

bool emulator_resolve_config(struct nx_arena *arena, struct emulator_config config,
                             struct emulator_workspace *workspace, struct nx_error *error)
{
    struct engine_options *options = emulator_create_options(arena, nullptr, config.flags, error);
    if (!options)
        return false;
    const struct target_options *target = &engine_get_compile_options(options)->target;
    if (config.core_count == 0)
        config.core_count = emulator_get_chip_core_count(&target->target, target->lnc);
    if (config.core_count > EMULATOR_MAX_CORE_COUNT)
        return nx_fail(error, "--cores is %zu, but must be from 1 to %zu", config.core_count,
                       EMULATOR_MAX_CORE_COUNT);
    /* A program may change its environment, but not the emulated hardware. */
    NX_PUSH(arena, &config.flags, nx_format(arena, "--target=%s", target->target.name));
    NX_PUSH(arena, &config.flags, nx_format(arena, "--logical-nc-config=%d", target->lnc));
    *workspace = (struct emulator_workspace){nullptr, config, target->target, target->lnc};
    struct emulator_topology topology;
    return emulator_build_topology(arena, target, config.core_count, &topology, error);
}

/* Creates the directory `*path` if it is missing, and makes `*path` absolute. */
[[nodiscard]] static bool prepare_directory(struct nx_arena *arena, const char **path,
                                            struct nx_error *error)
{
    if (!nx_make_directories(*path, error))
        return false;
    char *absolute_path = access(*path, W_OK | X_OK) == 0 ? realpath(*path, nullptr) : nullptr;
    if (!absolute_path)
        return nx_fail_errno(error, errno, "cannot write in %s", nx_make_printable(arena, *path));
    nx_arena_own(arena, free, absolute_path);
    *path = absolute_path;
    return true;
}

[[nodiscard]] static bool write_config(struct nx_arena *arena,
                                       const struct emulator_workspace *workspace,
                                       struct nx_error *error)
{
    const struct emulator_config *config = &workspace->config;
    const char *fields[FIELD_FIRST_FLAG] = {
        [FIELD_TARGET] = workspace->target.name,
        [FIELD_LNC] = nx_format(arena, "%d", workspace->lnc),
        [FIELD_CORE_COUNT] = nx_format(arena, "%zu", config->core_count),
        [FIELD_IS_STRICT] = config->is_strict ? "1" : "0",
        [FIELD_CAPTURE_DIRECTORY] = config->capture_directory ? config->capture_directory : "",
    };
    struct nx_text text = nx_text_new(arena);
    for (size_t i = 0; i < FIELD_FIRST_FLAG; i++)
        nx_text_add_bytes(&text, fields[i], strlen(fields[i]) + 1);
    for (size_t i = 0; i < config->flags.count; i++)
        nx_text_add_bytes(&text, config->flags.items[i], strlen(config->flags.items[i]) + 1);
    return nx_file_write(arena, get_workspace_path(arena, workspace, CONFIG_FILE_NAME),
                         (struct nx_bytes){(const uint8_t *)text.data, text.size}, error);
}

[[nodiscard]] static bool read_config(struct nx_arena *arena, struct emulator_workspace *workspace,
                                      struct nx_error *error)
{
    const char *path = get_workspace_path(arena, workspace, CONFIG_FILE_NAME);
    struct nx_bytes contents;
    if (!nx_file_read(arena, path, MAX_CONFIG_BYTES, &contents, error))
        return false;
    struct nx_string_list fields = {};
    for (size_t offset = 0, length; offset < contents.size; offset += length + 1) {
        const char *field = (const char *)contents.data + offset;
        length = strnlen(field, contents.size - offset);
        NX_PUSH(arena, &fields, nx_strndup(arena, field, length));
    }
    size_t core_count =
        fields.count < FIELD_FIRST_FLAG ? 0 : strtoul(fields.items[FIELD_CORE_COUNT], nullptr, 10);
    if (core_count == 0 || core_count > EMULATOR_MAX_CORE_COUNT ||
        !target_find_by_name(fields.items[FIELD_TARGET], &workspace->target))
        return nx_fail(error, "%s is corrupt", nx_make_printable(arena, path));
    size_t flag_count = fields.count - FIELD_FIRST_FLAG;
    const char *capture_directory = fields.items[FIELD_CAPTURE_DIRECTORY];
    workspace->lnc = (int)strtol(fields.items[FIELD_LNC], nullptr, 10);
    workspace->config = (struct emulator_config){
        .flags = {fields.items + FIELD_FIRST_FLAG, flag_count, flag_count},
        .core_count = core_count,
        .is_strict = *fields.items[FIELD_IS_STRICT] == '1',
        .capture_directory = *capture_directory ? capture_directory : nullptr,
    };
    return true;
}

bool emulator_create_workspace(struct nx_arena *arena, const char *directory, const char *nxcc_path,
                               struct emulator_workspace *workspace, struct nx_error *error)
{
    workspace->directory = directory;
    const char **capture_directory = &workspace->config.capture_directory;
    if (!prepare_directory(arena, &workspace->directory, error) ||
        (*capture_directory && !prepare_directory(arena, capture_directory, error)) ||
        !write_config(arena, workspace, error) ||
        !nx_file_write(arena, get_workspace_path(arena, workspace, JOURNAL_FILE_NAME),
                       (struct nx_bytes){}, error) ||
        !emulator_map_peaks(arena, workspace, error) ||
        !nx_make_directories(get_workspace_path(arena, workspace, EMULATOR_PROGRAM_DIRECTORY),
                             error))
        return false;
    const char *link = get_workspace_path(arena, workspace, EMULATOR_COMPILER_PATH);
    return symlink(nxcc_path, link) == 0 ||
           nx_fail_errno(error, errno, "cannot create the symlink %s",
                         nx_make_printable(arena, link));
}

bool emulator_open_workspace(struct nx_arena *arena, struct emulator_workspace *workspace,
                             struct nx_error *error)
{
    const char *directory = get_variable(EMULATOR_WORKSPACE_VARIABLE);
    *workspace = (struct emulator_workspace){};
    if (!directory)
        return true;
    workspace->directory = nx_strdup(arena, directory);
    return read_config(arena, workspace, error) ||
           nx_set_hint(error, "the emulation that set " EMULATOR_WORKSPACE_VARIABLE
                              " may have ended: start the program with `nxcc emulate` again");
}
