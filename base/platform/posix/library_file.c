/* Checks from its ELF headers whether a file is a library that this process can load. */
#define _POSIX_C_SOURCE 200809L
#include "base/platform/library.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#ifdef __ELF__
#include <link.h>

#if defined(__x86_64__)
enum { THIS_MACHINE = EM_X86_64 };
#elif defined(__aarch64__)
enum { THIS_MACHINE = EM_AARCH64 };
#else
enum { THIS_MACHINE = EM_NONE }; /* left to the system's loader */
#endif

static rn_shared_flaw inspect_segments(int file, uint64_t size, const ElfW(Ehdr) * header) {
    if (header->e_phoff > size)
        return RN_SHARED_TRUNCATED;
    for (size_t i = 0; i < header->e_phnum; i++) {
        ElfW(Phdr) segment;
        off_t at = (off_t)(header->e_phoff + i * sizeof segment);
        if (pread(file, &segment, sizeof segment, at) != (ssize_t)sizeof segment)
            return RN_SHARED_TRUNCATED;
        bool inside = segment.p_offset <= size && segment.p_filesz <= size - segment.p_offset;
        if (segment.p_type == PT_LOAD && !inside)
            return RN_SHARED_TRUNCATED;
    }
    return RN_SHARED_SOUND;
}

static rn_shared_flaw inspect_contents(int file, uint64_t size) {
    ElfW(Ehdr) header;
    ssize_t got = pread(file, &header, sizeof header, 0);
    if (got < 0)
        return RN_SHARED_UNREADABLE;
    if (got < SELFMAG || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return RN_SHARED_NOT_A_LIBRARY;
    if (got < (ssize_t)sizeof header)
        return RN_SHARED_TRUNCATED;
    if (header.e_ident[EI_CLASS] != (sizeof(void *) == 8 ? ELFCLASS64 : ELFCLASS32))
        return RN_SHARED_WRONG_CLASS;
    if (THIS_MACHINE != EM_NONE && header.e_machine != THIS_MACHINE)
        return RN_SHARED_WRONG_MACHINE;
    if (header.e_type != ET_DYN || header.e_phentsize != sizeof(ElfW(Phdr)))
        return RN_SHARED_NOT_A_LIBRARY;
    return inspect_segments(file, size, &header);
}
#else
/* Other formats are left to the system's loader. */
static rn_shared_flaw inspect_contents(int file, uint64_t size) {
    (void)file;
    (void)size;
    return RN_SHARED_SOUND;
}
#endif

rn_shared_flaw rn_shared_inspect(const char *path) {
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* a pipe would block */
    if (file < 0)
        return RN_SHARED_UNREADABLE;
    struct stat status;
    rn_shared_flaw flaw;
    if (fstat(file, &status) != 0)
        flaw = RN_SHARED_UNREADABLE;
    else if (!S_ISREG(status.st_mode))
        flaw = RN_SHARED_NOT_A_LIBRARY;
    else if (status.st_size == 0)
        flaw = RN_SHARED_EMPTY;
    else
        flaw = inspect_contents(file, (uint64_t)status.st_size);
    close(file);
    return flaw;
}
