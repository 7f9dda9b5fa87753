/* Readers that convert each StableHLO format to the IR. */
#pragma once

#include "hlo/reader.h"

/* Maximum nesting depth of regions, and of attributes, types and locations. */
constexpr int STABLEHLO_MAX_REGION_DEPTH = 64;
constexpr int STABLEHLO_MAX_NESTING = 256;

/* MLIR text, in custom or generic form. */
extern const struct hlo_reader stablehlo_text_reader;
/* Unversioned MLIR bytecode, and portable artifacts (VHLO). */
extern const struct hlo_reader stablehlo_bytecode_reader;
/* The output of jax.export's serialize(): a portable artifact inside a FlatBuffer. */
extern const struct hlo_reader stablehlo_export_reader;
