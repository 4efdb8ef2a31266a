/* Joining the items of a tensor list: on their device if they all share one, or else on the host.
 */
#include "runtime/executor/control_flow/list_items.h"

#include <string.h>

#include "ops/rules.h"

static int64_t index_at(const rn_selection *s, int64_t at) {
    return s->indices ? rn_slot_integer(s->indices, at) : s->first + at;
}

static rn_status refuse_item(const rn_selection *s, int64_t at, const rn_type *type,
                             const char *contrast, const rn_shape *wanted) {
    return rn_refuse("item %" PRId64 " is %s, %s %s", index_at(s, at),
                     rn_type_label(type->dtype, &type->shape, NULL).text, contrast,
                     rn_type_label(s->type.dtype, wanted, NULL).text);
}

rn_status rn_selection_read(rn_run *run, const rn_selection *selection, int64_t at,
                            rn_tensor_ref *out) {
    RN_TRY(rn_list_read(&run->lists, selection->list, index_at(selection, at), out));
    const rn_type *type = &out->type, *wanted = &selection->type;
    if (!type->dtype ||
        (type->dtype == wanted->dtype && rn_shapes_may_agree(&type->shape, &wanted->shape)))
        return RN_OK;
    return refuse_item(selection, at, type, "not", &wanted->shape);
}

/* What the items of a selection have in common. */
typedef struct survey {
    rn_shape shape; /* of the first that was written, and so of those that were not */
    int device;
    int64_t written, rows; /* the rows are those of the written items */
} survey;

static rn_status add_to_survey(const rn_selection *s, int64_t at, const rn_tensor_ref *item,
                               survey *v) {
    rn_shape shape = item->type.shape;
    if (!v->written++)
        *v = (survey){.shape = shape, .device = item->device, .written = 1};
    if (item->device != v->device)
        v->device = RN_CPU;
    if (s->joining == RN_ITEMS_CONCATENATED && shape.rank) {
        v->rows = rn_dim_add(v->rows, shape.dims[0]);
        shape.dims[0] = v->shape.dims[0];
    }
    if (rn_shape_equal(&shape, &v->shape))
        return RN_OK;
    return refuse_item(s, at, &item->type, "and cannot be joined to", &v->shape);
}

/* The shape of an item when none was written. If the selection is also empty, sizes that are still
 * unknown are taken as 0. */
static rn_status guess_shape(rn_run *run, const rn_selection *s, rn_shape *out) {
    rn_shape first = rn_list_first_shape(&run->lists, s->list);
    bool fits = first.rank != RN_UNKNOWN && rn_shapes_may_agree(&first, &s->type.shape);
    *out = fits ? first : s->type.shape;
    for (int axis = 0; fits && axis < s->type.shape.rank; axis++)
        out->dims[axis] = RN_MAX(out->dims[axis], s->type.shape.dims[axis]);
    if (s->count && !rn_shape_is_known(out))
        return rn_refuse("item %" PRId64
                         " was never written, and element_shape does not give its shape",
                         index_at(s, 0));
    if (out->rank == RN_UNKNOWN)
        *out = (rn_shape){.rank = s->joining == RN_ITEMS_CONCATENATED};
    for (int axis = 0; axis < out->rank; axis++)
        out->dims[axis] = RN_MAX(out->dims[axis], 0);
    return RN_OK;
}

static rn_status take_survey(rn_run *run, const rn_selection *s, survey *v, rn_type *out) {
    for (int64_t at = 0; at < s->count; at++) {
        rn_tensor_ref item;
        RN_TRY(rn_selection_read(run, s, at, &item));
        if (item.type.dtype)
            RN_TRY(add_to_survey(s, at, &item, v));
    }
    if (!v->written)
        RN_TRY(guess_shape(run, s, &v->shape));
    if (v->written < s->count)
        v->device = RN_CPU;
    *out = (rn_type){s->type.dtype, v->shape};
    if (s->joining == RN_ITEMS_STACKED)
        RN_TRY(rn_shape_insert(&out->shape, 0, s->count));
    if (s->joining == RN_ITEMS_CONCATENATED) {
        if (!v->shape.rank)
            return rn_refuse("scalars cannot be concatenated; use tensor_list_stack");
        out->shape.dims[0] =
            rn_dim_add(v->rows, rn_dim_multiply(s->count - v->written, v->shape.dims[0]));
    }
    return rn_shape_check_size(out->dtype, &out->shape);
}

rn_status rn_selection_join(rn_run *run, const rn_action *action, const rn_selection *selection) {
    survey v = {.device = RN_CPU};
    rn_type type;
    char *to = NULL;
    bool downloads = false;
    RN_TRY(take_survey(run, selection, &v, &type));
    RN_TRY(rn_action_result(run, action, &type, v.device, &to));
    for (int64_t at = 0; at < selection->count; at++) {
        rn_tensor_ref item;
        RN_TRY(rn_selection_read(run, selection, at, &item));
        size_t bytes = rn_shape_bytes(type.dtype, item.type.dtype ? &item.type.shape : &v.shape);
        if (!bytes)
            continue;
        if (!item.type.dtype)
            memset(to, 0, bytes);
        else if (item.device == RN_CPU)
            memcpy(to, item.data, bytes);
        else
            RN_TRY(rn_run_start_copy(run, v.device, to, item.device, item.data, bytes));
        downloads |= item.type.dtype && item.device != v.device;
        to += bytes;
    }
    return downloads ? rn_run_wait(run) : RN_OK;
}
