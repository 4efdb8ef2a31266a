/* Keeps quantised data narrow. What only selects or moves elements works on the integers, and a
 * dequantising that meets its own quantising cancels it. These rules change no result:
 *
 *     max_pool(dequantize(x))       becomes  dequantize(max_pool(x))
 *     gather(dequantize(table), i)  becomes  dequantize(gather(table, i))
 *     quantize(concat(a, b))        becomes  concat(quantize(a), quantize(b))
 *     quantize(dequantize(x))       becomes  x */
#include "runtime/compiler/passes/rewrite/quantized.h"

#include <math.h>

/* ---- Finding ---- */

/* The map that computes a buffer, either on the step's device or from constants while planning; or
 * NULL. */
static const rn_step *map_behind(const rn_rewriter *r, const rn_buffer *buffer) {
    const rn_step *map = buffer->producer;
    if (!buffer->is_constant)
        return rn_producer_nearby(r, buffer, RN_MAP);
    if (!map || map->desc.family != RN_MAP)
        return NULL;
    /* A broadcast is no constant, and has died if only folded steps read it. */
    for (int i = 0; i < map->desc.input_count; i++)
        if (!map->operands[i]->is_constant)
            return NULL;
    return map;
}

bool rn_read_dequantizing(const rn_step *map, rn_view_set walk, rn_quantized *out) {
    if (!map || !rn_kernel_converts(&map->desc, RN_DEQUANTIZE))
        return false;
    for (int i = 0; i < RN_CONVERSION_INPUTS; i++)
        out->inputs[i] = map->operands[i];
    out->map = map;
    out->walk = rn_view_set_of_map(&map->desc);
    return rn_view_set_compose(&walk, 0, &out->walk);
}

bool rn_find_quantized(const rn_rewriter *r, const rn_buffer *buffer, rn_view_set walk,
                       rn_quantized *out) {
    const rn_step *map = buffer->operand.dtype == RN_F32 ? map_behind(r, buffer) : NULL;
    while (map && rn_kernel_is_move(&map->desc))
        map = rn_compose_with_move(map, &walk, 0) ? map_behind(r, map->operands[0]) : NULL;
    return rn_read_dequantizing(map, walk, out);
}

bool rn_find_all_quantized(const rn_rewriter *r, const rn_buffer *buffer, rn_quantized *out) {
    const rn_view_set in_order = {{1, {buffer->operand.count}}, {{.strides = {1}}}, 1};
    return rn_find_quantized(r, buffer, in_order, out);
}

rn_buffer *rn_quantized_part(rn_rewriter *r, const rn_quantized *q, int input) {
    return rn_make_dense(r, q->inputs[input], &q->walk, input);
}

bool rn_quantized_keep_inner(rn_quantized *q, int64_t count) {
    rn_view_set *walk = &q->walk;
    for (int axis = 0; axis < walk->shape.rank && rn_shape_count(&walk->shape) > count; axis++) {
        if (walk->views[RN_SCALE].strides[axis] || walk->views[RN_ZERO_POINT].strides[axis])
            return false;
        walk->shape.dims[axis] = 1;
    }
    return rn_shape_count(&walk->shape) == count;
}

/* ---- Pools, concatenations and pairs that cancel ---- */

bool rn_find_affine(rn_rewriter *r, rn_buffer *const *inputs, rn_affine *out) {
    return inputs[RN_SCALE]->operand.dtype == RN_F32 && inputs[RN_SCALE]->operand.count == 1 &&
           inputs[RN_ZERO_POINT]->operand.count == 1 &&
           rn_known_number(r, inputs[RN_SCALE], &out->scale) &&
           rn_known_number(r, inputs[RN_ZERO_POINT], &out->zero) && out->scale > 1e-30 &&
           out->scale < 1e30 && fabs(out->zero) <= UINT16_MAX;
}

