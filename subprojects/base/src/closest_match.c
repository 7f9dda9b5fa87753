/* Spelling suggestions by edit distance. A transposition of adjacent characters is one edit. */
#include "base/number.h"
#include "base/text.h"

#include <string.h>
#include <strings.h>

constexpr int MAX_NAME_LENGTH = 96;

static bool is_same_letter(const char *a, const char *b)
{
    return strncasecmp(a, b, 1) == 0;
}

static size_t compute_edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    size_t rows[3][MAX_NAME_LENGTH + 1] = {{0}};
    for (size_t j = 0; j <= b_length; j++)
        rows[0][j] = j;
    for (size_t i = 1; i <= a_length; i++) {
        size_t *row = rows[i % 3];
        const size_t *previous_row = rows[(i + 2) % 3], *second_previous_row = rows[(i + 1) % 3];
        row[0] = i;
        for (size_t j = 1; j <= b_length; j++) {
            size_t substitution_cost = previous_row[j - 1] + !is_same_letter(a + i - 1, b + j - 1);
            row[j] = NX_MIN(substitution_cost, NX_MIN(previous_row[j], row[j - 1]) + 1);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                row[j] = NX_MIN(row[j], second_previous_row[j - 2] + 1);
        }
    }
    return rows[a_length % 3][b_length];
}

const char *nx_find_closest_match(const char *name, const char *const *candidates, size_t count)
{
    constexpr int MIN_PREFIX_LENGTH = 3;
    constexpr int PREFIX_DISTANCE = 2;
    size_t length = strlen(name);
    if (length == 0 || length > MAX_NAME_LENGTH)
        return nullptr;
    const char *best = nullptr;
    size_t best_distance = SIZE_MAX;
    for (size_t i = 0; i < count; i++) {
        size_t candidate_length = strlen(candidates[i]);
        if (candidate_length > MAX_NAME_LENGTH)
            continue;
        size_t distance = compute_edit_distance(name, length, candidates[i], candidate_length);
        if (length >= MIN_PREFIX_LENGTH && strncmp(name, candidates[i], length) == 0)
            distance = NX_MIN(distance, PREFIX_DISTANCE);
        if (distance <= NX_MAX(NX_MAX(length, candidate_length) / 3, 1) &&
            distance < best_distance) {
            best = candidates[i];
            best_distance = distance;
        }
    }
    return best;
}
