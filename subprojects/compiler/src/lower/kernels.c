/* Replaces calls of NKI kernels with calls of the reference graphs that --kernel names. A kernel
 * may have several references; the last one with the signature of the call is used. */
#include "lower/custom_call.h"

#include "base/quoting.h"
#include "hlo/unknown.h"
#include "import/import.h"
#include "target/kernel_config.h"

#include <string.h>

/* The NAME of a kernel whose backend_config has no func_name. */
#define UNNAMED_KERNEL "unnamed"

struct reference {
    const char *name, *path;
    struct hlo_computation *entry; /* null until the model is read */
};

struct substitution {
    const struct opt_settings *settings;
    struct hlo_module *module;
    NX_LIST(struct reference) references;
};

static const char *get_kernel_name(struct nx_arena *arena, const struct hlo_instruction *call)
{
    struct nx_arena *scratch = nx_arena_new(arena);
    const char *name =
        json_string_value(json_object_get(target_decode_kernel_config(scratch, call), "func_name"));
    name = nx_strdup(arena, name && *name ? name : UNNAMED_KERNEL);
    nx_arena_free(scratch);
    return name;
}

/* `name` may omit the Python module from `kernel_name`. */
static bool matches_kernel_name(const char *name, const char *kernel_name)
{
    const char *dot = strrchr(kernel_name, '.');
    return strcmp(name, kernel_name) == 0 || (dot && strcmp(name, dot + 1) == 0);
}

static const char *format_signature(struct nx_arena *arena,
                                    struct hlo_instruction *const *arguments, size_t count,
                                    const struct hlo_shape *result)
{
    struct nx_text text = nx_text_new(arena);
    for (size_t i = 0; i < count; i++)
        nx_text_printf(&text, "%s%s", i ? ", " : "", hlo_shape_to_text(arena, arguments[i]->shape));
    return nx_format(arena, "(%s) -> %s", text.data, hlo_shape_to_text(arena, result));
}

static const char *format_call_signature(struct nx_arena *arena, const struct hlo_instruction *call)
{
    return format_signature(arena, call->operands, call->operand_count, call->shape);
}

/* Frameworks differ in whether they wrap a single result in a tuple. */
static const struct hlo_shape *unwrap_single_result(const struct hlo_shape *shape)
{
    return shape->element_count == 1 ? shape->elements[0] : shape;
}

static bool has_call_signature(const struct hlo_computation *entry,
                               const struct hlo_instruction *call)
{
    if (entry->parameters.count != call->operand_count)
        return false;
    for (size_t i = 0; i < call->operand_count; i++)
        if (!hlo_shape_equal(entry->parameters.items[i]->shape, call->operands[i]->shape))
            return false;
    return hlo_shape_equal(unwrap_single_result(entry->root->shape),
                           unwrap_single_result(call->shape));
}

/* Reads the model of `reference` once, and appends its computations to the module. */
[[nodiscard]] static bool load_reference(struct substitution *substitution,
                                         struct reference *reference, struct nx_error *error)
{
    if (reference->entry)
        return true;
    struct hlo_module *module = substitution->module;
    struct hlo_module *model = import_load_module(module->arena, reference->path, nullptr, error);
    if (!model || (!substitution->settings->ignores_unknown_attributes &&
                   !hlo_check_attributes(model, error)))
        return nx_add_error_context(error, "--kernel %s",
                                    nx_make_printable(module->arena, reference->name));
    for (size_t i = 0; i < model->computations.count; i++) {
        model->computations.items[i]->index = module->computations.count;
        NX_PUSH(module->arena, &module->computations, model->computations.items[i]);
    }
    reference->entry = model->entry;
    return true;
}

