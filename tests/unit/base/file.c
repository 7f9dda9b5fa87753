#include "base/file.h"
#include "../unit.h"

#include <dirent.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static struct nx_error error;

static int remove_entry(const char *path, const struct stat *, int, struct FTW *)
{
    return remove(path);
}

static void remove_tree(void *path)
{
    nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void enter_empty_directory(void)
{
    char *path = nx_strdup(test_arena, "/tmp/nxcc-unit-XXXXXX");
    ck_assert(mkdtemp(path) && chdir(path) == 0);
    nx_arena_own(test_arena, remove_tree, path);
}

static bool write_text(const char *path, const char *text)
{
    return nx_file_write(test_arena, path, (struct nx_bytes){(const uint8_t *)text, strlen(text)},
                         &error);
}

static const char *read_text(const char *path)
{
    struct nx_bytes bytes;
    ck_assert(nx_file_read(test_arena, path, 100, &bytes, &error));
    return nx_strndup(test_arena, (const char *)bytes.data, bytes.size);
}

static int count_entries(void)
{
    int count = 0;
    DIR *directory = opendir(".");
    while (readdir(directory))
        count++;
    closedir(directory);
    return count - 2;
}

START_TEST(an_uncommitted_output_changes_nothing)
{
    enter_empty_directory();
    ck_assert(write_text("out", "old"));
    struct nx_arena *arena = nx_arena_new(test_arena);
    ck_assert(nx_output_write(nx_output_open(arena, "out", &error), "new", 3, &error));
    ck_assert_str_eq(read_text("out"), "old");
    nx_arena_free(arena);
    ck_assert_str_eq(read_text("out"), "old");
    ck_assert_int_eq(count_entries(), 1);
}
END_TEST

START_TEST(replacing_keeps_links_and_modes)
{
    enter_empty_directory();
    ck_assert(symlink("real", "link") == 0 && write_text("link", "one") &&
              chmod("real", 0640) == 0);
    ck_assert(write_text("link", "two"));
    struct stat status;
    ck_assert(lstat("link", &status) == 0 && S_ISLNK(status.st_mode));
    ck_assert(stat("real", &status) == 0 && (status.st_mode & 0777) == 0640);
    ck_assert_str_eq(read_text("real"), "two");
    ck_assert_int_eq(count_entries(), 2);
}
END_TEST

START_TEST(a_file_without_a_name_is_written_in_place)
{
    enter_empty_directory();
    ck_assert(write_text("gone", "longer"));
    FILE *file = fopen("gone", "r");
    ck_assert(file && unlink("gone") == 0);
    const char *path = nx_format(test_arena, "/dev/fd/%d", fileno(file));
    ck_assert(write_text(path, "new"));
    ck_assert_str_eq(read_text(path), "new");
    ck_assert_int_eq(count_entries(), 0);
    fclose(file);
}
END_TEST

START_TEST(failures_name_the_path_and_the_cause)
{
    enter_empty_directory();
    ck_assert(!write_text("missing/out", ""));
    ck_assert_str_eq(error.message, "cannot write missing/out: No such file or directory");
    ck_assert(!write_text("/dev/full", "x"));
    ck_assert_str_eq(error.message, "cannot write /dev/full: No space left on device");
    ck_assert(nx_make_directories("a/b/", &error) && write_text("a/b/file", "text"));
    ck_assert(!nx_make_directories("a/b/file/c", &error));
    ck_assert_str_eq(error.message, "cannot create the directory a/b/file/c: Not a directory");
}
END_TEST

START_TEST(reading_stops_at_the_limit)
{
    enter_empty_directory();
    struct nx_bytes bytes;
    ck_assert(write_text("file", "12345") && nx_file_read(test_arena, "file", 5, &bytes, &error));
    ck_assert(!nx_file_read(test_arena, "file", 4, &bytes, &error));
    ck_assert(!nx_file_read(test_arena, "/dev/zero", 1 << 20, &bytes, &error));
    ck_assert_str_eq(error.message, "/dev/zero is larger than the limit of 1.0 MiB");
}
END_TEST

UNIT_TESTS(file, an_uncommitted_output_changes_nothing, replacing_keeps_links_and_modes,
           a_file_without_a_name_is_written_in_place, failures_name_the_path_and_the_cause,
           reading_stops_at_the_limit)
