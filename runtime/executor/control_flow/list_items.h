/* Some items of a tensor list, and joining them into one tensor. */
#ifndef RN_RUNTIME_EXECUTOR_CONTROL_FLOW_LIST_ITEMS_H
#define RN_RUNTIME_EXECUTOR_CONTROL_FLOW_LIST_ITEMS_H

#include "runtime/executor/control_flow/actions.h"

typedef enum rn_joining { RN_ITEM_ALONE, RN_ITEMS_STACKED, RN_ITEMS_CONCATENATED } rn_joining;

typedef struct rn_selection {
    rn_list_id list;
    const rn_slot *indices; /* whose contents are read; or NULL for those from `first` on */
    int64_t first, count;
    rn_type type; /* what the reader says of an item */
    rn_joining joining;
} rn_selection;

/* Refuses an item of another type. One that was never written has no dtype. */
rn_status rn_selection_read(rn_run *run, const rn_selection *selection, int64_t at,
                            rn_tensor_ref *out);
/* Copies the items into the op's result, with zeros for those that were never written. */
rn_status rn_selection_join(rn_run *run, const rn_action *action, const rn_selection *selection);

#endif
