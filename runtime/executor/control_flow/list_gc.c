/* A copying garbage collector for tensor lists. While a loop runs, it frees the items that were
 * overwritten and the lists that are gone. It runs only when the lists have doubled in weight, so
 * its cost is amortised over the writes. A loop that only adds items makes no garbage, and a
 * collection would just drag its whole list through the cache, so there it does not run again. */
#include "runtime/executor/control_flow/actions.h"

enum { WEIGHT_OF_A_SLOT = 256 }; /* for the time it takes to look at one */

/* The roots are the slots that hold a handle. One that is unfilled or released has no buffer. */
static bool holds_handle(rn_run *run, size_t index) {
    const rn_slot *slot = &run->slots[index];
    return slot->buffer && run->program->slots.items[index].port->is_list && !slot->type.shape.rank;
}

static bool can_find_every_handle(rn_run *run) {
    for (size_t i = 0; i < run->program->slots.count; i++)
        if (holds_handle(run, i) && run->slots[i].device != RN_CPU)
            return false;
    return !run->program->lists_escape;
}

static void clear_and_swap(rn_run *run) {
    rn_lists_clear(&run->lists);
    rn_lists cleared = run->lists;
    run->lists = run->spare_lists;
    run->spare_lists = cleared;
    run->lists_are_swapped = !run->lists_are_swapped;
}

/* Several slots may point to one handle. A copied list gets a new handle, so each is copied once.
 */
static rn_status keep_what_is_reachable(rn_run *run) {
    rn_lists *kept = &run->spare_lists;
    kept->retired = run->lists.retired + (int64_t)run->lists.versions.count;
    rn_status status = RN_OK;
    for (size_t i = 0; !status && i < run->program->slots.count; i++)
        if (holds_handle(run, i))
            status = rn_list_evacuate(&run->lists, kept, (int64_t *)run->slots[i].data);
    clear_and_swap(run);
    return status;
}

rn_status rn_collect_lists(rn_run *run) {
    if (run->lists.may_hold_garbage && can_find_every_handle(run))
        RN_TRY(keep_what_is_reachable(run));
    run->lists.may_hold_garbage = false;
    run->collect_at =
        2 * run->lists.weight + WEIGHT_OF_A_SLOT * (uint64_t)run->program->slots.count;
    return RN_OK;
}

/* The two sets of lists are swapped back, so that a run like this one needs no new memory. */
void rn_end_lists(rn_run *run) {
    if (run->lists_are_swapped)
        clear_and_swap(run);
    else
        rn_lists_clear(&run->lists);
    run->collect_at = 0;
}
