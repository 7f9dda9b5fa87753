/* The property test runs seeded random requests from several threads at once. Each thread owns one
 * core's queues, and mirrors its requests on arrays in submission order. It waits only when it
 * moves to another queue, so the results match if and only if each queue is FIFO and completion
 * implies that the data is visible. */
#include "fixture.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

constexpr int CLIENT_COUNT = 4;
constexpr int SEED_COUNT = 4;
constexpr int TENSOR_COUNT = 4;
constexpr int REQUEST_COUNT = 400;
/* The tensor unit's two queues, then the compute queue. */
constexpr int QUEUE_COUNT = 3;
constexpr int COMPUTE_QUEUE = 2;
/* No request completes with this value. */
constexpr enum nrt_status PENDING = (enum nrt_status)(-1);

struct logged_request {
    enum nrt_status result;
    uint64_t sequence_id;
    uint32_t buffer[LENGTH], expected[LENGTH];
    size_t read_bytes; /* 0 unless it is a read */
};

struct client {
    int core_index;
    unsigned random_state;
    struct nx_bytes neff;
    struct nrt_model *model;
    struct nrt_tensor *tensors[TENSOR_COUNT];
    uint32_t mirrors[TENSOR_COUNT][LENGTH];
    int event_fds[QUEUE_COUNT];
    uint64_t last_ids[QUEUE_COUNT], request_counts[QUEUE_COUNT];
    struct logged_request requests[REQUEST_COUNT];
};

static size_t draw_below(struct client *client, size_t bound)
{
    return (size_t)rand_r(&client->random_state) % bound;
}

static enum nrta_unit get_unit(int queue)
{
    return queue == COMPUTE_QUEUE ? NRTA_UNIT_COMPUTE : NRTA_UNIT_TENSOR;
}

static uint64_t get_completed_id(const struct client *client, int queue)
{
    uint64_t sequence_id;
    ASSERT_OK(nrta_get_sequence((uint32_t)client->core_index, get_unit(queue),
                                queue % COMPUTE_QUEUE, &sequence_id));
    return sequence_id;
}

/* The request goes through a slice that is freed before it runs. */
static void submit_transfer(struct client *client, int queue, struct logged_request *request)
{
    size_t index = draw_below(client, TENSOR_COUNT), other = draw_below(client, TENSOR_COUNT);
    size_t size = 1 + draw_below(client, VECTOR_BYTES);
    size_t offset = draw_below(client, VECTOR_BYTES - size + 1);
    char *mirror = (char *)client->mirrors[index] + offset;
    struct nrt_tensor *slice;
    ASSERT_OK(nrt_tensor_allocate_slice(client->tensors[index], offset, size, nullptr, &slice));
    switch (draw_below(client, 3)) {
    case 0:
        for (size_t i = 0; i < LENGTH; i++)
            request->buffer[i] = (uint32_t)draw_below(client, 1000);
        memcpy(mirror, request->buffer, size);
        ASSERT_OK(nrta_tensor_write(slice, request->buffer, 0, size, client->core_index, queue,
                                    &request->result, &request->sequence_id));
        break;
    case 1:
        memcpy(request->expected, mirror, size);
        request->read_bytes = size;
        ASSERT_OK(nrta_tensor_read(request->buffer, slice, 0, size, client->core_index, queue,
                                   &request->result, &request->sequence_id));
        break;
    default:
        memmove(mirror, client->mirrors[other], size);
        ASSERT_OK(nrta_tensor_copy(client->tensors[other], 0, slice, 0, size, client->core_index,
                                   queue, &request->result, &request->sequence_id));
    }
    nrt_tensor_free(&slice);
}

/* The sets are destroyed, and sometimes the model is unloaded, before the request runs. */
static void submit_execution(struct client *client, struct logged_request *request)
{
    size_t x = draw_below(client, TENSOR_COUNT), y = draw_below(client, TENSOR_COUNT);
    size_t output = draw_below(client, TENSOR_COUNT);
    for (size_t i = 0; i < LENGTH; i++)
        request->expected[i] = client->mirrors[x][LENGTH - 1 - i] + client->mirrors[y][i];
    memcpy(client->mirrors[output], request->expected, VECTOR_BYTES);
    if (!client->model)
        ASSERT_OK(
            nrt_load(client->neff.data, client->neff.size, client->core_index, 1, &client->model));
    struct nrt_tensor_set *set;
    ASSERT_OK(nrt_allocate_tensor_set(&set));
    ASSERT_OK(nrt_add_tensor_to_tensor_set(set, "input0", client->tensors[x]));
    ASSERT_OK(nrt_add_tensor_to_tensor_set(set, "input1", client->tensors[y]));
    ASSERT_OK(nrt_add_tensor_to_tensor_set(set, "output0", client->tensors[output]));
    ASSERT_OK(
        nrta_execute_schedule(client->model, set, set, 0, &request->result, &request->sequence_id));
    nrt_destroy_tensor_set(&set);
    if (draw_below(client, 32) == 0) {
        ASSERT_OK(nrt_unload(client->model));
        client->model = nullptr;
    }
}

static void submit_random_requests(struct client *client)
{
    int queue = 0;
    for (struct logged_request *request = client->requests;
         request < client->requests + REQUEST_COUNT; request++) {
        if (draw_below(client, 8) == 0) {
            wait_for_request(client->last_ids[queue]);
            ck_assert_uint_eq(get_completed_id(client, queue), client->last_ids[queue]);
            queue = (int)draw_below(client, QUEUE_COUNT);
        }
        request->result = PENDING;
        if (queue == COMPUTE_QUEUE)
            submit_execution(client, request);
        else
            submit_transfer(client, queue, request);
        ck_assert_uint_eq(request->sequence_id, ++client->last_ids[queue]);
        client->request_counts[queue]++;
        bool is_completed;
        ASSERT_OK(nrta_is_completed(request->sequence_id, &is_completed));
        ck_assert(!is_completed || request->result == NRT_SUCCESS);
    }
    wait_for_request(client->last_ids[queue]);
}

