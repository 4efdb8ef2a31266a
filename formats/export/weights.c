/* Lists the constants that go into a file beside the source, each once and under a key. */
#include "formats/export/export.h"

enum { MOST_LITERAL_ELEMENTS = 24 };

bool rn_fits_in_source(const rn_value *constant) {
    int64_t count = rn_shape_count(&constant->shape);
    return count <= MOST_LITERAL_ELEMENTS && (count || constant->shape.rank == 1);
}

static rn_status list_weight(rn_export *e, rn_map *by_data, const rn_value *constant) {
    rn_port_outline *port = rn_outline_of(e, constant);
    const rn_value *same = rn_map_get(by_data, &constant->data, sizeof constant->data);
    if (same && same->dtype == constant->dtype && rn_shape_equal(&same->shape, &constant->shape)) {
        port->key = rn_outline_of(e, same)->key;
        return RN_OK;
    }
    bool starts_variable = port->giver->is_inline && port->reader->node->initial;
    const char *name = starts_variable ? port->reader->node->name : constant->name;
    bool serves = rn_is_printable(name) && *name != '#' && strcmp(name, "__metadata__") != 0;
    port->key = serves ? name : rn_arena_printf(&e->arena, "#%zu", e->keys.count);
    rn_tensor *tensor = RN_NEW(&e->arena, rn_tensor, 1);
    if (!port->key || !tensor)
        return RN_OUT_OF_MEMORY;
    *tensor = (rn_tensor){.dtype = constant->dtype,
                          .shape = constant->shape,
                          .data = (void *)constant->data,
                          .gpu = RN_HOST};
    RN_TRY(RN_PUSH(e->keys, port->key));
    RN_TRY(RN_PUSH(e->weights, tensor));
    return rn_map_put(by_data, &constant->data, sizeof constant->data, (void *)constant);
}

rn_status rn_export_list_weights(rn_export *e) {
    rn_map by_data = {0};
    rn_status status = RN_OK;
    for (size_t id = 0; !status && id < e->graph->nodes.count; id++) {
        const rn_unit *unit = &e->units[id];
        const rn_value *value = &unit->node->results->value;
        if (unit->node->kind == RN_NODE_CONSTANT && unit->statement && !rn_fits_in_source(value))
            status = list_weight(e, &by_data, value);
    }
    rn_map_release(&by_data);
    return status;
}
