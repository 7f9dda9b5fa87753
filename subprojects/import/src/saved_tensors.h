/* Reader for HLO text embedded in torch-xla's graph log. */
#pragma once

#include "hlo/reader.h"

extern const struct hlo_reader saved_tensors_reader;
