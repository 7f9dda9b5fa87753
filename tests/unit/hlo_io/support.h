/* Test helpers that read modules. Every input has the file name "m.hlo". */
#pragma once

#include "hlo/io.h"
#include "import/read.h"
#include "unit.h"

#define BYTES(literal) ((struct nx_bytes){(const uint8_t *)(literal), sizeof(literal) - 1})

struct nx_bytes string_to_bytes(const char *text);
/* Returns the text of a module whose entry has `instructions`, starting on line 3. */
struct nx_bytes make_module_text(const char *instructions);

struct hlo_module *read_valid_module(struct nx_bytes bytes);
struct hlo_instruction *parse_root(const char *instructions);
/* Returns the read error, whose message must contain `expected`. */
struct nx_error assert_rejected(struct nx_bytes bytes, const char *expected);

void assert_ints(const struct hlo_instruction *instruction, enum hlo_attribute_key key,
                 struct hlo_ints expected);
/* Compares the IR of `a` and `b` directly, without a writer. */
void assert_same_module(const struct hlo_module *a, const struct hlo_module *b, bool compare_names);
