/* The versions, tables and writes behind tensor lists. */
#include "runtime/executor/control_flow/lists.h"

#include <inttypes.h>
#include <string.h>

#include "tensor/dtype.h"

/* Handles start far from 0, so that no ordinary number is taken for one. */
#define FIRST_HANDLE (INT64_C(0x4c495354) << 32)

/* Write 0 stands for none. */
typedef struct rn_list_entry {
    rn_tensor_ref item;
    rn_list_id version;
    uint32_t earlier; /* to the same cell */
    /* A skip pointer to a much earlier write, so that any is found in a logarithmic number of hops.
     */
    uint32_t skip, depth;
} list_write;

typedef struct rn_list_table {
    rn_tensor_ref rows;      /* for the cells with no write; has no dtype if there are none */
    RN_LIST(uint32_t) cells; /* the last write to each */
    rn_shape declared;       /* of its items, while it has none */
    rn_list_id newest;
    uint32_t first_write;
} list_table;

static rn_status too_many(const char *what) {
    return rn_fail(RN_LIMIT_EXCEEDED, "the %s passes the limit of %d", what, RN_MAX_LIST_LENGTH);
}

static list_table *table_of(const rn_lists *lists, rn_list_id list) {
    return &lists->tables.items[lists->versions.items[list].table];
}

int64_t rn_list_handle(const rn_lists *lists, rn_list_id list) {
    return FIRST_HANDLE + lists->retired + list;
}

static bool is_handle(const rn_lists *lists, int64_t handle) {
    int64_t first = rn_list_handle(lists, 0);
    return handle >= first && handle - first < (int64_t)lists->versions.count;
}

rn_status rn_list_of_handle(const rn_lists *lists, int64_t handle, rn_list_id *out) {
    if (!is_handle(lists, handle))
        return rn_fail(RN_INVALID_ARGUMENT, "%" PRId64 " is not a tensor list of this run", handle);
    *out = (rn_list_id)(handle - rn_list_handle(lists, 0));
    return RN_OK;
}

static size_t weight_of(const rn_refcounted *buffer) {
    return buffer ? buffer->bytes : 0;
}

rn_tensor_ref rn_tensor_ref_row(const rn_tensor_ref *tensor, int64_t index) {
    rn_tensor_ref row = *tensor;
    rn_shape *shape = &row.type.shape;
    int64_t count = 1;
    shape->rank--;
    for (int axis = 0; axis < shape->rank; axis++)
        count *= shape->dims[axis] = shape->dims[axis + 1];
    shape->dims[shape->rank] = 0;
    if (count)
        row.data += (size_t)(index * count) * rn_dtype_size(row.type.dtype);
    return row;
}

static rn_status add_version(rn_lists *lists, rn_list_version version, rn_list_id *out) {
    if (lists->versions.count == RN_MAX_LIST_LENGTH)
        return too_many("number of lists in this run");
    *out = lists->tables.items[version.table].newest = (rn_list_id)lists->versions.count;
    lists->weight += sizeof version;
    return RN_PUSH(lists->versions, version);
}

rn_status rn_list_create(rn_lists *lists, int64_t length, const rn_tensor_ref *rows,
                         rn_list_id *out) {
    if (length < 0)
        return rn_fail(RN_INVALID_ARGUMENT, "a list cannot have %" PRId64 " items", length);
    if (length > RN_MAX_LIST_LENGTH)
        return too_many("length of the list");
    if (!lists->writes.count)
        RN_TRY(RN_PUSH(lists->writes, (list_write){.version = 0}));
    if (lists->tables_in_use == lists->tables.count)
        RN_TRY(RN_PUSH(lists->tables, (list_table){.newest = 0}));
    list_table *table = &lists->tables.items[lists->tables_in_use];
    table->rows = rows ? *rows : (rn_tensor_ref){.data = NULL};
    table->cells.count = table->first_write = 0;
    table->declared.rank = RN_UNKNOWN;
    lists->may_hold_garbage = true;
    lists->weight += sizeof *table + weight_of(rn_refcounted_retain(table->rows.buffer));
    return add_version(lists, (rn_list_version){(uint32_t)lists->tables_in_use++, (uint32_t)length},
                       out);
}

/* The last of a cell's writes that the list has seen. */
static uint32_t seen_by(const rn_lists *lists, rn_list_id list, uint32_t at) {
    const list_write *writes = lists->writes.items;
    while (writes[at].version > list)
        at = writes[writes[at].skip].version > list ? writes[at].skip : writes[at].earlier;
    return at;
}

static rn_status grow(rn_lists *lists, list_table *table, size_t count) {
    if (count <= table->cells.count)
        return RN_OK;
    RN_TRY(rn_list_reserve(&table->cells.items, &table->cells.capacity, count, sizeof(uint32_t)));
    size_t added = (count - table->cells.count) * sizeof(uint32_t);
    memset(table->cells.items + table->cells.count, 0, added);
    lists->weight += added;
    table->cells.count = count;
    return RN_OK;
}

