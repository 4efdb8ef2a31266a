/* Fusion: an elementwise step takes in the elementwise steps that feed it, and then becomes, if it
 * can, the epilogue of the product that feeds it. A 2x2 maximum pool takes in its convolution. */
#include <string.h>

#include "ops/view.h"
#include "runtime/compiler/ir.h"

enum { PRODUCT_INPUTS = 2 };

/* A program being put together from those of two steps. */
typedef struct group {
    rn_view_set walk; /* a view for each input */
    rn_buffer *inputs[RN_MAX_MAP_INPUTS];
    int first_loaded; /* the inputs before it belong to the product */
    rn_instr code[RN_MAX_CODE];
    int length;
    bool too_large;
} group;

/* Gives the register, which is an earlier one if that holds the same. */
static uint8_t add_instr(group *g, rn_instr instr) {
    for (int i = 0; i < g->length; i++)
        if (!memcmp(&g->code[i], &instr, offsetof(rn_instr, constant)) &&
            g->code[i].constant.u == instr.constant.u)
            return (uint8_t)i;
    g->too_large |= g->length == RN_MAX_CODE;
    if (!g->too_large)
        g->code[g->length++] = instr;
    return (uint8_t)(g->length - 1);
}

static bool is_known_scalar(const rn_buffer *buffer) {
    return buffer->is_constant && buffer->operand.count == 1;
}

static uint8_t add_load(group *g, rn_buffer *buffer, const rn_view *view) {
    rn_dtype dtype = buffer->operand.dtype;
    if (is_known_scalar(buffer))
        return add_instr(
            g, (rn_instr){.opcode = RN_EW_CONST,
                          .dtype = (uint8_t)dtype,
                          .constant = rn_scalar_load(dtype, buffer->pooled->constant.data, 0)});
    int slot = g->first_loaded;
    while (slot < g->walk.view_count &&
           (g->inputs[slot] != buffer || memcmp(&g->walk.views[slot], view, sizeof *view) != 0))
        slot++;
    g->too_large |= slot == RN_MAX_MAP_INPUTS;
    if (!g->too_large && slot == g->walk.view_count) {
        g->inputs[slot] = buffer;
        g->walk.views[g->walk.view_count++] = *view;
    }
    return add_instr(
        g, (rn_instr){.opcode = RN_EW_LOAD, .dtype = (uint8_t)dtype, .slot = (uint8_t)slot});
}

/* Adds a step's code, reading through `views`, with register `given` in place of input `replaced`.
 * If the step is not the last, gives the register that it would have stored. */
static uint8_t add_code(group *g, const rn_step *step, const rn_view *views, int replaced,
                        uint8_t given, bool is_last) {
    uint8_t registers[RN_MAX_CODE] = {0};
    for (int i = 0; i < step->desc.code_length; i++) {
        rn_instr instr = step->desc.code[i];
        for (int j = 0; j < rn_opcodes[instr.opcode].arity; j++)
            instr.args[j] = registers[instr.args[j]];
        if (instr.opcode == RN_EW_STORE && !is_last)
            return instr.args[0];
        if (instr.opcode != RN_EW_LOAD)
            registers[i] = add_instr(g, instr);
        else if (instr.slot == replaced)
            registers[i] = given;
        else
            registers[i] = add_load(g, step->operands[instr.slot], &views[instr.slot]);
    }
    return given;
}

static void count_readers(const rn_step *step, int change) {
    for (int i = 0; i < step->desc.input_count; i++)
        step->operands[i]->readers += change;
}

/* Makes `step` run the group, as a kernel like `model`, unless it is too large or the device
 * refuses it. `producer` is the step that it took in, or NULL. */
