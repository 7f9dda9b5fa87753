/* Runs a fuzz target once on each file of a directory, without libFuzzer. */
#include "fuzz.h"

#include "base/file.h"

#include <glob.h>
#include <stdio.h>
#include <unistd.h>

constexpr int MAX_CASE_BYTES = 1 << 20;

[[nodiscard]] static bool replay_file(struct nx_arena *arena, void *path, struct nx_error *error)
{
    struct nx_bytes bytes;
    if (!nx_file_read(arena, path, MAX_CASE_BYTES, &bytes, error))
        return false;
    /* Copy the bytes: AddressSanitizer does not detect reads past the end of a file mapping. */
    LLVMFuzzerTestOneInput(nx_copy_array(arena, bytes.data, bytes.size, 1), bytes.size);
    return true;
}

int main(int argc, char **argv)
{
    glob_t cases;
    if (argc != 2 || chdir(argv[1]) != 0 || glob("*", 0, nullptr, &cases) != 0) {
        fprintf(stderr, "usage: %s DIRECTORY, which must hold at least one case\n", argv[0]);
        return 2;
    }
    int status = 0;
    for (size_t i = 0; i < cases.gl_pathc; i++) {
        fprintf(stderr, "%s\n", cases.gl_pathv[i]);
        struct nx_error error;
        if (!nx_run_guarded(replay_file, cases.gl_pathv[i], &error)) {
            fprintf(stderr, "%s\n", error.message);
            status = 1;
        }
    }
    globfree(&cases);
    return status;
}
