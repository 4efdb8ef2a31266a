/* Builds fused cases by means of ops/fusion.h. */
#include "tests/cuda/fused_case.h"

#include <string.h>

#include "ops/fusion.h"
#include "tests/support/check.h"

void case_axis(kernel_case *c, rn_family family, rn_dtype dtype, rn_axis_desc axis) {
    int64_t rows = axis.outer * axis.inner;
    bool keeps_length = family == RN_SCAN || family == RN_NORMALIZE;
    case_begin(c, family, 1);
    c->desc.axis = axis;
    c->is_aligned = true;
    case_add_input(c, dtype, rows * axis.length, VALUES_COARSE);
    case_add_output(c, family == RN_ARG_REDUCE ? RN_I64 : dtype,
                    keeps_length ? rows * axis.length : rows);
    /* As for the seeded cases. */
    if (family == RN_NORMALIZE) {
        c->ulps = 16;
        c->magnitude = axis.normalization != RN_SOFTMAX;
    }
}

rn_image_desc square_windows(int64_t batch, int64_t side, int64_t channels, int64_t size,
                             int64_t stride) {
    int64_t output = (side - 1) / stride + 1;
    int64_t padding = RN_MAX((output - 1) * stride + size - side, 0);
    rn_window window = {side, output, size, stride, 1, padding / 2};
    return (rn_image_desc){batch, channels, channels, channels, window, window, false};
}

void case_windows(kernel_case *c, rn_family family, rn_dtype dtype, rn_image_desc image) {
    case_begin(c, family, 1);
    c->desc.image = image;
    c->is_aligned = true;
    if (family == RN_POOL_GRAD) {
        case_add_pool_grad(c, dtype, VALUES_GAPPED);
        return;
    }
    case_add_input(c, dtype, image.batch * image.rows.input * image.columns.input * image.channels,
                   family == RN_POOL && !image.average ? VALUES_GAPPED : VALUES_COARSE);
    if (family == RN_CONV)
        case_add_input(c, dtype, image.rows.size * image.columns.size * image.out_channels,
                       VALUES_COARSE);
    case_add_output(c, dtype,
                    image.batch * image.rows.output * image.columns.output * image.out_channels);
    c->ulps = image.average; /* for the division */
}

/* ---- Fusing ---- */

typedef struct binary_map {
    rn_kernel_desc desc;
    rn_operand operands[3];
    rn_instr code[4];
    rn_view views[2];
} binary_map;

static void describe_map(binary_map *m, rn_opcode opcode, rn_operand value, int64_t period) {
    uint8_t dtype = (uint8_t)value.dtype;
    *m = (binary_map){.desc = {.family = RN_MAP,
                               .input_count = 2,
                               .output_count = 1,
                               .operands = m->operands,
                               .code_length = RN_COUNT(m->code),
                               .code = m->code,
                               .views = m->views,
                               .map = {2, {value.count / period, period}}},
                      .operands = {value, {value.dtype, period}, value},
                      .code = {{.opcode = RN_EW_LOAD, .dtype = dtype},
                               {.opcode = RN_EW_LOAD, .dtype = dtype, .slot = 1},
                               {.opcode = (uint8_t)opcode, .dtype = dtype, .args = {0, 1}},
                               {.opcode = RN_EW_STORE, .dtype = dtype, .args = {2}}},
                      .views = {{.strides = {period, 1}}, {.strides = {0, 1}}}};
}

/* An input's id is its number in the case, and the map's new input comes after those. */
static void fuse(kernel_case *c, rn_opcode opcode, int64_t period, bool is_before, bool keeps) {
    int count = c->desc.input_count;
    binary_map m;
    describe_map(&m, opcode, c->operands[is_before ? 0 : count], period);
    rn_fusee kernel = {.desc = &c->desc};
    for (int i = 0; i < count; i++)
        kernel.ids[i] = i;
    rn_fusee map = {&m.desc, {is_before ? 0 : -1, count}};
    rn_fusion fusion;
    require(is_before ? rn_fuse_prologue(&map, &kernel, 0, keeps, &fusion)
                      : rn_fuse_epilogue(&kernel, &map, 0, &fusion));

    c->desc.output_count = 0;
    case_add_input(c, m.operands[1].dtype, period, VALUES_COARSE);
    void *inputs[RN_MAX_MAP_INPUTS];
    memcpy(inputs, c->inputs, sizeof inputs);
    for (int i = 0; i <= count; i++)
        c->inputs[i] = inputs[fusion.ids[i]];
    memcpy(c->operands, fusion.operands, sizeof c->operands);
    memcpy(c->views, fusion.reads.views, sizeof c->views);
    memcpy(c->code, fusion.code, sizeof c->code);
    memcpy(c->prologue, fusion.prologue, sizeof c->prologue);
    c->desc = fusion.desc;
    c->desc.operands = c->operands;
    c->desc.views = c->views;
    c->desc.code = c->code;
    c->desc.prologue.instrs = c->prologue;
}

void case_fuse_after(kernel_case *c, rn_opcode opcode, int64_t period) {
    fuse(c, opcode, period, false, false);
}

void case_fuse_before(kernel_case *c, rn_opcode opcode, int64_t period, bool keeps) {
    fuse(c, opcode, period, true, keeps);
}
