/* OOM classification and limits, on mock /proc and cgroup files. */
#include "base/process_memory.h"

#include "../unit.h"
#include "base/file.h"
#include "base/machine.h"
#include "diagnosis/diagnosis.h"

#include <libgen.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

static char *root;

static void remove_root(void *journal)
{
    journal_commit_or_roll_back(journal, false);
}

static void write_file(const char *name, const char *text)
{
    struct nx_error error;
    char *path = nx_format(test_arena, "%s/%s", root, name);
    struct nx_bytes bytes = {(const uint8_t *)text, strlen(text)};
    ck_assert(nx_make_directories(dirname(nx_strdup(test_arena, path)), &error));
    ck_assert(nx_file_write(test_arena, path, bytes, &error));
}

static void create_mock_root(const char *cgroups)
{
    root = mkdtemp(nx_strdup(test_arena, P_tmpdir "/nxcc-test-XXXXXX"));
    ck_assert_ptr_nonnull(root);
    struct path_journal *journal = NX_NEW(test_arena, struct path_journal, 1);
    ck_assert(journal_append(journal, (struct journal_entry){JOURNAL_TEMPORARY, root, ""}));
    nx_arena_own(test_arena, remove_root, journal);
    write_file("proc/self/cgroup", cgroups);
    write_file("proc/meminfo", "MemTotal:        1048576 kB\n");
}

static const char *diagnose_kill(struct oom_counter counter)
{
    struct flags_command_line line = {.command = "compile"};
    struct invocation invocation = {.line = &line, .program = "nxcc"};
    struct findings findings = {.invocation = &invocation, .exit_info = {.signal = SIGKILL}};
    findings.termination = classify_termination(&findings.exit_info);
    findings.oom_class = oom_counter_finish(&counter);
    findings.counter = counter;
    return format_diagnosis(test_arena, &findings, DIAGNOSIS_BRIEF);
}

static void expect_counter(const char *file, const char *other_lines, const char *kind)
{
    write_file(file, nx_format(test_arena, "%soom_kill 4\n", other_lines));
    struct oom_counter counter = oom_counter_start(test_arena, root);
    ck_assert_str_eq(counter.kind, kind);
    ck_assert_ptr_nonnull(strstr(diagnose_kill(counter), "no OOM seen"));
    ck_assert_ptr_null(strstr(diagnose_kill(counter), "smaller"));

    write_file(file, nx_format(test_arena, "%soom_kill 5\n", other_lines));
    const char *facts[] = {"insufficient system memory", "from 4 to 5", file, "smaller"};
    for (size_t i = 0; i < NX_COUNT(facts); i++)
        ck_assert_ptr_nonnull(strstr(diagnose_kill(counter), facts[i]));
}

static void expect_limit(uint64_t user_limit, uint64_t bytes, const char *source)
{
    struct memory_limit limit = memory_get_effective_limit(test_arena, root, user_limit);
    ck_assert_uint_eq(limit.bytes, bytes);
    ck_assert_str_eq(limit.source, source);
}

START_TEST(reads_cgroup_v2)
{
    create_mock_root("0::/farm/job\n");
    expect_counter("sys/fs/cgroup/farm/job/memory.events", "oom 9\noom_group_kill 7\n",
                   "cgroup v2");
    write_file("sys/fs/cgroup/farm/job/memory.max", "max\n");
    expect_limit(0, 1 << 30, "physical memory");
    write_file("sys/fs/cgroup/farm/memory.max", "5000\n");
    expect_limit(6000, 5000, "cgroup v2");
    expect_limit(4000, 4000, "--memory-limit");
}
END_TEST

START_TEST(reads_cgroup_v1_on_a_hybrid_host)
{
    create_mock_root("5:cpu:/other\n4:hugetlb,memory:/job\n0::/\n");
    expect_counter("sys/fs/cgroup/memory/job/memory.oom_control", "oom_kill_disable 0\n",
                   "cgroup v1");
    write_file("sys/fs/cgroup/memory/job/memory.limit_in_bytes", "9223372036854771712\n");
    expect_limit(0, 1 << 30, "physical memory");
    write_file("sys/fs/cgroup/memory/job/memory.limit_in_bytes", "8192\n");
    expect_limit(0, 8192, "cgroup v1");
}
END_TEST

