/* Formats a byte count. Allocates nothing, so the arena can use it to report exhaustion. */
#include "base/list.h"
#include "base/text.h"

#include <stdio.h>

struct nx_short_text nx_format_size(uint64_t bytes)
{
    static const char *const units[] = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    struct nx_short_text out;
    if (bytes < 1024) {
        snprintf(out.text, sizeof out.text, "%u B", (unsigned)bytes);
        return out;
    }
    size_t unit = 0;
    double value = (double)bytes / 1024;
    while (value >= 1024 && unit + 1 < NX_COUNT(units)) {
        value /= 1024;
        unit++;
    }
    /* Format integer tenths, because %f uses the locale's decimal separator. */
    unsigned tenths = (unsigned)(value * 10 + 0.5); /* NOLINT(bugprone-incorrect-roundings) */
    snprintf(out.text, sizeof out.text, "%u.%u %s", tenths / 10, tenths % 10, units[unit]);
    return out;
}
