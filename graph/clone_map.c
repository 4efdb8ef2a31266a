/* The cloner's maps from the source's values, device requests and regions to the target's. */
#include "graph/clone_map.h"

#include <string.h>

#include "graph/control.h"
#include "graph/names.h"
#include "ops/call.h"

/* ---- Values and types ---- */

static rn_status copy_dims(rn_cloner *c) {
    const rn_graph *source = c->source;
    c->dims = RN_NEW(&c->arena, int64_t, source->dim_names.count);
    if (!c->dims)
        return RN_OUT_OF_MEMORY;
    for (size_t i = 0; i < source->dim_names.count; i++) {
        const char *name = source->dim_names.items[i];
        const int64_t *shared = rn_map_get(&source->dims, name, strlen(name));
        if (shared && *shared == rn_named_dim(i))
            RN_TRY(rn_graph_named_dim(c->target, name, &c->dims[i]));
        else
            RN_TRY(rn_graph_distinct_dim(c->target, name, &c->dims[i]));
    }
    return RN_OK;
}

rn_status rn_cloner_start(rn_cloner *c, const rn_graph *source, const rn_region *region,
                          rn_graph *target, const char *prefix) {
    *c = (rn_cloner){.source = source,
                     .target = target,
                     .prefix = prefix,
                     .source_depth = region ? region->depth : 0,
                     .target_region = target->region};
    return source == target ? RN_OK : copy_dims(c);
}

void rn_cloner_release(rn_cloner *c) {
    rn_map_release(&c->values);
    rn_map_release(&c->requests);
    rn_map_release(&c->regions);
    rn_map_release(&c->anonymous);
    rn_arena_release(&c->arena);
}

const rn_value *rn_mapped_value(const rn_cloner *c, const rn_value *value) {
    return rn_map_get(&c->values, &rn_port_of(value)->id, sizeof(size_t));
}

const rn_value *rn_cloner_find(const rn_cloner *c, const rn_value *value) {
    const rn_value *copy = rn_mapped_value(c, value);
    return !copy && c->source == c->target ? value : copy;
}

rn_status rn_cloner_substitute(rn_cloner *c, const rn_value *value, const rn_value *substitute) {
    if (value->dtype != substitute->dtype)
        return rn_fail(RN_INVALID_ARGUMENT, "a value of %s cannot stand for one of %s",
                       rn_dtype_name(substitute->dtype), rn_dtype_name(value->dtype));
    return rn_map_put(&c->values, &rn_port_of(value)->id, sizeof(size_t), (void *)substitute);
}

rn_status rn_cloner_drop_names(rn_cloner *c, const rn_value *value) {
    return rn_map_put(&c->anonymous, &rn_port_of(value)->id, sizeof(size_t), (void *)value);
}

rn_status rn_record_copy(rn_cloner *c, const rn_value *value, const rn_value *copy) {
    RN_TRY(c->target->builder.status);
    rn_port_record_of(c->target, copy)->read |= rn_port_record_of(c->source, value)->read;
    if (!rn_map_get(&c->anonymous, &rn_port_of(value)->id, sizeof(size_t)))
        RN_TRY(rn_graph_copy_names(c->target, copy, value, c->prefix));
    return rn_cloner_substitute(c, value, copy);
}

rn_status rn_counterpart_values(const rn_cloner *c, rn_values values, rn_values *out) {
    const rn_value **copies = RN_NEW(&c->target->arena, const rn_value *, values.count);
    if (!copies)
        return RN_OUT_OF_MEMORY;
    for (int i = 0; i < values.count; i++) {
        copies[i] = rn_cloner_find(c, values.items[i]);
        if (!copies[i])
            return rn_fail(RN_INTERNAL, "'%s' is read, but was not cloned",
                           rn_value_name(values.items[i]));
    }
    *out = (rn_values){copies, values.count};
    return RN_OK;
}

rn_type rn_counterpart_type(const rn_cloner *c, const rn_value *value) {
    rn_type type = {value->dtype, value->shape};
    for (int axis = 0; c->dims && axis < type.shape.rank; axis++)
        if (type.shape.dims[axis] < RN_UNKNOWN)
            type.shape.dims[axis] = c->dims[rn_dim_name_index(type.shape.dims[axis])];
    return type;
}

