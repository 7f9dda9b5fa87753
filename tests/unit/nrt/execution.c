#include "fixture.h"

#include "base/json.h"
#include "neff/kind.h"

static void assert_all_equal(struct nrt_tensor *tensor, int32_t expected)
{
    int32_t values[LENGTH];
    ASSERT_OK(nrt_tensor_read(tensor, values, 0, VECTOR_BYTES));
    for (size_t i = 0; i < LENGTH; i++)
        ck_assert_int_eq(values[i], expected);
}

START_TEST(output_may_overlap_an_input_at_any_offset)
{
    init_runtime();
    struct nrt_model *model = load_text(step_model, NRT_ANY_CORE);
    struct nrt_tensor *segment = create_tensor(3 * VECTOR_BYTES, nullptr);
    /* The odd offsets are not aligned for s32. */
    const size_t offsets[][2] = {{0, 0}, {0, 128}, {128, 0}, {0, 256}, {1, 1}, {3, 64}, {64, 5}};
    for (size_t i = 0; i < NX_COUNT(offsets); i++) {
        struct nrt_tensor *input = create_slice(segment, offsets[i][0], VECTOR_BYTES);
        struct nrt_tensor *output = create_slice(segment, offsets[i][1], VECTOR_BYTES);
        ASSERT_OK(nrt_tensor_write(input, make_sequence(), 0, VECTOR_BYTES));
        ASSERT_OK(nrt_execute(model, INPUTS(input, input), OUTPUTS(output)));
        assert_all_equal(output, LENGTH - 1);
    }
}
END_TEST

START_TEST(rejects_missing_resized_and_freed_tensors)
{
    init_runtime();
    struct nrt_model *model = load_text(step_model, 0);
    struct nrt_tensor *vector = create_tensor(VECTOR_BYTES, make_sequence()), *freed;
    struct nrt_tensor_set *inputs = INPUTS(vector, vector), *outputs = OUTPUTS(vector);
    ASSERT_FAILS(nrt_execute(model, INPUTS(vector), outputs), NRT_EXEC_BAD_INPUT,
                 "the input set has no tensor named input1");
    ASSERT_FAILS(nrta_execute_schedule(model, inputs, nullptr, 0, nullptr, nullptr),
                 NRT_EXEC_BAD_INPUT, "the output set has no tensor named output0");
    ASSERT_FAILS(nrt_execute(model, inputs, OUTPUTS(create_tensor(4, nullptr))), NRT_EXEC_BAD_INPUT,
                 "output0 has 4 bytes, but the model expects 256");
    ASSERT_OK(nrt_tensor_allocate(NRT_PLACEMENT_DEVICE, 0, VECTOR_BYTES, nullptr, &freed));
    outputs = OUTPUTS(freed);
    nrt_tensor_free(&freed);
    ASSERT_FAILS(nrt_execute(model, inputs, outputs), NRT_INVALID_HANDLE, "output0 has no memory");
    ASSERT_FAILS(nrt_execute(nullptr, inputs, outputs), NRT_INVALID, "model is NULL");
}
END_TEST

START_TEST(rejects_corrupt_and_hardware_neffs)
{
    init_runtime();
    struct nx_bytes neff = compile_neff(step_model);
    uint8_t *bytes = (uint8_t *)neff.data;
    struct nrt_model *model;
    for (size_t size = 0; size < neff.size; size += 499)
        ASSERT_FAILS(nrt_load(bytes, size, 0, 1, &model), NRT_INVALID, "the NEFF");
    ASSERT_FAILS(nrt_load(bytes, neff.size, 3, 2, &model), NRT_LOAD_NOT_ENOUGH_NC,
                 "cores are 0 to 3");
    bytes[NEFF_HEADER_BYTES + 40] ^= 1;
    ASSERT_FAILS(nrt_load(bytes, neff.size, 0, 1, &model), NRT_INVALID, "hash");
    bytes[NEFF_HEADER_BYTES + 40] ^= 1;
    memset(bytes + NEFF_FEATURES_OFFSET, 0, sizeof(uint64_t));
    ASSERT_FAILS(nrt_load(bytes, neff.size, 0, 1, &model), NRT_UNSUPPORTED_NEFF_VERSION,
                 "the NEFF");
}
END_TEST

START_TEST(rejects_collectives_by_name)
{
    init_runtime();
    struct nx_bytes neff =
        compile_neff("HloModule gather, replica_count=2\n"
                     "ENTRY main {\n"
                     "  x = f32[2] parameter(0)\n"
                     "  ROOT all = f32[4] all-gather(x), replica_groups={{0,1}}, dimensions={0}\n"
                     "}\n");
    struct nrt_model *model;
    ASSERT_FAILS(nrt_load_collectives(neff.data, neff.size, 0, 1, 0, 2, &model), NRT_FAILURE,
                 "all (all-gather): collectives across processes are not supported");
    ASSERT_FAILS(nrt_load(neff.data, neff.size, 0, 1, &model), NRT_FAILURE, "all-gather");
    ASSERT_FAILS(nrt_barrier(0, 0, 2), NRT_FAILURE, "collectives across processes");
    ASSERT_OK(nrt_barrier(0, 0, 1));
    neff = compile_neff(step_model);
    ASSERT_OK(nrt_load_collectives(neff.data, neff.size, 0, 1, 0, 1, &model));
    ASSERT_OK(nrt_unload(model));
}
END_TEST

