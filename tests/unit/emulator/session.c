/* A session lasts as long as its process, so these tests create sessions only in children. */
#include "../unit.h"
#include "base/file.h"
#include "emulator/workspace.h"

#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

constexpr size_t CORE_COUNT = 4;

static int remove_entry(const char *path, const struct stat *, int, struct FTW *)
{
    return remove(path);
}

static void remove_directory(void *path)
{
    nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static struct emulator_workspace create_workspace()
{
    char *directory = nx_strdup(test_arena, "/tmp/nxcc-unit-XXXXXX");
    ck_assert_ptr_nonnull(mkdtemp(directory));
    nx_arena_own(test_arena, remove_directory, directory);
    struct emulator_config config = {.flags = nx_split_string(test_arena, "--target trn1", " "),
                                     .core_count = CORE_COUNT};
    struct emulator_workspace workspace;
    struct nx_error error;
    ck_assert(emulator_resolve_config(test_arena, config, &workspace, &error));
    ck_assert(emulator_create_workspace(test_arena, directory, "nxcc", &workspace, &error));
    return workspace;
}

/* Compiles a graph that depends on `index`, and allocates `index` + 1 KiB on core `index`. */
[[noreturn]] static void use_session_then_crash(struct emulator_session *session, size_t index)
{
    const char *text =
        nx_format(test_arena, "HloModule m ENTRY e { ROOT x = f32[%zu] parameter(0) }", index % 2);
    struct engine_site site = {"x", nullptr, "a.py:1"};
    struct engine_finding finding = {TARGET_WARNING, "rule", nullptr, "cause", nullptr, &site, 1};
    struct emulator_graph graph = {.name = "m", .model = {(const uint8_t *)text, strlen(text)}};
    struct nx_error error;
    if (emulator_compile(session, &graph, &error) &&
        engine_buffer_new(emulator_get_client(session), index, (index + 1) * 1024, &error)) {
        emulator_publish_peak_memory(session);
        emulator_report_finding(session, "m", &finding);
    }
    raise(SIGKILL);
    abort();
}

START_TEST(merges_records_of_forked_and_killed_processes)
{
    struct emulator_workspace workspace = create_workspace();
    struct nx_error error;
    const char partial_record[] = "\n{\"graph\":\"m\",\"dig";
    ck_assert(nx_file_write(
        test_arena, nx_format(test_arena, "%s/journal.jsonl", workspace.directory),
        (struct nx_bytes){(const uint8_t *)partial_record, strlen(partial_record)}, &error));
    pid_t child = fork();
    if (child == 0) {
        setenv(EMULATOR_WORKSPACE_VARIABLE, workspace.directory, true);
        setenv("NEURON_RT_VISIBLE_CORES", "1-3", true);
        struct emulator_session *session = emulator_get_session(&error);
        for (size_t i = 0; session && i < emulator_get_topology(session)->core_count; i++)
            if (fork() == 0)
                use_session_then_crash(session, i);
        while (wait(nullptr) > 0) {
        }
        _exit(0);
    }
    ck_assert_int_eq(waitpid(child, nullptr, 0), child);

    json_t *summary = emulator_read_summary(test_arena, &workspace, &error);
    ck_assert_ptr_nonnull(summary);
    ck_assert_str_eq(emulator_format_summary(test_arena, summary),
                     "a.py:1\n"
                     "  warning [rule]: cause\n"
                     "    in m\n"
                     "Peak memory, of 16.0 GiB on each core:\n"
                     "  core 0: 0 B\n"
                     "  core 1: 1.0 KiB\n"
                     "  core 2: 2.0 KiB\n"
                     "  core 3: 3.0 KiB\n"
                     "Emulated 2 graphs on trn1: 0 errors, 1 warning\n");
}
END_TEST

UNIT_TESTS(session, merges_records_of_forked_and_killed_processes)
