/* The table of supported operators: text syntax, bytecode property layout and lowering function. To
 * add an operator, add a row. A VHLO name is the same name with a version suffix. */
#include "lower/lowering.h"

#include "base/number.h"

/* clang-format off */
#define FIELDS(...) .fields = (const struct mlir_field[]){__VA_ARGS__, {0}}
/* Arguments: attribute name, keyword in the custom assembly format, and HLO attribute key. */
#define CUSTOM(name, keyword) {name, keyword, FIELD_CUSTOM, 0}
#define INTEGER(name, keyword, key) {name, keyword, FIELD_INTEGER, HLO_ATTR_##key}
#define OPTIONAL_INTEGER(name, keyword, key) {name, keyword, FIELD_INTEGER_OR_ZERO, HLO_ATTR_##key}
#define LIST(name, keyword, key) {name, keyword, FIELD_LIST, HLO_ATTR_##key}
#define OPTIONAL_LIST(name, keyword, key) {name, keyword, FIELD_LIST_OR_EMPTY, HLO_ATTR_##key}

#define ANY HLO_ANY
/* Arguments: name, lowering function, operand, result and region counts, and opcode. */
#define ROW(text, function, operands, results, regions, id)                                        \
    .name = (text), .lower = (function), .operand_count = (operands), .result_count = (results),   \
    .region_count = (regions), .opcode = HLO_##id
#define DIRECT(name, operands, id) ROW("stablehlo." name, shlo_lower_directly, operands, 1, 0, id)
#define ACCURACY .properties = "result_accuracy?", .versions = "|result_accuracy"
#define UNARY_WITH_ACCURACY(name, id) {DIRECT(name, 1, id), ACCURACY}
#define CHLO(name, id) {ROW("chlo." name, shlo_lower_directly, 1, 1, 0, id)}
#define FORMULA(name, operands) {ROW("chlo." name, shlo_lower_formula, operands, 1, 0, SELECT)}
#define BROADCASTING(name, function, id)                                                           \
    {ROW("chlo.broadcast_" name, function, 2, 1, 0, id), .properties = "broadcast_dimensions?"}
#define BATCH_NORM(name, operands, results, id)                                                    \
    {ROW("stablehlo.batch_norm_" name, shlo_lower_directly, operands, results, 0, id),             \
     .fields = batch_norm_fields, .properties = "epsilon feature_index"}
#define DOT_DIMENSIONS                                                                             \
    OPTIONAL_LIST("lhs_batching_dimensions", "batching_dims", LHS_BATCH),                               \
    OPTIONAL_LIST("rhs_batching_dimensions", "batching_dims", RHS_BATCH),                               \
    OPTIONAL_LIST("lhs_contracting_dimensions", "contracting_dims", LHS_CONTRACTING),                   \
    OPTIONAL_LIST("rhs_contracting_dimensions", "contracting_dims", RHS_CONTRACTING)
#define GLOBAL_IDS OPTIONAL_INTEGER("use_global_device_ids", nullptr, USE_GLOBAL_DEVICE_IDS)

static const struct mlir_field batch_norm_fields[] = {
    {"epsilon", nullptr, FIELD_REAL, HLO_ATTR_EPSILON},
    INTEGER("feature_index", nullptr, FEATURE_INDEX),
    {0},
};

static const struct mlir_field convolution_fields[] = {
    CUSTOM("window_strides", "stride"),
    CUSTOM("padding", "pad"),
    CUSTOM("lhs_dilation", "lhs_dilate"),
    CUSTOM("rhs_dilation", "rhs_dilate"),
    CUSTOM("window_reversal", "reverse"),
    INTEGER("feature_group_count", nullptr, FEATURE_GROUPS),
    INTEGER("batch_group_count", nullptr, BATCH_GROUPS),
    {0},
};

/* dynamic_gather uses every field except the first. */
static const struct mlir_field gather_fields[] = {
    LIST("slice_sizes", nullptr, SLICE_SIZES),
    OPTIONAL_LIST("offset_dims", nullptr, WINDOW_DIMS),
    OPTIONAL_LIST("collapsed_slice_dims", nullptr, COLLAPSED_DIMS),
    OPTIONAL_LIST("operand_batching_dims", nullptr, OPERAND_BATCHING_DIMS),
    OPTIONAL_LIST("start_indices_batching_dims", nullptr, INDICES_BATCHING_DIMS),
    OPTIONAL_LIST("start_index_map", nullptr, INDEX_MAP),
    OPTIONAL_INTEGER("index_vector_dim", nullptr, INDEX_VECTOR_DIM),
    {0},
};

