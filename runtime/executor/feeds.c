/* Binding feeds to their slots, and checking them against the types that the graph declares. */
#include "runtime/executor/run.h"
#include "runtime/resources/gpu_memory.h"

static const rn_value *declared(rn_run *run, size_t feed) {
    return &run->program->slots.items[feed].port->value;
}

static rn_status mismatch(rn_run *run, size_t feed, rn_label detail) {
    const rn_value *wanted = declared(run, feed);
    const rn_tensor *given = run->request.feeds[feed].tensor;
    return rn_fail(
        RN_INVALID_ARGUMENT, "feed '%s' must be %s, not %s: %s", wanted->name,
        rn_type_label(wanted->dtype, &wanted->shape, run->resources->graph.dim_names).text,
        rn_type_label(given->dtype, &given->shape, NULL).text, detail.text);
}

/* Compares a named dimension with its first appearance among the feeds. */
static rn_status check_named_dim(rn_run *run, size_t feed, int axis) {
    int64_t dim = declared(run, feed)->shape.dims[axis];
    int64_t size = run->request.feeds[feed].tensor->shape.dims[axis];
    for (size_t first = 0;; first++) {
        const rn_value *other = declared(run, first);
        for (int at = 0; at < other->shape.rank; at++) {
            if (other->shape.dims[at] != dim)
                continue;
            int64_t other_size = run->request.feeds[first].tensor->shape.dims[at];
            if (other_size == size)
                return RN_OK;
            return mismatch(run, feed,
                            rn_label_printf("'%s' is %lld here, but %lld on axis %d of '%s'",
                                            run->resources->graph.dim_names[rn_dim_name_index(dim)],
                                            (long long)size, (long long)other_size, at,
                                            other->name));
        }
    }
}

static rn_status check_feed(rn_run *run, size_t feed) {
    const rn_shape *wanted = &declared(run, feed)->shape,
                   *given = &run->request.feeds[feed].tensor->shape;
    if (declared(run, feed)->dtype != run->request.feeds[feed].tensor->dtype)
        return mismatch(run, feed, (rn_label){"the dtype differs"});
    if (wanted->rank != RN_UNKNOWN && wanted->rank != given->rank)
        return mismatch(run, feed,
                        rn_label_printf("the rank is %d, not %d", given->rank, wanted->rank));
    for (int axis = 0; axis < wanted->rank; axis++) {
        if (wanted->dims[axis] < RN_UNKNOWN)
            RN_TRY(check_named_dim(run, feed, axis));
        if (wanted->dims[axis] >= 0 && wanted->dims[axis] != given->dims[axis])
            return mismatch(run, feed, rn_label_printf("the size of axis %d differs", axis));
    }
    return RN_OK;
}

rn_status rn_bind_feeds(rn_run *run) {
    size_t count = run->program->feed_count;
    for (size_t i = 0; i < count; i++) {
        const rn_tensor *tensor = run->request.feeds[i].tensor;
        rn_slot *slot = &run->slots[i];
        if (!tensor)
            return rn_fail(RN_INVALID_ARGUMENT, "the tensor of feed '%s' is NULL",
                           run->request.feeds[i].name);
        if (tensor->is_meta && !run->request.takes_meta)
            return rn_annotate(rn_tensor_require_memory(tensor), "feed '%s'",
                               run->request.feeds[i].name);
        if (!rn_tensor_has_type(tensor, slot->type.dtype, &slot->type.shape)) {
            slot->type = (rn_type){tensor->dtype, tensor->shape};
            run->feeds_are_checked = false;
        }
        slot->data = tensor->data;
        slot->device = RN_CPU;
        if (tensor->gpu == RN_HOST)
            continue;
        rn_status status = rn_tensor_find_device(tensor, run->resources->devices, &slot->device);
        RN_TRY(rn_annotate(status, "feed '%s'", run->request.feeds[i].name));
    }
    for (size_t i = 0; !run->feeds_are_checked && i < count; i++)
        RN_TRY(check_feed(run, i));
    run->feeds_are_checked = true;
    return RN_OK;
}