static rn_status rewrite(rn_ir *ir, rn_step *step, rn_step *producer, const rn_kernel_desc *model,
                         group *g, bool *out_done) {
    rn_device *device = ir->resources->devices->items[step->device];
    rn_buffer *buffers[RN_MAX_MAP_INPUTS + RN_MAX_OUTPUTS];
    rn_operand operands[RN_COUNT(buffers)];
    rn_kernel_desc desc = *model;
    desc.input_count = g->walk.view_count;
    int count = desc.input_count + desc.output_count;
    for (int i = 0; i < count; i++) {
        buffers[i] = i < desc.input_count
                         ? g->inputs[i]
                         : step->operands[step->desc.input_count + i - desc.input_count];
        operands[i] = buffers[i]->operand;
    }
    if (desc.family == RN_MAP) {
        rn_views_simplify(&g->walk.shape, g->walk.views, g->walk.view_count);
        desc.map = g->walk.shape;
    }
    desc.operands = operands;
    desc.views = g->walk.views;
    desc.code = g->code;
    desc.code_length = g->length;
    const char *reason;
    *out_done = !g->too_large && device->vtable->supports(device, &desc, &reason);
    if (!*out_done)
        return RN_OK;

    RN_TRY(rn_kernel_keep(&desc, &ir->arena));
    rn_buffer **kept = rn_arena_copy(&ir->arena, buffers, (size_t)count, sizeof(rn_buffer *));
    if (!kept)
        return RN_OUT_OF_MEMORY;
    count_readers(step, -1);
    step->desc = desc;
    step->operands = kept;
    count_readers(step, +1);
    if (!producer)
        return RN_OK;
    if (rn_kernel_can_fault(&producer->desc))
        step->blame = producer->blame;
    if (producer->operands[producer->desc.input_count]->readers)
        return RN_OK;
    count_readers(producer, -1);
    producer->live = false;
    producer->fused_into = step;
    return RN_OK;
}

/* Turns scalar constants into code, and reads each input once. */
static rn_status tidy(rn_ir *ir, rn_step *map) {
    for (int i = 0; i < map->desc.input_count; i++)
        if (is_known_scalar(map->operands[i]))
            RN_TRY(rn_buffer_evaluate(ir, map->operands[i]));
    group g = {.walk.shape = map->desc.map};
    add_code(&g, map, map->desc.views, RN_NO_INDEX, 0, true);
    bool done = false;
    if (g.walk.view_count == map->desc.input_count)
        return RN_OK;
    return rewrite(ir, map, NULL, &map->desc, &g, &done);
}

/* Whether a map reads every element of an input. */
static bool reads_all(const rn_step *map, int input) {
    const rn_shape *shape = &map->desc.map;
    int64_t distinct = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        if (map->desc.views[input].strides[axis])
            distinct *= shape->dims[axis];
    return distinct == map->operands[input]->operand.count;
}

static rn_status take_in_map(rn_ir *ir, rn_step *map, int input, bool *out_done) {
    const rn_buffer *between = map->operands[input];
    rn_step *producer = between->producer;
    int64_t points = rn_shape_count(&map->desc.map);
    bool is_free = producer->desc.code_length == 2; /* a move or a fill */
    bool repeats_work = between->readers > 1 || points > between->operand.count;
    bool hides_fault = !reads_all(map, input) && rn_kernel_can_fault(&producer->desc);
    if (producer->desc.family != RN_MAP || (repeats_work && !is_free) || hides_fault)
        return RN_OK;
    rn_view_set outer = rn_view_set_of_map(&map->desc), inner = rn_view_set_of_map(&producer->desc);
    if (!rn_view_set_compose(&outer, input, &inner))
        return RN_OK;
    group g = {.walk.shape = outer.shape};
    uint8_t result = add_code(&g, producer, inner.views, RN_NO_INDEX, 0, false);
    add_code(&g, map, outer.views, input, result, true);
    return rewrite(ir, map, producer, &map->desc, &g, out_done);
}

static rn_status become_epilogue(rn_ir *ir, rn_step *map, int input, bool *out_done) {
    const rn_buffer *between = map->operands[input];
    rn_step *product = between->producer;
    const rn_kernel_desc *desc = &product->desc;
    rn_operand result = map->desc.operands[map->desc.input_count];
    if ((desc->family != RN_MATMUL && desc->family != RN_CONV) || between->readers > 1 ||
        map->desc.output_count > 1 || result.dtype != between->operand.dtype ||
        result.count != between->operand.count ||
        !rn_view_is_dense(&map->desc.views[input], &map->desc.map))
        return RN_OK;
    group g = {.walk = {.shape = rn_product_rows(desc), .view_count = PRODUCT_INPUTS},
               .inputs = {product->operands[0], product->operands[1]},
               .first_loaded = PRODUCT_INPUTS};
    rn_view views[RN_MAX_MAP_INPUTS];
    for (int i = 0; i < map->desc.input_count; i++)
        if (!rn_view_reshape(&map->desc.views[i], &map->desc.map, &g.walk.shape, &views[i]))
            return RN_OK;
    uint8_t so_far =
        add_instr(&g, (rn_instr){.opcode = RN_EW_LOAD, .dtype = (uint8_t)result.dtype, .slot = 0});
    so_far = add_code(&g, product, desc->views, 0, so_far, false);
    add_code(&g, map, views, input, so_far, true);
    return rewrite(ir, map, product, desc, &g, out_done);
}

