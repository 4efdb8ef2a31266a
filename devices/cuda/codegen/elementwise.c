/* The code generator for fused elementwise ops: prints a program as CUDA, a line for each register.
 *
 * The tail of relu(x @ w + b) is the program LOAD, LOAD, ADD, CONST, MAX, STORE. It becomes:
 *
 *   const f32 r0 = in.r0;
 *   const f32 r1 = in.r1;
 *   const f32 r2 = cast<f32>(op_ADD(widen(r0), widen(r1)));
 *   const f32 r3 = from_bits<f32>(p.constants[3]);
 *   const f32 r4 = cast<f32>(op_MAX(widen(r2), widen(r3)));
 *   ((f32 *)b.at[2])[point] = r4;
 *
 * kernels/map.cu has the loop that calls this for each element. Shapes, strides and the constant 0
 * are arguments, so the same compiled kernel serves every size. */
#include "devices/cuda/codegen/codegen.h"

#include "ops/view.h"

/* A short program is limited by memory, so each thread loads several elements at once. A long one
 * is limited by arithmetic, and unrolling it would only make it slower to compile. */
enum { SHORT_PROGRAM = 24, SHORT_PROGRAM_ITEMS = 4 };

static const char *type_of(const rn_instr *instr) {
    return rn_cuda_type_name((rn_dtype)instr->dtype);
}

static void print_loads(rn_text *text, const rn_kernel_desc *desc) {
    rn_text_printf(text, "struct Loaded {\n");
    for (int i = 0; i < desc->code_length; i++)
        if (desc->code[i].opcode == RN_EW_LOAD)
            rn_text_printf(text, "    %s r%d;\n", type_of(&desc->code[i]), i);
    rn_text_printf(text,
                   "};\nDEVICE void load(const rn_buffers &b, const Index *at, Loaded &in) {\n");
    for (int i = 0; i < desc->code_length; i++) {
        const rn_instr *instr = &desc->code[i];
        if (instr->opcode == RN_EW_LOAD)
            rn_text_printf(text, "    in.r%d = ((const %s *)b.at[%d])[at[%d]];\n", i,
                           type_of(instr), instr->slot, instr->slot);
    }
    rn_text_printf(text, "}\n");
}

static void print_fault_check(rn_text *text, const rn_instr *instr) {
    rn_dtype dtype = (rn_dtype)instr->dtype;
    bool divides = instr->opcode == RN_EW_DIV || instr->opcode == RN_EW_MOD ||
                   instr->opcode == RN_EW_FLOOR_DIV || instr->opcode == RN_EW_FLOOR_MOD;
    if (divides && rn_dtype_in(dtype, RN_INTEGERS))
        rn_text_printf(text, "    if (r%d == 0) report(b, RN_CUDA_FAULT_DIVISION);\n",
                       instr->args[1]);
    if (instr->opcode == RN_EW_POW && rn_dtype_in(dtype, RN_SIGNED))
        rn_text_printf(text, "    if (r%d < 0) report(b, RN_CUDA_FAULT_POWER);\n", instr->args[1]);
}

/* Returns the expression for register `i`, before it is cast to its dtype. */
static rn_label expression(const rn_instr *instr, int i) {
    const uint8_t *args = instr->args;
    const rn_opcode_info *info = &rn_opcodes[instr->opcode];
    switch (instr->opcode) {
    case RN_EW_LOAD:
        return rn_label_printf("in.r%d", i);
    case RN_EW_CONST:
        return rn_label_printf("from_bits<%s>(p.constants[%d])", type_of(instr), i);
    case RN_EW_CAST:
        return rn_label_printf("r%d", args[0]);
    case RN_EW_SELECT:
        return rn_label_printf("widen(r%d) ? r%d : r%d", args[0], args[1], args[2]);
    default:
        break;
    }
    if (info->arity == 1)
        return rn_label_printf("op_%s(widen(r%d))", info->name, args[0]);
    return rn_label_printf("op_%s(widen(r%d), widen(r%d))", info->name, args[0], args[1]);
}

static void print_instr(rn_text *text, const rn_kernel_desc *desc, int i) {
    const rn_instr *instr = &desc->code[i];
    const char *type = type_of(instr);
    if (instr->opcode == RN_EW_STORE) {
        rn_text_printf(text, "    ((%s *)b.at[%d])[point] = r%d;\n", type,
                       desc->input_count + instr->slot, instr->args[0]);
        return;
    }
    /* A loaded bool is still cast, to become 0 or 1. */
    bool has_its_type = instr->opcode == RN_EW_CONST || instr->opcode == RN_EW_SELECT ||
                        (instr->opcode == RN_EW_LOAD && instr->dtype != RN_BOOL);
    rn_label value = expression(instr, i);
    print_fault_check(text, instr);
    if (has_its_type)
        rn_text_printf(text, "    const %s r%d = %s;\n", type, i, value.text);
    else
        rn_text_printf(text, "    const %s r%d = cast<%s>(%s);\n", type, i, type, value.text);
}

static void print_program(rn_text *text, const rn_kernel_desc *desc, int items) {
    rn_text_printf(text, "enum { INPUTS = %d, ITEMS = %d };\n", RN_MAX(desc->input_count, 1),
                   items);
    print_loads(text, desc);
    rn_text_printf(text, "DEVICE void compute(const rn_buffers &b, const rn_map_params &p, "
                         "const Loaded &in, Index point) {\n");
    for (int i = 0; i < desc->code_length; i++)
        print_instr(text, desc, i);
    rn_text_printf(text, "}\n");
}

static void fill_params(rn_map_params *params, const rn_kernel_desc *desc) {
    rn_shape shape = desc->map;
    rn_view views[RN_MAX_MAP_INPUTS] = {{0}};
    for (int i = 0; i < desc->input_count; i++)
        views[i] = desc->views[i];
    rn_views_simplify(&shape, views, desc->input_count);
    params->walk = rn_cuda_walk(&shape);
    for (int i = 0; i < desc->input_count; i++)
        params->views[i] = rn_cuda_strides(&views[i], shape.rank);
    for (int i = 0; i < desc->code_length; i++) {
        const rn_instr *instr = &desc->code[i];
        if (instr->opcode != RN_EW_CONST)
            continue;
        rn_dtype dtype = (rn_dtype)instr->dtype;
        rn_dtype widest = rn_dtype_in(dtype, RN_FLOATS) ? RN_F64 : RN_U64;
        rn_scalar_store(dtype, &params->constants[i], 0,
                        rn_scalar_cast(instr->constant, widest, dtype));
    }
}

rn_status rn_cuda_generate_map(rn_cuda_jit *jit, const rn_kernel_desc *desc) {
    if (rn_kernel_is_move(desc))
        return rn_cuda_generate_move(jit, desc);
    int items = desc->code_length <= SHORT_PROGRAM ? SHORT_PROGRAM_ITEMS : 1;
    print_program(&jit->source, desc, items);
    rn_cuda_emit(jit, rn_cuda_map_source);
    rn_map_params params = {0};
    fill_params(&params, desc);
    return rn_cuda_add_launch(jit, rn_cuda_launch_over("map_points", desc),
                              rn_cuda_tiles(params.walk.count, items * RN_CUDA_THREADS), &params,
                              sizeof params);
}
