/* Contexts and the registry of live handles. */
#include "tests/doubles/machine/object.h"

#include <stdlib.h>
#include <unistd.h>

dbl_context dbl_contexts[DBL_MAX_GPUS];
dbl_object *dbl_objects[DBL_KIND_COUNT];

#define AS_WORDS(name, words) words,
static const char *const kind_names[] = {DBL_KINDS(AS_WORDS)};
static pid_t initialized_in;
static int driver;

bool dbl_is_initialized(void) {
    return initialized_in == getpid();
}

/* A child forked after cuInit can never use CUDA. */
void dbl_initialize(int driver_version) {
    if (!initialized_in)
        initialized_in = getpid();
    driver = driver_version;
}

bool dbl_can_start(int toolkit) {
    if (!dbl_is_initialized() || toolkit / 1000 > driver / 1000)
        return false;
    int oldest = toolkit >= 13000 ? 75 : toolkit >= 12000 ? 50 : 35;
    return dbl_current()->capability >= oldest && !dbl_current()->fault;
}

dbl_context_stack *dbl_thread_contexts(void) {
    static _Thread_local dbl_context_stack stack;
    return &stack;
}

dbl_context *dbl_current(void) {
    const dbl_context_stack *stack = dbl_thread_contexts();
    if (stack->depth == 0)
        dbl_finding("no current context", "this thread has none");
    dbl_context *context = stack->items[stack->depth - 1];
    if (context->references == 0)
        dbl_finding("no current context", "that of GPU %d has been released", context->ordinal);
    return context;
}

void *dbl_create(dbl_kind kind, size_t bytes, dbl_context *context) {
    dbl_object *object = dbl_allocate(bytes);
    *object = (dbl_object){.next = dbl_objects[kind],
                           .kind = kind,
                           .serial = dbl_new_serial(),
                           .context = context,
                           .origin = dbl_origin};
    dbl_objects[kind] = object;
    dbl_counts.allocations++;
    dbl_counts.live_objects++;
    return object;
}

static dbl_object **link_to(dbl_kind kind, const void *handle) {
    for (dbl_object **link = &dbl_objects[kind]; *link; link = &(*link)->next)
        if (*link == handle)
            return link;
    dbl_finding("bad handle", "%p is not a live %s", handle, kind_names[kind]);
}

void *dbl_find(dbl_kind kind, const void *handle) {
    return *link_to(kind, handle);
}

void *dbl_use(dbl_kind kind, const void *handle) {
    dbl_object *object = dbl_find(kind, handle);
    const dbl_context *current = dbl_current();
    if (object->context != current)
        dbl_finding("wrong context", "the %s belongs to GPU %d, but GPU %d is current",
                    kind_names[kind], object->context->ordinal, current->ordinal);
    return object;
}

void dbl_destroy(void *object) {
    dbl_object *head = object;
    *link_to(head->kind, head) = head->next;
    dbl_counts.live_objects--;
    free(head);
}

uint64_t dbl_new_serial(void) {
    static uint64_t count;
    return ++count;
}

dbl_reference dbl_refer_to(const dbl_object *object) {
    return (dbl_reference){.kind = object->kind, .serial = object->serial};
}

void *dbl_resolve(dbl_reference reference) {
    dbl_object *object = dbl_objects[reference.kind];
    while (object && object->serial != reference.serial)
        object = object->next;
    return object;
}

const char *dbl_kind_name(dbl_kind kind) {
    return kind_names[kind];
}

void dbl_check_leaks(const dbl_context *context) {
    for (int kind = 0; kind < DBL_KIND_COUNT; kind++)
        for (const dbl_object *object = dbl_objects[kind]; object; object = object->next)
            if (!context || object->context == context)
                dbl_finding("leak", "a %s from %s is still alive", kind_names[kind],
                            object->origin);
    for (int gpu = 0; !context && gpu < DBL_MAX_GPUS; gpu++)
        if (dbl_contexts[gpu].references)
            dbl_finding("leak", "the context of GPU %d is still retained", gpu);
}
