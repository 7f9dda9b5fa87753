/* The field and enumerator names of XLA's HloModuleProto. A field that the binary reader ignores is
 * omitted, or SKIPPED where an unknown field would be an unknown attribute. */
#include "textproto/schema.h"

/* clang-format off */
#define INTEGER(name, number) {#name, number, .kind = TEXTPROTO_INTEGER}
#define FLOAT(name, number) {#name, number, .kind = TEXTPROTO_FLOAT}
#define DOUBLE(name, number) {#name, number, .kind = TEXTPROTO_DOUBLE}
#define BYTES(name, number) {#name, number, .kind = TEXTPROTO_BYTES}
#define SKIPPED(name) {#name, .kind = TEXTPROTO_SKIPPED}
#define ENUM(name, number, values) {#name, number, TEXTPROTO_ENUM, .enumerators = (values)}
#define BOOL(name, number) ENUM(name, number, bool_values)
#define MESSAGE(name, number, table) {#name, number, TEXTPROTO_MESSAGE, .fields = (table)}
#define INSTRUCTION(name, number, table) {#name, number, TEXTPROTO_INSTRUCTION, .fields = (table)}
#define DESCRIPTION(name, number, table) {#name, number, TEXTPROTO_DESCRIPTION, .fields = (table)}

static const struct textproto_enumerator bool_values[] = {
    {"false", 0}, {"False", 0}, {"f", 0}, {"true", 1}, {"True", 1}, {"t", 1}, {},
};

static const struct textproto_field tile_fields[] = {
    INTEGER(dimensions, 1), {},
};

static const struct textproto_field layout_fields[] = {
    INTEGER(minor_to_major, 1), MESSAGE(tiles, 6, tile_fields),
    INTEGER(tail_padding_alignment_in_elements, 16), INTEGER(element_size_in_bits, 7),
    INTEGER(memory_space, 8), {},
};

static const struct textproto_field shape_fields[] = {
    {"element_type", 2, .kind = TEXTPROTO_ELEMENT_TYPE}, INTEGER(dimensions, 3),
    BOOL(is_dynamic_dimension, 6), MESSAGE(tuple_shapes, 4, shape_fields),
    MESSAGE(layout, 5, layout_fields), {},
};

static const struct textproto_field op_metadata_fields[] = {
    BYTES(op_type, 1), BYTES(op_name, 2), BYTES(source_file, 3), INTEGER(source_line, 4),
    INTEGER(source_end_line, 17), INTEGER(source_column, 18), INTEGER(source_end_column, 19),
    INTEGER(stack_frame_id, 15), {},
};

static const struct textproto_field literal_fields[] = {
    MESSAGE(shape, 1, shape_fields), BOOL(preds, 2), BYTES(s1s, 30), BYTES(s2s, 26), BYTES(s4s, 21),
    BYTES(s8s, 15), BYTES(u1s, 31), BYTES(u2s, 27), BYTES(u4s, 22), BYTES(u8s, 3), INTEGER(s32s, 4),
    INTEGER(s64s, 5), INTEGER(u32s, 6), INTEGER(u64s, 7), FLOAT(f32s, 8), DOUBLE(f64s, 9),
    FLOAT(c64s, 12), DOUBLE(c128s, 18), MESSAGE(tuple_literals, 10, literal_fields),
    BYTES(f16s, 11), BYTES(bf16s, 13), BYTES(u16s, 16), BYTES(s16s, 17), BYTES(f4e2m1fns, 32),
    BYTES(f8e3m4s, 29), BYTES(f8e4m3b11fnuzs, 23), BYTES(f8e4m3fns, 20), BYTES(f8e4m3fnuzs, 25),
    BYTES(f8e4m3s, 28), BYTES(f8e5m2fnuzs, 24), BYTES(f8e5m2s, 19), BYTES(f8e8m0fnus, 33),
    BYTES(f6e3m2fns, 35), BYTES(f6e2m3fns, 36), INTEGER(dynamic_sizes, 34), {},
};

