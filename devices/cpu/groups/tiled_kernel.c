/* The kernel that takes each tile through a whole chain, with one parallel for over the tiles. Each
 * stage is an ordinary kernel, prepared for one tile on one thread. */
#include "devices/cpu/groups/groups.h"

enum { WHOLE, SHORT }; /* kinds of tile: the last of a round may have fewer units */
enum { IN_WORKSPACE = -1 };

/* Where one operand of a stage is. The offset and the steps are in bytes. */
typedef struct source {
    int operand; /* of the group, or IN_WORKSPACE */
    size_t offset, round_step, tile_step;
} source;

typedef struct stage_kernel {
    rn_kernel *kernels[2];
    int operand_count;
    source sources[RN_MAX_MAP_INPUTS + 1];
} stage_kernel;

/* A thread's workspace holds two buffers, which the stages write in turn, and then their scratch.
 */
typedef struct tiled_kernel {
    rn_cpu_kernel base;
    stage_kernel *stages;
    int length;
    int64_t tiles, whole_tiles; /* of one round */
    size_t buffer_bytes;
} tiled_kernel;

/* No stage can fault, and the CPU has no other way to fail. */
static rn_fault run_tiles(const rn_cpu_call *call, int64_t first, int64_t end) {
    const tiled_kernel *k = call->kernel;
    for (int64_t item = first; item < end; item++) {
        int64_t round = item / k->tiles;
        int64_t tile = item % k->tiles;
        for (const stage_kernel *s = k->stages; s < k->stages + k->length; s++) {
            void *operands[RN_COUNT(s->sources)];
            for (int i = 0; i < s->operand_count; i++) {
                source from = s->sources[i];
                char *start =
                    from.operand == IN_WORKSPACE ? call->workspace : call->operands[from.operand];
                size_t offset =
                    from.offset + (size_t)round * from.round_step + (size_t)tile * from.tile_step;
                operands[i] = start ? start + offset : NULL; /* prepacked weights have no operand */
            }
            const rn_kernel *stage = s->kernels[tile < k->whole_tiles ? WHOLE : SHORT];
            (void)stage->launch(stage, NULL, operands, call->workspace + 2 * k->buffer_bytes);
        }
    }
    return RN_NO_FAULT;
}

typedef struct preparation {
    tiled_kernel *kernel;
    const rn_cpu_chain *chain;
    rn_constant *const *constants;
    int next_operand;
} preparation;

static size_t unit_bytes(const rn_kernel_desc *desc, int operand, int64_t units) {
    return (size_t)rn_cpu_unit_stride(desc, operand, units) *
           rn_dtype_size(desc->operands[operand].dtype);
}

static size_t tile_bytes(const rn_cpu_chain *chain, int stage, int operand) {
    return (size_t)chain->tile * unit_bytes(chain->of_round[stage], operand, chain->units);
}

static void find_sources(preparation *p, int stage, rn_constant **out_constants) {
    const rn_cpu_chain *chain = p->chain;
    const rn_kernel_desc *desc = chain->stages[stage]->desc;
    stage_kernel *s = &p->kernel->stages[stage];
    s->operand_count = desc->input_count + 1;
    for (int i = 0; i < s->operand_count; i++) {
        bool is_output = i == desc->input_count;
        if (is_output ? stage + 1 < chain->length : stage && i == chain->passed[stage]) {
            size_t buffer = (size_t)(stage + is_output) % 2;
            s->sources[i] =
                (source){.operand = IN_WORKSPACE, .offset = buffer * p->kernel->buffer_bytes};
            continue;
        }
        source from = {.operand = p->next_operand++, .tile_step = tile_bytes(chain, stage, i)};
        if (chain->rounds > 1)
            from.round_step = unit_bytes(desc, i, chain->rounds);
        /* Only a constant that every tile reads whole can be prepacked. */
        if (!is_output && !from.round_step && !from.tile_step)
            out_constants[i] = p->constants[from.operand];
        s->sources[i] = from;
    }
}