/* A fault must still name its own op, so two steps that can have one stay apart. */
static bool may_fuse(const rn_step *map, const rn_buffer *input) {
    const rn_step *producer = input->producer;
    return producer && producer->live && producer->kind == RN_STEP_KERNEL &&
           producer->device == map->device && producer->desc.output_count == 1 &&
           !(rn_kernel_can_fault(&producer->desc) && rn_kernel_can_fault(&map->desc));
}

static bool halves(const rn_window *pool, const rn_window *convolution) {
    return pool->size == 2 && pool->stride == 2 && pool->dilation == 1 && pool->pad_before == 0 &&
           pool->input == convolution->output && 2 * pool->output <= pool->input;
}

/* Whether the greatest product of a channel gives its greatest result, as with a bias and a relu.
 */
static bool keeps_order(const rn_kernel_desc *product) {
    for (const rn_instr *i = product->code; i < product->code + product->code_length; i++) {
        bool rises = i->opcode == RN_EW_ADD || i->opcode == RN_EW_MAX || i->opcode == RN_EW_MIN;
        if (i->opcode == RN_EW_LOAD
                ? i->slot && product->views[i->slot].strides[0]
                : !rises && i->opcode != RN_EW_CONST && i->opcode != RN_EW_STORE)
            return false;
    }
    return true;
}

static rn_status take_in_convolution(rn_ir *ir, rn_step *pool) {
    const rn_buffer *between = pool->operands[0];
    if (pool->device != RN_CPU || between->readers > 1 || !may_fuse(pool, between))
        return RN_OK;
    rn_step *convolution = between->producer;
    rn_kernel_desc desc = convolution->desc;
    const rn_image_desc *windows = &pool->desc.image;
    if (desc.family != RN_CONV || desc.is_pooled || windows->average || !keeps_order(&desc) ||
        windows->batch != desc.image.batch || !halves(&windows->rows, &desc.image.rows) ||
        !halves(&windows->columns, &desc.image.columns))
        return RN_OK;
    desc.is_pooled = true;
    desc.image.rows.output = 2 * windows->rows.output;
    desc.image.columns.output = 2 * windows->columns.output;
    group g = {.walk.view_count = PRODUCT_INPUTS,
               .inputs = {convolution->operands[0], convolution->operands[1]},
               .first_loaded = PRODUCT_INPUTS};
    uint8_t product = 0;
    if (desc.code_length)
        product = add_instr(
            &g,
            (rn_instr){.opcode = RN_EW_LOAD, .dtype = (uint8_t)between->operand.dtype, .slot = 0});
    add_code(&g, convolution, desc.views, 0, product, true);
    bool done;
    return rewrite(ir, pool, convolution, &desc, &g, &done);
}

typedef rn_status fusion_rule(rn_ir *ir, rn_step *map, int input, bool *out_done);

static rn_status apply_rule(rn_ir *ir, rn_step *map, fusion_rule *rule) {
    for (int input = 0; map->desc.family == RN_MAP && input < map->desc.input_count;) {
        bool done = false;
        if (may_fuse(map, map->operands[input]))
            RN_TRY(rule(ir, map, input, &done));
        input = done ? 0 : input + 1;
    }
    return RN_OK;
}

rn_status rn_fuse_kernels(rn_ir *ir) {
    for (size_t i = 0; i < ir->steps.count; i++) {
        rn_step *step = ir->steps.items[i];
        if (!step->live || step->kind != RN_STEP_KERNEL)
            continue;
        if (step->desc.family == RN_POOL)
            RN_TRY(take_in_convolution(ir, step));
        if (step->desc.family != RN_MAP)
            continue;
        RN_TRY(tidy(ir, step));
        RN_TRY(apply_rule(ir, step, take_in_map));
        RN_TRY(apply_rule(ir, step, become_epilogue));
    }
    /* Each points straight at the step that runs it, however long the chain that led there. */
    for (size_t i = ir->steps.count; i-- > 0;) {
        rn_step **into = &ir->steps.items[i]->fused_into;
        if (*into && (*into)->fused_into)
            *into = (*into)->fused_into;
    }
    return RN_OK;
}