static const struct textproto_field window_dimension_fields[] = {
    INTEGER(size, 1), INTEGER(stride, 2), INTEGER(padding_low, 3), INTEGER(padding_high, 4),
    INTEGER(window_dilation, 5), INTEGER(base_dilation, 6), BOOL(window_reversal, 7), {},
};

static const struct textproto_field window_fields[] = {
    MESSAGE(dimensions, 1, window_dimension_fields), {},
};

static const struct textproto_field convolution_dimension_numbers_fields[] = {
    INTEGER(input_batch_dimension, 7), INTEGER(input_feature_dimension, 8),
    INTEGER(input_spatial_dimensions, 11), INTEGER(kernel_input_feature_dimension, 3),
    INTEGER(kernel_output_feature_dimension, 4), INTEGER(kernel_spatial_dimensions, 6),
    INTEGER(output_batch_dimension, 9), INTEGER(output_feature_dimension, 10),
    INTEGER(output_spatial_dimensions, 12), {},
};

static const struct textproto_field slice_dimensions_fields[] = {
    INTEGER(start, 1), INTEGER(limit, 2), INTEGER(stride, 3), {},
};

static const struct textproto_field padding_config_dimension_fields[] = {
    INTEGER(edge_padding_low, 1), INTEGER(edge_padding_high, 2), INTEGER(interior_padding, 3), {},
};

static const struct textproto_field padding_config_fields[] = {
    MESSAGE(dimensions, 1, padding_config_dimension_fields), {},
};

static const struct textproto_enumerator random_distribution_values[] = {
    {"RNG_INVALID", 0}, {"RNG_UNIFORM", 1}, {"RNG_NORMAL", 2}, {},
};

static const struct textproto_field dot_dimension_numbers_fields[] = {
    INTEGER(lhs_contracting_dimensions, 1), INTEGER(rhs_contracting_dimensions, 2),
    INTEGER(lhs_batch_dimensions, 3), INTEGER(rhs_batch_dimensions, 4), {},
};

static const struct textproto_field ragged_dot_dimension_numbers_fields[] = {
    MESSAGE(dot_dimension_numbers, 1, dot_dimension_numbers_fields),
    INTEGER(lhs_ragged_dimensions, 2), INTEGER(rhs_group_dimensions, 3), {},
};

static const struct textproto_enumerator fft_type_values[] = {
    {"FFT", 0}, {"IFFT", 1}, {"RFFT", 2}, {"IRFFT", 3}, {},
};

static const struct textproto_field gather_dimension_numbers_fields[] = {
    INTEGER(offset_dims, 1), INTEGER(collapsed_slice_dims, 2), INTEGER(start_index_map, 3),
    INTEGER(index_vector_dim, 4), INTEGER(operand_batching_dims, 5),
    INTEGER(start_indices_batching_dims, 6), {},
};

static const struct textproto_enumerator sharding_type_values[] = {
    {"REPLICATED", 0}, {"MAXIMAL", 1}, {"TUPLE", 2}, {"OTHER", 3}, {"MANUAL", 4}, {"UNKNOWN", 5},
    {"UNREDUCED", 6}, {},
};

static const struct textproto_enumerator shard_group_type_values[] = {
    {"AS", 0}, {"LIKE", 1}, {},
};

static const struct textproto_field mesh_axis_fields[] = {
    BYTES(name, 1), INTEGER(size, 2), {},
};

static const struct textproto_field iota_transform_fields[] = {
    INTEGER(reshape_dims, 1), INTEGER(transpose_perm, 2), {},
};

static const struct textproto_field mesh_fields[] = {
    MESSAGE(axes, 1, mesh_axis_fields), INTEGER(device_ids, 2),
    MESSAGE(iota_transform, 3, iota_transform_fields), {},
};

static const struct textproto_field sub_axis_fields[] = {
    INTEGER(pre_size, 1), INTEGER(size, 2), {},
};

