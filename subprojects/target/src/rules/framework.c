/* Identifies the framework that wrote a module, and adds a line of its code to a remedy. */
#include "rules.h"

#include <string.h>

static enum framework identify_operation_name(const char *name)
{
    if (!name)
        return FRAMEWORK_UNKNOWN;
    if (nx_starts_with(name, "jit(") || nx_starts_with(name, "pjit(") ||
        nx_starts_with(name, "pmap("))
        return FRAMEWORK_JAX;
    if (strstr(name, "aten__") || strstr(name, "aten.") || strstr(name, "aten::") ||
        nx_starts_with(name, "xla__"))
        return FRAMEWORK_PYTORCH;
    return FRAMEWORK_UNKNOWN;
}

enum framework identify_framework(const struct hlo_module *module)
{
    if (nx_starts_with(module->name, "jit_") || nx_starts_with(module->name, "pjit_") ||
        nx_starts_with(module->name, "pmap_"))
        return FRAMEWORK_JAX;
    if (nx_starts_with(module->name, "SyncTensorsGraph") ||
        nx_starts_with(module->name, "IrToHlo") || strcasestr(module->name, "torch"))
        return FRAMEWORK_PYTORCH;
    for (size_t c = module->computations.count; c-- > 0;) {
        const struct hlo_computation *computation = module->computations.items[c];
        for (size_t i = 0; i < computation->instructions.count; i++) {
            const struct hlo_origin *origin = computation->instructions.items[i]->origin;
            enum framework framework = identify_operation_name(origin->op_type);
            if (framework || (framework = identify_operation_name(origin->op_name)))
                return framework;
        }
    }
    return FRAMEWORK_UNKNOWN;
}

#define TO_F32 "x.astype(jnp.float32)", "x.to(torch.float32)"
#define TO_S32 "x.astype(jnp.int32)", "x.to(torch.int32)"
#define REAL_PARTS "re, im = np.real(z), np.imag(z)", "pair = torch.view_as_real(z.cpu())"
#define SHARD                                                                                      \
    "jax.device_put(x, NamedSharding(mesh, P(\"model\")))",                                        \
        "parallelize_module(model, mesh, {\"linear\": ColwiseParallel()})"
#define SPLIT                                                                                      \
    "jnp.concatenate([f(part) for part in jnp.split(x, 4)])",                                      \
        "torch.cat([f(part) for part in x.chunk(4)])"
#define TOP_K_IN_PARTS                                                                             \
    "jax.lax.top_k(x.reshape(parts, -1), k)", "torch.topk(x.reshape(parts, -1), k)"