START_TEST(describes_tensors_as_clients_expect)
{
    init_runtime();
    struct nrt_model *model = load_text("HloModule types\n"
                                        "ENTRY main {\n"
                                        "  flag = pred[] parameter(0)\n"
                                        "  x = f8e5m2[2,3] parameter(1)\n"
                                        "  wide = bf16[2,3] convert(x)\n"
                                        "  empty = bf16[0,3] slice(wide), slice={[0:0],[0:3]}\n"
                                        "  ROOT both = (bf16[2,3], bf16[0,3]) tuple(wide, empty)\n"
                                        "}\n",
                                        2);
    struct nrt_tensor_info_array *infos;
    struct nrt_model_info model_info;
    ASSERT_OK(nrt_get_model_info(model, &model_info, sizeof model_info, nullptr));
    ASSERT_OK(nrt_get_model_tensor_info(model, &infos));
    const struct nrt_tensor_info *items = infos->items;
    ck_assert(model_info.core_index == 2 && infos->count == 4);
    ck_assert(items[0].dtype == NRT_DTYPE_UINT8 && items[0].rank == 1 &&
              items[0].dimensions[0] == 1);
    ck_assert(items[1].dtype == NRT_DTYPE_INT8 && items[1].usage == NRT_USAGE_INPUT);
    ck_assert_str_eq(items[2].name, "output0");
    ck_assert(items[2].usage == NRT_USAGE_OUTPUT && items[2].dtype == NRT_DTYPE_BFLOAT16 &&
              items[2].size == 12 && items[2].rank == 2 && items[2].dimensions[1] == 3);
    ASSERT_OK(nrt_free_model_tensor_info(infos));
    /* The set omits the empty output. */
    ASSERT_OK(nrt_execute(model, INPUTS(create_tensor(1, ""), create_tensor(6, "000000")),
                          OUTPUTS(create_tensor(12, nullptr))));
}
END_TEST

START_TEST(random_values_differ_between_executions_and_cores)
{
    static const char random_model[] =
        "HloModule random\n"
        "ENTRY main {\n"
        "  low = f32[] constant(0)\n"
        "  high = f32[] constant(1)\n"
        "  ROOT r = f32[2] rng(low, high), distribution=rng_uniform\n"
        "}\n";
    init_runtime();
    struct nrt_tensor *output = create_tensor(8, nullptr);
    uint64_t values[3];
    for (int i = 0; i < 3; i++) {
        ASSERT_OK(nrt_execute(load_text(random_model, i / 2), nullptr, OUTPUTS(output)));
        ASSERT_OK(nrt_tensor_read(output, &values[i], 0, 8));
    }
    ck_assert(values[0] != values[1] && values[0] != values[2] && values[1] != values[2]);
}
END_TEST

static const json_t *fetch_events(uint64_t core_index)
{
    struct nrt_trace_fetch_options *options;
    char *text;
    size_t size;
    ASSERT_OK(nrt_sys_trace_fetch_options_allocate(&options));
    nrt_sys_trace_fetch_options_set_nc_idx(options, core_index);
    ASSERT_OK(nrt_sys_trace_fetch_events(&text, &size, options));
    json_t *document = nx_json_own(test_arena, json_loadb(text, size, 0, nullptr));
    ck_assert_msg(document, "%s", text);
    nrt_sys_trace_buffer_free(text);
    nrt_sys_trace_fetch_options_free(options);
    return json_object_get(document, "events");
}

START_TEST(trace_has_two_events_for_each_execution)
{
    init_runtime();
    struct nrt_tensor *vector = create_tensor(VECTOR_BYTES, make_sequence());
    struct nrt_trace_config *config;
    ASSERT_OK(nrt_sys_trace_config_allocate(&config));
    nrt_sys_trace_config_set_capture_enabled_for_nc(config, 2, false);
    ASSERT_OK(nrt_sys_trace_start(config));
    nrt_sys_trace_config_free(config);
    for (int core_index = 0; core_index < 3; core_index++)
        ASSERT_OK(nrt_execute_repeat(load_text(step_model, core_index), INPUTS(vector, vector),
                                     OUTPUTS(vector), 2));
    const json_t *events = fetch_events(1);
    ck_assert_uint_eq(json_array_size(events), 4);
    json_int_t ids[2], times[2];
    for (size_t i = 0; i < 2; i++) {
        const char *type, *phase;
        ck_assert_int_eq(json_unpack(json_array_get(events, i), "{ss ss sI s{sI}}", "event_type",
                                     &type, "phase", &phase, "tracking_id", &ids[i], "data",
                                     "nc_timestamp_ns", &times[i]),
                         0);
        ck_assert_str_eq(type, "nc_exec_running");
        ck_assert_str_eq(phase, i == 0 ? "start" : "stop");
    }
    ck_assert(ids[0] == ids[1] && times[0] <= times[1]);
    ck_assert_uint_eq(json_array_size(fetch_events(1)) + json_array_size(fetch_events(2)), 0);
    ck_assert_uint_eq(json_array_size(fetch_events(0)), 4);
    ASSERT_OK(nrt_sys_trace_stop());
}
END_TEST

UNIT_TESTS(execution, output_may_overlap_an_input_at_any_offset,
           rejects_missing_resized_and_freed_tensors, rejects_corrupt_and_hardware_neffs,
           rejects_collectives_by_name, describes_tensors_as_clients_expect,
           random_values_differ_between_executions_and_cores,
           trace_has_two_events_for_each_execution)