static const struct textproto_field axis_ref_fields[] = {
    INTEGER(mesh_axis_index, 1), MESSAGE(sub_axis_info, 2, sub_axis_fields), {},
};

static const struct textproto_field dimension_sharding_fields[] = {
    MESSAGE(axes, 1, axis_ref_fields), BOOL(is_closed, 2), {},
};

static const struct textproto_field named_sharding_fields[] = {
    MESSAGE(mesh, 2, mesh_fields), MESSAGE(dim_shardings, 3, dimension_sharding_fields),
    MESSAGE(replicated_axes, 4, axis_ref_fields), MESSAGE(unreduced_axes, 5, axis_ref_fields),
    MESSAGE(manual_axes, 7, axis_ref_fields), SKIPPED(metadata), {},
};

static const struct textproto_field op_sharding_fields[] = {
    ENUM(type, 1, sharding_type_values), SKIPPED(tile_shape),
    INTEGER(tile_assignment_dimensions, 3), INTEGER(tile_assignment_devices, 4),
    MESSAGE(tuple_shardings, 5, op_sharding_fields), BOOL(replicate_on_last_tile_dim, 6),
    SKIPPED(metadata), ENUM(last_tile_dims, 8, sharding_type_values), INTEGER(iota_reshape_dims, 9),
    INTEGER(iota_transpose_perm, 10), BOOL(is_shard_group, 11), INTEGER(shard_group_id, 12),
    ENUM(shard_group_type, 13, shard_group_type_values),
    MESSAGE(named_sharding, 14, named_sharding_fields), {},
};

static const struct textproto_field payload_fields[] = {
    BYTES(value, 1), INTEGER(id, 2), {},
};

static const struct textproto_field replica_group_fields[] = {
    INTEGER(replica_ids, 1), {},
};

static const struct textproto_field scatter_dimension_numbers_fields[] = {
    INTEGER(update_window_dims, 1), INTEGER(inserted_window_dims, 2),
    INTEGER(scatter_dims_to_operand_dims, 3), INTEGER(index_vector_dim, 4),
    INTEGER(input_batching_dims, 5), INTEGER(scatter_indices_batching_dims, 6), {},
};

static const struct textproto_enumerator precision_values[] = {
    {"DEFAULT", 0}, {"HIGH", 1}, {"HIGHEST", 2}, {},
};

static const struct textproto_enumerator algorithm_values[] = {
    {"ALG_UNSET", 0}, {"ALG_DOT_ANY_F8_ANY_F8_F32", 1}, {"ALG_DOT_ANY_F8_ANY_F8_F32_FAST_ACCUM", 2},
    {"ALG_DOT_F16_F16_F16", 3}, {"ALG_DOT_F16_F16_F32", 4}, {"ALG_DOT_BF16_BF16_BF16", 5},
    {"ALG_DOT_BF16_BF16_F32", 6}, {"ALG_DOT_BF16_BF16_F32_X3", 7}, {"ALG_DOT_BF16_BF16_F32_X6", 8},
    {"ALG_DOT_TF32_TF32_F32", 9}, {"ALG_DOT_TF32_TF32_F32_X3", 10}, {"ALG_DOT_F32_F32_F32", 11},
    {"ALG_DOT_F64_F64_F64", 12}, {"ALG_DOT_BF16_BF16_F32_X9", 13}, {},
};

static const struct textproto_field precision_config_fields[] = {
    ENUM(operand_precision, 1, precision_values), ENUM(algorithm, 2, algorithm_values), {},
};

static const struct textproto_field source_target_fields[] = {
    INTEGER(source, 1), INTEGER(target, 2), {},
};

static const struct textproto_enumerator transpose_values[] = {
    {"TRANSPOSE_INVALID", 0}, {"NO_TRANSPOSE", 1}, {"TRANSPOSE", 2}, {"ADJOINT", 3}, {},
};

static const struct textproto_field triangular_solve_options_fields[] = {
    BOOL(left_side, 1), BOOL(lower, 2), BOOL(unit_diagonal, 3),
    ENUM(transpose_a, 4, transpose_values), {},
};