/* Applies a conversion that has one scale and zero point to all of another buffer. */
static rn_buffer *convert_alike(rn_rewriter *r, const rn_step *conversion, rn_buffer *buffer) {
    if (!buffer)
        return NULL;
    rn_kernel_desc desc = conversion->desc;
    desc.map = (rn_shape){1, {buffer->operand.count}};
    desc.views = (const rn_view[RN_CONVERSION_INPUTS]){{.strides = {1}}};
    rn_buffer *inputs[] = {buffer, conversion->operands[RN_SCALE],
                           conversion->operands[RN_ZERO_POINT]};
    return rn_add_kernel(
        r, &desc, inputs,
        (rn_operand){rn_step_output(conversion)->operand.dtype, buffer->operand.count});
}

bool rn_pool_integers(rn_rewriter *r) {
    const rn_step *step = r->step;
    rn_quantized q;
    rn_affine found;
    if (step->desc.image.average || !rn_find_all_quantized(r, step->operands[0], &q) ||
        !rn_find_affine(r, q.inputs, &found))
        return false;
    rn_buffer *images = rn_quantized_part(r, &q, RN_CONVERTED);
    rn_operand maxima = {q.inputs[RN_CONVERTED]->operand.dtype,
                         rn_step_output(step)->operand.count};
    return rn_replace_step(r,
                           convert_alike(r, q.map, rn_add_kernel(r, &step->desc, &images, maxima)));
}

/* Whether the step, which quantises by `own`, would give back the integers behind that buffer. */
static bool cancels(rn_rewriter *r, const rn_quantized *q, rn_affine own) {
    rn_affine found;
    return q->inputs[RN_CONVERTED]->operand.dtype == rn_step_output(r->step)->operand.dtype &&
           rn_find_affine(r, q->inputs, &found) && found.scale == own.scale &&
           found.zero == own.zero;
}

static rn_buffer *assemble_integers(rn_rewriter *r, const rn_step *assembly, rn_affine own) {
    rn_buffer **inputs = RN_NEW(&r->ir->arena, rn_buffer *, assembly->desc.input_count);
    if (!inputs)
        r->status = RN_OUT_OF_MEMORY;
    for (int i = 0; inputs && i < assembly->desc.input_count; i++) {
        rn_quantized q;
        bool is_ready = rn_find_all_quantized(r, assembly->operands[i], &q) && cancels(r, &q, own);
        inputs[i] = is_ready ? rn_quantized_part(r, &q, RN_CONVERTED)
                             : convert_alike(r, r->step, assembly->operands[i]);
    }
    rn_operand result = {rn_step_output(r->step)->operand.dtype,
                         rn_step_output(assembly)->operand.count};
    return rn_add_kernel(r, &assembly->desc, inputs, result);
}

bool rn_quantize_early(rn_rewriter *r) {
    const rn_kernel_desc *desc = &r->step->desc;
    rn_buffer *floats = r->step->operands[RN_CONVERTED];
    rn_affine own;
    if (!rn_kernel_converts(desc, RN_QUANTIZE) || !rn_find_affine(r, r->step->operands, &own))
        return false;
    const rn_step *assembly = rn_producer_nearby(r, floats, RN_ASSEMBLE);
    if (assembly && floats->readers == 1)
        return rn_replace_step(r, rn_add_move(r, assemble_integers(r, assembly, own), desc->map,
                                              desc->views[RN_CONVERTED]));
    rn_quantized q;
    const rn_view_set walk = {desc->map, {desc->views[RN_CONVERTED]}, 1};
    return rn_find_quantized(r, floats, walk, &q) && cancels(r, &q, own) &&
           rn_replace_step(
               r, rn_add_move(r, q.inputs[RN_CONVERTED], q.walk.shape, q.walk.views[RN_CONVERTED]));
}

/* ---- Gathering from a narrow table ---- */

/* Below this, a folded table costs less than the kernels that would widen its rows in each run. */
enum { SMALLEST_NARROW_TABLE = 16 << 10 };

