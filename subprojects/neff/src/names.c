/* Names for feature bits and targets. Most come from public notes on the Neuron runtime; only the
 * features 0x4, 0x100, 0x200 and 0x400 were also seen named in real files. */
#include "layout.h"
#include "neff/contents.h"

#include <string.h>

static const struct {
    uint64_t bit;
    const char *name;
} features[] = {
    {0x2, "collective_has_offset"},
    {0x4, "custom_ops"},
    {0x8, "coalesced_ccops"},
    {0x10, "queue_set_instances"},
    {0x20, "has_functions"},
    {0x40, "dynamic_pwp"},
    {0x80, "indirect_memcpy_32b_sem_wait"},
    {0x100, "indirect_memcpy_bound_check"},
    {0x200, "DMA_desc_higher_dim"},
    {0x400, "vnc"},
    {0x800, "DVE_perf_mode"},
    {0x1000, "DGE"},
    {0x2000, "POOL_RSQRT"},
    {0x4000, "remote_sem"},
    {0x8000, "DGE_cast"},
    {0x10000, "vector_DGE"},
    {0x20000, "embedding_stride32"},
    {0x100000, "SQI_no_rearm"},
    {0x200000, "hardware_DGE"},
    {0x400000, "partial_sb2sb_ccop"},
    {0x1000000, "trn3_or_later"},
    {0x2000000, "large_tensor_support"},
    {NEFF_HOST_FEATURE, HOST_FEATURE_NAME},
};

static const struct {
    const char *name, *generation, *hardware;
} targets[] = {
    {"sunda", "v2", "trn1, inf2"},
    {"cayman", "v3", "trn2"},
    {"mariana", "v4", "trn3"},
    {"*", "*", "any Neuron device"},
    {NEFF_HOST_TARGET, NEFF_HOST_TARGET, "for `nxcc run`, not for Neuron hardware"},
};

const char *neff_get_feature_name(uint64_t bit)
{
    for (size_t i = 0; i < NX_COUNT(features); i++)
        if (features[i].bit == bit)
            return features[i].name;
    return nullptr;
}

const char *neff_get_target_hardware(const char *target)
{
    for (size_t i = 0; i < NX_COUNT(targets); i++)
        if (strcmp(targets[i].name, target) == 0 || strcmp(targets[i].generation, target) == 0)
            return targets[i].hardware;
    return nullptr;
}