#define CONVOLUTION_VERSION(padding)                                                               \
    "batch_group_count feature_group_count input_batch_dimension input_feature_dimension "         \
    "input_spatial_dimensions kernel_input_feature_dimension kernel_output_feature_dimension "     \
    "kernel_spatial_dimensions lhs_dilation output_batch_dimension output_feature_dimension "      \
    "output_spatial_dimensions " padding "precision_config rhs_dilation window_reversal "          \
    "window_strides"
#define GATHER_VERSIONS(sizes)                                                                     \
    "collapsed_slice_dims index_vector_dim indices_are_sorted offset_dims " sizes                  \
    "start_index_map|collapsed_slice_dims index_vector_dim indices_are_sorted offset_dims "        \
    "operand_batching_dims " sizes "start_index_map start_indices_batching_dims"
#define REPEAT_LAYOUT(layout) layout "|" layout
#define CUSTOM_CALL_LAYOUT                                                                         \
    "api_version? backend_config? call_target_name called_computations? has_side_effect? "         \
    "operand_layouts? output_operand_aliases? result_layouts?"
#define TRANSFER                                                                                   \
    FIELDS(OPTIONAL_LIST("source_target_pairs", nullptr, SOURCE_TARGET_PAIRS)),                            \
        .properties = "channel_handle is_host_transfer?|"                                          \
                      "channel_handle is_host_transfer? source_target_pairs?",                     \
        .versions = "channel_id channel_type is_host_transfer|"                                    \
                    "channel_id channel_type is_host_transfer source_target_pairs"

