/* The kernel that takes each slice of a batch through a chain of kernels. */
#include "runtime/compiler/passes/slices.h"

enum { WHOLE, SHORT }; /* a slice: the last may have fewer units */

/* Where one operand of a link is. */
typedef struct source {
    int operand; /* of the chain, or RN_NO_INDEX for one of a worker's two buffers */
    size_t buffer, round_step, slice_step; /* in bytes */
} source;

typedef struct stage {
    rn_kernel *kernels[2];
    int operand_count;
    source sources[RN_MAX_MAP_INPUTS + 1];
} stage;

/* A worker's scratch holds two buffers, which the links write in turn, and then the links' own. */
typedef struct sliced_kernel {
    rn_kernel base;
    stage *stages;
    int length, workers;
    int64_t rounds, slices, whole_slices; /* the last two of one round */
    size_t buffer_bytes, worker_bytes;
} sliced_kernel;

typedef struct launch {
    const sliced_kernel *kernel;
    rn_stream *stream;
    void *const *operands;
    char *scratch;
} launch;

/* No link can fault, and the CPU has no other way to fail. */
static void walk_slices(void *context, int64_t first, int64_t end, int worker) {
    const launch *l = context;
    const sliced_kernel *k = l->kernel;
    char *scratch = l->scratch + (size_t)worker * k->worker_bytes;
    for (int64_t item = first; item < end; item++) {
        int64_t round = item / k->slices, slice = item % k->slices;
        for (const stage *s = k->stages; s < k->stages + k->length; s++) {
            void *operands[RN_COUNT(s->sources)];
            for (int i = 0; i < s->operand_count; i++) {
                source from = s->sources[i];
                size_t offset = (size_t)round * from.round_step + (size_t)slice * from.slice_step;
                char *start =
                    from.operand == RN_NO_INDEX ? scratch + from.buffer : l->operands[from.operand];
                operands[i] = start ? start + offset : NULL;
            }
            const rn_kernel *link = s->kernels[slice < k->whole_slices ? WHOLE : SHORT];
            (void)link->launch(link, l->stream, operands, scratch + 2 * k->buffer_bytes);
        }
    }
}

static rn_status launch_slices(const rn_kernel *kernel, rn_stream *stream, void *const *operands,
                               void *scratch) {
    const sliced_kernel *k = (const sliced_kernel *)kernel;
    stream->device->vtable->share(stream, k->rounds * k->slices, k->workers, walk_slices,
                                  &(launch){k, stream, operands, scratch});
    return RN_OK;
}

static void destroy(rn_kernel *kernel) {
    const sliced_kernel *k = (const sliced_kernel *)kernel;
    for (const stage *s = k->stages; s < k->stages + k->length; s++)
        for (int i = WHOLE; i <= SHORT; i++)
            if (s->kernels[i])
                s->kernels[i]->destroy(s->kernels[i]);
}

typedef struct preparation {
    rn_device *cpu;
    const rn_chain *chain;
    rn_constant *const *constants;
    rn_arena *arena;
    sliced_kernel *kernel;
    int next_operand;
} preparation;

static size_t unit_bytes(const rn_kernel_desc *desc, int operand, int64_t units) {
    return (size_t)rn_unit_stride(desc, operand, units) *
           rn_dtype_size(desc->operands[operand].dtype);
}

static size_t slice_bytes(const rn_chain *chain, int link, int operand) {
    return (size_t)chain->slice * unit_bytes(chain->of_round[link], operand, chain->units);
}

