/* The tensor lists of one run, as persistent arrays with fat nodes.
 *
 * A handle names a version, and versions that follow one another share a table. Each cell of a
 * table keeps all that was written to it, so a write to the newest version is made in place and the
 * older ones still read as they did. A write to an older version first copies the table.
 *
 * So a write frees nothing; list_gc.c does that. */
#ifndef RN_RUNTIME_EXECUTOR_CONTROL_FLOW_LISTS_H
#define RN_RUNTIME_EXECUTOR_CONTROL_FLOW_LISTS_H

#include "base/memory.h"
#include "runtime/resources/refcounted.h"

enum { RN_MAX_LIST_LENGTH = 1 << 26 };

typedef struct rn_list_version {
    uint32_t table, length;
} rn_list_version;

/* Empty when zeroed. Its arrays are kept from run to run. */
typedef struct rn_lists {
    RN_LIST(rn_list_version) versions;
    RN_LIST(struct rn_list_table) tables;
    RN_LIST(struct rn_list_entry) writes;
    size_t tables_in_use;
    int64_t retired; /* handles that the run gave out before it began these lists */
    uint64_t weight; /* roughly the bytes that they keep */
    /* A table was made or an item overwritten since the last collection. */
    bool may_hold_garbage;
} rn_lists;

/* A list is known by the index of its version. */
typedef uint32_t rn_list_id;

int64_t rn_list_handle(const rn_lists *lists, rn_list_id list);
/* Refuses a number that is not the handle of one of these. */
rn_status rn_list_of_handle(const rn_lists *lists, int64_t handle, rn_list_id *out);

/* Its items are the rows of `rows`, or unwritten if that is NULL. */
rn_status rn_list_create(rn_lists *lists, int64_t length, const rn_tensor_ref *rows,
                         rn_list_id *out);
/* Makes *list a new version with the same items, which alone may then be written to. */
rn_status rn_list_revise(rn_lists *lists, rn_list_id *list);
/* Retains the item's buffer. */
rn_status rn_list_write(rn_lists *lists, rn_list_id list, int64_t index, const rn_tensor_ref *item);
/* Gives a borrowed reference. An item that was never written has no dtype. */
rn_status rn_list_read(const rn_lists *lists, rn_list_id list, int64_t index, rn_tensor_ref *out);
/* The shape of the first item that the list was given, or else what was declared. */
rn_shape rn_list_first_shape(const rn_lists *lists, rn_list_id list);
void rn_list_declare_shape(rn_lists *lists, rn_list_id list, const rn_shape *shape);

static inline int64_t rn_list_length(const rn_lists *lists, rn_list_id list) {
    return lists->versions.items[list].length;
}

/* If *handle is one of `from`, copies what that version sees to `to`, and makes it the copy's. */
rn_status rn_list_evacuate(const rn_lists *from, rn_lists *to, int64_t *handle);

/* Row `index` of a tensor, in place. */
rn_tensor_ref rn_tensor_ref_row(const rn_tensor_ref *tensor, int64_t index);

/* Ends every list, and releases their buffers. */
void rn_lists_clear(rn_lists *lists);
/* They must have been cleared. */
void rn_lists_release(rn_lists *lists);

#endif
