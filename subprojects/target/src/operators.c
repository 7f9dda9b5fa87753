/* The operator support table used by check, compile and list-operators. An opcode without a row is
 * TARGET_UNKNOWN. AWS's list omits even convolution, so absence from it does not imply that an
 * opcode is unsupported. */
#include "target/operators.h"

#define SUPPORTED .support = TARGET_SUPPORTED
#define ACCEPTED .support = TARGET_ACCEPTED
#define RESTRICTED .support = TARGET_RESTRICTED
#define UNSUPPORTED .support = TARGET_UNSUPPORTED
#define LISTED_AS(names) .listed_as = (names)
#define C64 .supports_c64 = true

static const struct target_operator operators[HLO_OPCODE_COUNT] = {
    [HLO_ABS] = {SUPPORTED, LISTED_AS("Abs"), C64},
    [HLO_ADD] = {SUPPORTED, LISTED_AS("Add"), C64},
    [HLO_ALL_GATHER] = {SUPPORTED, LISTED_AS("Allgather")},
    [HLO_ALL_REDUCE] = {RESTRICTED, LISTED_AS("Allreduce"),
                        .note = "32- and 64-bit integers are reduced in f32; multiply is rejected"},
    [HLO_ALL_TO_ALL] = {ACCEPTED},
    [HLO_AND] = {SUPPORTED, LISTED_AS("LogicalAnd")},
    [HLO_ATAN2] = {SUPPORTED, LISTED_AS("Atan2")},
    [HLO_BATCH_NORM_GRAD] = {SUPPORTED, LISTED_AS("Batchnormgrad")},
    [HLO_BATCH_NORM_INFERENCE] = {SUPPORTED, LISTED_AS("Batchnorminference")},
    [HLO_BATCH_NORM_TRAINING] = {SUPPORTED, LISTED_AS("Batchnorm")},
    [HLO_BITCAST_CONVERT] = {SUPPORTED, LISTED_AS("BitcastConvertType")},
    [HLO_BROADCAST] = {SUPPORTED, LISTED_AS("Broadcast BroadcastInDim"), C64},
    [HLO_CALL] = {ACCEPTED},
    [HLO_CBRT] = {ACCEPTED},
    [HLO_CEIL] = {SUPPORTED, LISTED_AS("Ceil")},
    [HLO_CLAMP] = {SUPPORTED, LISTED_AS("Clamp")},
    [HLO_COLLECTIVE_BROADCAST] = {ACCEPTED},
    [HLO_COLLECTIVE_PERMUTE] = {ACCEPTED},
    [HLO_COMPARE] = {SUPPORTED, LISTED_AS("Compare Eq Ge Gt Le Lt Ne"), C64},
    [HLO_COMPLEX] = {RESTRICTED, C64, .note = "c64 only, from neuronx-cc 2.27"},
    [HLO_CONCATENATE] = {SUPPORTED, LISTED_AS("Concatenate"), C64},
    [HLO_CONDITIONAL] = {UNSUPPORTED,
                         .note = "compute every branch, and choose among the results with select",
                         .code = "NCC_EVRF001"},
    [HLO_CONSTANT] = {RESTRICTED, LISTED_AS("Constant ConstantLiteral"),
                      .note = "a u64 value must fit 32 bits"},
    [HLO_CONVERT] = {SUPPORTED, LISTED_AS("ConvertElementType")},
    [HLO_CONVOLUTION] = {RESTRICTED,
                         .note =
                             "input dilation cannot be combined with kernel dilation or strides"},
    [HLO_COPY] = {ACCEPTED},
    [HLO_COSINE] = {SUPPORTED, LISTED_AS("Cos"), C64},
    [HLO_CUSTOM_CALL] = {RESTRICTED, LISTED_AS("Customcall"),
                         .note = "only the targets that AWS recognizes"},
    [HLO_DIVIDE] = {SUPPORTED, LISTED_AS("Div"), C64},
    [HLO_DOT] = {RESTRICTED, LISTED_AS("Dot DotGeneral"), C64,
                 .note = "32- and 64-bit integers are multiplied in f32"},
    [HLO_DYNAMIC_RESHAPE] = {UNSUPPORTED, .note = "pad to fixed sizes, and use reshape",
                             .code = "NCC_EMOD025", .inferred = true},
    [HLO_DYNAMIC_SLICE] = {ACCEPTED, C64},
    [HLO_DYNAMIC_UPDATE_SLICE] =
        {RESTRICTED, LISTED_AS("DynamicUpdateSlice"), C64,
         .note = "documented for constant indices only, but no rejection is known"},
    [HLO_ERF] = {ACCEPTED},
    [HLO_EXPONENTIAL] = {SUPPORTED, LISTED_AS("Exp"), C64},
    [HLO_EXPONENTIAL_MINUS_ONE] = {ACCEPTED, C64},
    [HLO_FFT] = {UNSUPPORTED,
                 .note =
                     "multiply by a DFT matrix, with real and imaginary parts in separate tensors",
                 .code = "NCC_EVRF004", .inferred = true},
    [HLO_FLOOR] = {SUPPORTED, LISTED_AS("Floor")},
    [HLO_GATHER] = {RESTRICTED, LISTED_AS("Gather"),
                    .note =
                        "indexed dimensions should be collapsed; iota indices must stay in bounds"},
    [HLO_GET_TUPLE_ELEMENT] = {SUPPORTED, LISTED_AS("GetTupleElement")},
    [HLO_IMAG] = {RESTRICTED, C64, .note = "c64 only, from neuronx-cc 2.27"},
    [HLO_IOTA] = {SUPPORTED, LISTED_AS("Iota"), C64},
    [HLO_IS_FINITE] = {ACCEPTED},
    [HLO_LOG] = {SUPPORTED, LISTED_AS("Log"), C64},
    [HLO_LOG_PLUS_ONE] = {ACCEPTED, C64},
    [HLO_LOGISTIC] = {ACCEPTED, C64},
    [HLO_MAXIMUM] = {SUPPORTED, LISTED_AS("Max")},
    [HLO_MINIMUM] = {SUPPORTED, LISTED_AS("Min")},
    [HLO_MULTIPLY] = {SUPPORTED, LISTED_AS("Mul"), C64},
    [HLO_NEGATE] = {SUPPORTED, LISTED_AS("Neg"), C64},
    [HLO_NOT] = {SUPPORTED, LISTED_AS("LogicalNot")},
    [HLO_OPT_BARRIER] = {ACCEPTED},
    [HLO_OR] = {ACCEPTED},
    [HLO_PAD] = {SUPPORTED, LISTED_AS("Pad"), C64},
    [HLO_PARAMETER] = {ACCEPTED},
    [HLO_POWER] = {RESTRICTED, LISTED_AS("Pow"), C64,
                   .note = "64-bit integers are narrowed to 32 bits"},
    [HLO_REAL] = {RESTRICTED, C64, .note = "c64 only, from neuronx-cc 2.27"},
    [HLO_REDUCE] = {RESTRICTED, LISTED_AS("Reduce"),
                    .note = "documented for one input, a constant initial value, and add, "
                            "multiply, minimum or maximum"},
    [HLO_REDUCE_PRECISION] = {UNSUPPORTED, .note = "convert to the narrower type and back",
                              .code = "NCC_EVRF001"},
    [HLO_REDUCE_SCATTER] = {RESTRICTED, .note = "32- and 64-bit integers are reduced in f32"},
    [HLO_REDUCE_WINDOW] = {RESTRICTED, .note = "one input, and no dilation"},
    [HLO_REMAINDER] = {ACCEPTED},
    [HLO_RESHAPE] = {SUPPORTED, LISTED_AS("Reshape"), C64},
    [HLO_REVERSE] = {SUPPORTED, LISTED_AS("Rev"), C64},
    [HLO_RNG] = {RESTRICTED, LISTED_AS("RngUniform"),
                 .note = "only the uniform distribution is listed"},
    [HLO_RNG_BIT_GENERATOR] = {RESTRICTED, LISTED_AS("RngBitGenerator"),
                               .note = "only rng_default, which uses 32 bits of the state"},
    [HLO_ROUND_NEAREST_EVEN] = {ACCEPTED},
    [HLO_RSQRT] = {SUPPORTED, LISTED_AS("Rsqrt"), C64},
    [HLO_SCATTER] = {RESTRICTED, LISTED_AS("Scatter"),
                     .note = "integers are combined in f32; iota indices must stay in bounds"},
    [HLO_SELECT] = {SUPPORTED, LISTED_AS("Select"), C64},
    [HLO_SELECT_AND_SCATTER] = {SUPPORTED, LISTED_AS("SelectAndScatter")},
    [HLO_SET_DIMENSION_SIZE] = {UNSUPPORTED, .note = "pad to fixed sizes, and mask the padding",
                                .code = "NCC_EMOD025", .inferred = true},
    [HLO_SHIFT_LEFT] = {ACCEPTED},
    [HLO_SHIFT_RIGHT_ARITHMETIC] = {RESTRICTED, .note = "32-bit operands only"},
    [HLO_SHIFT_RIGHT_LOGICAL] = {SUPPORTED, LISTED_AS("ShiftRightLogical")},
    [HLO_SIGN] = {SUPPORTED, LISTED_AS("Sign"), C64},
    [HLO_SINE] = {SUPPORTED, LISTED_AS("Sin"), C64},
    [HLO_SLICE] = {SUPPORTED, LISTED_AS("Slice"), C64},
    [HLO_SORT] = {RESTRICTED,
                  .note = "the comparator should be one ordering compare; rejected on trn2"},
    [HLO_SQRT] = {SUPPORTED, LISTED_AS("Sqrt"), C64},
    [HLO_SUBTRACT] = {SUPPORTED, LISTED_AS("Sub"), C64},
    [HLO_TAN] = {ACCEPTED, C64},
    [HLO_TANH] = {SUPPORTED, LISTED_AS("Tanh"), C64},
    [HLO_TOPK] = {UNSUPPORTED,
                  .note = "let the framework call the compiler, so that it can lower this to the "
                          "AwsNeuronTopK custom call",
                  .code = "NCC_EVRF001"},
    [HLO_TRANSPOSE] = {SUPPORTED, LISTED_AS("Transpose"), C64},
    [HLO_TRIANGULAR_SOLVE] = {UNSUPPORTED,
                              .note =
                                  "solve on the CPU, or multiply by an inverse computed beforehand",
                              .code = "NCC_EVRF001"},
    [HLO_TUPLE] = {SUPPORTED, LISTED_AS("Tuple")},
    [HLO_WHILE] = {RESTRICTED, .note = "the trip count must be known at compile time"},
    [HLO_XOR] = {ACCEPTED},
};

struct target_operator target_get_operator(enum hlo_opcode opcode, const struct target *target)
{
    /* The rejection was observed on trn2, and is inferred for later generations. */
    if (opcode == HLO_SORT && target && target->generation >= TARGET_TRN2)
        return (struct target_operator){
            UNSUPPORTED, .note = "use top-k if that is sufficient, or sort on the CPU or in NKI",
            .code = "NCC_EVRF029", .inferred = target->generation > TARGET_TRN2};
    return operators[opcode];
}

const char *target_get_support_name(enum target_support support)
{
    static const char *const names[] = {
        [TARGET_UNKNOWN] = "unknown",         [TARGET_SUPPORTED] = "supported",
        [TARGET_ACCEPTED] = "accepted",       [TARGET_RESTRICTED] = "restricted",
        [TARGET_UNSUPPORTED] = "unsupported",
    };
    return names[support];
}
