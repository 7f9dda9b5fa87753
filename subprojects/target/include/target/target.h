/* The Neuron targets, and the flags that change what one of them accepts. */
#pragma once

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

/* For a flag's `choices`. */
#define TARGET_NAMES                                                                               \
    "inf1|inf2|trn1|trn1n|trn2|trn2n|trn3|sunda|inferentia|trainium|gen3|trn3pre|core_v4|core_v5"
#define TARGET_DOWNCAST_NAMES "default|all|none|dot|scatter|all_reduce|reduce_scatter|pow"

/* A release of neuronx-cc is the N of its version, 2.N. */
constexpr int TARGET_NEWEST_RELEASE = 29;

/* The value is the NeuronCore version. */
enum target_generation {
    TARGET_INF1 = 1,
    TARGET_TRN1,
    TARGET_TRN2,
    TARGET_TRN3,
    TARGET_CORE_V5,
};

struct target {
    const char *name; /* as written on the command line */
    enum target_generation generation;
    const char *arch; /* the --arch value for this generation */
    int default_lnc;  /* physical cores per logical core, in the newest release */
    int max_lnc;
    uint64_t core_memory; /* bytes per logical core; 0 if the target has no code generator */
};

/* Integer operations that the hardware implements only with a lossy downcast. */
enum target_downcast {
    TARGET_DOWNCAST_DOT = 1,
    TARGET_DOWNCAST_SCATTER = 2,
    TARGET_DOWNCAST_ALL_REDUCE = 4,
    TARGET_DOWNCAST_REDUCE_SCATTER = 8,
    TARGET_DOWNCAST_POW = 16,
};

/* Except for `target` and `lnc`, a zero field means the flag's default. */
struct target_options {
    struct target target;
    int lnc;
    int release;               /* 0 if unspecified; the newest is then assumed */
    bool relabel_fp8;          /* --experimental-unsafe-fp8e4m3fn-as-fp8e4m3 */
    bool upcast_to_fp32;       /* --upcast-all-to-fp32 */
    bool native_int64;         /* --native-int64=enabled, whether or not the target has it */
    unsigned auto_cast_bits;   /* 8 or 16 if --auto-cast narrows f32 products; tf32 counts as 16 */
    int64_t instruction_limit; /* per graph; 0 unless a flag overrides the limit */
    unsigned forbidden_downcasts; /* target_downcast bits that --implicit-integer-downcast omits */
};

static inline int target_get_release(const struct target_options *options)
{
    return options->release ? options->release : TARGET_NEWEST_RELEASE;
}

/* Parses "2.24", "2.24.5133.0+58f8de22" or "latest". */
[[nodiscard]] bool target_parse_release(const char *text, int *out);
/* Returns the physical cores per logical core if --logical-nc-config is absent. */
int target_get_default_lnc(const struct target *target, int release);
/* Returns the null-terminated primary names of the equivalent targets in `target`'s generation. */
const char *const *target_get_family_names(const struct target *target);

[[nodiscard]] bool target_find_by_name(const char *name, struct target *out);
/* Resolves --target (`name`) and --arch (`arch`); either may be nullptr. Fails if both are nullptr,
 * if they name different generations, or if the generation has no code generator. */
[[nodiscard]] bool target_select(const char *name, const char *arch, struct target *out,
                                 struct nx_error *error);
/* `requested` is the value of --logical-nc-config, or nullptr if absent. Fails with NCC_EARG001. */
[[nodiscard]] bool target_select_lnc(const struct target *target, const int64_t *requested,
                                     int *out, struct nx_error *error);
/* Parses the value of --implicit-integer-downcast into the `forbidden` bit set. */
[[nodiscard]] bool target_parse_downcasts(const char *text, unsigned *forbidden,
                                          struct nx_error *error);
