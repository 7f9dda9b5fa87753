/* Reads a number and its unit. */
#include "base/quantity.h"

#include "base/list.h"
#include "base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

bool nx_parse_size(const char *text, uint64_t *bytes)
{
    static const char units[] = "kKmMgGtT";
    double value = 0, digit_weight = 1;
    size_t integer_digits = strspn(text, "0123456789");
    size_t fraction_digits =
        text[integer_digits] == '.' ? strspn(text + integer_digits + 1, "0123456789") : 0;
    if (integer_digits + fraction_digits == 0)
        return false;
    for (size_t i = 0; i < integer_digits; i++)
        value = value * 10 + (*text++ - '0');
    text += fraction_digits > 0;
    for (size_t i = 0; i < fraction_digits; i++)
        value += (*text++ - '0') * (digit_weight /= 10);

    const char *unit = *text ? strchr(units, *text) : nullptr;
    if (unit) {
        value *= (double)(UINT64_C(1024) << (unit - units) / 2 * 10);
        text += text[1] == 'i' ? 2 : 1;
    }
    text += *text == 'B' || *text == 'b';
    if (*text || value >= 0x1p63 || (value > 0 && value < 1))
        return false;
    *bytes = (uint64_t)value;
    return true;
}

bool nx_parse_duration(const char *text, double *seconds)
{
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"ms", 0.001}, {"s", 1}, {"min", 60}, {"m", 60}, {"h", 3600}, {"d", 86400}};
    double total = 0;
    const char *rest = text;
    do {
        char *end;
        double number = strtod(rest, &end);
        size_t unit = 0;
        while (unit < NX_COUNT(units) && !nx_starts_with(end, units[unit].name))
            unit++;
        /* Only a lone number may omit its unit: the 30 in "1h30" is ambiguous. */
        bool has_no_unit = unit == NX_COUNT(units);
        if (end == rest || !isfinite(number) || number < 0 ||
            (has_no_unit && (*end || rest != text)))
            return false;
        total += has_no_unit ? number : number * units[unit].seconds;
        rest = has_no_unit ? end : end + strlen(units[unit].name);
    } while (*rest);
    *seconds = total;
    return true;
}
