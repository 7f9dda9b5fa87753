/* Test helpers for the passes. Each `text` is HLO text without the HloModule header. */
#pragma once

#include "../unit.h"
#include "compare/compare.h"

#define ADDER "sum { a = f32[] parameter(0) b = f32[] parameter(1) ROOT c = f32[] add(a, b) }\n"

struct hlo_module *parse_module(const char *text);
/* Runs the passes, and verifies the module after each. */
struct hlo_module *compile_module(const char *text, struct opt_settings settings);
/* Returns true if no pass rejects `text`. */
bool can_compile(const char *text);
/* Asserts that a pass rejects `text`, and returns the error. */
struct nx_error get_compile_error(const char *text);
/* Lowers `text`, then runs only the named `passes`. Asserts that the outputs are unchanged. */
struct hlo_module *optimize_module(const char *text, const char *passes);
struct compare_report compare_with_reference(const char *text, struct opt_settings settings,
                                             struct nx_tolerance tolerance);

size_t count_in_computation(const struct hlo_computation *computation, enum hlo_opcode opcode);
size_t count_opcode(const struct hlo_module *module, enum hlo_opcode opcode);
/* Returns the first instruction with `opcode` in the entry computation. */
struct hlo_instruction *find_instruction(const struct hlo_module *module, enum hlo_opcode opcode);