rn_status rn_counterpart_string(const rn_cloner *c, const char **string) {
    if (!*string)
        return RN_OK;
    *string = rn_arena_copy(&c->target->arena, *string, strlen(*string) + 1, 1);
    return *string ? RN_OK : RN_OUT_OF_MEMORY;
}

rn_status rn_counterpart_call(const rn_cloner *c, const rn_call *call, rn_call *out) {
    rn_arena *arena = &c->target->arena;
    size_t count = (size_t)rn_op_param_count(call->op);
    rn_arg *args = rn_arena_copy(arena, call->args, count, sizeof *args);
    if (!args)
        return RN_OUT_OF_MEMORY;
    for (rn_arg *arg = args; arg < args + count; arg++) {
        rn_values tensors = {0};
        if (arg->tensor_count)
            RN_TRY(
                rn_counterpart_values(c, (rn_values){arg->tensors, arg->tensor_count}, &tensors));
        arg->tensors = tensors.items;
        RN_TRY(rn_counterpart_string(c, &arg->string));
        if (!arg->ints)
            continue;
        arg->ints = rn_arena_copy(arena, arg->ints, (size_t)arg->count, sizeof *arg->ints);
        if (!arg->ints)
            return RN_OUT_OF_MEMORY;
    }
    rn_call copy = *call;
    copy.args = args;
    return rn_call_resolve(&c->target->builder, &copy, out);
}

/* ---- Device requests ---- */

typedef struct request_entry {
    const rn_request *original; /* the key */
    const rn_request *copy;
} request_entry;

static const rn_request *known_request(const rn_cloner *c, const rn_request *request) {
    const request_entry *entry = rn_map_get(&c->requests, &request, sizeof(const rn_request *));
    return entry ? entry->copy : NULL;
}

static const rn_node *copied_leader(const rn_cloner *c, const rn_request *request) {
    const rn_node *leader = request->colocated;
    const rn_value *copy = leader ? rn_cloner_find(c, &leader->results->value) : NULL;
    return copy ? rn_port_of(copy)->node : NULL;
}

/* Every request on a chain of dropped leaders is remembered, so each link is walked only once. */
rn_status rn_counterpart_request(rn_cloner *c, const rn_request *request, const rn_request **out) {
    const rn_request *end = request;
    while (!known_request(c, end) && end->colocated && !copied_leader(c, end))
        end = end->colocated->request;
    *out = known_request(c, end);
    if (!*out)
        RN_TRY(rn_graph_make_request(c->target, &end->spec, copied_leader(c, end), out));
    while (!known_request(c, request)) {
        request_entry *entry =
            rn_arena_copy(&c->arena, &(request_entry){request, *out}, 1, sizeof *entry);
        if (!entry)
            return RN_OUT_OF_MEMORY;
        RN_TRY(rn_map_put(&c->requests, &entry->original, sizeof(const rn_request *), entry));
        if (request != end)
            request = request->colocated->request;
    }
    return RN_OK;
}

/* ---- Regions ---- */

rn_status rn_counterpart_regions(rn_cloner *c, const rn_node *owner, rn_region **out) {
    *out = rn_map_get(&c->regions, &owner->id, sizeof owner->id);
    if (*out)
        return RN_OK;
    rn_graph *target = c->target;
    RN_TRY(rn_open_counterpart_region(c, owner->region));
    rn_region *regions = RN_NEW(&target->arena, rn_region, 2);
    if (!regions)
        return RN_OUT_OF_MEMORY;
    for (int side = 0; side < 2; side++) {
        RN_TRY(rn_graph_open_region(target, &regions[side]));
        target->region = regions[side].parent;
    }
    *out = regions;
    return rn_map_put(&c->regions, &owner->id, sizeof owner->id, regions);
}

/* This recurses only as deep as regions nest. */
rn_status rn_open_counterpart_region(rn_cloner *c, const rn_region *region) {
    rn_region *copy = c->target_region;
    if (rn_region_is_copied(c, region)) {
        RN_TRY(rn_counterpart_regions(c, region->owner, &copy));
        copy += region - region->owner->regions;
    }
    c->target->region = copy;
    return RN_OK;
}