static struct hlo_instruction *emit_reference_call(struct hlo_builder *b,
                                                   const struct hlo_instruction *kernel,
                                                   struct hlo_computation *entry)
{
    struct nx_arena *arena = b->module->arena;
    struct hlo_instruction *call = hlo_emit_instruction(b, HLO_CALL, entry->root->shape,
                                                        kernel->operands, kernel->operand_count);
    hlo_set_callee(arena, call, entry);
    /* AWS's compiler does not cast inside a kernel. */
    hlo_set_bytes(arena, call, HLO_ATTR_AUTO_CAST, "none", strlen("none"));
    if (hlo_shape_equal(call->shape, kernel->shape))
        return call;
    struct hlo_instruction *result =
        call->shape->element_count == 1 ? hlo_emit_tuple_element(b, call, 0) : call;
    return kernel->shape->element_count == 1 ? hlo_emit_tuple(b, &result, 1) : result;
}

[[nodiscard]] static struct hlo_instruction *substitute_kernel(struct hlo_builder *b,
                                                               struct hlo_instruction *call,
                                                               void *context,
                                                               struct nx_error *error)
{
    if (!target_is_kernel_call(call))
        return call;
    struct substitution *substitution = context;
    struct nx_arena *arena = b->module->arena;
    const char *name = get_kernel_name(arena, call);
    const struct reference *mismatch = nullptr;
    for (size_t i = substitution->references.count; i-- > 0;) {
        struct reference *reference = &substitution->references.items[i];
        if (!matches_kernel_name(reference->name, name))
            continue;
        if (!load_reference(substitution, reference, error))
            return nullptr;
        if (has_call_signature(reference->entry, call))
            return emit_reference_call(b, call, reference->entry);
        mismatch = reference;
    }
    if (!mismatch)
        return call;
    const struct hlo_computation *entry = mismatch->entry;
    opt_reject_instruction(arena, call, error,
                           "the NKI kernel '%s' has the signature %s, but its reference %s has %s",
                           nx_make_printable(arena, name), format_call_signature(arena, call),
                           nx_make_printable(arena, mismatch->path),
                           format_signature(arena, entry->parameters.items, entry->parameters.count,
                                            entry->root->shape));
    nx_set_hint(error, "export the reference for the kernel's signature, with keep_unused=True in "
                       "JAX; repeat --kernel for each signature");
    return nullptr;
}

bool opt_substitute_kernels(struct hlo_module *module, const struct opt_settings *settings,
                            struct nx_error *error)
{
    if (settings->kernel_models.count == 0)
        return true;
    struct substitution substitution = {.settings = settings, .module = module};
    for (size_t i = 0; i < settings->kernel_models.count; i++) {
        const char *value = settings->kernel_models.items[i];
        size_t name_length = strcspn(value, "=");
        NX_PUSH(module->arena, &substitution.references,
                (struct reference){.name = nx_strndup(module->arena, value, name_length),
                                   .path = value + name_length + 1});
    }
    struct hlo_rewrite rewrite = {substitute_kernel, &substitution, settings->activity};
    /* The appended references are not rewritten, so none can call itself. */
    for (size_t i = 0, count = module->computations.count; i < count; i++) {
        struct hlo_computation *computation = module->computations.items[i];
        if (opt_has_instruction(computation, target_is_kernel_call) &&
            !hlo_rewrite_computation(module, computation, &rewrite, error))
            return false;
    }
    hlo_canonicalize_module(module);
    return true;
}

struct hlo_instruction *opt_reject_kernel(const struct opt_call *call)
{
    struct nx_arena *arena = call->b->module->arena;
    const char *name = nx_make_printable(arena, get_kernel_name(arena, call->instruction));
    opt_reject_instruction(
        arena, call->instruction, call->error,
        "the host back end cannot execute the NKI kernel '%.200s', whose signature is %s "
        "(a call of AwsNeuronCustomNativeKernel)",
        name, format_call_signature(arena, call->instruction));
    struct nx_text argument = nx_text_new(arena);
    nx_text_add_shell_quoted(&argument, nx_format(arena, "%.200s=MODEL", name));
    nx_set_hint(call->error,
                "pass --kernel %s, where MODEL is an HLO or StableHLO graph with that signature; "
                "or compile with --backend vendor",
                argument.data);
    return nullptr;
}
