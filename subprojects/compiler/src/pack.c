/* Packing: a planned module as a NEFF, and a NEFF as the module that frameworks wrap it in. */
#include "compiler/compiler.h"
#include "hlo/build.h"
#include "hlo/io.h"
#include "hlo/signature.h"
#include "tensor/npy.h"

#include <string.h>

static struct neff_ports io_specs_to_neff_ports(struct nx_arena *arena, struct hlo_io_specs ports)
{
    struct neff_port *items = NX_NEW(arena, struct neff_port, ports.count);
    for (size_t i = 0; i < ports.count; i++) {
        const struct hlo_shape *shape = ports.items[i].shape;
        items[i] = (struct neff_port){
            ports.items[i].name, nx_get_dtype_name(shape->type), shape->rank,
            shape->dims,         hlo_get_shape_bytes(shape),     ports.items[i].label};
    }
    return (struct neff_ports){items, ports.count};
}

struct neff_host compiler_pack(const struct hlo_module *module,
                               const struct compiler_options *options,
                               struct compiler_record record)
{
    struct nx_arena *arena = module->arena;
    struct hlo_signature signature = hlo_get_signature(arena, module);
    struct hlo_ranks ranks = hlo_infer_ranks(module);
    return (struct neff_host){
        .program = record.program.size ? record.program : hlo_write_program(arena, module),
        .settings = record.settings,
        .optlevel = options->passes.level,
        .jobs = options->threads,
        .arena_bytes = record.arena_bytes,
        .tool_version = record.tool_version,
        .inputs = io_specs_to_neff_ports(arena, signature.inputs),
        .outputs = io_specs_to_neff_ports(arena, signature.outputs),
        .ranks = ranks.count,
        .per_rank = ranks.style == HLO_PER_RANK,
        .compressed = !options->uncompressed,
    };
}

/* Frameworks read the layouts of the wrapper's parameters, so they keep their shapes whole. */
struct nx_bytes compiler_wrap(const struct hlo_module *module, struct nx_bytes neff)
{
    struct nx_arena *arena = module->arena;
    const struct hlo_computation *entry = module->entry;
    struct hlo_module *wrapper = hlo_module_new(arena, module->name);
    wrapper->entry = hlo_computation_new(wrapper, "wrapped_neff");
    struct hlo_builder b = {wrapper, wrapper->entry, nullptr};
    struct hlo_instruction **operands =
        NX_NEW(arena, struct hlo_instruction *, entry->parameters.count);
    for (size_t i = 0; i < entry->parameters.count; i++) {
        b.prototype = entry->parameters.items[i];
        operands[i] = hlo_emit_parameter(&b, b.prototype->shape);
    }
    b.prototype = entry->root;
    struct hlo_instruction *call = hlo_emit_instruction(&b, HLO_CUSTOM_CALL, entry->root->shape,
                                                        operands, entry->parameters.count);
    const char *target = "AwsNeuronNeff";
    hlo_set_bytes(arena, call, HLO_ATTR_CUSTOM_CALL_TARGET, target, strlen(target));
    hlo_set_bytes(arena, call, HLO_ATTR_BACKEND_CONFIG, neff.data, neff.size);
    wrapper->entry->root = call;
    return hlo_write_binary(arena, wrapper);
}
