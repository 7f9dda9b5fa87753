#include "common/path_journal.h"

#include "../unit.h"

#include <string.h>

static struct path_journal *create_journal(void)
{
    return NX_NEW(test_arena, struct path_journal, 1);
}

START_TEST(corrupt_entries_are_skipped)
{
    struct path_journal *journal = create_journal();
    ck_assert(journal_append(journal, (struct journal_entry){JOURNAL_TEMPORARY, "/home/work", ""}));
    ck_assert(journal_append(journal, (struct journal_entry){JOURNAL_INPUT, "/input", "input"}));
    ck_assert(journal_append(journal, (struct journal_entry){JOURNAL_TEMPORARY, "/valid", ""}));
    *(char *)memmem(journal->bytes, 100, "/work", 5) = '\0';

    struct journal_entry entry;
    size_t cursor = 0;
    ck_assert(journal_read_next(journal, JOURNAL_TEMPORARY, &cursor, &entry));
    ck_assert_str_eq(entry.path, "/valid");
    ck_assert(!journal_read_next(journal, JOURNAL_TEMPORARY, &cursor, &entry));

    memset(journal, 0xff, sizeof *journal);
    cursor = 0;
    ck_assert(!journal_read_next(journal, JOURNAL_TEMPORARY, &cursor, &entry));
}
END_TEST

START_TEST(full_journal_retains_its_entries)
{
    struct path_journal *journal = create_journal();
    struct journal_entry entry = {JOURNAL_OUTPUT, "/an/output", "output"};
    size_t added_count = 0, found_count = 0;
    while (journal_append(journal, entry))
        added_count++;
    for (size_t cursor = 0; journal_read_next(journal, JOURNAL_OUTPUT, &cursor, &entry);)
        found_count++;
    ck_assert_uint_gt(added_count, 10000);
    ck_assert_uint_eq(found_count, added_count);
}
END_TEST

UNIT_TESTS(journal, corrupt_entries_are_skipped, full_journal_retains_its_entries)
