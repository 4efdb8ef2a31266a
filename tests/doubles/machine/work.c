/* Makes and copies units of work, and scans their arguments for pointers. */
#include "tests/doubles/machine/work.h"

#include <string.h>

#include "tests/doubles/machine/memory.h"

dbl_work *dbl_work_create(dbl_work_type type, void (*run)(void *), const void *arguments,
                          size_t size) {
    dbl_work *work = dbl_allocate(sizeof *work + size);
    *work = (dbl_work){.origin = dbl_origin, .type = type, .run = run, .size = size};
    if (arguments)
        memcpy(work->arguments, arguments, size);
    return work;
}

dbl_work *dbl_work_copy(const dbl_work *work) {
    return memcpy(dbl_allocate(sizeof *work + work->size), work, sizeof *work + work->size);
}

bool dbl_work_points_into(const dbl_work *work, const void *start, size_t size) {
    for (size_t at = 0; at + sizeof(void *) <= work->size; at += sizeof(void *)) {
        const void *word;
        memcpy(&word, (const char *)work->arguments + at, sizeof word);
        if (dbl_within(word, 1, start, size))
            return true;
    }
    return false;
}
