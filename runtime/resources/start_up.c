/* Weighs the time that a session has forgone against that of starting a GPU. */
#include "runtime/resources/start_up.h"

static uint64_t start_nanoseconds(const rn_resources *resources, int gpu) {
    return (uint64_t)(resources->devices->speeds[gpu].start_up * 1e9);
}

/* A GPU that holds memory has been started by a pinned op, a variable or a tensor. */
uint64_t rn_runs_until_start(const rn_resources *resources, rn_deferral deferral) {
    uint64_t price = start_nanoseconds(resources, deferral.gpu);
    uint64_t forgone = atomic_load(&resources->forgone[deferral.gpu]);
    if (forgone >= price || atomic_load(&resources->devices->items[deferral.gpu]->memory_used))
        return 0;
    return deferral.nanoseconds ? (price - forgone - 1) / deferral.nanoseconds : UINT64_MAX;
}

void rn_note_start(rn_resources *resources, int gpu) {
    atomic_store(&resources->forgone[gpu], start_nanoseconds(resources, gpu));
}
