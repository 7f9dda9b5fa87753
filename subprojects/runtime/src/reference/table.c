#include "ranks/ranks.h"
#include "reference/reference.h"

/* The rank scheduler computes replica-id and partition-id, so they need no kernel. */
static bool prepare_rank_id(struct rt_setup *, const struct hlo_instruction *, struct rt_kernel *)
{
    return true;
}

static rt_prepare *const kernels[HLO_OPCODE_COUNT] = {
    [HLO_ALL_GATHER] = rt_prepare_exchange,
    [HLO_ALL_REDUCE] = rt_prepare_exchange,
    [HLO_ALL_TO_ALL] = rt_prepare_exchange,
    [HLO_BATCH_NORM_GRAD] = rt_prepare_batch_norm,
    [HLO_BATCH_NORM_INFERENCE] = rt_prepare_batch_norm,
    [HLO_BATCH_NORM_TRAINING] = rt_prepare_batch_norm,
    [HLO_BITCAST_CONVERT] = rt_prepare_bitcast_convert,
    [HLO_BROADCAST] = rt_prepare_broadcast,
    [HLO_CHOLESKY] = rt_prepare_cholesky,
    [HLO_COLLECTIVE_BROADCAST] = rt_prepare_exchange,
    [HLO_COLLECTIVE_PERMUTE] = rt_prepare_exchange,
    [HLO_CONCATENATE] = rt_prepare_concatenate,
    [HLO_CONVOLUTION] = rt_prepare_convolution,
    [HLO_DOT] = rt_prepare_dot,
    [HLO_DYNAMIC_SLICE] = rt_prepare_dynamic_slice,
    [HLO_DYNAMIC_UPDATE_SLICE] = rt_prepare_dynamic_update_slice,
    [HLO_FFT] = rt_prepare_fft,
    [HLO_GATHER] = rt_prepare_gather,
    [HLO_IOTA] = rt_prepare_iota,
    [HLO_MAP] = rt_prepare_map,
    [HLO_NXCC_MANUAL] = rt_prepare_region,
    [HLO_NXCC_VIEW] = rt_prepare_view,
    [HLO_PAD] = rt_prepare_pad,
    [HLO_PARTITION_ID] = prepare_rank_id,
    [HLO_REDUCE] = rt_prepare_reduce,
    [HLO_REDUCE_SCATTER] = rt_prepare_exchange,
    [HLO_REDUCE_WINDOW] = rt_prepare_reduce_window,
    [HLO_REPLICA_ID] = prepare_rank_id,
    [HLO_REVERSE] = rt_prepare_reverse,
    [HLO_RNG] = rt_prepare_rng,
    [HLO_RNG_BIT_GENERATOR] = rt_prepare_rng_bits,
    [HLO_RNG_GET_AND_UPDATE_STATE] = rt_prepare_rng_state,
    [HLO_SCATTER] = rt_prepare_scatter,
    [HLO_SELECT_AND_SCATTER] = rt_prepare_select_and_scatter,
    [HLO_SLICE] = rt_prepare_slice,
    [HLO_SORT] = rt_prepare_sort,
    [HLO_TOPK] = rt_prepare_topk,
    [HLO_TRANSPOSE] = rt_prepare_transpose,
    [HLO_TRIANGULAR_SOLVE] = rt_prepare_triangular_solve,
};

rt_prepare *rt_find_reference_kernel(enum hlo_opcode opcode)
{
    unsigned traits = hlo_opcodes[opcode].traits;
    if (traits & HLO_NO_HOST)
        return nullptr;
    return traits & HLO_ELEMENTWISE ? rt_prepare_elementwise : kernels[opcode];
}
