/* Hides and watches pages of pinned memory, by page protection. */
#include "tests/doubles/machine/pinned.h"

#include <string.h>
#include <sys/mman.h>

#include "tests/doubles/machine/stream.h"

enum { OPEN, HIDDEN, WATCHED };

typedef struct dbl_touch {
    struct dbl_touch *next;
    const char *address, *page;
    uint64_t after_work; /* the latest work that had been queued by then */
    char before[];       /* the page as it was */
} dbl_touch;

static size_t page_count(const dbl_block *block) {
    return (block->size + dbl_page_size() - 1) / dbl_page_size();
}

static void set_pages(dbl_block *block, size_t first, size_t end, uint8_t state) {
    if (first >= end)
        return;
    memset(block->pages + first, state, end - first);
    dbl_protect(block->start + first * dbl_page_size(), (end - first) * dbl_page_size(),
                state == OPEN);
}

/* Changes each run of pages that are in one state to the other. */
static void change_pages(dbl_block *block, uint8_t from, uint8_t to) {
    size_t count = page_count(block);
    for (size_t first = 0, end; first < count; first = end + 1) {
        for (end = first; end < count && block->pages[end] == from;)
            end++;
        set_pages(block, first, end, to);
    }
}

void dbl_pinned_hide(void *address, size_t bytes, bool hidden) {
    dbl_block *block = dbl_block_near(DBL_PINNED, address);
    if (!block)
        return;
    size_t page = dbl_page_size();
    size_t offset = (size_t)((char *)address - block->start);
    size_t end = offset + bytes == block->size ? page_count(block) : (offset + bytes) / page;
    set_pages(block, (offset + page - 1) / page, end, hidden ? HIDDEN : OPEN);
}

void dbl_pinned_watch(dbl_work *kernel) {
    for (dbl_object *object = dbl_objects[DBL_PINNED]; object; object = object->next) {
        dbl_block *block = (dbl_block *)object;
        if (!dbl_work_points_into(kernel, block->start, block->size))
            continue;
        dbl_catch_faults();
        change_pages(block, OPEN, WATCHED);
        block->is_open = false;
        kernel->names_pinned = true;
    }
}

void dbl_pinned_open(dbl_block *block) {
    change_pages(block, WATCHED, OPEN);
    block->is_open = true;
}

void dbl_pinned_forget(dbl_block *block) {
    dbl_block_open(block);
    while (block->touches) {
        dbl_touch *touch = block->touches;
        block->touches = touch->next;
        munmap(touch, sizeof *touch + dbl_page_size());
    }
}

void dbl_pinned_fault(dbl_block *block, const char *address, bool is_from_host) {
    size_t size = dbl_page_size();
    size_t index = (size_t)(address - block->start) / size;
    if (block->pages[index] == HIDDEN)
        dbl_finding("read before a wait", "a download to %p has not finished", (void *)address);
    set_pages(block, index, index + 1, OPEN);
    if (!is_from_host)
        return;
    if (!block->touches)
        dbl_set_written(block, block->start, block->size, false);
    /* This runs in a signal handler, where malloc is not safe. */
    dbl_touch *touch = dbl_map(NULL, sizeof *touch + size, PROT_READ | PROT_WRITE);
    *touch = (dbl_touch){.next = block->touches,
                         .address = address,
                         .page = block->start + index * size,
                         .after_work = dbl_latest_work()};
    memcpy(touch->before, touch->page, size);
    block->touches = touch;
}

/* Whether the host has changed any of those bytes since the touch. In pinned memory, `written`
 * marks the bytes that queued work has written since the first touch, and they do not count. */
static bool has_changed(const dbl_block *block, const dbl_touch *touch, const char *address,
                        size_t bytes) {
    const char *page_end = touch->page + dbl_page_size();
    const char *end = address + bytes < page_end ? address + bytes : page_end;
    for (const char *at = address > touch->page ? address : touch->page; at < end; at++)
        if (*at != touch->before[at - touch->page] && !block->written[at - block->start])
            return true;
    return false;
}

void dbl_pinned_access(dbl_block *block, const char *address, size_t bytes, bool is_write) {
    for (const dbl_touch *touch = block->touches; touch; touch = touch->next) {
        if (touch->after_work < dbl_running_work())
            continue;
        if (has_changed(block, touch, address, bytes))
            dbl_finding("write before a wait", "the host changed %p while this work was queued",
                        (void *)address);
        if (is_write && dbl_within(touch->address, 1, address, bytes))
            dbl_finding("read before a wait", "the host touched %p before this work wrote it",
                        (void *)touch->address);
    }
    if (is_write && block->touches)
        dbl_set_written(block, address, bytes, true);
}
