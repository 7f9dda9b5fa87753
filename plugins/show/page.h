/* --format html. */
#pragma once

#include "support/model_report.h"

/* Returns the page for the JSON of `report`, with the schedule and operators added. */
struct nx_bytes render_model_page(const struct report *report);