rn_status rn_list_revise(rn_lists *lists, rn_list_id *list) {
    rn_list_id old = *list;
    rn_list_version version = lists->versions.items[old];
    if (table_of(lists, old)->newest == old)
        return add_version(lists, version, list);
    rn_tensor_ref rows = table_of(lists, old)->rows;
    RN_TRY(rn_list_create(lists, version.length, &rows, list));
    const list_table *from = table_of(lists, old);
    list_table *to = table_of(lists, *list);
    RN_TRY(grow(lists, to, RN_MIN(from->cells.count, version.length)));
    for (size_t i = 0; i < to->cells.count; i++)
        to->cells.items[i] = seen_by(lists, old, from->cells.items[i]);
    to->first_write = seen_by(lists, old, from->first_write);
    to->declared = from->declared;
    return RN_OK;
}

static rn_status refuse_index(const rn_lists *lists, rn_list_id list, int64_t index) {
    return rn_fail(RN_INVALID_ARGUMENT, "index %" PRId64 " is outside a list of length %" PRId64,
                   index, rn_list_length(lists, list));
}

rn_status rn_list_write(rn_lists *lists, rn_list_id list, int64_t index,
                        const rn_tensor_ref *item) {
    if (index < 0)
        return refuse_index(lists, list, index);
    if (index >= RN_MAX_LIST_LENGTH)
        return too_many("length of the list");
    if (lists->writes.count > RN_MAX_LIST_LENGTH)
        return too_many("number of items written in this run");
    list_table *table = table_of(lists, list);
    RN_TRY(grow(lists, table, (size_t)index + 1));
    uint32_t earlier = table->cells.items[index], added = (uint32_t)lists->writes.count;
    const list_write *last = &lists->writes.items[earlier], *hop = &lists->writes.items[last->skip];
    bool doubles = last->depth - hop->depth == hop->depth - lists->writes.items[hop->skip].depth;
    list_write made = {*item, list, earlier, doubles ? hop->skip : earlier, last->depth + 1};
    RN_TRY(RN_PUSH(lists->writes, made));
    rn_refcounted_retain(item->buffer);
    bool is_another_row = item->buffer == lists->writes.items[added - 1].item.buffer;
    lists->weight += sizeof made + (is_another_row ? 0 : weight_of(item->buffer));
    lists->may_hold_garbage |= earlier != 0;
    table->cells.items[index] = added;
    if (!table->first_write && item->type.dtype)
        table->first_write = added;
    uint32_t *length = &lists->versions.items[list].length;
    *length = RN_MAX(*length, (uint32_t)index + 1);
    return RN_OK;
}

rn_status rn_list_read(const rn_lists *lists, rn_list_id list, int64_t index, rn_tensor_ref *out) {
    if (index < 0 || index >= rn_list_length(lists, list))
        return refuse_index(lists, list, index);
    const list_table *table = table_of(lists, list);
    uint32_t at =
        (size_t)index < table->cells.count ? seen_by(lists, list, table->cells.items[index]) : 0;
    bool is_row = !at && table->rows.type.dtype && index < table->rows.type.shape.dims[0];
    *out = is_row ? rn_tensor_ref_row(&table->rows, index) : lists->writes.items[at].item;
    return RN_OK;
}

rn_shape rn_list_first_shape(const rn_lists *lists, rn_list_id list) {
    const list_table *table = table_of(lists, list);
    if (table->rows.type.dtype)
        return rn_tensor_ref_row(&table->rows, 0).type.shape;
    uint32_t at = seen_by(lists, list, table->first_write);
    return at ? lists->writes.items[at].item.type.shape : table->declared;
}

void rn_list_declare_shape(rn_lists *lists, rn_list_id list, const rn_shape *shape) {
    table_of(lists, list)->declared = *shape;
}

rn_status rn_list_evacuate(const rn_lists *from, rn_lists *to, int64_t *handle) {
    if (!is_handle(from, *handle))
        return RN_OK;
    rn_list_id old = (rn_list_id)(*handle - rn_list_handle(from, 0)), copy = 0;
    const list_table *table = table_of(from, old);
    RN_TRY(rn_list_create(to, rn_list_length(from, old), &table->rows, &copy));
    rn_list_declare_shape(to, copy, &table->declared);
    uint32_t first = seen_by(from, old, table->first_write);
    if (first) { /* its shape is kept even if it has been overwritten */
        table_of(to, copy)->first_write = (uint32_t)to->writes.count;
        RN_TRY(RN_PUSH(to->writes, (list_write){.item.type = from->writes.items[first].item.type}));
    }
    for (size_t i = 0; i < table->cells.count; i++) {
        uint32_t at = seen_by(from, old, table->cells.items[i]);
        if (at)
            RN_TRY(rn_list_write(to, copy, (int64_t)i, &from->writes.items[at].item));
    }
    *handle = rn_list_handle(to, copy);
    return RN_OK;
}

void rn_lists_clear(rn_lists *lists) {
    /* Backwards, so that the next run takes the buffers from the free lists in the same order. */
    while (lists->writes.count)
        rn_refcounted_release(lists->writes.items[--lists->writes.count].item.buffer);
    while (lists->tables_in_use)
        rn_refcounted_release(lists->tables.items[--lists->tables_in_use].rows.buffer);
    lists->versions.count = 0;
    lists->retired = 0;
    lists->weight = 0;
}

void rn_lists_release(rn_lists *lists) {
    for (size_t i = 0; i < lists->tables.count; i++)
        rn_free(lists->tables.items[i].cells.items);
    rn_free(lists->tables.items);
    rn_free(lists->writes.items);
    rn_free(lists->versions.items);
    *lists = (rn_lists){.tables_in_use = 0};
}
