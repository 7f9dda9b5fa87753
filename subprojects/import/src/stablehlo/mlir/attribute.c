/* Attribute constructors, accessors and printing. */
#include "mlir/attribute.h"

#include "base/number.h"
#include "import/stablehlo.h"
#include "tensor/element.h"

#include <inttypes.h>

const char *const mlir_convolution_fields[9] = {
    "input_batch_dimension",           "input_feature_dimension",
    "input_spatial_dimensions",        "kernel_input_feature_dimension",
    "kernel_output_feature_dimension", "kernel_spatial_dimensions",
    "output_batch_dimension",          "output_feature_dimension",
    "output_spatial_dimensions",
};

const struct mlir_attribute *mlir_make_integer(struct mlir_file *file, int64_t value)
{
    return MLIR_ATTRIBUTE(file, MLIR_INTEGER, .integer = value);
}

const struct mlir_attribute *mlir_make_string(struct mlir_file *file, struct nx_bytes value)
{
    return MLIR_ATTRIBUTE(file, MLIR_STRING, .string = value);
}

const struct mlir_attribute *mlir_make_integers(struct mlir_file *file, struct hlo_ints value)
{
    return MLIR_ATTRIBUTE(file, MLIR_INTEGERS, .integers = value);
}

const struct mlir_attribute *mlir_make_tensor(struct mlir_file *file, const struct hlo_shape *shape,
                                              const struct mlir_blob *blob)
{
    struct mlir_tensor *tensor = NX_NEW(file->scratch, struct mlir_tensor, 1);
    *tensor = (struct mlir_tensor){.shape = shape, .blob = blob};
    return MLIR_ATTRIBUTE(file, MLIR_TENSOR, .tensor = tensor);
}

const struct mlir_blob *mlir_make_blob(struct mlir_file *file, struct nx_bytes bytes)
{
    struct mlir_blob blob = {.bytes = bytes, .present = true};
    return nx_copy_array(file->scratch, &blob, 1, sizeof blob);
}

/* Most operations have at most one attribute, so the initial capacity is 1, below that of
 * NX_PUSH. */
static void append_entry(struct mlir_file *file, struct mlir_entries *entries,
                         struct mlir_entry entry)
{
    if (entries->capacity == 0) {
        entries->items = NX_NEW(file->scratch, struct mlir_entry, 1);
        entries->capacity = 1;
    }
    NX_PUSH(file->scratch, entries, entry);
}

void mlir_add_entry(struct mlir_file *file, struct mlir_entries *entries, const char *name,
                    const struct mlir_attribute *value)
{
    append_entry(file, entries,
                 (struct mlir_entry){.name = mlir_string_to_bytes(name), .value = value});
}

void mlir_add_attribute(struct mlir_file *file, mlir_position position,
                        struct mlir_entries *attributes, struct nx_bytes name,
                        const struct mlir_attribute *value)
{
    bool is_fields = value->kind == MLIR_FIELDS;
    mlir_charge_budget(file, position, is_fields ? value->entries.count : 1,
                       sizeof(struct mlir_entry));
    if (!is_fields)
        append_entry(file, attributes, (struct mlir_entry){.name = name, .value = value});
    for (size_t i = 0; is_fields && i < value->entries.count; i++)
        append_entry(file, attributes, value->entries.items[i]);
}

const struct mlir_attribute *mlir_find_member(const struct mlir_attribute *dictionary,
                                              const char *name, enum mlir_attribute_kind kind)
{
    if (!dictionary || dictionary->kind != MLIR_DICTIONARY)
        return nullptr;
    for (size_t i = 0; i < dictionary->entries.count; i++) {
        const struct mlir_entry *entry = &dictionary->entries.items[i];
        if (mlir_equals_text(entry->name, name) && entry->value->kind == kind)
            return entry->value;
    }
    return nullptr;
}

[[nodiscard]] static bool tensor_to_integers(struct mlir_file *file, mlir_position position,
                                             struct mlir_tensor *tensor, struct hlo_ints *out)
{
    enum nx_type type = tensor->shape->type;
    if (!nx_is_integer(type) && type != NX_PRED)
        return false;
    const void *elements = mlir_get_elements(file, position, tensor);
    if (!elements)
        return false;
    size_t count = hlo_count_elements(tensor->shape);
    mlir_charge_budget(file, position, count, sizeof(int64_t));
    int64_t *items = NX_NEW(file->scratch, int64_t, count);
    for (size_t i = 0; i < count; i++)
        items[i] = nx_get_integer(type, elements, tensor->is_splat ? 0 : i);
    *out = (struct hlo_ints){items, count};
    return true;
}

