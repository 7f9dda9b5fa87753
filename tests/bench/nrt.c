/* Measures libnrt.so.1 on small operations, as an eager framework uses it: the time to load one,
 * the time to execute it relative to the engine alone, and the memory that loaded models hold. */
#include "base/clock.h"
#include "base/list.h"
#include "device/nrt_abi.h"
#include "engine/engine.h"

#include <malloc.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

constexpr int ROUND_COUNT = 200;
constexpr int CALLS_PER_ROUND = 500;
constexpr int MODEL_COUNT = 10000;

struct workload {
    const char *name, *body; /* `body` computes ROOT from x and y */
    const char *shape;
    size_t bytes;
};

struct fixture {
    struct engine_executable *executable;
    struct engine_buffer *neff;
    struct nrt_tensor_set *set;
    void *addresses[3];
};

static struct nx_error error;

static void require(bool condition)
{
    if (condition)
        return;
    fprintf(stderr, "the benchmark failed: %s\n", error.message);
    exit(EXIT_FAILURE);
}

static struct fixture create_fixture(struct nx_arena *arena, struct engine_client *client,
                                     struct workload workload)
{
    const char *text = nx_format(
        arena, "HloModule m\nENTRY main {\n x = %s parameter(0)\n y = %s parameter(1)\n%s\n}\n",
        workload.shape, workload.shape, workload.body);
    struct engine_options *options =
        engine_options_new(nx_split_string(arena, "--target trn2", " "), &error);
    struct fixture fixture = {
        .executable = engine_compile(client, (struct nx_bytes){(const uint8_t *)text, strlen(text)},
                                     workload.name, options, nullptr, &error)};
    require(fixture.executable);
    fixture.neff = engine_serialize(fixture.executable, "bench", &error);
    require(fixture.neff && nrt_allocate_tensor_set(&fixture.set) == NRT_SUCCESS);
    static const char *const names[] = {"input0", "input1", "output0"};
    for (size_t i = 0; i < NX_COUNT(names); i++) {
        struct nrt_tensor *tensor;
        require(nrt_tensor_allocate(NRT_PLACEMENT_DEVICE, 0, workload.bytes, nullptr, &tensor) ==
                    NRT_SUCCESS &&
                nrt_tensor_memset(tensor, 0, 0, workload.bytes) == NRT_SUCCESS &&
                nrt_add_tensor_to_tensor_set(fixture.set, names[i], tensor) == NRT_SUCCESS);
        fixture.addresses[i] = nrt_tensor_get_va(tensor);
    }
    return fixture;
}

static struct nrt_model *load_model(const struct fixture *fixture)
{
    struct nrt_model *model;
    require(nrt_load(engine_get_buffer_data(fixture->neff), engine_get_buffer_size(fixture->neff),
                     0, 1, &model) == NRT_SUCCESS);
    return model;
}

/* The rounds alternate between the two callers, and the fastest round of each counts. */
static void measure_latency(struct workload workload, const struct fixture *fixture)
{
    double load_ns = INFINITY, engine_ns = INFINITY, runtime_ns = INFINITY;
    struct engine_execute_options options = {.core_indices = &(size_t){0}, .core_count = 1};
    for (int round = 0; round < ROUND_COUNT; round++) {
        uint64_t start = nx_get_monotonic_ns();
        struct nrt_model *model = load_model(fixture);
        uint64_t loaded = nx_get_monotonic_ns();
        for (int i = 0; i < CALLS_PER_ROUND; i++)
            require(engine_execute(fixture->executable, (const void *const *)fixture->addresses,
                                   fixture->addresses + 2, &options, &error));
        uint64_t middle = nx_get_monotonic_ns();
        for (int i = 0; i < CALLS_PER_ROUND; i++)
            require(nrt_execute(model, fixture->set, fixture->set) == NRT_SUCCESS);
        runtime_ns = fmin(runtime_ns, (double)(nx_get_monotonic_ns() - middle) / CALLS_PER_ROUND);
        engine_ns = fmin(engine_ns, (double)(middle - loaded) / CALLS_PER_ROUND);
        load_ns = fmin(load_ns, (double)(loaded - start));
        require(nrt_unload(model) == NRT_SUCCESS);
    }
    printf("%-16s load %.3f ms, engine %.0f ns, nrt_execute %.0f ns, ratio %.2f\n", workload.name,
           load_ns / 1e6, engine_ns, runtime_ns, runtime_ns / engine_ns);
}

static double get_allocated_bytes(void)
{
    struct mallinfo2 info = mallinfo2();
    return (double)(info.uordblks + info.hblkhd);
}

static void measure_memory(struct workload workload, const struct fixture *fixture)
{
    static struct nrt_model *models[MODEL_COUNT];
    double initial_bytes = get_allocated_bytes();
    uint64_t start = nx_get_monotonic_ns();
    for (int i = 0; i < MODEL_COUNT; i++)
        models[i] = load_model(fixture);
    double mean_load_ns = (double)(nx_get_monotonic_ns() - start) / MODEL_COUNT;
    double loaded_bytes = get_allocated_bytes();
    for (int i = 0; i < MODEL_COUNT; i++)
        require(nrt_execute(models[i], fixture->set, fixture->set) == NRT_SUCCESS);
    printf(
        "%d models of %s: mean load %.3f ms, %.1f KiB each; executing all adds %.0f KiB, and one "
        "workspace is %.0f KiB\n",
        MODEL_COUNT, workload.name, mean_load_ns / 1e6,
        (loaded_bytes - initial_bytes) / MODEL_COUNT / 1024,
        (get_allocated_bytes() - loaded_bytes) / 1024,
        (double)engine_get_program(fixture->executable)->memory.workspace_bytes / 1024);
}

#define DOT_DIMENSIONS ", lhs_contracting_dims={1}, rhs_contracting_dims={0}"

int main(void)
{
    static const struct workload small_workloads[] = {
        {"add, 16", "ROOT z = f32[16] add(x, y)", "f32[16]", 64},
        {"add, 1,024", "ROOT z = f32[1024] add(x, y)", "f32[1024]", 4096},
        {"dot, 32x32", "ROOT z = f32[32,32] dot(x, y)" DOT_DIMENSIONS, "f32[32,32]", 4096},
    };
    static const struct workload two_dots = {"two 128x128 dots",
                                             "t = f32[128,128] dot(x, y)" DOT_DIMENSIONS
                                             "\nROOT z = f32[128,128] dot(t, y)" DOT_DIMENSIONS,
                                             "f32[128,128]", 65536};
    struct nx_arena *arena = nx_arena_new(nullptr);
    struct engine_client *client = engine_client_new(&(struct engine_client_options){}, &error);
    require(client && nrt_init(NRT_FRAMEWORK_NONE, "", "") == NRT_SUCCESS);
    for (size_t i = 0; i < NX_COUNT(small_workloads); i++) {
        struct fixture fixture = create_fixture(arena, client, small_workloads[i]);
        measure_latency(small_workloads[i], &fixture);
    }
    struct fixture fixture = create_fixture(arena, client, two_dots);
    measure_memory(two_dots, &fixture);
    nrt_close();
    return EXIT_SUCCESS;
}
