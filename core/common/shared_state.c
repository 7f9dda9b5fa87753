/* The shared state is a memfd, inherited under its original descriptor number: a fixed number could
 * collide with a descriptor that the user passes. `ulimit -f` also limits a memfd, so with a limit
 * of 5 MiB or less, System V shared memory is used instead. */
#include "common/shared_state.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <unistd.h>

static const uint64_t layout = 0x6e78636300000000U | sizeof(struct shared_state);

[[nodiscard]] static struct shared_state *map_file(int fd)
{
    void *address =
        mmap(nullptr, sizeof(struct shared_state), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    return address == MAP_FAILED ? nullptr : address;
}

[[nodiscard]] static struct shared_state *map_segment(int id)
{
    void *address = shmat(id, nullptr, 0);
    return (intptr_t)address == -1 ? nullptr : address;
}

[[nodiscard]] static struct shared_state *create_file(struct shared_state_handle *handle)
{
    int fd = memfd_create("nxcc", 0);
    if (fd < 0)
        return nullptr;
    struct shared_state *shared_state =
        ftruncate(fd, sizeof *shared_state) == 0 ? map_file(fd) : nullptr;
    if (!shared_state) {
        close(fd);
        return nullptr;
    }
    handle->fd = fd;
    snprintf(handle->name.text, sizeof handle->name.text, "f%d", fd);
    return shared_state;
}

[[nodiscard]] static struct shared_state *create_segment(struct shared_state_handle *handle)
{
    int id = shmget(IPC_PRIVATE, sizeof(struct shared_state), IPC_CREAT | SHM_NORESERVE | 0600);
    if (id < 0)
        return nullptr;
    struct shared_state *shared_state = map_segment(id);
    shmctl(id, IPC_RMID, nullptr); /* Linux allows shmat() until the last process detaches */
    handle->fd = -1;
    snprintf(handle->name.text, sizeof handle->name.text, "s%d", id);
    return shared_state;
}

struct shared_state *shared_state_create(struct shared_state_handle *handle)
{
    struct shared_state *shared_state = create_file(handle);
    if (!shared_state)
        shared_state = create_segment(handle);
    if (shared_state)
        shared_state->layout = layout;
    return shared_state;
}

struct shared_state *shared_state_attach(const char *name)
{
    struct shared_state *shared_state = nullptr;
    struct stat status;
    int number = *name ? (int)strtol(name + 1, nullptr, 10) : -1;
    if (*name == 's') {
        shared_state = map_segment(number);
    } else if (number >= 0 && fstat(number, &status) == 0 &&
               status.st_size == sizeof *shared_state) {
        shared_state = map_file(number);
        close(number);
    }
    return shared_state && shared_state->layout == layout ? shared_state : nullptr;
}

void shared_state_detach(struct shared_state *shared_state)
{
    munmap(shared_state, sizeof *shared_state);
}

void store_string(char *field, size_t capacity, const char *text)
{
    size_t length = text ? strnlen(text, capacity - 1) : 0;
    if (length)
        memcpy(field, text, length);
    field[length] = '\0';
}

const char *load_string(struct nx_arena *arena, const char *field, size_t capacity)
{
    size_t length = strnlen(field, capacity);
    return length ? nx_strndup(arena, field, length) : nullptr;
}