static const struct textproto_field cholesky_options_fields[] = {
    BOOL(lower, 1), {},
};

static const struct textproto_field parameter_replication_fields[] = {
    BOOL(replicated_at_leaf_buffers, 1), {},
};

static const struct textproto_field output_operand_aliasing_fields[] = {
    INTEGER(output_shape_index, 1), INTEGER(operand_index, 2), INTEGER(operand_shape_index, 3), {},
};

static const struct textproto_enumerator custom_call_schedule_values[] = {
    {"SCHEDULE_NONE", 0}, {"SCHEDULE_LATEST", 1}, {"SCHEDULE_EARLIEST", 2}, {},
};

static const struct textproto_field frontend_entry_fields[] = {
    BYTES(key, 1), BYTES(value, 2), {},
};

static const struct textproto_field frontend_attributes_fields[] = {
    MESSAGE(map, 1, frontend_entry_fields), {},
};

static const struct textproto_enumerator random_algorithm_values[] = {
    {"RNG_DEFAULT", 0}, {"RNG_THREE_FRY", 1}, {"RNG_PHILOX", 2}, {},
};

static const struct textproto_enumerator padding_type_values[] = {
    {"PADDING_INVALID", 0}, {"PADDING_VALID", 1}, {"PADDING_SAME", 2}, {},
};

static const struct textproto_enumerator custom_call_api_version_values[] = {
    {"API_VERSION_UNSPECIFIED", 0}, {"API_VERSION_ORIGINAL", 1},
    {"API_VERSION_STATUS_RETURNING", 2}, {"API_VERSION_STATUS_RETURNING_UNIFIED", 3},
    {"API_VERSION_TYPED_FFI", 4}, {},
};

static const struct textproto_field iota_replica_group_list_fields[] = {
    INTEGER(num_replica_groups, 1), INTEGER(num_devices_per_group, 2),
    INTEGER(iota_reshape_dims, 3), INTEGER(iota_transpose_perm, 4), {},
};

static const struct textproto_field collective_device_list_fields[] = {
    MESSAGE(replica_groups, 1, replica_group_fields),
    MESSAGE(iota_replica_group_list, 2, iota_replica_group_list_fields), {},
};

static const struct textproto_field mesh_axes_replica_group_list_fields[] = {
    MESSAGE(mesh, 1, mesh_fields), MESSAGE(axes, 2, axis_ref_fields), {},
};

static const struct textproto_enumerator accuracy_mode_values[] = {
    {"DEFAULT", 0}, {"HIGHEST", 1}, {},
};

static const struct textproto_field tolerance_fields[] = {
    DOUBLE(atol, 1), DOUBLE(rtol, 2), INTEGER(ulps, 3), {},
};

static const struct textproto_field result_accuracy_fields[] = {
    ENUM(mode, 1, accuracy_mode_values), MESSAGE(tolerance, 2, tolerance_fields), {},
};

static const struct textproto_enumerator tri_state_values[] = {
    {"TRI_STATE_UNSPECIFIED", 0}, {"TRI_STATE_TRUE", 1}, {"TRI_STATE_FALSE", 2}, {},
};

static const struct textproto_enumerator convolution_kind_values[] = {
    {"CONVOLUTION_KIND_UNSET", 0}, {"CONVOLUTION_KIND_FPROP", 1}, {"CONVOLUTION_KIND_DGRAD", 2},
    {"CONVOLUTION_KIND_WGRAD", 3}, {},
};

