/* The names under which a graph's values are fed and fetched, and the names of its dimensions. */
#include "graph/names.h"

#include <stdio.h>

typedef struct entry {
    const rn_port *port; /* NULL for a reserved name */
    const char *what;    /* what a reserved name stands for */
    const char *earlier; /* the name that the port had before, or NULL */
    size_t last_suffix;  /* the last one tried after this name, where the next search starts */
    char name[];
} entry;

#define FETCHED ":fetched"

static const char promised[] = "the name of a later statement";

static entry *entry_of(const rn_map *names, const char *name) {
    return rn_map_get(names, name, strlen(name));
}

static rn_status add_entry(rn_graph *graph, const char *name, entry **out) {
    size_t length = strlen(name);
    if (length > RN_MAX_NAME)
        return rn_fail(RN_LIMIT_EXCEEDED, "the name '%.60s...' passes the limit of %d bytes", name,
                       RN_MAX_NAME);
    *out = entry_of(&graph->names, name);
    if (*out && !(*out)->port && (*out)->what == promised)
        return RN_OK;
    if (*out)
        return rn_fail(RN_INVALID_ARGUMENT, "the name '%s' is already taken", name);
    entry *added = rn_arena_alloc(&graph->arena, 1, sizeof *added + length + 1);
    if (!added)
        return RN_OUT_OF_MEMORY;
    memcpy(added->name, name, length + 1);
    *out = added;
    return rn_map_put(&graph->names, added->name, length, added);
}

static rn_status name_port(rn_graph *graph, rn_port *port, const char *name) {
    entry *added = NULL;
    RN_TRY(add_entry(graph, name, &added));
    added->port = port;
    added->earlier = port->value.name;
    rn_node *node = graph->nodes.items[port->node->id].node;
    if (!node->name || node->name == port->value.name)
        node->name = added->name;
    port->value.name = added->name;
    return RN_OK;
}

rn_status rn_graph_name(rn_graph *graph, const rn_value *value, const char *name) {
    rn_port_record *record = &graph->ports.items[rn_port_of(value)->id];
    record->named_by_user = true;
    graph->nodes.items[record->port->node->id].node->named_by_user = true;
    return name_port(graph, record->port, name);
}

rn_status rn_graph_name_fetched(rn_graph *graph, const rn_value *value, const char *name) {
    name = rn_arena_printf(&graph->arena, "%s" FETCHED, name);
    return name ? name_port(graph, rn_port_record_of(graph, value)->port, name) : RN_OUT_OF_MEMORY;
}

rn_status rn_graph_reserve_name(rn_graph *graph, const char *name, const char *what) {
    entry *added = NULL;
    RN_TRY(add_entry(graph, name, &added));
    added->what = what;
    return RN_OK;
}

rn_status rn_graph_promise_name(rn_graph *graph, const char *name) {
    return rn_graph_reserve_name(graph, name, promised);
}

/* The new name takes the place of the old among the value's names. */
static rn_status rename_entry(rn_graph *graph, const entry *old, const char *name) {
    entry *added = NULL;
    RN_TRY(rn_graph_unused_name(graph, &graph->arena, name, &name));
    RN_TRY(add_entry(graph, name, &added));
    added->port = old->port;
    added->earlier = old->earlier;
    const char **link = &graph->ports.items[old->port->id].port->value.name;
    while (*link && *link != old->name)
        link = &entry_of(&graph->names, *link)->earlier;
    *link = added->name;
    rn_node *node = graph->nodes.items[old->port->node->id].node;
    if (node->name == old->name)
        node->name = added->name;
    return RN_OK;
}

