/* What a session's plans are made from, and what they share. */
#ifndef RN_RUNTIME_RESOURCES_RESOURCES_H
#define RN_RUNTIME_RESOURCES_RESOURCES_H

#include "runtime/program/program.h"
#include "runtime/resources/constant_pool.h"
#include "runtime/resources/context.h"
#include "runtime/resources/refcounted.h"
#include "runtime/resources/state.h"

typedef struct rn_resources {
    rn_snapshot graph;
    rn_device_set *devices;
    rn_state state;

    rn_mutex lock; /* the planning lock: guards the rest, and is taken after the state's */
    struct rn_cache *cache;
    rn_constant_pool constants;
    rn_map texts; /* the reasons for placements, each kept once; see policy.h */
    rn_arena text_arena;
} rn_resources;

/* A slot of a program, during one run. */
typedef struct rn_slot {
    rn_type type;
    int device;
    char *data;
    const void *contents;      /* on the host, for an import that needs its data */
    int wanted_device;         /* of an export; RN_NO_DEVICE leaves it where it is computed */
    rn_allocation own, mirror; /* for data and contents, where nothing else holds them */
    rn_allocation former;      /* `own` on its last other device, as shapes may take turns */
    rn_refcounted *buffer;     /* in place of `own`, where actions pass the value on */
    bool is_staged;            /* a fetch that goes by way of `own`, as its tensor is also fed */
    bool is_new;               /* a fetch whose tensor this run made */
} rn_slot;

static inline size_t rn_slot_bytes(const rn_slot *slot) {
    return rn_shape_bytes(slot->type.dtype, &slot->type.shape);
}

/* Puts "model.rnl:3:9: computing 'y'" before the message. RN_OK and a NULL node change nothing. */
static inline rn_status rn_blame_node(rn_status status, const rn_node *node) {
    if (!node)
        return status;
    if (!node->location)
        return rn_annotate(status, "computing '%s'", node->name);
    return rn_annotate(status, "%s: computing '%s'", node->location, node->name);
}

#endif
