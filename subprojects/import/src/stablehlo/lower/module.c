/* Lowers the module and its functions. A function is lowered at its first call, starting from the
 * entry function, whose argument and result names and buffer donations are preserved. */
#include "lower/mesh.h"

#include "base/number.h"
#include "hlo/frontend.h"
#include "hlo/signature.h"

constexpr int MAX_NAME_LENGTH = 1024;

static const char *copy_name(struct lowering *lowering, struct nx_bytes name)
{
    if (name.size == 0 || name.data[0] == '\0')
        return nullptr;
    return nx_strndup(lowering->arena, (const char *)name.data, NX_MIN(name.size, MAX_NAME_LENGTH));
}

const struct symbol *shlo_find_symbol(struct lowering *lowering, struct nx_bytes name)
{
    mlir_charge_budget(lowering->file, lowering->operation->position, name.size, 1);
    const struct symbol *symbol = nx_map_get(lowering->symbols, name.data, name.size);
    if (!symbol)
        shlo_fail_invalid(lowering, "the module does not define %s",
                          mlir_quote_text(lowering->file, name));
    return symbol;
}

/* Returns the attribute dictionary of argument or result `index`, or nullptr. */
static const struct mlir_attribute *get_value_attributes(const struct mlir_attribute *list,
                                                         size_t index)
{
    bool is_present = list && list->kind == MLIR_LIST && index < list->list.count &&
                      list->list.items[index]->kind == MLIR_DICTIONARY;
    return is_present ? list->list.items[index] : nullptr;
}

static void add_donation(struct lowering *lowering, const struct mlir_attribute *attributes,
                         size_t parameter, size_t result_count)
{
    const struct mlir_attribute *output =
        mlir_find_member(attributes, "tf.aliasing_output", MLIR_INTEGER);
    const struct mlir_attribute *donor =
        mlir_find_member(attributes, "jax.buffer_donor", MLIR_INTEGER);
    struct hlo_alias alias = {HLO_DONOR, .parameter = (int64_t)parameter};
    if (output) {
        if (output->integer < 0 || (uint64_t)output->integer >= result_count)
            shlo_fail_invalid(lowering,
                              "argument %zu is donated to a result index that is out of range",
                              parameter);
        alias.kind = HLO_MAY_ALIAS;
        alias.output_index = (struct hlo_ints){
            nx_copy_array(lowering->arena, &output->integer, 1, sizeof(int64_t)), result_count > 1};
    }
    if (output || (donor && donor->integer))
        NX_PUSH(lowering->arena, &lowering->builder.module->aliases, alias);
}

static void apply_input_attributes(struct lowering *lowering, struct value_list parameters,
                                   size_t result_count)
{
    const struct mlir_attribute *list = shlo_find_attribute(lowering, "arg_attrs");
    for (size_t i = 0; i < parameters.count; i++) {
        const struct mlir_attribute *attributes = get_value_attributes(list, i);
        struct hlo_instruction *parameter = parameters.items[i];
        lowering->has_dynamic_inputs |= parameter->shape->dynamic;
        if (!attributes)
            continue;
        mlir_charge_budget(lowering->file, lowering->operation->position, attributes->entries.count,
                           sizeof(void *));
        add_donation(lowering, attributes, i, result_count);
        for (size_t k = 0; k < attributes->entries.count; k++) {
            const struct mlir_entry *entry = &attributes->entries.items[k];
            if (mlir_equals_text(entry->name, "mhlo.frontend_attributes"))
                hlo_add_frontend_attributes(
                    lowering->arena, parameter,
                    shlo_encode_frontend_attributes(lowering, entry->value));
            shlo_set_sharding(lowering, parameter, entry);
        }
        /* Older JAX versions name arguments here instead of in locations, as do arguments added by
         * an export. */
        const struct mlir_attribute *name =
            mlir_find_member(attributes, "jax.arg_info", MLIR_STRING);
        if (!name)
            name = mlir_find_member(attributes, "jax.global_constant", MLIR_STRING);
        struct hlo_origin metadata = {.op_name =
                                          name ? copy_name(lowering, name->string) : nullptr};
        if (metadata.op_name)
            parameter->origin = nx_copy_array(lowering->arena, &metadata, 1, sizeof metadata);
    }
}

static size_t count_arrays(const struct hlo_shape *shape)
{
    size_t count = hlo_is_array(shape);
    for (size_t i = 0; i < shape->element_count; i++)
        count += count_arrays(shape->elements[i]);
    return count;
}

