/* The route of kernels/foreach.cu: what it takes, its code, and the table of arrays that each of
 * its launches gets as an argument. */
#include "devices/cuda/routes/foreach.h"

#include "devices/cuda/codegen/module.h"
#include "devices/cuda/codegen/program.h"
#include "ops/view.h"

/* Fewer pieces are one launch of the plain kernel. The counts in the table have 32 bits. */
enum { MIN_PIECES = 9, MAX_ELEMENTS = 1 << 29, COPY_OPERANDS = 2 };

/* A kernel's arguments may take 4 KiB in all. */
_Static_assert(sizeof(rn_buffers) + sizeof(rn_foreach_params) + sizeof(rn_walk) +
                       RN_MAX_MAP_INPUTS * sizeof(rn_strides) + RN_MAX_CODE * sizeof(uint64_t) <=
                   4096,
               "the table must leave room for the largest program");

extern const char rn_cuda_foreach_source[];

typedef struct foreach_kernel {
    rn_cuda_kernel base;
    const rn_group *group; /* NULL for an assembly */
} foreach_kernel;

/* ---- Choosing ---- */

static bool is_contiguous(rn_view view, const rn_shape *shape) {
    view.offset = 0;
    return rn_view_is_dense(&view, shape);
}

static bool takes_assembly(const rn_cuda_card *card, const rn_kernel_desc *desc) {
    (void)card;
    for (const rn_piece *piece = desc->pieces; piece < desc->pieces + desc->piece_count; piece++)
        if (!is_contiguous(piece->from, &piece->shape) || !is_contiguous(piece->to, &piece->shape))
            return false;
    return desc->piece_count >= MIN_PIECES &&
           desc->operands[desc->input_count].count <= MAX_ELEMENTS;
}

/* Each input must be a scalar, or be read whole and in order. */
static bool suits_group(const rn_kernel_desc *desc) {
    if (desc->family != RN_MAP || rn_kernel_is_move(desc) || rn_kernel_can_fault(desc) ||
        desc->map.rank != 1 || desc->map.dims[0] > MAX_ELEMENTS)
        return false;
    for (int i = 0; i < desc->input_count; i++)
        if (desc->views[i].offset ||
            desc->operands[i].count != (desc->views[i].strides[0] ? desc->map.dims[0] : 1) ||
            desc->views[i].strides[0] > 1)
            return false;
    return true;
}

/* Equal for the maps that differ only in their length. */
static rn_fingerprint likeness_of(const rn_kernel_desc *desc) {
    rn_fingerprint likeness = {.low = desc->map.dims[0] == 1};
    rn_fingerprint_add(&likeness, desc->code, (size_t)desc->code_length * sizeof *desc->code);
    for (int i = 0; i < desc->input_count; i++)
        rn_fingerprint_add_int(&likeness, desc->views[i].strides[0]);
    return likeness;
}

rn_status rn_cuda_foreach_choose(const rn_group *offer, int *out_last, bool *out_has_groups) {
    rn_fingerprint *keys = rn_zalloc_array((size_t)offer->count, sizeof *keys);
    rn_map lasts = {0}; /* from a likeness to the key of the last member that has it */
    rn_status status = keys ? RN_OK : rn_out_of_memory();
    *out_has_groups = false;
    for (int i = offer->count; !status && i-- > 0;) {
        if (!suits_group(offer->members[i].desc))
            continue;
        keys[i] = likeness_of(offer->members[i].desc);
        const rn_fingerprint *last = rn_map_get(&lasts, &keys[i], sizeof *keys);
        if (last)
            out_last[i] = out_last[last - keys] = (int)(last - keys);
        else
            status = rn_map_put(&lasts, &keys[i], sizeof *keys, &keys[i]);
        *out_has_groups |= last != NULL;
    }
    rn_map_release(&lasts);
    rn_free(keys);
    return status;
}

/* ---- The code ---- */

static rn_status generate_map(rn_cuda_jit *jit, const rn_kernel_desc *map) {
    int operand_count = rn_kernel_operand_count(map);
    int width = rn_cuda_vector_width(jit, map->operands, operand_count);
    RN_TRY(rn_cuda_emit_map(jit, map, width));
    rn_text_printf(&jit->source, "enum { V = %d, OPERANDS = %d };\n", width, operand_count);
    rn_cuda_emit(jit, rn_cuda_foreach_source);
    /* Each launch fills in its own grid and arguments, for which it needs the points of a block. */
    int block_points = width * RN_CUDA_THREADS;
    return rn_cuda_add_launch(jit, (rn_cuda_launch){.entry = "foreach_points"}, 1, &block_points,
                              sizeof block_points);
}

