/* Concatenating elementwise code, with local value numbering so that nothing is computed twice. */
#include "ops/fusion.h"

#include <string.h>

enum { FACTORS = 2, NO_INPUT = -1 };

/* One kernel's code, on its way into the result. */
typedef struct source {
    const rn_fusee *kernel;
    const rn_view *views;       /* of its inputs, over the shape that the result walks */
    const void *const *scalars; /* may be NULL */
    int replaced;               /* the input that is now in a register, or NO_INPUT */
    uint8_t replacement;
} source;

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
    return s->replacement; /* a product that has no epilogue yet gives just the product */
}

static bool finish(rn_fusion *f, const rn_kernel_desc *last) {
    rn_kernel_desc *desc = &f->desc;
    desc->input_count = f->reads.view_count;
    for (int i = 0; i < desc->output_count; i++)
        f->operands[desc->input_count + i] = last->operands[last->input_count + i];
    if (desc->family == RN_MAP) {
        rn_views_simplify(&f->reads.shape, f->reads.views, f->reads.view_count);
        desc->map = f->reads.shape;
    }
    desc->operands = f->operands;
    desc->views = f->reads.views;
    desc->code = f->code;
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

bool rn_fuse_epilogue(const rn_fusee *product, const rn_fusee *map, int input, rn_fusion *out) {
    const rn_kernel_desc *desc = map->desc;
    rn_operand between = desc->operands[input];
    rn_operand result = desc->operands[desc->input_count];
    if (desc->output_count > 1 || result.dtype != between.dtype || result.count != between.count ||
        !rn_view_is_dense(&desc->views[input], &desc->map))
        return false;
    begin(out, product->desc, rn_product_rows(product->desc));
    rn_view views[RN_MAX_MAP_INPUTS];
    for (int i = 0; i < desc->input_count; i++)
        if (!rn_view_reshape(&desc->views[i], &desc->map, &out->reads.shape, &views[i]))
            return false;
    out->first_loaded = FACTORS;
    for (int i = 0; i < product->desc->input_count; i++)
        add_input(out, product, i, i < FACTORS ? &(rn_view){0} : &product->desc->views[i]);
    for (int i = 0; i < desc->input_count; i++)
        if (i != input)
            add_input(out, map, i, &views[i]);
    uint8_t so_far =
        add_instr(out, (rn_instr){.opcode = RN_EW_LOAD, .dtype = (uint8_t)result.dtype});
    so_far = add_code(out, &(source){product, product->desc->views, NULL, 0, so_far}, false);
    add_code(out, &(source){map, views, NULL, input, so_far}, true);
    return finish(out, desc);
}