static const struct mlir_operator operators[] = {
    /* ---- Modules, functions and control flow ---- */
    {ROW("builtin.module", shlo_lower_misplaced, 0, 0, 1, CALL), .syntax = SYNTAX_MODULE,
     .properties = "sym_name? sym_visibility?"},
    {ROW("builtin.unrealized_conversion_cast", shlo_lower_identity, ANY, ANY, 0, COPY)},
    {ROW("func.func", shlo_lower_misplaced, 0, 0, 1, CALL), .syntax = SYNTAX_FUNCTION,
     .properties = "arg_attrs? function_type no_inline? res_attrs? sym_name sym_visibility?|"
                   "arg_attrs? function_type res_attrs? sym_name sym_visibility?",
     .versions = "arg_attrs function_type res_attrs sym_name sym_visibility"},
    {ROW("func.call", shlo_lower_call, ANY, ANY, 0, CALL), .syntax = SYNTAX_CALL,
     FIELDS(CUSTOM("callee", nullptr)), .versions = "callee",
     .properties = "arg_attrs? callee no_inline? res_attrs?|arg_attrs? callee res_attrs?|callee"},
    {ROW("func.return", shlo_lower_misplaced, ANY, 0, 0, TUPLE), .syntax = SYNTAX_RETURN},
    {ROW("stablehlo.return", shlo_lower_misplaced, ANY, 0, 0, TUPLE), .syntax = SYNTAX_RETURN},
    {ROW("stablehlo.composite", shlo_lower_call, ANY, ANY, ANY, CALL), .syntax = SYNTAX_COMPOSITE,
     FIELDS(CUSTOM("decomposition", nullptr)),
     .properties = "composite_attributes? decomposition name version?",
     .versions = REPEAT_LAYOUT("composite_attributes decomposition name version")},
    {ROW("stablehlo.custom_call", shlo_lower_custom_call, ANY, ANY, 0, CUSTOM_CALL),
     .syntax = SYNTAX_CALL, FIELDS(CUSTOM("call_target_name", nullptr)),
     .properties = REPEAT_LAYOUT(CUSTOM_CALL_LAYOUT) " result_tilings?"},
    {ROW("stablehlo.while", shlo_lower_while, ANY, ANY, 2, WHILE), .syntax = SYNTAX_WHILE},
    {ROW("stablehlo.if", shlo_lower_branches, 1, ANY, 2, CONDITIONAL)},
    {ROW("stablehlo.case", shlo_lower_branches, 1, ANY, ANY, CONDITIONAL)},
    {ROW("stablehlo.async_start", shlo_lower_inline, ANY, 1, 1, CALL)},
    {ROW("stablehlo.async_done", shlo_lower_identity, 1, 1, 0, COPY)},
    {ROW("stablehlo.optimization_barrier", shlo_lower_barrier, ANY, ANY, 0, OPT_BARRIER),
     .syntax = SYNTAX_BARRIER},
    {DIRECT("tuple", ANY, TUPLE)},
    {DIRECT("get_tuple_element", 1, GET_TUPLE_ELEMENT), .syntax = SYNTAX_TUPLE_ELEMENT,
     FIELDS(INTEGER("index", nullptr, TUPLE_INDEX)), .properties = "index"},

    /* ---- Elementwise ---- */
    {DIRECT("abs", 1, ABS)},
    {DIRECT("add", 2, ADD)},
    {DIRECT("and", 2, AND)},
    {DIRECT("atan2", 2, ATAN2)},
    {DIRECT("bitcast_convert", 1, BITCAST_CONVERT)},
    {DIRECT("ceil", 1, CEIL)},
    {DIRECT("clamp", 3, CLAMP)},
    {DIRECT("complex", 2, COMPLEX)},
    {ROW("stablehlo.convert", shlo_lower_convert, 1, 1, 0, CONVERT)},
    {DIRECT("count_leading_zeros", 1, COUNT_LEADING_ZEROS)},
    {DIRECT("divide", 2, DIVIDE)},
    {DIRECT("floor", 1, FLOOR)},
    {DIRECT("fma", 3, FMA)},
    {DIRECT("imag", 1, IMAG)},
    {DIRECT("is_finite", 1, IS_FINITE)},
    {ROW("stablehlo.maximum", shlo_lower_min_max, 2, 1, 0, MAXIMUM)},
    {ROW("stablehlo.minimum", shlo_lower_min_max, 2, 1, 0, MINIMUM)},
    {DIRECT("multiply", 2, MULTIPLY)},
    {DIRECT("negate", 1, NEGATE)},
    {DIRECT("not", 1, NOT)},
    {DIRECT("or", 2, OR)},
    {DIRECT("popcnt", 1, POPCNT)},
    {DIRECT("power", 2, POWER)},
    {DIRECT("real", 1, REAL)},
    {DIRECT("remainder", 2, REMAINDER)},
    {DIRECT("round_nearest_afz", 1, ROUND_NEAREST_AFZ)},
    {DIRECT("round_nearest_even", 1, ROUND_NEAREST_EVEN)},
    {DIRECT("select", 3, SELECT)},
    {DIRECT("shift_left", 2, SHIFT_LEFT)},
    {DIRECT("shift_right_arithmetic", 2, SHIFT_RIGHT_ARITHMETIC)},
    {DIRECT("shift_right_logical", 2, SHIFT_RIGHT_LOGICAL)},
    {DIRECT("sign", 1, SIGN)},
    {DIRECT("subtract", 2, SUBTRACT)},
    {DIRECT("xor", 2, XOR)},
    {ROW("stablehlo.cbrt", shlo_lower_cube_root, 1, 1, 0, CBRT), ACCURACY},
    UNARY_WITH_ACCURACY("cosine", COSINE),
    {DIRECT("exp2", 1, EXP2), .properties = "result_accuracy?"},
    {DIRECT("log2", 1, LOG2), .properties = "result_accuracy?"},
    UNARY_WITH_ACCURACY("exponential", EXPONENTIAL),
    UNARY_WITH_ACCURACY("exponential_minus_one", EXPONENTIAL_MINUS_ONE),
    UNARY_WITH_ACCURACY("log", LOG),
    UNARY_WITH_ACCURACY("log_plus_one", LOG_PLUS_ONE),
    UNARY_WITH_ACCURACY("logistic", LOGISTIC),
    UNARY_WITH_ACCURACY("rsqrt", RSQRT),
    UNARY_WITH_ACCURACY("sine", SINE),
    UNARY_WITH_ACCURACY("sqrt", SQRT),
    UNARY_WITH_ACCURACY("tan", TAN),
    UNARY_WITH_ACCURACY("tanh", TANH),
    {ROW("stablehlo.compare", shlo_lower_compare, 2, 1, 0, COMPARE), .syntax = SYNTAX_COMPARE,
     .properties = "compare_type? comparison_direction"},
    {DIRECT("reduce_precision", 1, REDUCE_PRECISION), .syntax = SYNTAX_PRECISION,
     FIELDS(INTEGER("exponent_bits", nullptr, EXPONENT_BITS),
            INTEGER("mantissa_bits", nullptr, MANTISSA_BITS)),
     .properties = "exponent_bits mantissa_bits"},
    {ROW("stablehlo.uniform_quantize", shlo_lower_quantized, 1, 1, 0, CONVERT)},
    {ROW("stablehlo.uniform_dequantize", shlo_lower_quantized, 1, 1, 0, CONVERT)},

    /* ---- Constants, generators and data movement ---- */
    {ROW("stablehlo.constant", shlo_lower_constant, 0, 1, 0, CONSTANT), .syntax = SYNTAX_CONSTANT,
     .properties = "value"},
    {ROW("arith.constant", shlo_lower_constant, 0, 1, 0, CONSTANT), .syntax = SYNTAX_CONSTANT,
     .properties = "value"},
    {DIRECT("iota", 0, IOTA), FIELDS(LIST("iota_dimension", "dim", DIMENSIONS)),
     .properties = "iota_dimension"},
    {ROW("stablehlo.rng", shlo_lower_rng, 3, 1, 0, RNG),
     FIELDS(CUSTOM("rng_distribution", "distribution")),
     .properties = "rng_distribution"},
    {ROW("stablehlo.rng_bit_generator", shlo_lower_rng_bit_generator, 1, 2, 0, RNG_BIT_GENERATOR),
     FIELDS(CUSTOM("rng_algorithm", "algorithm")), .properties = "rng_algorithm"},
    {ROW("stablehlo.broadcast", shlo_lower_broadcast, 1, 1, 0, BROADCAST),
     FIELDS(CUSTOM("broadcast_sizes", "sizes")), .properties = "broadcast_sizes"},
    {ROW("stablehlo.broadcast_in_dim", shlo_lower_broadcast_in_dim, 1, 1, 0, BROADCAST),
     FIELDS(CUSTOM("broadcast_dimensions", "dims")), .properties = "broadcast_dimensions"},
    {DIRECT("reshape", 1, RESHAPE)},
    {DIRECT("transpose", 1, TRANSPOSE), FIELDS(LIST("permutation", "dims", DIMENSIONS)),
     .properties = "permutation"},
    {DIRECT("reverse", 1, REVERSE), FIELDS(LIST("dimensions", "dims", DIMENSIONS)),
     .properties = "dimensions"},
    {DIRECT("concatenate", ANY, CONCATENATE), FIELDS(LIST("dimension", "dim", DIMENSIONS)),
     .properties = "dimension"},
    {DIRECT("pad", 2, PAD), .properties = "edge_padding_high edge_padding_low interior_padding",
     FIELDS(LIST("edge_padding_low", "low", PAD_LOW), LIST("edge_padding_high", "high", PAD_HIGH),
            LIST("interior_padding", "interior", PAD_INTERIOR))},
    {DIRECT("slice", 1, SLICE), .syntax = SYNTAX_SLICE,
     FIELDS(LIST("start_indices", nullptr, SLICE_START), LIST("limit_indices", nullptr, SLICE_LIMIT),
            LIST("strides", nullptr, SLICE_STRIDE)),
     .properties = "limit_indices start_indices strides"},
    {DIRECT("dynamic_slice", ANY, DYNAMIC_SLICE), FIELDS(LIST("slice_sizes", "sizes", SLICE_SIZES)),
     .properties = "slice_sizes"},
    {DIRECT("dynamic_update_slice", ANY, DYNAMIC_UPDATE_SLICE)},
    {DIRECT("gather", 2, GATHER), .fields = gather_fields,
     .properties = "dimension_numbers indices_are_sorted? slice_sizes",
     .versions = GATHER_VERSIONS("slice_sizes ")},
    {ROW("stablehlo.torch_index_select", shlo_lower_index_select, 2, 1, 0, GATHER),
     .properties = "batch_dims dim"},

    /* ---- Operators with scalar regions ---- */
    {ROW("stablehlo.reduce", shlo_lower_reduce, ANY, ANY, 1, REDUCE), .syntax = SYNTAX_REDUCE,
     FIELDS(LIST("dimensions", "dimensions", DIMENSIONS)), .properties = "dimensions"},
    {ROW("stablehlo.reduce_window", shlo_lower_reduce_window, ANY, ANY, 1, REDUCE_WINDOW),
     .properties = "base_dilations? padding? window_dilations? window_dimensions window_strides?"},
    {ROW("stablehlo.select_and_scatter", shlo_lower_select_and_scatter,
         3, 1, 2, SELECT_AND_SCATTER),
     .properties = "padding? window_dimensions? window_strides?"},
    {ROW("stablehlo.scatter", shlo_lower_scatter, ANY, ANY, 1, SCATTER),
     FIELDS(OPTIONAL_LIST("update_window_dims", nullptr, WINDOW_DIMS),
            OPTIONAL_LIST("inserted_window_dims", nullptr, COLLAPSED_DIMS),
            OPTIONAL_LIST("input_batching_dims", nullptr, OPERAND_BATCHING_DIMS),
            OPTIONAL_LIST("scatter_indices_batching_dims", nullptr, INDICES_BATCHING_DIMS),
            OPTIONAL_LIST("scatter_dims_to_operand_dims", nullptr, INDEX_MAP),
            OPTIONAL_INTEGER("index_vector_dim", nullptr, INDEX_VECTOR_DIM)),
     .properties = "indices_are_sorted? scatter_dimension_numbers unique_indices?",
     .versions = "index_vector_dim indices_are_sorted inserted_window_dims "
                 "scatter_dims_to_operand_dims unique_indices update_window_dims|"
                 "index_vector_dim indices_are_sorted input_batching_dims inserted_window_dims "
                 "scatter_dims_to_operand_dims scatter_indices_batching_dims unique_indices "
                 "update_window_dims"},
    {ROW("stablehlo.sort", shlo_lower_sort, ANY, ANY, 1, SORT),
     FIELDS(OPTIONAL_INTEGER("is_stable", nullptr, IS_STABLE)), .properties = "dimension? is_stable?"},
    {ROW("stablehlo.map", shlo_lower_map, ANY, 1, 1, MAP),
     FIELDS(LIST("dimensions", nullptr, DIMENSIONS)),
     .properties = "dimensions"},

    /* ---- Linear algebra ---- */
    {ROW("stablehlo.dot_general", shlo_lower_dot_general, ANY, 1, 0, DOT),
     FIELDS(DOT_DIMENSIONS, CUSTOM("precision_config", "precision"), CUSTOM("algorithm", "algorithm")),
     .properties = "algorithm? block_scaling_config? dot_dimension_numbers precision_config? "
                   "sparsity_config?|"
                   "algorithm? dot_dimension_numbers precision_config?|"
                   "dot_dimension_numbers precision_config?",
     .versions = "lhs_batching_dimensions lhs_contracting_dimensions precision_config "
                 "rhs_batching_dimensions rhs_contracting_dimensions|"
                 "accumulation_type allow_imprecise_accumulation lhs_batching_dimensions "
                 "lhs_component_count lhs_contracting_dimensions lhs_precision_type "
                 "num_primitive_operations precision_config rhs_batching_dimensions "
                 "rhs_component_count rhs_contracting_dimensions rhs_precision_type|"
                 "accumulation_type allow_imprecise_accumulation block_scaling_config "
                 "lhs_batching_dimensions lhs_component_count lhs_contracting_dimensions "
                 "lhs_precision_type num_primitive_operations precision_config "
                 "rhs_batching_dimensions rhs_component_count rhs_contracting_dimensions "
                 "rhs_precision_type sparsity_config"},
    {ROW("stablehlo.dot", shlo_lower_dot, 2, 1, 0, DOT),
     FIELDS(CUSTOM("precision_config", "precision")),
     .properties = "precision_config?"},
    {ROW("stablehlo.einsum", shlo_lower_einsum, 2, 1, 0, DOT),
     FIELDS(CUSTOM("einsum_config", "config")),
     .properties = "einsum_config"},
    {ROW("stablehlo.unary_einsum", shlo_lower_einsum, 1, 1, 0, REDUCE),
     FIELDS(CUSTOM("einsum_config", "config")), .properties = "einsum_config"},
    {ROW("stablehlo.convolution", shlo_lower_convolution, 2, 1, 0, CONVOLUTION),
     .syntax = SYNTAX_CONVOLUTION, .fields = convolution_fields,
     .properties = "batch_group_count dimension_numbers feature_group_count lhs_dilation? padding? "
                   "precision_config? rhs_dilation? window_reversal? window_strides?",
     .versions = CONVOLUTION_VERSION("padding ")},
    {DIRECT("cholesky", 1, CHOLESKY), FIELDS(OPTIONAL_INTEGER("lower", "lower", LOWER)),
     .properties = "lower?"},
    {ROW("stablehlo.triangular_solve", shlo_lower_triangular_solve, 2, 1, 0, TRIANGULAR_SOLVE),
     FIELDS(INTEGER("left_side", nullptr, LEFT_SIDE), INTEGER("lower", nullptr, LOWER),
            INTEGER("unit_diagonal", nullptr, UNIT_DIAGONAL)),
     .properties = "left_side lower transpose_a unit_diagonal"},
    {ROW("stablehlo.fft", shlo_lower_fft, 1, 1, 0, FFT), .properties = "fft_length fft_type",
     FIELDS(CUSTOM("fft_type", "type"), LIST("fft_length", "length", FFT_LENGTH))},
    BATCH_NORM("grad", 5, 3, BATCH_NORM_GRAD),
    BATCH_NORM("inference", 5, 1, BATCH_NORM_INFERENCE),
    BATCH_NORM("training", 3, 3, BATCH_NORM_TRAINING),

    /* ---- Collectives and host transfers ---- */
    {DIRECT("replica_id", 0, REPLICA_ID)},
    {DIRECT("partition_id", 0, PARTITION_ID)},
    {ROW("stablehlo.all_reduce", shlo_lower_collective, ANY, ANY, 1, ALL_REDUCE),
     FIELDS(GLOBAL_IDS),
     .properties = "channel_handle? replica_groups use_global_device_ids?",
     .versions = REPEAT_LAYOUT("channel_id replica_groups use_global_device_ids")},
    {ROW("stablehlo.all_gather", shlo_lower_collective, ANY, ANY, 0, ALL_GATHER),
     FIELDS(LIST("all_gather_dim", nullptr, DIMENSIONS), GLOBAL_IDS),
     .properties = "all_gather_dim channel_handle? replica_groups use_global_device_ids?",
     .versions = REPEAT_LAYOUT("all_gather_dim channel_id replica_groups use_global_device_ids")},
    {ROW("stablehlo.reduce_scatter", shlo_lower_collective, 1, 1, 1, REDUCE_SCATTER),
     FIELDS(LIST("scatter_dimension", nullptr, DIMENSIONS), GLOBAL_IDS),
     .properties = "channel_handle? replica_groups scatter_dimension use_global_device_ids?",
     .versions = "channel_id replica_groups scatter_dimension use_global_device_ids"},
    {ROW("stablehlo.all_to_all", shlo_lower_all_to_all, ANY, ANY, 0, ALL_TO_ALL),
     .properties = "channel_handle? concat_dimension replica_groups split_count split_dimension",
     .versions = REPEAT_LAYOUT("channel_id concat_dimension replica_groups split_count split_dimension")},
    {ROW("stablehlo.collective_permute", shlo_lower_collective, 1, 1, 0, COLLECTIVE_PERMUTE),
     FIELDS(LIST("source_target_pairs", nullptr, SOURCE_TARGET_PAIRS)),
     .properties = "channel_handle? source_target_pairs",
     .versions = "channel_id source_target_pairs"},
    {ROW("stablehlo.collective_broadcast", shlo_lower_collective,
         ANY, ANY, 0, COLLECTIVE_BROADCAST),
     .properties = "channel_handle? replica_groups|"
                   "channel_handle? has_dynamic_root? replica_groups",
     .versions = "channel_id replica_groups|channel_id has_dynamic_root replica_groups"},
    {ROW("stablehlo.collective_reduce", shlo_lower_collective, ANY, ANY, 1, COLLECTIVE_REDUCE),
     FIELDS(GLOBAL_IDS),
     .properties = "channel_handle? has_dynamic_root? replica_groups use_global_device_ids?",
     .versions = "channel_id has_dynamic_root replica_groups use_global_device_ids"},
    {ROW("stablehlo.cross-replica-sum", shlo_lower_cross_replica_sum, 1, 1, 0, ALL_REDUCE),
     .properties = "replica_groups"},
    {DIRECT("after_all", ANY, AFTER_ALL)},
    {DIRECT("create_token", 0, AFTER_ALL)},
    {ROW("stablehlo.infeed", shlo_lower_infeed, 1, ANY, 0, INFEED),
     .properties = "infeed_config? layout?"},
    {ROW("stablehlo.outfeed", shlo_lower_outfeed, ANY, 1, 0, OUTFEED),
     .properties = "outfeed_config?"},
    {ROW("stablehlo.send", shlo_lower_send, ANY, 1, 0, SEND), TRANSFER},
    {ROW("stablehlo.recv", shlo_lower_recv, 1, ANY, 0, RECV), TRANSFER},

    /* ---- Dynamic shapes ---- */
    {DIRECT("get_dimension_size", 1, GET_DIMENSION_SIZE),
     FIELDS(LIST("dimension", "dim", DIMENSIONS)), .properties = "dimension"},
    {DIRECT("set_dimension_size", 2, SET_DIMENSION_SIZE),
     FIELDS(LIST("dimension", "dim", DIMENSIONS)), .properties = "dimension"},
    {ROW("stablehlo.dynamic_broadcast_in_dim", shlo_lower_dynamic_broadcast, 2, 1, 0, BROADCAST),
     FIELDS(CUSTOM("broadcast_dimensions", "dims")),
     .properties = "broadcast_dimensions known_expanding_dimensions? "
                   "known_nonexpanding_dimensions?"},
    {ROW("stablehlo.dynamic_reshape", shlo_lower_dynamic_reshape, 2, 1, 0, RESHAPE)},
    {ROW("stablehlo.dynamic_iota", shlo_lower_dynamic_iota, 1, 1, 0, IOTA),
     FIELDS(LIST("iota_dimension", "dim", DIMENSIONS)), .properties = "iota_dimension"},
    {ROW("stablehlo.dynamic_pad", shlo_lower_dynamic_pad, 5, 1, 0, PAD)},
    {ROW("stablehlo.dynamic_gather", shlo_lower_dynamic_gather, 3, 1, 0, GATHER),
     .fields = gather_fields + 1, .properties = "dimension_numbers indices_are_sorted?",
     .versions = GATHER_VERSIONS("")},
    {ROW("stablehlo.dynamic_conv", shlo_lower_dynamic_convolution, 3, 1, 0, CONVOLUTION),
     .fields = convolution_fields,
     .properties = "batch_group_count dimension_numbers feature_group_count lhs_dilation? "
                   "precision_config? rhs_dilation? window_reversal? window_strides?",
     .versions = CONVOLUTION_VERSION("padding ") "|" CONVOLUTION_VERSION("")},
    {ROW("stablehlo.real_dynamic_slice", shlo_lower_real_dynamic_slice, 4, 1, 0, SLICE)},

    /* ---- CHLO ---- */
    CHLO("acos", ACOS),
    CHLO("acosh", ACOSH),
    CHLO("asin", ASIN),
    CHLO("asinh", ASINH),
    CHLO("atan", ATAN),
    CHLO("atanh", ATANH),
    CHLO("cosh", COSH),
    CHLO("erf", ERF),
    CHLO("sinh", SINH),
    CHLO("tan", TAN),
    {ROW("chlo.mulhi", shlo_lower_directly, 2, 1, 0, MULHI)},
    FORMULA("bessel_i1e", 1),
    FORMULA("conj", 1),
    FORMULA("digamma", 1),
    FORMULA("erf_inv", 1),
    FORMULA("erfc", 1),
    FORMULA("is_inf", 1),
    FORMULA("is_neg_inf", 1),
    FORMULA("is_pos_inf", 1),
    FORMULA("lgamma", 1),
    FORMULA("next_after", 2),
    FORMULA("polygamma", 2),
    FORMULA("square", 1),
    FORMULA("zeta", 2),
    BROADCASTING("add", shlo_lower_broadcasting, ADD),
    BROADCASTING("and", shlo_lower_broadcasting, AND),
    BROADCASTING("atan2", shlo_lower_broadcasting, ATAN2),
    BROADCASTING("complex", shlo_lower_broadcasting, COMPLEX),
    BROADCASTING("divide", shlo_lower_broadcasting, DIVIDE),
    BROADCASTING("maximum", shlo_lower_broadcasting, MAXIMUM),
    BROADCASTING("minimum", shlo_lower_broadcasting, MINIMUM),
    BROADCASTING("multiply", shlo_lower_broadcasting, MULTIPLY),
    BROADCASTING("or", shlo_lower_broadcasting, OR),
    BROADCASTING("power", shlo_lower_broadcasting, POWER),
    BROADCASTING("remainder", shlo_lower_broadcasting, REMAINDER),
    BROADCASTING("shift_left", shlo_lower_broadcasting, SHIFT_LEFT),
    BROADCASTING("shift_right_arithmetic", shlo_lower_broadcasting, SHIFT_RIGHT_ARITHMETIC),
    BROADCASTING("shift_right_logical", shlo_lower_broadcasting, SHIFT_RIGHT_LOGICAL),
    BROADCASTING("subtract", shlo_lower_broadcasting, SUBTRACT),
    BROADCASTING("xor", shlo_lower_broadcasting, XOR),
    BROADCASTING("next_after", shlo_lower_formula, SELECT),
    BROADCASTING("polygamma", shlo_lower_formula, SELECT),
    BROADCASTING("zeta", shlo_lower_formula, SELECT),
    {ROW("chlo.broadcast_compare", shlo_lower_broadcasting, 2, 1, 0, COMPARE),
     .properties = "broadcast_dimensions? compare_type? comparison_direction"},
    {ROW("chlo.broadcast_select", shlo_lower_broadcasting, 3, 1, 0, SELECT)},
    {ROW("chlo.constant", shlo_lower_constant, 0, 1, 0, CONSTANT), .syntax = SYNTAX_CONSTANT,
     .properties = "value"},
    {ROW("chlo.constant_like", shlo_lower_constant_like, 1, 1, 0, CONSTANT), .properties = "value"},
    {ROW("chlo.top_k", shlo_lower_top_k, 1, 2, 0, TOPK), .syntax = SYNTAX_TOP_K,
     FIELDS(INTEGER("k", "k", K), CUSTOM("is_stable", "is_stable")), .properties = "k|is_stable? k"},
    {ROW("chlo.ragged_dot", shlo_lower_directly, 3, 1, 0, RAGGED_DOT),
     FIELDS(DOT_DIMENSIONS, LIST("lhs_ragged_dimensions", nullptr, LHS_RAGGED),
            OPTIONAL_LIST("rhs_group_dimensions", nullptr, RHS_GROUP)),
     .properties = "precision_config? ragged_dot_dimension_numbers"},
    {ROW("chlo.scan", shlo_lower_scan, ANY, ANY, 1, SCAN), .syntax = SYNTAX_SCAN,
     FIELDS(LIST("dimension", nullptr, DIMENSIONS), OPTIONAL_INTEGER("is_reverse", nullptr, IS_REVERSE)),
     .properties = "dimension is_associative? is_reverse? scan_dim_size? ..."},

    /* ---- Shardy ---- */
    {ROW("sdy.mesh", shlo_lower_misplaced, 0, 0, 0, COPY), .syntax = SYNTAX_MESH,
     .properties = "mesh sym_name"},
    {ROW("sdy.manual_computation", shlo_lower_manual, ANY, ANY, 1, CALL), .syntax = SYNTAX_MANUAL,
     .properties = "in_shardings manual_axes out_shardings"},
    {ROW("sdy.return", shlo_lower_misplaced, ANY, 0, 0, TUPLE), .syntax = SYNTAX_RETURN},
    {ROW("sdy.sharding_constraint", shlo_lower_sharding_constraint, 1, 1, 0, COPY),
     .syntax = SYNTAX_SHARDED, .properties = "sharding"},
    {ROW("sdy.reshard", shlo_lower_sharding_constraint, 1, 1, 0, COPY), .syntax = SYNTAX_SHARDED,
     .properties = "sharding"},
    {ROW("sdy.sharding_group", shlo_lower_no_op, 1, 0, 0, COPY),
     FIELDS(CUSTOM("group_id", "group_id")),
     .properties = "group_id"},
};
/* clang-format on */

