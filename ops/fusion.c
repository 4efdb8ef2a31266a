/* Concatenating elementwise code, with local value numbering so that nothing is computed twice. */
#include "ops/fusion.h"

#include <string.h>

enum { NO_INPUT = -1 };

/* One kernel's code, on its way into the result. */
typedef struct source {
    const rn_fusee *kernel;
    const rn_view *views;       /* of its inputs, over the shape that the result walks */
    const void *const *scalars; /* may be NULL */
    int replaced;               /* the input that is now in a register, or NO_INPUT */
    uint8_t replacement;
} source;

static bool is_product(const rn_kernel_desc *desc) {
    return rn_family_is_product(desc->family);
}

static void begin(rn_fusion *f, const rn_kernel_desc *like, rn_shape shape) {
    f->desc = *like;
    f->desc.code_length = 0;
    f->reads.shape = shape;
    f->reads.view_count = 0;
    f->first_loaded = 0;
    f->is_too_large = false;
}

/* Gives the register, which is an earlier one if that holds the same value. */
static uint8_t add_instr(rn_fusion *f, rn_instr instr) {
    for (int i = 0; i < f->desc.code_length; i++)
        if (!memcmp(&f->code[i], &instr, offsetof(rn_instr, constant)) &&
            f->code[i].constant.u == instr.constant.u)
            return (uint8_t)i;
    f->is_too_large |= f->desc.code_length == RN_MAX_CODE;
    if (!f->is_too_large)
        f->code[f->desc.code_length++] = instr;
    return (uint8_t)(f->desc.code_length - 1);
}

/* Gives the input's slot, which is an earlier one if that reads the same array in the same way. */
static uint8_t add_input(rn_fusion *f, const rn_fusee *kernel, int input, const rn_view *view) {
    int slot = RN_MIN(f->first_loaded, f->reads.view_count);
    while (slot < f->reads.view_count && (f->ids[slot] != kernel->ids[input] ||
                                          memcmp(&f->reads.views[slot], view, sizeof *view) != 0))
        slot++;
    f->is_too_large |= slot == RN_MAX_MAP_INPUTS;
    if (!f->is_too_large && slot == f->reads.view_count) {
        f->ids[slot] = kernel->ids[input];
        f->operands[slot] = kernel->desc->operands[input];
        f->reads.views[f->reads.view_count++] = *view;
    }
    return (uint8_t)slot;
}

static uint8_t add_load(rn_fusion *f, const source *s, int input) {
    if (input == s->replaced)
        return s->replacement;
    rn_dtype dtype = s->kernel->desc->operands[input].dtype;
    rn_instr instr = {.opcode = RN_EW_LOAD, .dtype = (uint8_t)dtype};
    if (s->scalars && s->scalars[input]) {
        instr.opcode = RN_EW_CONST;
        instr.constant = rn_scalar_load(dtype, s->scalars[input], 0);
    } else {
        instr.slot = add_input(f, s->kernel, input, &s->views[input]);
    }
    return add_instr(f, instr);
}

/* Unless the code is the last, it stores nothing, and this gives the register that it would have.
 */
static uint8_t add_code(rn_fusion *f, const source *s, bool is_last) {
    const rn_kernel_desc *desc = s->kernel->desc;
    uint8_t registers[RN_MAX_CODE] = {0};
    for (int i = 0; i < desc->code_length; i++) {
        rn_instr instr = desc->code[i];
        for (int j = 0; j < rn_opcodes[instr.opcode].arity; j++)
            instr.args[j] = registers[instr.args[j]];
        if (instr.opcode == RN_EW_STORE && !is_last)
            return instr.args[0];
        registers[i] =
            instr.opcode == RN_EW_LOAD ? add_load(f, s, instr.slot) : add_instr(f, instr);
    }
    return s->replacement; /* a kernel that has no epilogue yet gives just its core's result */
}

/* The outputs are those of `last`. */
static void point_at_arrays(rn_fusion *f, const rn_kernel_desc *last) {
    rn_kernel_desc *desc = &f->desc;
    desc->input_count = f->reads.view_count;
    for (int i = 0; i < desc->output_count; i++)
        f->operands[desc->input_count + i] = last->operands[last->input_count + i];
    desc->operands = f->operands;
    desc->views = f->reads.views;
    desc->code = f->code;
}

