/* The table of passes that turn a verified module into one that the executor can run. */
#pragma once

#include "base/activity.h"
#include "base/string_list.h"
#include "hlo/ir.h"
#include "tensor/element.h"

enum opt_cast_scope { OPT_CAST_NONE, OPT_CAST_MATMULT, OPT_CAST_ALL };
enum opt_cast_format { OPT_BF16, OPT_FP16, OPT_TF32, OPT_FP8_E4M3, OPT_FP32 };

/* The precision flags after their precedence is resolved. A zeroed struct changes no value. */
struct opt_precision {
    enum opt_cast_scope scope;
    enum opt_cast_format format;
    bool lossy_transposes; /* transposes round to `transpose_format` */
    enum opt_cast_format transpose_format;
    bool saturate_infinity;
    bool casts_highest_precision; /* also cast f32 dots with precision=HIGHEST */
    bool narrow_accumulation;     /* --disable-mixed-precision-accumulation */
    bool upcast_to_f32;
    bool relabel_f8e4m3fn;
};

struct opt_settings {
    int level; /* 0 to 2 */
    struct opt_precision precision;
    bool expand_batch_norm_training, expand_batch_norm_grad;
    struct nx_string_list kernel_models; /* the NAME=MODEL values of --kernel */
    bool ignores_unknown_attributes;     /* in those models */
    const struct nx_activity *activity;  /* may be NULL */
    bool logs_decisions;                 /* log pass decisions, such as casts, to `activity` */
};

struct opt_pass {
    const char *name; /* the argument of --skip-pass */
    int level;        /* minimum optimization level */
    bool required;    /* skipping it gives a wrong or unrunnable program */
    bool (*run)(struct hlo_module *module, const struct opt_settings *settings,
                struct nx_error *error);
};

/* In execution order. A name may appear more than once. */
extern const struct opt_pass opt_passes[];
extern const size_t opt_pass_count;

/* Either function may be NULL. */
struct opt_hooks {
    /* Returns whether to run the pass. */
    bool (*before)(void *context, const struct opt_pass *pass);
    /* Returning false aborts the remaining passes. */
    bool (*after)(void *context, const struct opt_pass *pass, struct nx_error *error);
    void *context;
};

/* OPT_BEFORE_CAST excludes auto-cast, and OPT_FROM_CAST starts with it. */
enum opt_pass_range { OPT_ALL_PASSES, OPT_BEFORE_CAST, OPT_FROM_CAST };

/* Runs the passes of `part` that `settings->level` enables. `hooks` may be NULL. */
[[nodiscard]] bool opt_run_passes(struct hlo_module *module, const struct opt_settings *settings,
                                  enum opt_pass_range part, const struct opt_hooks *hooks,
                                  struct nx_error *error);
