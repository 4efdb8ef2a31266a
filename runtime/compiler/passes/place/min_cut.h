/* The cheapest way to split work between two sides, as a minimum cut. */
#ifndef RN_RUNTIME_COMPILER_PASSES_PLACE_MIN_CUT_H
#define RN_RUNTIME_COMPILER_PASSES_PLACE_MIN_CUT_H

#include "base/memory.h"

/* The sides. They are also the numbers of the first two items, which stand for all that is fixed
 * on them. */
enum { RN_HOST_SIDE, RN_GPU_SIDE, RN_SIDES };

/* As the cost of an item on the GPU's side, keeps it off. */
#define RN_CUT_NEVER (INT64_MAX / 4)

typedef struct rn_cut_item {
    int64_t cost[RN_SIDES];
    /* These two are results. */
    int side;
    int64_t
        estimate[RN_SIDES]; /* its cost with the copies that it causes, the rest being as it is */
} rn_cut_item;

/* It is copied once to the side where it was not made, however many items read it there. */
typedef struct rn_cut_tensor {
    int64_t cost[RN_SIDES]; /* of the copy to that side */
    size_t maker;
    const size_t *readers; /* but for the fixed items, none comes twice or is the maker */
    size_t reader_count;
} rn_cut_tensor;

typedef struct rn_cut {
    rn_cut_item *items;
    size_t item_count;
    const rn_cut_tensor *tensors;
    size_t tensor_count;
    double total; /* a result */
} rn_cut;

/* Of equally cheap splits, gives the one with least on the GPU. */
rn_status rn_cut_solve(rn_cut *cut);

#endif
