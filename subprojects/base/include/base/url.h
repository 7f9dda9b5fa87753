/* Distinguishes URLs from local paths. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* Fails if `path` starts with a URL scheme. `role` names the argument in the message, as in "the
 * cache". One slash after the scheme is enough, since path libraries collapse the two. */
[[nodiscard]] bool nx_check_not_url(struct nx_arena *arena, const char *role, const char *path,
                                    struct nx_error *error);
/* Returns true if `path`, which may be NULL, is s3://BUCKET or s3://BUCKET/PREFIX. */
bool nx_is_s3_url(const char *path);
/* As nx_check_not_url(), but also accepts an S3 URL. */
[[nodiscard]] bool nx_check_directory_or_s3_url(struct nx_arena *arena, const char *role,
                                                const char *path, struct nx_error *error);