/* Only a constant that every slice reads whole can be packed. */
static void find_sources(preparation *p, int link, rn_constant **out_constants) {
    const rn_kernel_desc *desc = &p->chain->links[link]->desc;
    stage *s = &p->kernel->stages[link];
    s->operand_count = desc->input_count + 1;
    for (int i = 0; i < s->operand_count; i++) {
        bool is_output = i == desc->input_count;
        if (is_output ? link + 1 < p->chain->length : rn_chain_passes(p->chain, link, i)) {
            size_t buffer = (size_t)(link + is_output) % 2;
            s->sources[i] =
                (source){.operand = RN_NO_INDEX, .buffer = buffer * p->kernel->buffer_bytes};
            continue;
        }
        source from = {.operand = p->next_operand++, .slice_step = slice_bytes(p->chain, link, i)};
        if (p->chain->rounds > 1)
            from.round_step = unit_bytes(desc, i, p->chain->rounds);
        if (!is_output && !from.round_step && !from.slice_step)
            out_constants[i] = p->constants[from.operand];
        s->sources[i] = from;
    }
}

static rn_status prepare_link(preparation *p, int link) {
    const rn_chain *chain = p->chain;
    sliced_kernel *k = p->kernel;
    stage *s = &k->stages[link];
    rn_constant **constants = RN_NEW(p->arena, rn_constant *, RN_MAX_MAP_INPUTS);
    if (!constants)
        return RN_OUT_OF_MEMORY;
    find_sources(p, link, constants);
    const int64_t counts[] = {[WHOLE] = chain->slice, [SHORT] = chain->units % chain->slice};
    uint32_t absorbed = UINT32_MAX;
    for (int i = WHOLE; i <= SHORT && counts[i]; i++) {
        rn_kernel_desc *desc =
            rn_kernel_part(chain->of_round[link], chain->units, counts[i], p->arena);
        if (!desc)
            return RN_OUT_OF_MEMORY;
        desc->is_for_one_thread = true;
        rn_kernel *kernel;
        RN_TRY(p->cpu->vtable->prepare(p->cpu, desc, constants, &kernel));
        s->kernels[i] = kernel;
        absorbed &= kernel->absorbed_inputs;
        size_t bytes = 2 * k->buffer_bytes + rn_align_up(kernel->scratch_bytes, RN_ALIGNMENT);
        k->worker_bytes = RN_MAX(k->worker_bytes, bytes);
    }
    for (int i = 0; i < s->operand_count; i++)
        if (absorbed >> i & 1 && s->sources[i].operand >= 0)
            k->base.absorbed_inputs |= 1U << s->sources[i].operand;
    chain->links[link]->kernel = s->kernels[WHOLE];
    return RN_OK;
}

rn_status rn_chain_prepare(rn_device *cpu, const rn_chain *chain, rn_constant *const *constants,
                           rn_arena *arena, rn_kernel **out) {
    sliced_kernel *k = RN_NEW(arena, sliced_kernel, 1);
    stage *stages = RN_NEW(arena, stage, chain->length);
    if (!k || !stages)
        return RN_OUT_OF_MEMORY;
    *k = (sliced_kernel){.base = {.launch = launch_slices, .destroy = destroy},
                         .stages = stages,
                         .length = chain->length,
                         .workers = chain->workers,
                         .rounds = chain->rounds,
                         .slices = (chain->units + chain->slice - 1) / chain->slice,
                         .whole_slices = chain->units / chain->slice};
    for (int i = 0; i + 1 < chain->length; i++) {
        const rn_kernel_desc *desc = &chain->links[i]->desc;
        size_t bytes = rn_align_up(slice_bytes(chain, i, desc->input_count), RN_ALIGNMENT);
        k->buffer_bytes = RN_MAX(k->buffer_bytes, bytes);
    }
    preparation p = {cpu, chain, constants, arena, k, 0};
    rn_status status = RN_OK;
    for (int i = 0; !status && i < chain->length; i++)
        status = prepare_link(&p, i);
    if (!status) {
        k->base.name =
            rn_arena_printf(arena, "%s in %lld slices", stages[k->length - 1].kernels[WHOLE]->name,
                            (long long)k->rounds * k->slices);
        if (!k->base.name)
            status = RN_OUT_OF_MEMORY;
    }
    k->base.scratch_bytes = (size_t)k->workers * k->worker_bytes;
    if (status)
        destroy(&k->base);
    else
        *out = &k->base;
    return status;
}