const struct mlir_operator *mlir_find_operator(struct nx_map *cache, struct nx_bytes name)
{
    void **slot = nx_map_get_slot(cache, name.data, name.size);
    for (size_t i = 0; !*slot && i < NX_COUNT(operators); i++)
        if (mlir_equals_text(name, operators[i].name))
            *slot = (void *)&operators[i];
    return *slot;
}

static const char *get_unknown_operator_hint(struct mlir_file *file, struct nx_bytes name)
{
    constexpr int MAX_NAME_LENGTH = 80;
    if (mlir_starts_with(name, "mhlo."))
        return "this is MHLO; convert it with `mlir-hlo-opt --hlo-legalize-to-stablehlo`";
    if (mlir_starts_with(name, "vhlo.") && file->is_text)
        return "VHLO text is not supported; pass the portable artifact (bytecode)";
    const char *names[NX_COUNT(operators)];
    for (size_t i = 0; i < NX_COUNT(operators); i++)
        names[i] = operators[i].name;
    const char *truncated_name =
        nx_strndup(file->scratch, (const char *)name.data, NX_MIN(name.size, MAX_NAME_LENGTH));
    const char *nearest =
        file->is_text ? nx_find_closest_match(truncated_name, names, NX_COUNT(names)) : nullptr;
    if (nearest)
        return nx_format(file->scratch, "did you mean '%s'?", nearest);
    if (mlir_starts_with(name, "stablehlo.") || mlir_starts_with(name, "vhlo.") ||
        mlir_starts_with(name, "chlo."))
        return "upgrade nxcc, or export the model for an older version of StableHLO";
    return "nxcc reads the dialects stablehlo, chlo, func and sdy; finish lowering the model to "
           "StableHLO";
}

void mlir_reject_operator(struct mlir_file *file, mlir_position position, struct nx_bytes name)
{
    mlir_fail_with_hint(file, position, get_unknown_operator_hint(file, name),
                        "unknown operator %s", mlir_quote_text(file, name));
}
