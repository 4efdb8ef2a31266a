/* Lists the constants that go into a file beside the source, each once and under its own key. */
#include <math.h>

#include "base/deferred.h"
#include "formats/export/export.h"

enum { MAX_LITERAL_ELEMENTS = 24 };

typedef struct lister {
    rn_export *e;
    rn_map by_data; /* from the address of some elements to the last constant that had them */
    rn_map keys;    /* from each key to the last suffix that it has been given, a size_t */
} lister;

/* The literal `nan` stands for one NaN, and `bitcast` can tell it from the others. */
static bool has_other_nan(const rn_value *constant, int64_t count) {
    size_t size = rn_dtype_size(constant->dtype);
    uint64_t plain = 0;
    if (!rn_dtype_in(constant->dtype, RN_FLOATS))
        return false;
    rn_scalar_store(constant->dtype, &plain, 0, (rn_scalar){.f = NAN});
    for (int64_t i = 0; i < count; i++)
        if (isnan(rn_scalar_load(constant->dtype, constant->data, i).f) &&
            memcmp((const char *)constant->data + (size_t)i * size, &plain, size) != 0)
            return true;
    return false;
}

bool rn_fits_in_source(const rn_value *constant) {
    int64_t count = rn_shape_count(&constant->shape);
    return count <= MAX_LITERAL_ELEMENTS && (count || constant->shape.rank == 1) &&
           !has_other_nan(constant, count);
}

/* A constant that is written inside a statement is named after that, unless its name is from an
 * imported file. Returns NULL when out of memory. */
static const char *natural_key(rn_export *e, const rn_value *constant) {
    const rn_port_outline *port = rn_outline_of(e, constant);
    if (!port->producer->is_inline)
        return constant->name;
    if (port->reader->node->initial)
        return port->reader->node->name;
    if (rn_node_record_of(e->graph, constant)->is_imported)
        return constant->name;
    return rn_arena_printf(&e->arena, "%s/constant", port->producer->statement);
}

static rn_status choose_key(lister *l, const rn_value *constant, const char **out) {
    rn_arena *arena = &l->e->arena;
    const char *stem = natural_key(l->e, constant);
    if (stem && (!rn_is_printable(stem) || *stem == '#' || !strcmp(stem, "__metadata__")))
        stem = rn_arena_printf(arena, "#%zu", l->e->keys.count);
    size_t *suffix = stem ? rn_map_get(&l->keys, stem, strlen(stem)) : NULL;
    const char *key = stem;
    while (suffix && key && rn_map_get(&l->keys, key, strlen(key)))
        key = rn_arena_printf(arena, "%s_%zu", stem, ++*suffix);
    size_t *own_suffix = RN_NEW(arena, size_t, 1);
    if (!key || !own_suffix)
        return RN_OUT_OF_MEMORY;
    *out = key;
    return rn_map_put(&l->keys, key, strlen(key), own_suffix);
}

/* Gives the address of a constant's elements, in the arena, as the key of a map. */
static rn_status find_elements(rn_export *e, const rn_value *constant, const void ***out) {
    *out = rn_arena_copy(&e->arena, &constant->data, 1, sizeof constant->data);
    rn_blob *deferred = rn_port_of(constant)->node->deferred;
    if (!*out || !deferred)
        return *out ? RN_OK : RN_OUT_OF_MEMORY;
    RN_TRY(rn_blob_pin(deferred, *out));
    rn_status status = RN_PUSH(e->pinned, deferred);
    if (status)
        rn_blob_unpin(deferred);
    return status;
}

static rn_status list_weight(lister *l, const rn_value *constant) {
    rn_export *e = l->e;
    rn_port_outline *port = rn_outline_of(e, constant);
    const void **data;
    RN_TRY(find_elements(e, constant, &data));
    const rn_value *same = rn_map_get(&l->by_data, data, sizeof *data);
    if (same && same->dtype == constant->dtype && rn_shape_equal(&same->shape, &constant->shape)) {
        port->key = rn_outline_of(e, same)->key;
        return RN_OK;
    }
    RN_TRY(choose_key(l, constant, &port->key));
    rn_tensor *tensor = RN_NEW(&e->arena, rn_tensor, 1);
    if (!tensor)
        return RN_OUT_OF_MEMORY;
    *tensor = (rn_tensor){
        .dtype = constant->dtype, .shape = constant->shape, .data = (void *)*data, .gpu = RN_HOST};
    RN_TRY(RN_PUSH(e->keys, port->key));
    RN_TRY(RN_PUSH(e->weights, tensor));
    return rn_map_put(&l->by_data, data, sizeof *data, (void *)constant);
}

rn_status rn_export_list_weights(rn_export *e) {
    lister l = {.e = e};
    rn_status status = RN_OK;
    for (size_t id = 0; !status && id < e->graph->nodes.count; id++) {
        const rn_unit *unit = &e->units[id];
        const rn_value *value = &unit->node->results->value;
        if (unit->node->kind == RN_NODE_CONSTANT && unit->statement && !rn_fits_in_source(value))
            status = list_weight(&l, value);
    }
    rn_map_release(&l.by_data);
    rn_map_release(&l.keys);
    return status;
}
