/* A meta device passes the compiler's questions on, and answers the executor's with nothing. */
#include "devices/meta.h"

static const rn_device_vtable *planner(const rn_device *meta) {
    return meta->real->outline ? meta->real->outline : meta->real->vtable;
}

static bool supports(rn_device *meta, const rn_kernel_desc *desc, const char **out_reason) {
    return planner(meta)->supports(meta->real, desc, out_reason);
}

static rn_status prepare(rn_device *meta, const rn_kernel_desc *desc, rn_constant *const *constants,
                         rn_kernel **out) {
    return planner(meta)->prepare(meta->real, desc, constants, out);
}

static void precompile(rn_device *meta, const rn_kernel_desc *const *descs, size_t count) {
    if (planner(meta)->precompile)
        planner(meta)->precompile(meta->real, descs, count);
}

static rn_status choose_groups(rn_device *meta, const rn_group *offer, int *out_last) {
    const rn_device_vtable *vtable = planner(meta);
    return vtable->choose_groups ? vtable->choose_groups(meta->real, offer, out_last) : RN_OK;
}

static rn_status prepare_group(rn_device *meta, const rn_group *group,
                               rn_constant *const *constants, rn_kernel **out) {
    return planner(meta)->prepare_group(meta->real, group, constants, out);
}

/* Any address will do but NULL, since nothing is ever read there. */
static rn_status alloc_nothing(rn_device *meta, size_t bytes, void **out) {
    (void)bytes;
    *out = meta;
    return RN_OK;
}

static void free_nothing(rn_device *meta, void *memory) {
    (void)meta;
    (void)memory;
}

static rn_status copy_nothing(rn_stream *stream, void *to, const void *from, size_t bytes) {
    (void)stream;
    (void)to;
    (void)from;
    (void)bytes;
    return RN_OK;
}

static const rn_device_vtable vtable = {
    .supports = supports,
    .prepare = prepare,
    .precompile = precompile,
    .choose_groups = choose_groups,
    .prepare_group = prepare_group,
    .alloc = alloc_nothing,
    .free = free_nothing,
    .stream_create = rn_synchronous_stream_create,
    .stream_destroy = rn_synchronous_stream_destroy,
    .upload = copy_nothing,
    .download = copy_nothing,
    .copy = copy_nothing,
    .wait = rn_synchronous_stream_wait,
};

void rn_meta_device_init(rn_device *meta, rn_device *real) {
    *meta = (rn_device){.vtable = &vtable,
                        .info = real->info,
                        .gpu = real->gpu,
                        .ordinal = real->ordinal,
                        .alignment = real->alignment,
                        .activation_dtype = real->activation_dtype,
                        .memory_limit = real->memory_limit,
                        .real = real};
}