bool mlir_attribute_to_integers(struct mlir_file *file, mlir_position position,
                                const struct mlir_attribute *attribute, struct hlo_ints *out)
{
    switch (attribute->kind) {
    case MLIR_INTEGER:
        *out = (struct hlo_ints){&attribute->integer, 1};
        return true;
    case MLIR_INTEGERS:
        mlir_charge_budget(file, position, attribute->integers.count, sizeof(int64_t));
        *out = attribute->integers;
        return true;
    case MLIR_TENSOR:
        return tensor_to_integers(file, position, attribute->tensor, out);
    case MLIR_LIST:
        break;
    default:
        return false;
    }
    struct mlir_list list = attribute->list;
    mlir_charge_budget(file, position, list.count, sizeof(int64_t));
    int64_t *items = NX_NEW(file->scratch, int64_t, list.count);
    for (size_t i = 0; i < list.count; i++) {
        if (list.items[i]->kind != MLIR_INTEGER)
            return false;
        items[i] = list.items[i]->integer;
    }
    *out = (struct hlo_ints){items, list.count};
    return true;
}

struct printer {
    struct mlir_file *file;
    mlir_position position;
    struct nx_text *text;
};

static void print_string(const struct printer *printer, struct nx_bytes string)
{
    mlir_charge_budget(printer->file, printer->position, string.size, 3);
    nx_text_add(printer->text, "\"");
    for (size_t i = 0; i < string.size; i++) {
        uint8_t c = string.data[i];
        if (c < ' ' || c > '~' || c == '"' || c == '\\')
            nx_text_printf(printer->text, "\\%02X", c);
        else
            nx_text_add_bytes(printer->text, &c, 1);
    }
    nx_text_add(printer->text, "\"");
}

static void print_attribute(const struct printer *printer, const struct mlir_attribute *attribute,
                            size_t depth)
{
    struct hlo_ints integers;
    mlir_check_depth(printer->file, printer->position, depth, STABLEHLO_MAX_NESTING, "attributes");
    mlir_charge_budget(printer->file, printer->position, 1, sizeof *attribute);
    if (attribute->kind == MLIR_INTEGER || attribute->kind == MLIR_ENUMERATOR) {
        nx_text_printf(printer->text, "%" PRId64, attribute->integer);
    } else if (attribute->kind == MLIR_REAL) {
        nx_text_printf(printer->text, "%.9g", attribute->real);
    } else if (attribute->kind == MLIR_STRING) {
        print_string(printer, attribute->string);
    } else if (attribute->kind == MLIR_LIST) {
        nx_text_add(printer->text, "[");
        for (size_t i = 0; i < attribute->list.count; i++) {
            nx_text_add(printer->text, i ? ", " : "");
            print_attribute(printer, attribute->list.items[i], depth + 1);
        }
        nx_text_add(printer->text, "]");
    } else if (attribute->kind == MLIR_DICTIONARY) {
        nx_text_add(printer->text, "{");
        for (size_t i = 0; i < attribute->entries.count; i++) {
            const struct mlir_entry *entry = &attribute->entries.items[i];
            mlir_charge_budget(printer->file, printer->position, entry->name.size, 1);
            nx_text_add(printer->text, i ? ", " : "");
            nx_text_add_bytes(printer->text, entry->name.data, entry->name.size);
            nx_text_add(printer->text, " = ");
            print_attribute(printer, entry->value, depth + 1);
        }
        nx_text_add(printer->text, "}");
    } else if (mlir_attribute_to_integers(printer->file, printer->position, attribute, &integers)) {
        nx_text_add(printer->text, "[");
        for (size_t i = 0; i < integers.count; i++)
            nx_text_printf(printer->text, "%s%" PRId64, i ? ", " : "", integers.items[i]);
        nx_text_add(printer->text, "]");
    } else {
        nx_text_add(printer->text, "...");
    }
}

void mlir_print_attribute(struct mlir_file *file, mlir_position position, struct nx_text *text,
                          const struct mlir_attribute *attribute)
{
    print_attribute(&(struct printer){file, position, text}, attribute, 0);
}
