#include "base/url.h"

#include <string.h>

#define ALPHANUMERICS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define SCHEME_CHARACTERS ALPHANUMERICS "+.-"
#define BUCKET_CHARACTERS ALPHANUMERICS "._-"
#define S3_SCHEME "s3://"

bool nx_check_not_url(struct nx_arena *arena, const char *role, const char *path,
                      struct nx_error *error)
{
    size_t scheme_length = path ? strspn(path, SCHEME_CHARACTERS) : 0;
    if (scheme_length == 0 || strncmp(path + scheme_length, ":/", 2) != 0)
        return true;
    nx_fail(error, "%s %s is a URL, and nxcc supports only a directory", role,
            nx_make_printable(arena, path));
    return nx_set_hint(
        error, "specify a local or network directory; `aws s3 sync` copies one to or from S3");
}

bool nx_is_s3_url(const char *path)
{
    if (!path || !nx_starts_with(path, S3_SCHEME))
        return false;
    const char *bucket = path + strlen(S3_SCHEME);
    size_t length = strspn(bucket, BUCKET_CHARACTERS);
    return length > 0 && (bucket[length] == '/' || bucket[length] == '\0');
}

bool nx_check_directory_or_s3_url(struct nx_arena *arena, const char *role, const char *path,
                                  struct nx_error *error)
{
    if (nx_is_s3_url(path) || nx_check_not_url(arena, role, path, error))
        return true;
    nx_fail(error, "%s %s is a URL that nxcc does not support", role,
            nx_make_printable(arena, path));
    return nx_set_hint(error, "specify a directory, or " S3_SCHEME "BUCKET/PREFIX");
}