START_TEST(reads_the_root_cgroup_in_a_container)
{
    create_mock_root("4:memory:/docker/abc\n");
    expect_counter("sys/fs/cgroup/memory/memory.oom_control", "", "cgroup v1");
}
END_TEST

START_TEST(falls_back_to_the_system_counter)
{
    create_mock_root("0::/\n");
    ck_assert_ptr_nonnull(
        strstr(diagnose_kill(oom_counter_start(test_arena, root)), "verdict:    unknown"));
    expect_counter("proc/vmstat", "pgfault 100\n", "system");
}
END_TEST

START_TEST(available_memory_is_the_minimum_of_all_levels)
{
    create_mock_root("0::/farm/job\n");
    write_file("proc/meminfo", "MemTotal: 64 kB\nMemAvailable: 32 kB\n");
    ck_assert_uint_eq(nx_get_available_memory(root), 32768);
    write_file("sys/fs/cgroup/farm/job/memory.max", "9000\n");
    write_file("sys/fs/cgroup/farm/job/memory.current", "4000\n");
    write_file("sys/fs/cgroup/farm/job/memory.stat", "inactive_file 1000\nactive_file 500\n");
    ck_assert_uint_eq(nx_get_available_memory(root), 6500);
    write_file("sys/fs/cgroup/farm/memory.max", "20000\n");
    write_file("sys/fs/cgroup/farm/memory.current", "18000\n");
    ck_assert_uint_eq(nx_get_available_memory(root), 2000);

    create_mock_root("4:memory:/job\n");
    write_file("sys/fs/cgroup/memory/job/memory.limit_in_bytes", "9000\n");
    write_file("sys/fs/cgroup/memory/job/memory.usage_in_bytes", "4000\n");
    write_file("sys/fs/cgroup/memory/job/memory.stat",
               "inactive_file 1\ntotal_inactive_file 1000\n");
    ck_assert_uint_eq(nx_get_available_memory(root), 6000);
}
END_TEST

START_TEST(cpu_quota_is_the_minimum_of_all_levels)
{
    create_mock_root("0::/farm/job\n");
    write_file("sys/fs/cgroup/farm/job/cpu.max", "max 100000\n");
    ck_assert_double_eq(nx_get_cgroup_cpu_quota(root), 0);
    write_file("sys/fs/cgroup/farm/cpu.max", "150000 100000\n");
    ck_assert_double_eq(nx_get_cgroup_cpu_quota(root), 1.5);

    create_mock_root("3:cpuset:/other\n2:cpu,cpuacct:/job\n0::/\n");
    write_file("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
    write_file("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
    write_file("sys/fs/cgroup/cpu/job/cpu.cfs_quota_us", "50000\n");
    write_file("sys/fs/cgroup/cpu/job/cpu.cfs_period_us", "100000\n");
    ck_assert_double_eq(nx_get_cgroup_cpu_quota(root), 0.5);
    ck_assert_uint_eq(nx_count_usable_cpus(root), 1);
}
END_TEST

START_TEST(sampling_delay_shrinks_near_the_limit)
{
    const uint64_t mib = 1 << 20;
    ck_assert_uint_eq(memory_get_sampling_delay_ms(0, 32768 * mib), 25);
    ck_assert_uint_eq(memory_get_sampling_delay_ms(160 * mib, 200 * mib), 10);
    ck_assert_uint_eq(memory_get_sampling_delay_ms(300 * mib, 200 * mib), 4);
}
END_TEST

UNIT_TESTS(memory, sampling_delay_shrinks_near_the_limit, reads_cgroup_v2,
           reads_cgroup_v1_on_a_hybrid_host, reads_the_root_cgroup_in_a_container,
           falls_back_to_the_system_counter, available_memory_is_the_minimum_of_all_levels,
           cpu_quota_is_the_minimum_of_all_levels)
