/* The SHA-256 of an input that is too large for a reproducer. */
#include "diagnosis/digest.h"

#include "base/text.h"

#include <fcntl.h>
#include <nettle/sha2.h>
#include <unistd.h>

const char *digest_file(struct nx_arena *arena, const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return nullptr;

    struct sha256_ctx hash;
    uint8_t chunk[64 << 10], digest[SHA256_DIGEST_SIZE];
    ssize_t size;
    sha256_init(&hash);
    while ((size = read(fd, chunk, sizeof chunk)) > 0)
        sha256_update(&hash, (size_t)size, chunk);
    sha256_digest(&hash, sizeof digest, digest);
    close(fd);

    struct nx_text hex = nx_text_new(arena);
    for (size_t i = 0; i < sizeof digest; i++)
        nx_text_printf(&hex, "%02x", digest[i]);
    return size == 0 ? hex.data : nullptr;
}