/* The first row that matches applies. */
static const struct example {
    const char *rule;
    const char *cause; /* a substring of the finding's cause, or nullptr for any */
    const char *jax, *pytorch;
} examples[] = {
    {"bf16-operand-precision", nullptr, "jax.jit(f)(a.astype(jnp.float32), b)",
     "torch.compile(f, backend=\"neuron\")(a.float(), b)"},
    {"block-scale-convert", nullptr, "jax.lax.bitcast_convert_type(scale, jnp.uint8)",
     "scale.view(torch.uint8)"},
    {"collective-reduction", nullptr, "jax.lax.all_gather(x, \"axis\").prod(0)",
     "dist.all_gather(parts, x); torch.stack(parts).prod(0)"},
    {"collective-scratchpad", nullptr, SPLIT},
    {"complex-needs-recent-compiler", nullptr, REAL_PARTS},
    {"complex-type", nullptr, REAL_PARTS},
    {"convolution-dilation", nullptr, "jax.lax.pad(x, 0.0, [(0, 0, dilation - 1)] * x.ndim)",
     "upsampled[..., ::dilation] = x"},
    {"dynamic-shape", nullptr, "jnp.pad(x, (0, size - len(x)))",
     "torch.compile(model, backend=\"neuron\", dynamic=False)"},
    {"float-to-integer-rounding", nullptr, "jnp.trunc(x).astype(jnp.int32)",
     "x.trunc().to(torch.int32)"},
    {"fp8-relabelled", nullptr, "jnp.clip(x, -240, 240)", "x.clamp(-240, 240)"},
    {"gather-form", nullptr, "jnp.take(x, start + jnp.arange(size), axis=0)",
     "x.index_select(0, start + torch.arange(size))"},
    {"int64-narrowed", nullptr, TO_S32},
    {"integer-downcast", nullptr, TO_F32},
    {"integer-scatter", nullptr, "x.astype(jnp.float32).at[index].add(updates)",
     "x.float().scatter_add(0, index, updates.float())"},
    {"integer-top-k", nullptr, "jax.lax.top_k(x.astype(jnp.float32), k)",
     "torch.topk(x.float(), k)"},
    {"iota-out-of-bounds", nullptr, "jnp.arange(table.shape[0])", "torch.arange(table.shape[0])"},
    {"loop-trip-count", nullptr, "jax.lax.fori_loop(0, MAX_STEPS, body, state)",
     "for _ in range(MAX_STEPS): state = torch.where(done, state, step(state))"},
    {"memory-exceeded", nullptr, SHARD},
    {"memory-needs-aliasing", nullptr, SHARD},
    {"mixed-fp8", nullptr, "x.astype(jnp.float8_e4m3fn)", "x.to(torch.float8_e4m3fn)"},
    {"mixed-scatter", nullptr, "x.at[index].add(updates.astype(x.dtype))",
     "x.index_add(0, index, updates.to(x.dtype))"},
    {"narrowing-saturates", nullptr, "jnp.clip(x, -128, 127).astype(jnp.int8)",
     "x.clamp(-128, 127).to(torch.int8)"},
    {"operator-too-large", nullptr, SPLIT},
    {"reduce-form", "several inputs",
     "jnp.where(x == x.max(-1, keepdims=True), jnp.arange(n), n).min(-1)",
     "torch.where(x == x.amax(-1, keepdim=True), torch.arange(n), n).amin(-1)"},
    {"reduce-form", nullptr, "initial + x.sum(axis)", "initial + x.sum(dim)"},
    {"reduce-window-form", nullptr, "jnp.maximum(x[:-dilation], x[dilation:])",
     "torch.maximum(x[:-dilation], x[dilation:])"},
    {"rng-algorithm", nullptr, "jax.config.update(\"jax_default_prng_impl\", \"rbg\")",
     "torch.rand(shape, device=device)"},
    {"shift-width", nullptr, "x.astype(jnp.int32) >> count", "x.to(torch.int32) >> count"},
    {"sort-becomes-top-k", nullptr, TOP_K_IN_PARTS},
    {"sort-comparator", nullptr, "jax.lax.top_k(x, k)", "torch.topk(x, k)"},
    {"tensor-exceeds-memory", nullptr, SHARD},
    {"too-many-instructions", nullptr, SHARD},
    {"top-k-too-large", nullptr, TOP_K_IN_PARTS},
    {"top-k-too-wide", nullptr, TOP_K_IN_PARTS},
    {"unknown-custom-call", "callback", "return y, value_to_print", "return y, value_to_print"},
    {"unsupported-opcode", "conditional", "jnp.where(predicate, f(x), g(x))",
     "torch.where(predicate, f(x), g(x))"},
    {"unsupported-opcode", "fft", "re, im = x @ dft.real, x @ dft.imag",
     "re, im = x @ dft_real, x @ dft_imag"},
    {"unsupported-opcode", "reduce-precision", "x.astype(jnp.bfloat16).astype(x.dtype)",
     "x.to(torch.bfloat16).to(x.dtype)"},
    {"unsupported-opcode", "sort", "values, indices = jax.lax.top_k(x, k)",
     "values, indices = torch.topk(x, k)"},
    {"unsupported-opcode", "topk", nullptr, "import torch_neuronx"},
    {"unsupported-opcode", "triangular-solve", "jnp.asarray(np.linalg.inv(a)) @ b",
     "torch.linalg.solve_triangular(a.cpu(), b.cpu(), upper=False)"},
    {"unsupported-type", "f64", "jax.config.update(\"jax_enable_x64\", False)", "model.float()"},
    {"unsupported-type", nullptr, "x.astype(jnp.bfloat16)", "x.to(torch.bfloat16)"},
    {"wide-constant", nullptr, "jnp.uint32(value & 0xFFFFFFFF)",
     "torch.tensor(value & 0xFFFFFFFF, dtype=torch.uint32)"},
};

const char *format_remedy(const struct checker *checker, const struct rule *rule, const char *cause)
{
    bool is_jax = checker->framework == FRAMEWORK_JAX;
    for (size_t i = 0; checker->framework && i < NX_COUNT(examples); i++) {
        const struct example *example = &examples[i];
        const char *code = is_jax ? example->jax : example->pytorch;
        if (code && strcmp(example->rule, rule->name) == 0 &&
            (!example->cause || strstr(cause, example->cause)))
            return nx_format(checker->arena, "%s. In %s: `%s`", rule->remedy,
                             is_jax ? "JAX" : "PyTorch", code);
    }
    return rule->remedy;
}