/* A piece of an assembly is a map that copies words, whatever they mean. */
static rn_status generate(rn_cuda_jit *jit, const rn_kernel_desc *desc) {
    static const rn_dtype words[] = {[1] = RN_U8, [2] = RN_U16, [4] = RN_U32, [8] = RN_U64};
    if (desc->family == RN_MAP)
        return generate_map(jit, desc);
    rn_operand whole = desc->operands[desc->input_count];
    whole.dtype = words[rn_dtype_size(whole.dtype)];
    const rn_view in_order = {.strides = {1}};
    const rn_operand operands[] = {whole, whole};
    rn_kernel_desc move = rn_move_kernel(whole.dtype, (rn_shape){1, {whole.count}}, &in_order);
    move.operands = operands;
    return generate_map(jit, &move);
}

/* ---- Launching ---- */

static int sets_per_launch(int operand_count) {
    return RN_CUDA_FOREACH_WORDS / (1 + operand_count);
}

int64_t rn_cuda_foreach_launches(const rn_group *group) {
    return rn_cuda_tiles(group->count,
                         sets_per_launch(rn_kernel_operand_count(group->members->desc)));
}

static void outline(const rn_cuda_card *card, const rn_kernel_desc *desc, rn_kernel *kernel) {
    (void)card;
    if (desc->family == RN_ASSEMBLE)
        kernel->launches = rn_cuda_tiles(desc->piece_count, sets_per_launch(COPY_OPERANDS));
}

/* These two write a set's addresses, and give its length. */
static int64_t describe_piece(const rn_kernel_desc *desc, int index, void *const *operands,
                              unsigned long long *out) {
    const rn_piece *piece = &desc->pieces[index];
    size_t size = rn_dtype_size(desc->operands->dtype);
    out[0] = rn_cuda_address(operands[piece->input]) + (size_t)piece->from.offset * size;
    out[1] = rn_cuda_address(operands[desc->input_count]) + (size_t)piece->to.offset * size;
    return rn_shape_count(&piece->shape);
}

static int64_t describe_member(const rn_group *group, int index, void *const *operands,
                               unsigned long long *out) {
    const rn_member *member = &group->members[index];
    for (int i = 0; i < member->input_count + member->output_count; i++)
        out[i] = rn_cuda_address(operands[rn_parallel_operand(group, index, i)]);
    return member->desc->map.dims[0];
}

static rn_status run(const rn_cuda_kernel *kernel, rn_cuda_stream *stream, void *const *operands,
                     void *scratch) {
    (void)scratch;
    const rn_group *group = ((const foreach_kernel *)kernel)->group;
    int count = group ? group->count : kernel->desc->piece_count;
    int operand_count = group ? rn_kernel_operand_count(kernel->desc) : COPY_OPERANDS;
    const int *block_points = kernel->jit.launches.items->params;
    for (int next = 0; next < count;) {
        rn_foreach_params params = {.set_count =
                                        RN_MIN(count - next, sets_per_launch(operand_count))};
        rn_cuda_launch launch = *kernel->jit.launches.items;
        launch.params = &params;
        launch.blocks = 0;
        unsigned long long *row = params.table;
        for (int set = 0; set < params.set_count; set++) {
            int64_t length = group ? describe_member(group, next++, operands, row + 1)
                                   : describe_piece(kernel->desc, next++, operands, row + 1);
            row[0] = (uint64_t)launch.blocks << 32 | (uint64_t)length;
            launch.blocks += (unsigned)rn_cuda_tiles(length, *block_points);
            row += 1 + operand_count;
        }
        RN_TRY(rn_cuda_jit_launch(&launch, stream, operands));
    }
    return RN_OK;
}

rn_status rn_cuda_foreach_prepare(rn_device *device, const rn_group *group, rn_kernel **out) {
    RN_TRY(rn_cuda_prepare_on(&rn_cuda_foreach_route, (rn_cuda_gpu *)device, group->members->desc,
                              NULL, out));
    ((foreach_kernel *)*out)->group = group;
    (*out)->launches = rn_cuda_foreach_launches(group);
    return RN_OK;
}

/* ---- The route ---- */

/* An aligned set of two blocks with a remainder, a misaligned one, and a single element. */
static const rn_kernel_desc three_pieces = {
    .family = RN_ASSEMBLE,
    .input_count = 2,
    .output_count = 1,
    .operands = (const rn_operand[]){{RN_F32, 1030}, {RN_F32, 10}, {RN_F32, 1040}},
    .piece_count = 3,
    .pieces = (const rn_piece[]){{0, {1, {1030}}, {0, {1}}, {0, {1}}},
                                 {1, {1, {9}}, {1, {1}}, {1030, {1}}},
                                 {1, {1, {1}}, {0, {1}}, {1039, {1}}}}};

const rn_cuda_route rn_cuda_foreach_route = {
    .name = "NVRTC foreach",
    .takes = takes_assembly,
    .needs = RN_LIBRARY_NVRTC,
    .generate = generate,
    .engine = &(const rn_cuda_engine){.kernel_size = sizeof(foreach_kernel), .run = run},
    .outline = outline,
    .check = &(const rn_cuda_route_check){.name = "Launching many small kernels as one",
                                          .problems = {{.desc = &three_pieces}}}};
