/* Error reporting with file positions, and utilities shared by both readers. */
#include "mlir/file.h"

#include "hlo/reader.h"

#include <stdio.h>

void mlir_throw_error(struct mlir_file *file, mlir_position position)
{
    if (file->is_text)
        hlo_locate_text_error(file->scratch, file->bytes, file->name, position, file->error);
    else
        nx_add_error_context(file->error, "%s: at byte %zu", file->name,
                             (size_t)(position - file->bytes.data));
    longjmp(file->error_jump, 1);
}

static void set_error_message(struct mlir_file *file, const char *format, va_list arguments)
    NX_PRINTF(2, 0);

static void set_error_message(struct mlir_file *file, const char *format, va_list arguments)
{
    char message[sizeof file->error->message];
    vsnprintf(message, sizeof message, format, arguments);
    nx_fail(file->error, "%s", message);
}

void mlir_fail_at(struct mlir_file *file, mlir_position position, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    set_error_message(file, format, arguments);
    va_end(arguments);
    if (position == file->bytes.data + file->bytes.size)
        nx_set_hint(file->error, "the file seems to be truncated; copy or export it again");
    else if (!file->is_text)
        nx_set_hint(file->error,
                    "the file seems to be corrupt; copy it in binary mode, or export it "
                    "again");
    mlir_throw_error(file, position);
}

void mlir_fail_with_hint(struct mlir_file *file, mlir_position position, const char *hint,
                         const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    set_error_message(file, format, arguments);
    va_end(arguments);
    nx_set_hint(file->error, "%s", hint);
    mlir_throw_error(file, position);
}

void mlir_check_depth(struct mlir_file *file, mlir_position position, size_t depth, size_t limit,
                      const char *description)
{
    if (depth > limit)
        mlir_fail_with_hint(file, position, "flatten the model, and export it again",
                            "%s are nested more than %zu deep, which is the limit", description,
                            limit);
}

void mlir_charge_budget(struct mlir_file *file, mlir_position position, size_t count, size_t size)
{
    if (count > file->memory_budget / size)
        mlir_fail_with_hint(
            file, position, "if a framework wrote this file, report it as a bug of nxcc",
            "expanding repeated definitions would exceed the memory limit for a file of %s",
            nx_format_size(file->bytes.size).text);
    file->memory_budget -= count * size;
}

char *mlir_join_name(struct mlir_file *file, struct nx_bytes prefix, char separator,
                     struct nx_bytes suffix)
{
    char *text = NX_NEW(file->arena, char, prefix.size + suffix.size + 2);
    memcpy(text, prefix.data, prefix.size);
    text[prefix.size] = separator;
    memcpy(text + prefix.size + 1, suffix.data, suffix.size);
    return text;
}

char *mlir_join_number(struct mlir_file *file, struct nx_bytes prefix, char separator,
                       uint64_t number)
{
    uint8_t digits[20];
    size_t first = sizeof digits;
    do {
        digits[--first] = (uint8_t)('0' + number % 10);
        number /= 10;
    } while (number);
    return mlir_join_name(file, prefix, separator,
                          (struct nx_bytes){digits + first, sizeof digits - first});
}