static void apply_output_attributes(struct lowering *lowering, struct value_list results)
{
    const struct mlir_attribute *list = shlo_find_attribute(lowering, "res_attrs");
    NX_LIST(const char *) labels = {0};
    for (size_t i = 0; i < results.count; i++) {
        const struct mlir_attribute *attributes = get_value_attributes(list, i);
        mlir_charge_budget(lowering->file, lowering->operation->position,
                           attributes ? attributes->entries.count : 0, sizeof(void *));
        const struct mlir_attribute *name =
            mlir_find_member(attributes, "jax.result_info", MLIR_STRING);
        bool is_named = name && hlo_is_array(results.items[i]->shape);
        for (size_t remaining = count_arrays(results.items[i]->shape); remaining > 0; remaining--)
            NX_PUSH(lowering->file->scratch, &labels,
                    is_named ? copy_name(lowering, name->string) : nullptr);
    }
    hlo_set_output_labels(lowering->builder.module, labels.items, labels.count);
}

static struct value_list apply_result_shardings(struct lowering *lowering,
                                                struct mlir_operation *function,
                                                struct value_list results)
{
    struct mlir_operation *terminator = lowering->operation;
    shlo_resume_operation(lowering, function);
    const struct mlir_attribute *list = shlo_find_attribute(lowering, "res_attrs");
    struct value_list annotated = {0};
    for (size_t i = 0; i < results.count; i++)
        NX_PUSH(
            lowering->file->scratch, &annotated,
            shlo_apply_result_sharding(lowering, results.items[i], get_value_attributes(list, i)));
    shlo_resume_operation(lowering, terminator);
    return annotated;
}

/* `list_name` is arg_attrs or res_attrs, with a dictionary for each of `values`. */
static void check_value_attributes(struct lowering *lowering, const char *list_name,
                                   struct value_list values)
{
    const struct mlir_attribute *list = shlo_find_attribute(lowering, list_name);
    for (size_t i = 0; i < values.count; i++) {
        const struct mlir_attribute *attributes = get_value_attributes(list, i);
        if (!attributes)
            continue;
        mlir_charge_budget(lowering->file, lowering->operation->position, attributes->entries.count,
                           sizeof(void *));
        for (size_t k = 0; k < attributes->entries.count; k++)
            shlo_set_sharding(lowering, nullptr, &attributes->entries.items[k]);
        shlo_record_unknown_attributes(lowering, values.items[i], &attributes->entries);
    }
}

static struct value_list add_named_parameters(struct lowering *lowering,
                                              const struct mlir_region *body)
{
    static const struct hlo_origin empty_metadata;
    struct value_list parameters = shlo_add_parameters(lowering, body);
    for (size_t i = 0; i < parameters.count; i++) {
        parameters.items[i]->name =
            mlir_join_number(lowering->file, mlir_string_to_bytes("arg"), '.', i);
        parameters.items[i]->origin =
            body->argument_metadata[i] ? body->argument_metadata[i] : &empty_metadata;
    }
    return parameters;
}

static void check_return_types(struct lowering *lowering, const struct mlir_region *body,
                               struct mlir_types declared, struct value_list returned)
{
    shlo_resume_operation(lowering, body->last);
    if (declared.count != returned.count)
        shlo_fail_invalid(lowering, "expected %zu values, as the function declares, found %zu",
                          declared.count, returned.count);
    for (size_t i = 0; i < declared.count; i++) {
        const struct hlo_shape *shape =
            mlir_type_to_shape(lowering->file, body->last->position, declared.items[i]);
        const struct hlo_shape *actual = body->last->operands[i]->shape;
        if (!hlo_shape_equal(shape, actual))
            shlo_fail_invalid(lowering,
                              "expected value %zu to be %s, as the function declares, found %s", i,
                              hlo_shape_to_text(lowering->file->scratch, shape),
                              hlo_shape_to_text(lowering->file->scratch, actual));
    }
}

struct hlo_computation *shlo_lower_function(struct lowering *lowering, struct nx_bytes name)
{
    struct symbol *function = (struct symbol *)shlo_find_symbol(lowering, name);
    if (function->computation)
        return function->computation;
    if (function->is_in_progress)
        shlo_fail_invalid(lowering, "%s calls itself, and XLA has no recursion",
                          mlir_quote_text(lowering->file, name));
    if (function->operation->definition->syntax != SYNTAX_FUNCTION ||
        !function->operation->regions->first)
        shlo_fail_invalid(lowering, "%s is not a function with a body",
                          mlir_quote_text(lowering->file, name));

    bool is_entry = lowering->call_depth == 0;
    const char *function_name = copy_name(lowering, name);
    struct outer_scope outer_scope =
        shlo_open_computation(lowering, function_name ? function_name : "function");
    function->is_in_progress = true;
    shlo_resume_operation(lowering, function->operation);
    const struct mlir_region *body = function->operation->regions;
    struct mlir_types declared =
        shlo_get_attribute(lowering, "function_type", MLIR_TYPE)->type->results;
    struct value_list parameters = add_named_parameters(lowering, body);
    if (is_entry)
        apply_input_attributes(lowering, parameters, declared.count);
    check_value_attributes(lowering, "arg_attrs", parameters);
    struct value_list returned = shlo_lower_region(lowering, body, parameters);
    check_return_types(lowering, body, declared, returned);
    struct hlo_instruction *root = shlo_pack_values(
        lowering,
        is_entry ? apply_result_shardings(lowering, function->operation, returned) : returned);
    shlo_resume_operation(lowering, function->operation);
    if (is_entry)
        apply_output_attributes(lowering, returned);
    check_value_attributes(lowering, "res_attrs", returned);
    shlo_record_unknown_attributes(lowering, root, &function->operation->attributes);
    return function->computation = shlo_close_computation(lowering, outer_scope, root);
}

