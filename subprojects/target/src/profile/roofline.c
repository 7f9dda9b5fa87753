/* The least time of one execution, from AWS's published rates. docs/check.md cites each. */
#include "profile/program.h"

#include "base/number.h"

#include <string.h>

#define DOCUMENTATION "https://awsdocs-neuron.readthedocs-hosted.com/en/"

/* The rates of one chip, per second. Products are dense. */
struct chip {
    int core_count; /* physical cores */
    double flops_32, flops_16, flops_8, integer_operations_8;
    double memory_bandwidth, link_bandwidth;
    const char *source;
};

static const struct chip chips[TARGET_CORE_V5 + 1] = {
    [TARGET_TRN1] = {2, 47.5e12, 190e12, 190e12, 380e12, 820 * 0x1p30, 384e9,
                     DOCUMENTATION
                     "v2.28.1/_sources/about-neuron/arch/neuron-hardware/trainium.rst"},
    [TARGET_TRN2] = {8, 181e12, 667e12, 1299e12, 1299e12, 2.9e12, 1.28e12,
                     DOCUMENTATION
                     "v2.29.0/_sources/about-neuron/arch/neuron-hardware/trainium2.rst"},
    [TARGET_TRN3] = {8, 183e12, 671e12, 2517e12, 2517e12, 4.9e12, 2.56e12,
                     DOCUMENTATION
                     "v2.29.1/_sources/about-neuron/arch/neuron-hardware/trainium3.rst"},
};

constexpr double TRN1N_LINK_BANDWIDTH = 768e9;

const char *target_get_bound_name(enum target_bound bound)
{
    static const char *const names[] = {[TARGET_BOUND_COMPUTE] = "compute",
                                        [TARGET_BOUND_MEMORY] = "memory",
                                        [TARGET_BOUND_COMMUNICATION] = "communication"};
    return names[bound];
}

static double get_matmul_rate(const struct chip *chip, const struct target_options *options,
                              const struct hlo_instruction *product)
{
    enum nx_type type = product->operands[0]->shape->type;
    unsigned bits = NX_MAX(nx_types[type].bits, nx_types[product->operands[1]->shape->type].bits);
    if (nx_is_float(type) && options->upcast_to_fp32)
        bits = 32;
    else if (nx_is_float(type) && bits >= 32 && options->auto_cast_bits > 0)
        bits = options->auto_cast_bits;
    if (bits <= 8)
        return nx_is_float(type) ? chip->flops_8 : chip->integer_operations_8;
    return bits <= 16 ? chip->flops_16 : chip->flops_32;
}

struct target_roofline compute_roofline(const struct program *program,
                                        const struct target_profile *profile)
{
    const struct target_options *options = program->shard_sizes->options;
    const struct chip *chip = &chips[options->target.generation];
    struct target_roofline roofline = {.source = chip->source};
    if (!chip->source)
        return roofline;
    double chip_fraction = (double)NX_MAX(options->lnc, 1) / chip->core_count;
    for (size_t o = 0; o < program->operations.count; o++) {
        const struct operation *operation = &program->operations.items[o];
        const struct hlo_instruction *instruction = operation->node->instruction;
        if (instruction->opcode != HLO_DOT && instruction->opcode != HLO_RAGGED_DOT &&
            instruction->opcode != HLO_CONVOLUTION)
            continue;
        double flops = operation->flops * program->execution_counts[operation->node->site];
        roofline.matmul_flops += flops;
        roofline.compute_seconds +=
            flops / (get_matmul_rate(chip, options, instruction) * chip_fraction);
    }
    roofline.peak_flops = roofline.compute_seconds > 0
                              ? roofline.matmul_flops / roofline.compute_seconds
                              : chip->flops_16 * chip_fraction;
    roofline.memory_bandwidth = chip->memory_bandwidth * chip_fraction;
    /* A ring leaves each chip once, so one core may use all of the chip's links. */
    bool is_trn1n = options->target.name && strcmp(options->target.name, "trn1n") == 0;
    roofline.link_bandwidth = is_trn1n ? TRN1N_LINK_BANDWIDTH : chip->link_bandwidth;
    roofline.memory_seconds = profile->scopes.items[0].moved_bytes / roofline.memory_bandwidth;
    roofline.communication_seconds =
        profile->scopes.items[0].collective_bytes / roofline.link_bandwidth;
    double seconds[] = {roofline.compute_seconds, roofline.memory_seconds,
                        roofline.communication_seconds};
    for (enum target_bound bound = 0; bound < NX_COUNT(seconds); bound++)
        if (seconds[bound] > seconds[roofline.bound])
            roofline.bound = bound;
    roofline.seconds = seconds[roofline.bound];
    return roofline;
}