rn_status rn_graph_vacate_name(rn_graph *graph, const char *name, const char **out) {
    *out = name;
    entry *old = entry_of(&graph->names, name);
    if (!old)
        return RN_OK;
    if (old->port) {
        rn_node_kind kind = old->port->node->kind;
        bool keeps_it = kind == RN_NODE_INPUT || kind == RN_NODE_VARIABLE;
        const char *ending = kind == RN_NODE_INPUT ? FETCHED : keeps_it ? ".after" : ".before";
        name = rn_arena_printf(&graph->arena, "%s%s", name, ending);
        if (!name)
            return RN_OUT_OF_MEMORY;
        if (keeps_it)
            return rn_graph_vacate_name(graph, name, out);
        RN_TRY(rename_entry(graph, old, name));
    }
    old->port = NULL;
    old->what = promised;
    return RN_OK;
}

const char *rn_graph_earlier_name(const rn_graph *graph, const char *name) {
    const entry *found = entry_of(&graph->names, name);
    return found ? found->earlier : NULL;
}

rn_status rn_value_names(const rn_value *value, rn_names *out) {
    const rn_graph *graph = rn_port_of(value)->node->graph;
    for (const char *name = value->name; name; name = rn_graph_earlier_name(graph, name))
        RN_TRY(RN_PUSH(*out, name));
    return RN_OK;
}

/* A name that would be too long is left out. A value with no name gets one at the commit. */
static rn_status copy_name(rn_graph *graph, rn_port *port, const char *name, const char *prefix) {
    if (prefix)
        name = rn_arena_printf(&graph->arena, "%s/%s", prefix, name);
    if (!name)
        return RN_OUT_OF_MEMORY;
    RN_TRY(rn_graph_unused_name(graph, &graph->arena, name, &name));
    return strlen(name) <= RN_MAX_NAME ? name_port(graph, port, name) : RN_OK;
}

rn_status rn_graph_copy_names(rn_graph *graph, const rn_value *copy, const rn_value *original,
                              const char *prefix) {
    const rn_node *source = rn_port_of(original)->node;
    rn_node *node = rn_node_record_of(graph, copy)->node;
    rn_port_record *record = rn_port_record_of(graph, copy);
    record->named_by_user = !prefix && rn_port_record_of(source->graph, original)->named_by_user;
    node->named_by_user |= record->named_by_user;
    rn_names names = {0};
    rn_status status = rn_value_names(original, &names);
    for (size_t i = names.count; !status && i--;)
        status = copy_name(graph, record->port, names.items[i], prefix);
    rn_free(names.items);
    /* A node is known by the result that was named first, which need not be result 0. */
    if (copy->name && source->name == original->name)
        node->name = copy->name;
    return status;
}

rn_status rn_graph_unused_name(rn_graph *graph, rn_arena *arena, const char *stem,
                               const char **out) {
    entry *first = entry_of(&graph->names, stem);
    *out = stem;
    while (first && entry_of(&graph->names, *out)) {
        *out = rn_arena_printf(arena, "%s_%zu", stem, ++first->last_suffix);
        if (!*out)
            return RN_OUT_OF_MEMORY;
    }
    return RN_OK;
}

const char *rn_result_name(rn_arena *arena, const char *name, size_t index) {
    return index ? rn_arena_printf(arena, "%s:%zu", name, index) : name;
}

rn_status rn_graph_generate_names(rn_graph *graph, const rn_node_record *record) {
    rn_node *node = record->node;
    rn_arena *arena = &graph->arena;
    const char *stem = NULL;
    for (int i = 0; i < node->result_count; i++) {
        if (node->results[i].value.name)
            continue;
        if (!stem) {
            stem = rn_arena_printf(arena, "%s/%s", record->prefix, rn_node_op_name(node));
            if (!stem)
                return RN_OUT_OF_MEMORY;
            RN_TRY(rn_graph_unused_name(graph, arena, stem, &stem));
            /* Result 0 takes the stem as well. Otherwise the stem would still be unused, and a
             * second such node would be given it. */
            if (i > 0) {
                entry *added = NULL;
                RN_TRY(add_entry(graph, stem, &added));
                added->port = node->results;
            }
        }
        const char *name = rn_result_name(arena, stem, (size_t)i);
        if (!name)
            return RN_OUT_OF_MEMORY;
        /* In a clone, an input may have taken over the name of this result. */
        if (i > 0)
            RN_TRY(rn_graph_unused_name(graph, arena, name, &name));
        RN_TRY(name_port(graph, &node->results[i], name));
    }
    return RN_OK;
}

