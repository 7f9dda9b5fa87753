/* The checker state and the functions shared by the rules of the target check. */
#pragma once

#include "analysis.h"
#include "base/map.h"
#include "target/findings.h"

enum framework { FRAMEWORK_UNKNOWN, FRAMEWORK_JAX, FRAMEWORK_PYTORCH };

struct checker {
    struct nx_arena *arena;
    const struct target_options *options;
    const struct hlo_instruction *instruction; /* nullptr for module-level rules */
    const struct hlo_computation *computation; /* contains `instruction` */
    bool in_entry;
    enum framework framework; /* that wrote the module */
    uint64_t io_bytes;        /* the device memory that the inputs and outputs require */
    struct shard_sizes shard_sizes;
    const uint8_t *usage; /* usage bits of `computation` */
    /* If set, the reason why AWS's compiler may eliminate `instruction`. Errors are then downgraded
     * to warnings, and warnings are dropped. */
    const char *downgrade_reason;
    const char *missing_kernel;    /* the first missing kernel file; the only one reported */
    bool has_f8e4m3, has_f8e4m3fn; /* among the materialized values visited so far */
    struct nx_map *by_cause;
    struct target_finding_list found, older;
};

constexpr int MAX_TOP_K = 16384;

/* `name` must have a row in catalog.c. */
struct rule {
    enum target_severity severity;
    const char *name, *code, *remedy;
};

/* Adds `checker->instruction` to the finding with the formatted cause, which must be printable. */
void report_finding(struct checker *checker, const struct rule *rule, const char *cause_format, ...)
    NX_PRINTF(3, 4);

enum framework identify_framework(const struct hlo_module *module);
/* Returns the remedy of `rule`, with a line of code for `checker->framework` if there is one. */
const char *format_remedy(const struct checker *checker, const struct rule *rule,
                          const char *cause);

/* Each function checks `checker->instruction`. */
void check_types(struct checker *checker);
void check_operation(struct checker *checker);
void check_custom_call(struct checker *checker);
void check_top_k(struct checker *checker);
void check_native_kernel(struct checker *checker);
void check_quantize_mx(struct checker *checker);
void check_scaled_matmul(struct checker *checker);
void check_replica_groups(struct checker *checker);
void check_known_issues(struct checker *checker);
void check_wrong_results(struct checker *checker);
void check_operator_size(struct checker *checker);
void check_tensor_size(struct checker *checker);

void check_instruction_total(struct checker *checker, const struct target_instructions *estimate);
/* Also sets `checker->io_bytes`. */
void check_io_size(struct checker *checker, const struct hlo_module *module);
