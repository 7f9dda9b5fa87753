/* Classifies an argument as a flag, a number, a boolean or a path. */
#include "argument.h"

#include "base/list.h"
#include "flags/flags.h"

#include <errno.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char digits[] = "0123456789";

static int normalize_dash(char letter)
{
    return letter == '_' ? '-' : letter;
}

bool argument_starts_with(const char *argument, const char *prefix)
{
    for (; *prefix; argument++, prefix++)
        if (normalize_dash(*argument) != normalize_dash(*prefix))
            return false;
    return true;
}

size_t get_unicode_dash_length(const char *text)
{
    static const char *const dashes[] = {"\u2010", "\u2011", "\u2012", "\u2013",
                                         "\u2014", "\u2015", "\u2212"};
    for (size_t i = 0; i < NX_COUNT(dashes); i++)
        if (argument_starts_with(text, dashes[i]))
            return strlen(dashes[i]);
    return 0;
}

/* -\d+ or -\d*\.\d+ */
static bool is_negative_number(const char *argument)
{
    const char *last_digits = argument + 1;
    size_t integer_length = strspn(last_digits, digits);
    if (last_digits[integer_length] == '.')
        last_digits += integer_length + 1;
    return *last_digits && last_digits[strspn(last_digits, digits)] == '\0';
}

bool argument_is_flag(const char *argument)
{
    if (argument[strcspn(argument, "= ")] == ' ')
        return false;
    if (argument[0] == '-')
        return argument[1] != '\0' && !is_negative_number(argument);
    return get_unicode_dash_length(argument) && get_path_likelihood(argument) != PATH_EXISTS;
}

static int to_lowercase(char letter)
{
    return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
}

bool flags_equals_ignore_case(const char *argument, const char *other)
{
    for (; *other; argument++, other++)
        if (to_lowercase(*argument) != to_lowercase(*other))
            return false;
    return *argument == '\0';
}

bool flags_parse_boolean(const char *argument, bool *value)
{
    static const char *const pairs[][2] = {{"false", "true"}, {"f", "t"},    {"no", "yes"},
                                           {"n", "y"},        {"off", "on"}, {"0", "1"}};
    for (size_t i = 0; i < NX_COUNT(pairs); i++) {
        bool boolean = flags_equals_ignore_case(argument, pairs[i][1]);
        if (boolean || flags_equals_ignore_case(argument, pairs[i][0])) {
            *value = boolean;
            return true;
        }
    }
    return false;
}

bool flags_parse_integer(const char *argument, int64_t *value)
{
    char *end;
    errno = 0;
    long long integer = strtoll(argument, &end, 10);
    if (end == argument || *end || errno)
        return false;
    *value = integer;
    return true;
}

bool argument_is_integer_or_boolean(const char *argument)
{
    int64_t integer;
    bool boolean;
    return flags_parse_integer(argument, &integer) || flags_parse_boolean(argument, &boolean);
}

bool argument_parse_float(const char *argument, double *value)
{
    /* A plugin may have set a locale whose decimal point is a comma. */
    locale_t c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!c_locale)
        return false;
    char *end;
    errno = 0;
    double real = strtod_l(argument, &end, c_locale);
    bool overflowed = errno == ERANGE && isinf(real);
    freelocale(c_locale);
    if (end == argument || *end || overflowed)
        return false;
    *value = real;
    return true;
}

const char *flags_find_path_start(const char *argument)
{
    if (argument[0] != '-' || argument[1] == '\0')
        return argument;
    const char *equals = strchr(argument, '=');
    if (equals)
        return equals + 1;
    return argument[1] == '-' ? argument + strlen(argument) : argument + 2;
}

enum path_likelihood get_path_likelihood(const char *argument)
{
    double number;
    if (argument_is_integer_or_boolean(argument) || argument_parse_float(argument, &number))
        return PATH_UNLIKELY;
    if (access(argument, F_OK) == 0)
        return PATH_EXISTS;
    return strpbrk(argument, "./") && !strpbrk(argument, " ,") ? PATH_LIKELY : PATH_UNLIKELY;
}