static bool widens(const rn_step *map) {
    const rn_buffer *source = map->operands[0];
    bool is_cast = rn_kernel_lone_opcode(&map->desc) == RN_EW_CAST;
    if (rn_step_output(map)->is_constant &&
        rn_buffer_bytes(rn_step_output(map)) < SMALLEST_NARROW_TABLE)
        return false;
    return rn_kernel_converts(&map->desc, RN_DEQUANTIZE) ||
           rn_kernel_converts(&map->desc, RN_UNPACK_INT4) ||
           (is_cast && source->is_constant &&
            rn_buffer_bytes(source) < rn_buffer_bytes(rn_step_output(map)));
}

/* Sees one input of a map as a table of its own, whose rows lie along that axis of the walk, and
 * changes its view to read the gathered rows. */
static bool find_rows(rn_view_set *walk, int input, int axis, int64_t size, rn_gather_desc *g) {
    rn_view *view = &walk->views[input];
    g->inner = view->strides[axis];
    int64_t slab = g->lengths[0] * g->inner, reach = view->offset;
    if (slab <= 0 || size % slab)
        return false;
    g->outer = size / slab;
    for (int i = 0; i < walk->shape.rank; i++) {
        if (view->strides[i] < 0)
            return false;
        if (view->strides[i] % slab == 0)
            view->strides[i] = view->strides[i] / slab * g->count * g->inner;
        else if (i != axis)
            reach += view->strides[i] * (walk->shape.dims[i] - 1);
    }
    return reach < g->inner;
}

static rn_buffer *gather_widened(rn_rewriter *r, const rn_buffer *table, rn_gather_desc g);

static rn_buffer *gather_rows(rn_rewriter *r, rn_buffer *table, rn_gather_desc g) {
    rn_buffer *rows = gather_widened(r, table, g);
    return rows ? rows : rn_add_gather(r, g, table, r->step->operands[1]);
}

/* Gathers from the inputs of the map that widens the table, and then runs that map. NULL if there
 * is no such map, or if its rows are not those of its inputs. */
static rn_buffer *gather_widened(rn_rewriter *r, const rn_buffer *table, rn_gather_desc g) {
    const rn_step *map = map_behind(r, table);
    if (!map || !map->desc.input_count || !widens(map) || g.lengths[0] == 1)
        return NULL;
    rn_shape shape = {3, {g.outer, g.lengths[0], g.inner}};
    rn_view_set rows = {shape, {rn_view_dense(&shape)}, 1}, walk = rn_view_set_of_map(&map->desc);
    if (!rn_view_set_compose(&rows, 0, &walk))
        return NULL;
    int axis = 0;
    while (rows.views[0].strides[axis] > g.inner)
        axis++;
    if (walk.shape.dims[axis] != g.lengths[0] || !walk.views[0].strides[axis])
        return NULL;
    rn_buffer *inputs[RN_CONVERSION_INPUTS];
    for (int i = 0; i < walk.view_count; i++) {
        rn_gather_desc own = g;
        inputs[i] = map->operands[i];
        if (!walk.views[i].strides[axis])
            continue;
        if (!find_rows(&walk, i, axis, inputs[i]->operand.count, &own))
            return NULL;
        inputs[i] = gather_rows(r, inputs[i], own);
    }
    walk.shape.dims[axis] = g.count;
    rn_kernel_desc desc = map->desc;
    desc.map = walk.shape;
    desc.views = walk.views;
    return rn_add_kernel(r, &desc, inputs,
                         (rn_operand){table->operand.dtype, rn_shape_count(&walk.shape)});
}

bool rn_gather_before_widening(rn_rewriter *r) {
    const rn_gather_desc *g = &r->step->desc.gather;
    const rn_buffer *table = r->step->operands[0];
    return g->batch == 1 && g->depth == 1 &&
           table->operand.dtype == rn_step_output(r->step)->operand.dtype &&
           rn_replace_step(r, gather_widened(r, table, *g));
}
