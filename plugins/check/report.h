/* The text form of a model's report. */
#pragma once

#include "support/model_report.h"

void report_print(const struct report *report);

/* Sections of the text report. Each requires `report->cost`. */
void report_print_ranks(const struct report *report);
void report_print_collectives(const struct report *report);
void report_print_peak(const struct report *report);
void report_print_scopes(const struct report *report);
void report_print_roofline(const struct report *report);
