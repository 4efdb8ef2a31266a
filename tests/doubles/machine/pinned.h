/* Catches the host touching pinned memory that queued work has not finished with.
 *
 * A download says which bytes it will write, so its pages are hidden, and any touch is a finding.
 * A kernel does not say. The allocations that its arguments point into are watched instead: the
 * host's first touch of a page faults, the address and the page's old contents are noted, and the
 * host goes on. When the kernel runs, each of its loads and stores is compared with those notes. */
#ifndef RN_TESTS_DOUBLES_MACHINE_PINNED_H
#define RN_TESTS_DOUBLES_MACHINE_PINNED_H

#include "tests/doubles/machine/memory.h"
#include "tests/doubles/machine/work.h"

/* Hides or shows those pages of pinned memory that hold nothing but this range. */
void dbl_pinned_hide(void *address, size_t bytes, bool hidden);
/* Watches the allocations that a kernel's arguments point into, as it enters a stream. */
void dbl_pinned_watch(dbl_work *kernel);
/* Lets the work in progress use the allocation without faulting. */
void dbl_pinned_open(dbl_block *block);
/* Stops watching the allocation, and drops its notes. */
void dbl_pinned_forget(dbl_block *block);
/* Handles a fault inside the allocation. It returns if the host may go on. */
void dbl_pinned_fault(dbl_block *block, const char *address, bool is_from_host);
/* Checks a load or store of the work in progress against the host's touches since it was queued. */
void dbl_pinned_access(dbl_block *block, const char *address, size_t bytes, bool is_write);

#endif