static void *run_client(void *context)
{
    struct client *client = context;
    for (int i = 0; i < TENSOR_COUNT; i++) {
        ASSERT_OK(nrt_tensor_allocate(NRT_PLACEMENT_DEVICE, client->core_index, VECTOR_BYTES,
                                      nullptr, &client->tensors[i]));
        ASSERT_OK(nrt_tensor_memset(client->tensors[i], 0, 0, VECTOR_BYTES));
    }
    for (int queue = 0; queue < QUEUE_COUNT; queue++) {
        client->event_fds[queue] = eventfd(0, EFD_NONBLOCK);
        client->last_ids[queue] = get_completed_id(client, queue);
        ASSERT_OK(nrta_event_register_xu_completion(
            client->core_index, get_unit(queue), queue % COMPUTE_QUEUE, client->event_fds[queue]));
    }
    submit_random_requests(client);
    return nullptr;
}

static void verify_client(struct client *client)
{
    for (int i = 0; i < REQUEST_COUNT; i++) {
        const struct logged_request *request = &client->requests[i];
        ASSERT_OK(request->result);
        ck_assert(memcmp(request->buffer, request->expected, request->read_bytes) == 0);
    }
    for (int queue = 0; queue < QUEUE_COUNT; queue++) {
        eventfd_t count = 0;
        ASSERT_OK(nrta_event_register_xu_completion(client->core_index, get_unit(queue),
                                                    queue % COMPUTE_QUEUE, -1));
        ck_assert_int_eq(eventfd_read(client->event_fds[queue], &count), 0);
        ck_assert_uint_eq(count, client->request_counts[queue]);
        close(client->event_fds[queue]);
    }
    for (int i = 0; i < TENSOR_COUNT; i++) {
        ck_assert_mem_eq(nrt_tensor_get_va(client->tensors[i]), client->mirrors[i], VECTOR_BYTES);
        nrt_tensor_free(&client->tensors[i]);
    }
    if (client->model)
        ASSERT_OK(nrt_unload(client->model));
    ck_assert_uint_eq(get_used_bytes((uint32_t)client->core_index), 0);
}

START_TEST(random_requests_match_sequential_execution)
{
    struct nx_bytes neff = compile_neff(step_model);
    for (unsigned seed = 0; seed < SEED_COUNT; seed++) {
        init_runtime();
        struct client *clients = NX_NEW(test_arena, struct client, CLIENT_COUNT);
        pthread_t threads[CLIENT_COUNT];
        for (int i = 0; i < CLIENT_COUNT; i++) {
            clients[i].core_index = i;
            clients[i].random_state = seed * CLIENT_COUNT + (unsigned)i;
            clients[i].neff = neff;
            ck_assert_int_eq(pthread_create(&threads[i], nullptr, run_client, &clients[i]), 0);
        }
        for (int i = 0; i < CLIENT_COUNT; i++)
            pthread_join(threads[i], nullptr);
        for (int i = 0; i < CLIENT_COUNT; i++)
            verify_client(&clients[i]);
        nrt_close();
    }
}
END_TEST

START_TEST(failed_execution_reports_through_its_result)
{
    init_runtime();
    struct nrt_model *model = load_text("HloModule pair\n"
                                        "ENTRY main {\n"
                                        "  x = s32[64] parameter(0)\n"
                                        "  ROOT both = (s32[64], s32[64]) tuple(x, x)\n"
                                        "}\n",
                                        0);
    struct nrt_tensor *vector = create_tensor(VECTOR_BYTES, make_sequence());
    enum nrt_status result = PENDING;
    uint64_t sequence_id;
    start_log_capture();
    ASSERT_OK(nrta_execute_schedule(model, INPUTS(vector), OUTPUTS(vector, vector), 0, &result,
                                    &sequence_id));
    wait_for_request(sequence_id);
    ck_assert_ptr_nonnull(strstr(stop_log_capture(), "outputs 0 and 1 overlap"));
    ck_assert_int_eq(result, NRT_EXEC_BAD_INPUT);
    ck_assert_uint_eq(sequence_id % (UINT64_C(1) << NRTA_COUNTER_BITS), 1);
}
END_TEST

START_TEST(rejects_unknown_queues_and_sequence_ids)
{
    init_runtime();
    uint64_t sequence_id;
    bool is_completed;
    ASSERT_FAILS(nrta_get_sequence(0, NRTA_UNIT_COMPUTE, 1, &sequence_id), NRT_INVALID,
                 "no queue 1");
    /* NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange): a client may pass any value. */
    ASSERT_FAILS(nrta_get_sequence(0, (enum nrta_unit)3, 0, &sequence_id), NRT_INVALID, "unit 3");
    ASSERT_FAILS(nrta_tensor_write(create_tensor(1, nullptr), "", 0, 1, 4, 0, nullptr, nullptr),
                 NRT_INVALID, "core index is 4");
    ASSERT_OK(nrta_get_sequence(0, NRTA_UNIT_COLLECTIVES, 0, &sequence_id));
    ASSERT_FAILS(nrta_is_completed(sequence_id + 1, &is_completed), NRT_INVALID, "no request has");
    ASSERT_FAILS(nrta_event_register_seq_id_completion(UINT64_MAX, 1), NRT_INVALID,
                 "no request has");
}
END_TEST

UNIT_TESTS(queues, random_requests_match_sequential_execution,
           failed_execution_reports_through_its_result, rejects_unknown_queues_and_sequence_ids)