static const struct textproto_field instruction_fields[] = {
    BYTES(name, 1), BYTES(opcode, 2), DESCRIPTION(shape, 3, shape_fields),
    DESCRIPTION(metadata, 7, op_metadata_fields), DESCRIPTION(literal, 8, literal_fields),
    INTEGER(parameter_number, 9), BYTES(fusion_kind, 11), INTEGER(tuple_index, 13),
    INTEGER(dimensions, 14), MESSAGE(window, 15, window_fields),
    MESSAGE(convolution_dimension_numbers, 16, convolution_dimension_numbers_fields),
    INTEGER(feature_group_count, 50), INTEGER(batch_group_count, 58),
    MESSAGE(slice_dimensions, 17, slice_dimensions_fields), INTEGER(exponent_bits, 18),
    INTEGER(mantissa_bits, 19), INTEGER(dynamic_slice_sizes, 20),
    MESSAGE(padding_config, 21, padding_config_fields), BYTES(outfeed_config, 22),
    ENUM(distribution, 23, random_distribution_values), FLOAT(epsilon, 24),
    INTEGER(feature_index, 25), INTEGER(channel_id, 26), BYTES(infeed_config, 27),
    BYTES(custom_call_target, 28), DESCRIPTION(outfeed_shape, 29, shape_fields),
    MESSAGE(dot_dimension_numbers, 30, dot_dimension_numbers_fields),
    MESSAGE(ragged_dot_dimension_numbers, 90, ragged_dot_dimension_numbers_fields),
    ENUM(fft_type, 31, fft_type_values), INTEGER(fft_length, 32), BYTES(comparison_direction, 63),
    MESSAGE(gather_dimension_numbers, 33, gather_dimension_numbers_fields),
    INTEGER(gather_slice_sizes, 34), INTEGER(id, 35), INTEGER(operand_ids, 36),
    INTEGER(control_predecessor_ids, 37), INTEGER(called_computation_ids, 38),
    MESSAGE(sharding, 40, op_sharding_fields), BYTES(backend_config, 43),
    MESSAGE(backend_config_payload, 99, payload_fields),
    MESSAGE(replica_groups, 49, replica_group_fields), INTEGER(all_reduce_id, 45),
    BOOL(use_global_device_ids, 71), BOOL(is_host_transfer, 47), BOOL(is_stable, 60),
    MESSAGE(scatter_dimension_numbers, 48, scatter_dimension_numbers_fields),
    MESSAGE(precision_config, 51, precision_config_fields),
    MESSAGE(source_target_pairs, 52, source_target_fields),
    MESSAGE(domain_entry_sharding, 54, op_sharding_fields),
    MESSAGE(domain_exit_sharding, 55, op_sharding_fields), BOOL(constrain_layout, 56),
    DESCRIPTION(operand_shapes_with_layout, 57, shape_fields),
    MESSAGE(triangular_solve_options, 59, triangular_solve_options_fields),
    MESSAGE(cholesky_options, 62, cholesky_options_fields),
    MESSAGE(parameter_replication, 61, parameter_replication_fields),
    BOOL(custom_call_has_side_effect, 65),
    MESSAGE(output_operand_aliasing, 74, output_operand_aliasing_fields),
    ENUM(custom_call_schedule, 76, custom_call_schedule_values), INTEGER(delta, 66),
    BOOL(indices_are_sorted, 67), MESSAGE(frontend_attributes, 68, frontend_attributes_fields),
    BOOL(unique_indices, 69), ENUM(rng_algorithm, 70, random_algorithm_values),
    BYTES(comparison_type, 72), BOOL(is_cross_program_prefetch, 73),
    INTEGER(cross_program_prefetch_index, 80), ENUM(padding_type, 75, padding_type_values),
    ENUM(custom_call_api_version, 77, custom_call_api_version_values),
    BYTES(async_execution_thread, 79), INTEGER(k, 81), BOOL(largest, 85), SKIPPED(statistics_viz),
    MESSAGE(collective_device_list, 87, collective_device_list_fields),
    MESSAGE(iota_collective_device_list, 92, iota_replica_group_list_fields),
    MESSAGE(mesh_axes_replica_group_list, 93, mesh_axes_replica_group_list_fields),
    SKIPPED(original_value), BOOL(is_composite, 89),
    MESSAGE(result_accuracy, 91, result_accuracy_fields), BOOL(is_reverse, 94),
    INTEGER(num_carries, 95), ENUM(is_associative, 96, tri_state_values),
    ENUM(conv_kind, 97, convolution_kind_values),
    MESSAGE(custom_call_output_operand_aliasing, 74, output_operand_aliasing_fields), {},
};

