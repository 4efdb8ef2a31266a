/* Handing out shares, and taking them back for later steps and later runs. */
#include "runtime/actions/shares.h"

#include "base/memory.h"

/* Up to the last, a share has its power of two in full, and so serves any tensor of its shelf. */
enum { SMALLEST_POWER = 6, LAST_ROUNDED_POWER = 20, POWERS = 64 };

rn_status rn_share_renew(rn_shelves *shelves, const rn_machine *machine, int device, size_t bytes,
                         rn_share **share) {
    if (!shelves->free) {
        size_t count = (size_t)machine->device_count * POWERS;
        shelves->free = rn_zalloc_array(count, sizeof(rn_share *));
        if (!shelves->free)
            return rn_out_of_memory();
        shelves->count = count;
    }
    int power = SMALLEST_POWER;
    while (UINT64_C(1) << power < bytes)
        power++;
    rn_share **shelf = &shelves->free[device * POWERS + power];
    rn_share_drop(*share); /* if it will do, it is now the first on the shelf */
    rn_share *taken = *share = *shelf ? *shelf : rn_zalloc(sizeof *taken);
    if (!taken)
        return rn_out_of_memory();
    *shelf = taken->next;
    taken->shelf = shelf;
    taken->references = 1;
    if (bytes <= taken->block.bytes && taken->block.memory)
        return RN_OK;
    return rn_block_reserve(&taken->block, machine->devices[device],
                            power <= LAST_ROUNDED_POWER ? (size_t)1 << power : bytes);
}

void rn_shelves_clear(rn_shelves *shelves) {
    for (rn_share **shelf = shelves->free; shelf && shelf < shelves->free + shelves->count;
         shelf++) {
        while (*shelf) {
            rn_share *share = *shelf;
            *shelf = share->next;
            rn_block_release(&share->block);
            rn_free(share);
        }
    }
}

void rn_shelves_release(rn_shelves *shelves) {
    rn_shelves_clear(shelves);
    rn_free(shelves->free);
    *shelves = (rn_shelves){0};
}
