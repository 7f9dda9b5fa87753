#include "fixture.h"

#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void assert_core_counts(uint32_t expected_visible, uint32_t expected_total)
{
    uint32_t visible, total;
    ASSERT_OK(nrt_get_visible_vnc_count(&visible));
    ASSERT_OK(nrt_get_total_nc_count(&total));
    ck_assert_uint_eq(visible, expected_visible);
    ck_assert_uint_eq(total, expected_total);
}

START_TEST(each_init_reads_the_visible_cores)
{
    assert_core_counts(4, 4);
    setenv("NEURON_RT_VISIBLE_CORES", "0,2-3", 1);
    init_runtime();
    setenv("NEURON_RT_VISIBLE_CORES", "1", 1);
    assert_core_counts(3, 4);
    nrt_close();
    init_runtime();
    assert_core_counts(1, 4);
    nrt_close();
    setenv("NEURON_RT_VISIBLE_CORES", "first", 1);
    ASSERT_FAILS(nrt_init(NRT_FRAMEWORK_NONE, nullptr, nullptr), NRT_INVALID,
                 "NEURON_RT_VISIBLE_CORES");
}
END_TEST

START_TEST(describes_the_fake_instance_type)
{
    struct nrt_instance_info info;
    ASSERT_OK(nrt_get_instance_info(&info, sizeof info));
    ck_assert(info.family == 5 && info.size == 7);
    setenv("NEURON_RT_FAKE_INSTANCE_TYPE", "trn1.32xlarge", 1);
    ASSERT_OK(nrt_get_instance_info(&info, sizeof info));
    ck_assert(info.family == 2 && info.size == 6);
    assert_core_counts(32, 32);
}
END_TEST

START_TEST(close_completes_requests_and_releases_memory)
{
    struct nrt_tensor *tensor;
    ASSERT_FAILS(nrt_tensor_allocate(NRT_PLACEMENT_DEVICE, 0, 4, nullptr, &tensor),
                 NRT_UNINITIALIZED, "nrt_init() has not been called");
    init_runtime();
    struct nrt_model *model = load_text(step_model, 0);
    tensor = create_tensor(VECTOR_BYTES, make_sequence());
    int32_t values[LENGTH] = {};
    for (size_t i = 0; i < LENGTH; i++)
        ASSERT_OK(nrta_tensor_read(&values[i], tensor, 4 * i, 4, 0, 0, nullptr, nullptr));
    nrt_close();
    ck_assert_mem_eq(values, make_sequence(), VECTOR_BYTES);
    ASSERT_FAILS(nrt_tensor_read(tensor, values, 0, 4), NRT_CLOSED, "nrt_close() has been called");

    init_runtime();
    ck_assert_uint_eq(get_used_bytes(0), 0);
    ASSERT_FAILS(nrt_tensor_read(tensor, values, 0, 4), NRT_INVALID_HANDLE, "before nrt_close()");
    ASSERT_FAILS(nrt_execute(model, nullptr, nullptr), NRT_INVALID_HANDLE, "before nrt_close()");
}
END_TEST

/* ThreadSanitizer does not support new threads in a child of a threaded process. */
#ifndef __SANITIZE_THREAD__
START_TEST(queues_work_in_a_child_process)
{
    init_runtime();
    struct nrt_tensor *tensor = create_tensor(VECTOR_BYTES, make_sequence());
    int32_t value = 0;
    uint64_t sequence_id;
    ASSERT_OK(nrta_tensor_read(&value, tensor, 4, 4, 0, 0, nullptr, &sequence_id));
    wait_for_request(sequence_id);
    pid_t pid = fork();
    if (pid == 0) {
        (void)nrta_tensor_read(&value, tensor, 28, 4, 0, 0, nullptr, nullptr);
        nrt_close();
        _exit(value);
    }
    int status;
    ck_assert_int_eq(waitpid(pid, &status, 0), pid);
    ck_assert(WIFEXITED(status) && WEXITSTATUS(status) == 7);
}
END_TEST

UNIT_TESTS(fork, queues_work_in_a_child_process)
#endif

UNIT_TESTS(lifecycle, each_init_reads_the_visible_cores, describes_the_fake_instance_type,
           close_completes_requests_and_releases_memory)
