/* Freeing the items that were overwritten, and the lists that are gone, while a loop runs. The work
 * is paid for by the writes since the last time, as the lists must first double in weight. */
#include "runtime/executor/control_flow/actions.h"

enum { WEIGHT_OF_A_SLOT = 256 }; /* for the time it takes to look at one */

/* Slots that the run has not filled, or has let go of, have no share. */
static bool holds_handle(const rn_execution *e, size_t index) {
    const rn_slot *slot = &e->run->slots[index];
    return slot->buffer && rn_program_of(e)->slots.items[index].port->is_list &&
           !slot->type.shape.rank;
}

static bool can_find_every_handle(const rn_execution *e) {
    for (size_t i = 0; i < rn_program_of(e)->slots.count; i++)
        if (holds_handle(e, i) && e->run->slots[i].device != RN_CPU)
            return false;
    return !rn_program_of(e)->lists_escape;
}

static void clear_and_swap(rn_run *run) {
    rn_lists_clear(&run->lists);
    rn_lists cleared = run->lists;
    run->lists = run->spare_lists;
    run->spare_lists = cleared;
    run->lists_are_swapped = !run->lists_are_swapped;
}

/* Slots may share a handle's memory. The copies get new handles, so each is carried over once. */
static rn_status keep_what_is_reachable(const rn_execution *e) {
    rn_run *run = e->run;
    rn_lists *kept = &run->spare_lists;
    kept->retired = run->lists.retired + (int64_t)run->lists.versions.count;
    rn_status status = RN_OK;
    for (size_t i = 0; !status && i < rn_program_of(e)->slots.count; i++)
        if (holds_handle(e, i))
            status = rn_list_evacuate(&run->lists, kept, (int64_t *)run->slots[i].data);
    clear_and_swap(run);
    return status;
}

rn_status rn_collect_lists(const rn_execution *e) {
    if (can_find_every_handle(e))
        RN_TRY(keep_what_is_reachable(e));
    e->run->collect_at =
        2 * e->run->lists.weight + WEIGHT_OF_A_SLOT * (uint64_t)rn_program_of(e)->slots.count;
    return RN_OK;
}

/* Each set goes back to its place, so that a run like this one finds all the room it needs. */
void rn_end_lists(rn_run *run) {
    if (run->lists_are_swapped)
        clear_and_swap(run);
    else
        rn_lists_clear(&run->lists);
    run->collect_at = 0;
}