static const entry *look_up(const rn_map *names, const char *name) {
    size_t length = strlen(name);
    const entry *found = rn_map_get(names, name, length);
    if (!found && length > 2 && strcmp(name + length - 2, ":0") == 0)
        found = rn_map_get(names, name, length - 2);
    return found;
}

const rn_port *rn_names_get(const rn_map *names, const char *name) {
    const entry *found = look_up(names, name);
    return found ? found->port : NULL;
}

/* A hint that offers the nearest name. If none is near and the user gave only a few, it lists
 * them. */
static rn_label nearest_name(const rn_map *names, const char *name) {
    enum { FEW = 8 };
    const rn_port *given[FEW];
    size_t count = 0;
    rn_guess guess = {.typo = name};
    for (size_t i = 0; i < names->capacity; i++) {
        const entry *candidate = names->entries[i].key ? names->entries[i].value : NULL;
        if (!candidate || !candidate->port)
            continue;
        const rn_port *port = candidate->port;
        rn_guess_offer(&guess, candidate->name);
        bool is_listed = port->node->named_by_user && !strcmp(port->value.name, candidate->name);
        if (!is_listed || count++ >= FEW)
            continue;
        size_t at = count - 1; /* insertion sort, into the graph's order */
        for (; at && given[at - 1]->id > port->id; at--)
            given[at] = given[at - 1];
        given[at] = port;
    }
    rn_label hint = rn_guess_hint(&guess);
    for (size_t i = 0; !guess.best && count <= FEW && i < count; i++)
        rn_label_append(&hint, "%s'%s'", i ? ", " : "; it has ", given[i]->value.name);
    return hint;
}

rn_status rn_names_find(const rn_map *names, const char *name, const rn_port **out) {
    const entry *found = look_up(names, name);
    *out = found ? found->port : NULL;
    if (*out)
        return RN_OK;
    if (found)
        return rn_fail(RN_NOT_FOUND, "'%s' is %s, not a tensor", name, found->what);
    return rn_fail(RN_NOT_FOUND, "the graph has no value named '%.300s'%s", name,
                   nearest_name(names, name).text);
}

rn_status rn_names_find_fetch(const rn_map *names, const char *name, const rn_port **out) {
    RN_TRY(rn_names_find(names, name, out));
    char other[RN_MAX_NAME + sizeof FETCHED];
    snprintf(other, sizeof other, "%s" FETCHED, look_up(names, name)->name);
    const rn_port *fetched = rn_names_get(names, other);
    if (fetched)
        *out = fetched;
    return RN_OK;
}

/* ---- Named dimensions ---- */

rn_status rn_graph_distinct_dim(rn_graph *graph, const char *name, int64_t *out_dim) {
    const char *copy = rn_arena_copy(&graph->arena, name, strlen(name) + 1, 1);
    if (!copy)
        return RN_OUT_OF_MEMORY;
    *out_dim = rn_named_dim(graph->dim_names.count);
    RN_TRY(RN_PUSH(graph->dim_names, copy));
    graph->builder.dim_names = graph->dim_names.items;
    return RN_OK;
}

rn_status rn_graph_named_dim(rn_graph *graph, const char *name, int64_t *out_dim) {
    size_t length = strlen(name);
    int64_t *dim = rn_map_get(&graph->dims, name, length);
    if (!dim) {
        dim = RN_NEW(&graph->arena, int64_t, 1);
        if (!dim)
            return RN_OUT_OF_MEMORY;
        RN_TRY(rn_graph_distinct_dim(graph, name, dim));
        const char *key = graph->dim_names.items[rn_dim_name_index(*dim)];
        RN_TRY(rn_map_put(&graph->dims, key, length, dim));
    }
    *out_dim = *dim;
    return RN_OK;
}
