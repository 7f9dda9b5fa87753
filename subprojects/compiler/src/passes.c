/* The pass order and the pass runner. Precision passes precede all optimizations, so that every
 * level computes the same values. Auto-cast precedes the expansion of custom calls and batch norms,
 * so that it treats each as one operation. */
#include "pass.h"

const struct opt_pass opt_passes[] = {
    /* Replace NKI kernels with their reference graphs. */
    {"kernels", 0, true, opt_substitute_kernels},
    /* Reject elided constants, dynamic shapes, and unknown opcodes and types. */
    {"check-static", 0, true, opt_check_static},
    /* Expand scans, ragged dots and other compound operations. */
    {"expand", 0, true, opt_expand_compound_ops},
    /* Resolve the rank count, and lower manual regions to nxcc-manual. */
    {"ranks", 0, true, opt_resolve_ranks},
    /* Deduplicate combiners and comparators. */
    {"combiners", 1, false, opt_merge_combiners},
    {"bitcast", 0, true, opt_lower_bitcasts},
    {"inline", 0, true, opt_inline_calls},
    /* Drop copies, barriers, markers and dead code. */
    {"lower", 0, true, opt_lower_module},
    {"relabel-fp8", 0, true, opt_relabel_fp8},
    {"upcast", 0, true, opt_upcast_floats},
    {"auto-cast", 0, true, opt_apply_auto_cast},
    {"custom-calls", 0, true, opt_expand_custom_calls},
    /* Choose the accumulator type of sums of narrow floats. */
    {"accumulate", 0, true, opt_set_accumulation},
    {"batch-norm", 0, false, opt_expand_batch_norm},
    /* Unroll short elementwise loops. */
    {"unroll", 1, false, opt_unroll_loops},
    {"fold", 1, false, opt_fold_constants},
    {"cse", 1, false, opt_run_cse},
    /* Hoist loop invariants, and remove unused loop state. */
    {"loops", 1, false, opt_optimize_loops},
    {"dce", 1, false, opt_run_dce},
    /* Compose data movement into views, and canonicalize operations. */
    {"simplify", 1, false, opt_simplify_module},
    {"fold", 2, false, opt_fold_constants},
    {"cse", 2, false, opt_run_cse},
    /* Fuse operations into loops whose intermediates stay in cache. */
    {"fuse", 1, false, opt_fuse_module},
};

const size_t opt_pass_count = NX_COUNT(opt_passes);

static const struct opt_pass *find_cast_pass(void)
{
    const struct opt_pass *pass = opt_passes;
    while (pass->run != opt_apply_auto_cast)
        pass++;
    return pass;
}

bool opt_run_passes(struct hlo_module *module, const struct opt_settings *settings,
                    enum opt_pass_range part, const struct opt_hooks *hooks, struct nx_error *error)
{
    const struct opt_pass *first = part == OPT_FROM_CAST ? find_cast_pass() : opt_passes;
    const struct opt_pass *end =
        part == OPT_BEFORE_CAST ? find_cast_pass() : opt_passes + opt_pass_count;
    for (const struct opt_pass *pass = first; pass < end; pass++) {
        if (pass->level > settings->level)
            continue;
        if (hooks && hooks->before && !hooks->before(hooks->context, pass))
            continue;
        if (!pass->run(module, settings, error))
            return false;
        if (hooks && hooks->after && !hooks->after(hooks->context, pass, error))
            return false;
    }
    return true;
}
