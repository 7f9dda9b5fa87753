#include "common/elf_note.h"

#include "base/number.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* The notes of an nxcc executable are far smaller than this. */
constexpr int MAX_NOTE_SEGMENT_BYTES = 4096;

static const struct {
    Elf64_Nhdr header;
    char owner[8], text[16];
} nxcc_note [[gnu::section(".note.nxcc"), gnu::aligned(4), gnu::used]] = {
    {sizeof "nxcc", sizeof nxcc_note.text, 1}, "nxcc", "the nxcc driver"};

[[nodiscard]] static bool read_exactly(int fd, void *buffer, size_t size, uint64_t offset)
{
    return pread(fd, buffer, size, (off_t)offset) == (ssize_t)size;
}

static bool segment_has_nxcc_note(int fd, const Elf64_Phdr *segment)
{
    char notes[MAX_NOTE_SEGMENT_BYTES];
    size_t size = NX_MIN(segment->p_filesz, sizeof notes);
    return segment->p_type == PT_NOTE && read_exactly(fd, notes, size, segment->p_offset) &&
           memmem(notes, size, &nxcc_note, sizeof nxcc_note);
}

static bool file_has_nxcc_note(int fd)
{
    Elf64_Ehdr header;
    if (!read_exactly(fd, &header, sizeof header, 0) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_phentsize != sizeof(Elf64_Phdr))
        return false;
    for (size_t index = 0; index < header.e_phnum; index++) {
        Elf64_Phdr segment;
        if (!read_exactly(fd, &segment, sizeof segment, header.e_phoff + index * sizeof segment))
            return false;
        if (segment_has_nxcc_note(fd, &segment))
            return true;
    }
    return false;
}

bool has_nxcc_note(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool found = file_has_nxcc_note(fd);
    close(fd);
    return found;
}