static bool finish(rn_fusion *f, const rn_kernel_desc *last) {
    rn_kernel_desc *desc = &f->desc;
    point_at_arrays(f, last);
    if (!is_product(desc)) {
        rn_views_simplify(&f->reads.shape, f->reads.views, f->reads.view_count);
        *(desc->family == RN_MAP ? &desc->map : &desc->epilogue_shape) = f->reads.shape;
    }
    return !f->is_too_large;
}

bool rn_fuse_scalars(const rn_fusee *map, const void *const *scalars, rn_fusion *out) {
    begin(out, map->desc, map->desc->map);
    add_code(out, &(source){map, map->desc->views, scalars, NO_INPUT, 0}, true);
    return finish(out, map->desc);
}

bool rn_fuse_maps(const rn_fusee *producer, const rn_fusee *consumer, int input, rn_fusion *out) {
    rn_view_set outer = rn_view_set_of_map(consumer->desc);
    rn_view_set inner = rn_view_set_of_map(producer->desc);
    if (!rn_view_set_compose(&outer, input, &inner))
        return false;
    begin(out, consumer->desc, outer.shape);
    uint8_t result = add_code(out, &(source){producer, inner.views, NULL, NO_INPUT, 0}, false);
    add_code(out, &(source){consumer, outer.views, NULL, input, result}, true);
    return finish(out, consumer->desc);
}

/* ---- Epilogues ---- */

static bool has_axis(rn_family family) {
    return family == RN_REDUCE || family == RN_ARG_REDUCE || family == RN_SCAN ||
           family == RN_NORMALIZE;
}

bool rn_family_takes_prologue(rn_family family) {
    return has_axis(family) || family == RN_CONV || family == RN_POOL || family == RN_RESAMPLE;
}

bool rn_family_takes_epilogue(rn_family family) {
    return rn_family_takes_prologue(family) || rn_family_is_product(family) ||
           family == RN_POOL_GRAD || family == RN_RANDOM;
}

/* Puts the views of the epilogue so far, and those of the map that reads it, over one shape. */
static bool align_views(const rn_kernel_desc *kernel, int input, rn_view_set *so_far,
                        rn_view_set *added) {
    *so_far = (rn_view_set){.shape = {1, {rn_core_result(kernel).count}},
                            .view_count = kernel->input_count};
    if (kernel->code_length || is_product(kernel))
        so_far->shape = rn_kernel_code(kernel).shape;
    for (int i = rn_core_input_count(kernel); i < kernel->input_count; i++)
        so_far->views[i] = kernel->views[i];
    if (!is_product(kernel))
        return rn_view_set_compose(added, input, so_far);
    for (int i = 0; i < added->view_count; i++) {
        rn_view view = added->views[i];
        if (!rn_view_reshape(&view, &added->shape, &so_far->shape, &added->views[i]))
            return false;
    }
    return true;
}

bool rn_fuse_epilogue(const rn_fusee *kernel, const rn_fusee *map, int input, rn_fusion *out) {
    const rn_kernel_desc *desc = map->desc;
    rn_operand between = desc->operands[input];
    rn_operand result = desc->operands[desc->input_count];
    bool keeps_dtype =
        is_product(kernel->desc) && !rn_family_is_integer_product(kernel->desc->family);
    bool suits = keeps_dtype ? result.dtype == between.dtype : !rn_kernel_can_fault(desc);
    if (kernel->desc->prologue.length || !suits || desc->output_count > 1 ||
        result.count != between.count || !rn_view_is_dense(&desc->views[input], &desc->map))
        return false;
    rn_view_set so_far;
    rn_view_set added = rn_view_set_of_map(desc);
    if (!align_views(kernel->desc, input, &so_far, &added))
        return false;
    begin(out, kernel->desc, so_far.shape);
    out->first_loaded = rn_core_input_count(kernel->desc);
    for (int i = 0; i < kernel->desc->input_count; i++)
        add_input(out, kernel, i, &so_far.views[i]);
    for (int i = 0; i < desc->input_count; i++)
        if (i != input)
            add_input(out, map, i, &added.views[i]);
    rn_dtype dtype = rn_core_result(kernel->desc).dtype;
    uint8_t value = add_instr(out, (rn_instr){.opcode = RN_EW_LOAD, .dtype = (uint8_t)dtype});
    value = add_code(out, &(source){kernel, so_far.views, NULL, 0, value}, false);
    add_code(out, &(source){map, added.views, NULL, input, value}, true);
    return finish(out, desc);
}

