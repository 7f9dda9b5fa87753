/* Three flags can request a cast. --fp32-cast has the highest precedence, then the right-most of
 * --auto-cast and --fast-math; a default never overrides an explicit flag. The result is stored in
 * --auto-cast and --auto-cast-type. */
#include "rules.h"

#include <string.h>

static const char *const scope_names[] = {
    [COMPILE_CAST_NONE] = "none",
    [COMPILE_CAST_MATMULT] = "matmult",
    [COMPILE_CAST_ALL] = "all",
};

/* Each format's name in --auto-cast-type (`type`) and in --fast-math (`token`). */
static const struct {
    const char *type, *token;
} formats[] = {
    [COMPILE_FORMAT_BF16] = {"bf16", "bf16"},  [COMPILE_FORMAT_FP16] = {"fp16", "fp16"},
    [COMPILE_FORMAT_TF32] = {"tf32", "fp32r"}, [COMPILE_FORMAT_FP8_E4M3] = {"fp8_e4m3", "fp8e4"},
    [COMPILE_FORMAT_FP32] = {"fp32", "fp32"},
};

/* The parsed tokens of --fast-math. */
struct fast_math {
    const char *preset;   /* "all" or "none" */
    const char *cast;     /* a complete fp32-cast-* token */
    const char *relayout; /* a complete *-relayout* token */
};

/* Returns the format that ends `text`, such as "tf32" or "matmult-fp32r", else `fallback`. */
static enum compile_cast_format parse_format(const char *text, enum compile_cast_format fallback)
{
    const char *dash = strrchr(text, '-');
    const char *name = dash ? dash + 1 : text;
    for (size_t i = 0; i < NX_COUNT(formats); i++)
        if (strcmp(name, formats[i].type) == 0 || strcmp(name, formats[i].token) == 0)
            return (enum compile_cast_format)i;
    return fallback;
}

static enum compile_cast_scope parse_scope(const char *text)
{
    if (strstr(text, "matmul"))
        return COMPILE_CAST_MATMULT;
    return strstr(text, "all") ? COMPILE_CAST_ALL : COMPILE_CAST_NONE;
}

static bool is_lossless(const char *relayout)
{
    return strcmp(relayout, "no-fast-relayout") == 0;
}

[[nodiscard]] static bool parse_fast_math(struct nx_string_list tokens, struct fast_math *out,
                                          struct nx_error *error)
{
    for (size_t i = 0; i < tokens.count; i++) {
        const char *token = tokens.items[i];
        const char **slot = strstr(token, "relayout")     ? &out->relayout
                            : strstr(token, "fp32-cast-") ? &out->cast
                                                          : &out->preset;
        if (*slot && (slot == &out->relayout ? is_lossless(*slot) != is_lossless(token)
                                             : strcmp(*slot, token) != 0)) {
            nx_fail(error, "--fast-math has both %s and %s, which exclude each other", *slot,
                    token);
            return nx_set_hint(error, "remove one of them");
        }
        *slot = token;
    }
    return true;
}

static void derive_if_changed(struct compile_options *options, const char *const *field,
                              const char *text, const char *reason)
{
    if (!text_equals(*field, text))
        derive_value(options, field, text, reason);
}

static void apply_cast_mode(struct compile_options *options, const char *mode, const char *reason)
{
    struct compile_precision *precision = &options->precision;
    precision->scope = parse_scope(mode);
    precision->format = parse_format(mode, COMPILE_FORMAT_BF16);
    derive_if_changed(options, &options->flags.auto_cast, scope_names[precision->scope], reason);
    if (precision->scope != COMPILE_CAST_NONE)
        derive_if_changed(options, &options->flags.auto_cast_type, formats[precision->format].type,
                          reason);
}

static void apply_auto_cast(struct compile_options *options)
{
    struct compile_precision *precision = &options->precision;
    precision->scope = parse_scope(options->flags.auto_cast);
    precision->format = parse_format(options->flags.auto_cast_type, COMPILE_FORMAT_BF16);
    const char *reason = "matmul is the old spelling";
    if (precision->scope == COMPILE_CAST_ALL && precision->format == COMPILE_FORMAT_TF32) {
        precision->scope = COMPILE_CAST_MATMULT;
        reason = "tf32 applies to matmult only";
    }
    derive_if_changed(options, &options->flags.auto_cast, scope_names[precision->scope], reason);
}

/* Returns the effective --fp32-cast mode, or NULL if --auto-cast takes precedence. */
static const char *resolve_cast(struct compile_options *options, struct fast_math fast_math)
{
    const char *mode = options->flags.fp32_cast;
    if (mode) {
        apply_cast_mode(options, mode, "from --fp32-cast");
        return mode;
    }
    mode = fast_math.cast ? fast_math.cast + strlen("fp32-cast-") : fast_math.preset;
    if (mode && is_specified_after(options, &options->flags.fast_math, &options->flags.auto_cast)) {
        apply_cast_mode(options, mode, "from --fast-math");
        return mode;
    }
    apply_auto_cast(options);
    return nullptr;
}

static enum compile_cast_format select_transpose_format(const struct compile_precision *precision,
                                                        struct fast_math fast_math,
                                                        const char *mode)
{
    enum compile_cast_format cast_format =
        precision->scope == COMPILE_CAST_NONE ? COMPILE_FORMAT_FP32 : precision->format;
    if (fast_math.relayout)
        return is_lossless(fast_math.relayout) ? COMPILE_FORMAT_FP32
                                               : parse_format(fast_math.relayout, cast_format);
    if (mode && strcmp(mode, "matmult") == 0)
        return COMPILE_FORMAT_FP16;
    return fast_math.preset && strcmp(fast_math.preset, "all") == 0 ? cast_format
                                                                    : COMPILE_FORMAT_FP32;
}

bool resolve_precision(struct compile_options *options, struct nx_error *error)
{
    struct compile_precision *precision = &options->precision;
    precision->saturate_infinity =
        options->flags.enable_saturate_infinity && options->target.target.generation != TARGET_TRN2;
    if (strcmp(options->flags.auto_cast, "matmul") == 0)
        WARN(options, nullptr, "--auto-cast=matmul is an old spelling; write matmult");
    struct fast_math fast_math = {0};
    if (!parse_fast_math(options->flags.fast_math, &fast_math, error))
        return false;
    const char *mode = resolve_cast(options, fast_math);
    precision->transpose_format = select_transpose_format(precision, fast_math, mode);
    if (precision->scope != COMPILE_CAST_NONE && precision->format != COMPILE_FORMAT_FP32)
        options->target.auto_cast_bits = precision->format == COMPILE_FORMAT_FP8_E4M3 ? 8 : 16;
    return true;
}