static rn_status prepare_stage(preparation *p, int stage) {
    const rn_cpu_chain *chain = p->chain;
    tiled_kernel *k = p->kernel;
    stage_kernel *s = &k->stages[stage];
    rn_constant **constants = RN_NEW(&k->base.arena, rn_constant *, RN_MAX_MAP_INPUTS);
    if (!constants)
        return RN_OUT_OF_MEMORY;
    find_sources(p, stage, constants);
    const int64_t units[] = {[WHOLE] = chain->tile, [SHORT] = chain->units % chain->tile};
    const rn_cpu_mode mode = {.is_tile = true, .is_pooled = chain->stages[stage]->is_pooled};
    uint32_t absorbed = UINT32_MAX;
    for (int i = WHOLE; i <= SHORT && units[i]; i++) {
        const rn_kernel_desc *desc =
            rn_cpu_kernel_part(chain->of_round[stage], chain->units, units[i], &k->base.arena);
        if (!desc)
            return RN_OUT_OF_MEMORY;
        RN_TRY(rn_cpu_prepare_as(k->base.cpu, desc, mode, constants, &s->kernels[i]));
        rn_cpu_adopt_inner(&k->base, s->kernels[i]);
        absorbed &= s->kernels[i]->absorbed_inputs;
        k->base.workspace_bytes =
            RN_MAX(k->base.workspace_bytes, 2 * k->buffer_bytes + s->kernels[i]->scratch_bytes);
    }
    for (int i = 0; i < s->operand_count; i++)
        if (absorbed >> i & 1 && s->sources[i].operand != IN_WORKSPACE)
            k->base.base.absorbed_inputs |= 1U << s->sources[i].operand;
    return RN_OK;
}

/* Each member is named for its stage, as in "AVX2 gemm in 60 tiles", and the group for its last. */
static rn_status name_members(tiled_kernel *k, const rn_cpu_chain *chain) {
    const char **names =
        RN_NEW(&k->base.arena, const char *, chain->last_members[chain->length - 1] + 1);
    if (!names)
        return RN_OUT_OF_MEMORY;
    for (int stage = 0, member = 0; stage < k->length; stage++) {
        k->base.base.name =
            rn_arena_printf(&k->base.arena, "%s in %lld tiles",
                            k->stages[stage].kernels[WHOLE]->name, (long long)k->base.split.items);
        if (!k->base.base.name)
            return RN_OUT_OF_MEMORY;
        while (member <= chain->last_members[stage])
            names[member++] = k->base.base.name;
    }
    k->base.base.member_names = names;
    return RN_OK;
}

static rn_status prepare_chain(tiled_kernel *k, const rn_cpu_chain *chain,
                               rn_constant *const *constants) {
    enum { GRAINS_PER_WORKER = 32 };
    const double tile_nanoseconds = 20000; /* only says that a tile is worth waking a thread for */
    k->stages = RN_NEW(&k->base.arena, stage_kernel, chain->length);
    if (!k->stages)
        return RN_OUT_OF_MEMORY;
    k->length = chain->length;
    k->tiles = rn_cpu_divide_up(chain->units, chain->tile);
    k->whole_tiles = chain->units / chain->tile;
    for (int i = 0; i + 1 < chain->length; i++) {
        size_t bytes = tile_bytes(chain, i, chain->stages[i]->desc->input_count);
        k->buffer_bytes = RN_MAX(k->buffer_bytes, rn_align_up(bytes, RN_ALIGNMENT));
    }
    int workers = k->base.cpu->base.info.processors;
    int64_t items = chain->rounds * k->tiles;
    k->base.task = run_tiles;
    k->base.split = (rn_cpu_split){.items = items,
                                   .grains = (int)RN_MIN(items, workers * GRAINS_PER_WORKER),
                                   .workers = workers,
                                   .nanoseconds = (double)items * tile_nanoseconds};
    preparation p = {.kernel = k, .chain = chain, .constants = constants};
    for (int i = 0; i < chain->length; i++)
        RN_TRY(prepare_stage(&p, i));
    return name_members(k, chain);
}

rn_status rn_cpu_prepare_chain(rn_cpu *cpu, const rn_cpu_chain *chain,
                               rn_constant *const *constants, rn_kernel **out) {
    rn_cpu_kernel *kernel = rn_cpu_kernel_create(cpu, sizeof(tiled_kernel));
    if (!kernel)
        return rn_out_of_memory();
    return rn_cpu_kernel_finish(kernel, prepare_chain((tiled_kernel *)kernel, chain, constants),
                                out);
}