/* ---- Prologues ---- */

/* Fuses the map with the kernel's prologue so far, as if that were a map too. */
static bool extend_prologue(const rn_fusee *map, const rn_fusee *kernel, int input, bool keeps,
                            rn_fusion *out) {
    const rn_kernel_desc *desc = kernel->desc;
    uint8_t dtype = (uint8_t)desc->operands[input].dtype;
    rn_code code = rn_move_code((rn_dtype)dtype, (rn_shape){1, {desc->operands[0].count}});
    rn_view_set outer = {.views = {{.strides = {1}}}, .view_count = desc->input_count};
    if (desc->prologue.length)
        code = desc->prologue;
    outer.shape = code.shape;
    for (int i = 0; i < desc->input_count; i++)
        if (rn_prologue_reads(desc, i))
            outer.views[i] = desc->views[i];
    bool reads_each_once = rn_view_is_dense(&outer.views[input], &outer.shape) &&
                           rn_shape_count(&outer.shape) == desc->operands[input].count;
    rn_view_set inner = rn_view_set_of_map(map->desc);
    if (!reads_each_once || !rn_view_set_compose(&outer, input, &inner))
        return false;
    rn_kernel_desc as_map = {
        .operands = desc->operands, .code_length = code.length, .code = code.instrs};
    rn_fusee so_far = *kernel;
    so_far.desc = &as_map;
    begin(out, &as_map, outer.shape);
    uint8_t result = add_code(out, &(source){map, inner.views, NULL, NO_INPUT, 0}, false);
    add_code(out, &(source){&so_far, outer.views, NULL, input, result}, true);
    if (keeps)
        add_instr(out,
                  (rn_instr){.opcode = RN_EW_STORE, .dtype = dtype, .args = {result}, .slot = 1});
    return finish(out, &as_map) && out->desc.input_count > 0;
}

/* Gives the result one more input, which is never merged with an earlier one. */
static uint8_t append_input(rn_fusion *f, const rn_fusee *from, int input, rn_view view) {
    f->first_loaded = RN_MAX_MAP_INPUTS;
    return add_input(f, from, input, &view);
}

/* Copies code, giving each input from `first_moved` on the next free slot. */
static void adopt_code(rn_fusion *f, const rn_fusee *from, int first_moved, rn_instr *to) {
    const rn_kernel_desc *desc = from->desc;
    for (int i = 0; i < desc->code_length; i++) {
        to[i] = desc->code[i];
        if (to[i].opcode == RN_EW_LOAD && to[i].slot >= first_moved)
            to[i].slot = append_input(f, from, to[i].slot, desc->views[to[i].slot]);
    }
}

bool rn_fuse_prologue(const rn_fusee *map, const rn_fusee *kernel, int input, bool keeps,
                      rn_fusion *out) {
    const rn_kernel_desc *desc = kernel->desc;
    bool may_keep = has_axis(desc->family) && desc->output_count == 1;
    bool feeds_core = desc->prologue.length ? rn_prologue_reads(desc, input) : input == 0;
    if ((keeps && !may_keep) || !feeds_core || rn_kernel_can_fault(map->desc))
        return false;
    rn_fusion before;
    if (!extend_prologue(map, kernel, input, keeps, &before))
        return false;
    rn_fusee prologue = {.desc = &before.desc};
    memcpy(prologue.ids, before.ids, sizeof prologue.ids);

    begin(out, desc, before.desc.map);
    append_input(out, &prologue, 0, before.desc.views[0]);
    for (int i = 1; i < rn_core_input_count(desc); i++)
        append_input(out, kernel, i, (rn_view){0});
    adopt_code(out, kernel, rn_core_input_count(desc), out->code);
    adopt_code(out, &prologue, 1, out->prologue);
    out->desc.code_length = desc->code_length;
    out->desc.prologue = (rn_code){out->prologue, before.desc.code_length, before.desc.map};
    out->desc.constant_inputs &= ~1U;
    point_at_arrays(out, desc);
    if (keeps)
        out->operands[out->desc.input_count + out->desc.output_count++] = desc->operands[input];
    return !out->is_too_large;
}