static const struct textproto_field program_shape_fields[] = {
    MESSAGE(parameters, 1, shape_fields), MESSAGE(result, 2, shape_fields),
    BYTES(parameter_names, 3), {},
};

static const struct textproto_field computation_fields[] = {
    BYTES(name, 1), INSTRUCTION(instructions, 2, instruction_fields),
    MESSAGE(program_shape, 4, program_shape_fields), INTEGER(id, 5), INTEGER(root_id, 6),
    BOOL(is_fusion_computation, 7), BYTES(execution_thread, 8), {},
};

static const struct textproto_enumerator alias_kind_values[] = {
    {"UNDEFINED_ALIAS", 0}, {"MAY_ALIAS", 1}, {"MUST_ALIAS", 2}, {},
};

static const struct textproto_field alias_entry_fields[] = {
    INTEGER(output_shape_index, 1), INTEGER(parameter_number, 2), INTEGER(parameter_shape_index, 3),
    ENUM(kind, 4, alias_kind_values), {},
};

static const struct textproto_field input_output_alias_fields[] = {
    MESSAGE(entries, 1, alias_entry_fields), {},
};

static const struct textproto_field buffer_donor_entry_fields[] = {
    INTEGER(parameter_number, 1), INTEGER(parameter_shape_index, 2), {},
};

static const struct textproto_field buffer_donor_fields[] = {
    MESSAGE(entries, 1, buffer_donor_entry_fields), {},
};

static const struct textproto_field computation_device_fields[] = {
    INTEGER(replica_device_ids, 1), {},
};

static const struct textproto_field device_assignment_fields[] = {
    INTEGER(replica_count, 1), INTEGER(computation_count, 2),
    MESSAGE(computation_devices, 3, computation_device_fields), {},
};

static const struct textproto_field file_location_fields[] = {
    INTEGER(file_name_id, 1), INTEGER(function_name_id, 2), INTEGER(line, 3), INTEGER(end_line, 5),
    INTEGER(column, 4), INTEGER(end_column, 6), {},
};

static const struct textproto_field stack_frame_fields[] = {
    INTEGER(file_location_id, 1), INTEGER(parent_frame_id, 2), {},
};

static const struct textproto_field stack_frame_index_fields[] = {
    BYTES(file_names, 1), BYTES(function_names, 2),
    MESSAGE(file_locations, 3, file_location_fields), MESSAGE(stack_frames, 4, stack_frame_fields),
    {},
};

static const struct textproto_field module_fields[] = {
    BYTES(name, 1), BYTES(entry_computation_name, 2), INTEGER(entry_computation_id, 6),
    MESSAGE(computations, 3, computation_fields),
    MESSAGE(host_program_shape, 4, program_shape_fields), INTEGER(id, 5),
    MESSAGE(input_output_alias, 8, input_output_alias_fields), BYTES(payloads, 22),
    MESSAGE(buffer_donor, 18, buffer_donor_fields), BOOL(is_dynamic, 11),
    MESSAGE(spmd_output_sharding, 12, op_sharding_fields),
    MESSAGE(spmd_parameters_shardings, 14, op_sharding_fields),
    BOOL(use_auto_spmd_partitioning, 16), MESSAGE(device_assignment, 15, device_assignment_fields),
    MESSAGE(stack_frame_index, 17, stack_frame_index_fields),
    MESSAGE(frontend_attributes, 19, frontend_attributes_fields), {},
};

const struct textproto_field *const textproto_module_fields = module_fields;

/* HloSnapshot contains an HloProto, which contains the module. Each is field 1. */
const struct textproto_field textproto_wrapper_fields[] = {
    MESSAGE(hlo, 1, textproto_wrapper_fields), MESSAGE(hlo_module, 1, module_fields), {},
};
/* clang-format on */