static void declare_ranks(struct lowering *lowering, const char *name, int64_t *field)
{
    if (!hlo_declare_ranks(lowering->builder.module, field,
                           shlo_get_integer_or_default(lowering, name, 0), lowering->file->error))
        mlir_throw_error(lowering->file, lowering->operation->position);
}

/* Returns the module's body, or `top_region` if the file omits the enclosing module operation. */
static const struct mlir_region *open_module(struct lowering *lowering,
                                             const struct mlir_region *top_region)
{
    struct hlo_module *module = lowering->builder.module;
    if (top_region->first->definition->syntax != SYNTAX_MODULE)
        return top_region;
    if (top_region->first->next)
        mlir_fail_with_hint(lowering->file, top_region->first->next->position,
                            "put each module in a separate file",
                            "expected the file to end with its module, found more");
    shlo_begin_operation(lowering, top_region->first);
    const struct mlir_attribute *name = shlo_find_attribute(lowering, "sym_name");
    if (name && name->kind == MLIR_STRING && copy_name(lowering, name->string))
        module->name = copy_name(lowering, name->string);
    declare_ranks(lowering, "mhlo.num_replicas", &module->replica_count);
    declare_ranks(lowering, "mhlo.num_partitions", &module->partition_count);
    const struct mlir_attribute *frontend =
        shlo_find_attribute(lowering, "mhlo.frontend_attributes");
    if (frontend)
        hlo_add_module_frontend_attributes(module,
                                           shlo_encode_frontend_attributes(lowering, frontend));
    return top_region->first->regions;
}

/* Registers the symbols of `body`. Returns the entry function's name: main, or else the only public
 * function. */
static struct nx_bytes register_symbols(struct lowering *lowering, const struct mlir_region *body)
{
    struct nx_bytes entry = mlir_string_to_bytes("main"), public_name = {0};
    size_t public_count = 0;
    for (struct mlir_operation *operation = body->first; operation; operation = operation->next) {
        shlo_begin_operation(lowering, operation);
        if (operation->definition->syntax != SYNTAX_FUNCTION &&
            operation->definition->syntax != SYNTAX_MESH)
            shlo_fail_invalid(lowering, "expected only functions and meshes in a module");
        struct nx_bytes name = shlo_get_attribute(lowering, "sym_name", MLIR_STRING)->string;
        mlir_charge_budget(lowering->file, operation->position, name.size, 1);
        void **slot = nx_map_get_slot(lowering->symbols, name.data, name.size);
        if (*slot)
            shlo_fail_invalid(lowering, "%s is already defined",
                              mlir_quote_text(lowering->file, name));
        *slot = nx_copy_array(lowering->file->scratch, &(struct symbol){.operation = operation}, 1,
                              sizeof(struct symbol));
        const struct mlir_attribute *visibility = shlo_find_attribute(lowering, "sym_visibility");
        if (operation->definition->syntax == SYNTAX_FUNCTION &&
            !(visibility && visibility->kind == MLIR_STRING &&
              mlir_equals_text(visibility->string, "private"))) {
            public_name = name;
            public_count++;
        }
    }
    if (nx_map_get(lowering->symbols, entry.data, entry.size))
        return entry;
    if (public_count != 1)
        mlir_fail_with_hint(lowering->file,
                            body->first ? body->first->position : lowering->file->bytes.data,
                            "name the function to compile @main",
                            "the module has no function @main, and %zu public ones", public_count);
    return public_name;
}

struct hlo_module *shlo_lower_module(struct mlir_file *file, const struct mlir_region *top_region)
{
    struct lowering state = {.file = file, .arena = file->arena}, *lowering = &state;
    struct hlo_module *module = hlo_module_new(file->arena, "module");
    lowering->builder = (struct hlo_builder){.module = module, .prototype = &lowering->prototype};
    lowering->symbols = nx_map_new(file->scratch);
    if (!top_region->first)
        mlir_fail_at(file, file->bytes.data + file->bytes.size, "expected a module, found none");
    module->entry = shlo_lower_function(
        lowering, register_symbols(lowering, open_module(lowering, top_region)));
    if (top_region->first->definition->syntax == SYNTAX_MODULE) {
        shlo_resume_operation(lowering, top_region->first);
        shlo_record_unknown_attributes(lowering, module->entry->root,
                                       &top_region->first->attributes);
    }
    if (!hlo_order_computations(module, &(size_t){0}, file->error))
        mlir_throw_error(file, top_region->first->position);
    shlo_verify_module(lowering, top_region);
    return module;
}
