/* Queries on kernel descriptors: their copies, their simplified forms, their parts and their
 * faults. */
#include "ops/kernel.h"

#include "ops/view.h"

#define AS_INFO(name, arity, dtypes) {#name, arity, dtypes},
const rn_opcode_info rn_opcodes[RN_OPCODE_COUNT] = {RN_OPCODES(AS_INFO)};

bool rn_family_is_product(rn_family family) {
    return family == RN_MATMUL || family == RN_CONV || family == RN_NARROW_MATMUL ||
           rn_family_is_integer_product(family);
}

static int narrow_input_count(const rn_narrow_desc *narrow) {
    return RN_NARROW_SCALES + (narrow->block_size > 0) + narrow->has_zero_points;
}

rn_kernel_desc rn_narrow_product(int64_t m, int64_t n, int64_t k, rn_narrow_desc narrow) {
    rn_kernel_desc desc = {
        .family = RN_NARROW_MATMUL, .input_count = narrow_input_count(&narrow), .output_count = 1};
    desc.matmul = (rn_matmul_desc){
        .m = m, .n = n, .k = k, .a = {.leading = k}, .b = {.leading = k, .transposed = true}};
    desc.narrow = narrow;
    return desc;
}

bool rn_narrow_weights_are_constant(const rn_kernel_desc *desc) {
    uint32_t wanted = (1U << narrow_input_count(&desc->narrow)) - (1U << RN_NARROW_WEIGHTS);
    return (desc->constant_inputs & wanted) == wanted;
}

rn_status rn_kernel_keep(rn_kernel_desc *desc, rn_arena *arena) {
    size_t operand_count = (size_t)desc->input_count + (size_t)desc->output_count;
    bool has_views = desc->code_length || desc->prologue.length || desc->family == RN_ATTENTION;
    size_t view_count = has_views ? (size_t)desc->input_count : 0;
    desc->operands = rn_arena_copy(arena, desc->operands, operand_count, sizeof(rn_operand));
    desc->code = rn_arena_copy(arena, desc->code, (size_t)desc->code_length, sizeof(rn_instr));
    desc->views = rn_arena_copy(arena, desc->views, view_count, sizeof(rn_view));
    desc->pieces = rn_arena_copy(arena, desc->pieces, (size_t)desc->piece_count, sizeof(rn_piece));
    if (desc->family == RN_CUSTOM) {
        rn_custom_desc *custom = &desc->custom;
        size_t count = (size_t)custom->argument_count + (size_t)custom->result_count;
        custom->types = rn_arena_copy(arena, custom->types, count, sizeof(rn_type));
        if (!custom->types)
            return RN_OUT_OF_MEMORY;
    }
    rn_code *prologue = &desc->prologue;
    if (prologue->length) {
        prologue->instrs =
            rn_arena_copy(arena, prologue->instrs, (size_t)prologue->length, sizeof(rn_instr));
        if (!prologue->instrs)
            return RN_OUT_OF_MEMORY;
    }
    return desc->operands && desc->code && desc->views && desc->pieces ? RN_OK : RN_OUT_OF_MEMORY;
}

void rn_kernel_simplify(rn_kernel_desc *desc) {
    if (desc->family == RN_MAP)
        rn_views_simplify(&desc->map, (rn_view *)desc->views, desc->input_count);
    for (int i = 0; i < desc->piece_count; i++) {
        rn_piece *piece = (rn_piece *)&desc->pieces[i];
        rn_view views[] = {piece->from, piece->to};
        rn_views_simplify(&piece->shape, views, 2);
        piece->from = views[0];
        piece->to = views[1];
    }
}

uint32_t rn_kernel_host_inputs(const rn_kernel_desc *desc) {
    return desc->family == RN_RANDOM;
}

bool rn_kernel_is_move(const rn_kernel_desc *desc) {
    return desc->family == RN_MAP && desc->code_length == 2 && desc->code[0].opcode == RN_EW_LOAD;
}

rn_opcode rn_kernel_lone_opcode(const rn_kernel_desc *desc) {
    int arity = desc->input_count;
    if (desc->family != RN_MAP || desc->code_length != arity + 2)
        return RN_EW_LOAD;
    const rn_instr *instr = &desc->code[arity];
    bool is_lone = rn_opcodes[instr->opcode].arity == arity && instr[1].args[0] == arity;
    for (int i = 0; is_lone && i < arity; i++)
        is_lone = desc->code[i].opcode == RN_EW_LOAD && desc->code[instr->args[i]].slot == i;
    return is_lone ? (rn_opcode)instr->opcode : RN_EW_LOAD;
}

rn_shape rn_product_rows(const rn_kernel_desc *desc) {
    int64_t columns =
        rn_family_has_windows(desc->family) ? desc->image.out_channels : desc->matmul.n;
    return (rn_shape){2, {desc->operands[desc->input_count].count / columns, columns}};
}

rn_code rn_kernel_code(const rn_kernel_desc *desc) {
    rn_code code = {desc->code, desc->code_length, desc->epilogue_shape};
    if (desc->family == RN_MAP)
        code.shape = desc->map;
    else if (rn_family_is_product(desc->family))
        code.shape = rn_product_rows(desc);
    return code;
}

static const rn_instr *find_access(const rn_instr *instrs, int length, rn_opcode opcode, int slot) {
    for (int i = 0; i < length; i++)
        if (instrs[i].opcode == opcode && instrs[i].slot == slot)
            return &instrs[i];
    return NULL;
}

rn_operand rn_core_input(const rn_kernel_desc *desc) {
    const rn_code *prologue = &desc->prologue;
    const rn_instr *store = find_access(prologue->instrs, prologue->length, RN_EW_STORE, 0);
    if (!store)
        return desc->operands[0];
    return (rn_operand){(rn_dtype)store->dtype, rn_shape_count(&prologue->shape)};
}

rn_operand rn_core_result(const rn_kernel_desc *desc) {
    rn_operand result = desc->operands[desc->input_count];
    const rn_instr *load = find_access(desc->code, desc->code_length, RN_EW_LOAD, 0);
    if (load && desc->family != RN_MAP)
        result.dtype = (rn_dtype)load->dtype;
    return result;
}

int rn_core_input_count(const rn_kernel_desc *desc) {
    if (desc->family == RN_MAP || (!desc->code_length && !desc->prologue.length))
        return desc->input_count;
    if (desc->family == RN_POOL_GRAD && !desc->image.average)
        return 3;
    if (desc->family == RN_RESAMPLE)
        return desc->resample.blends ? 5 : 3;
    if (rn_family_is_integer_product(desc->family))
        return RN_INTEGER_INPUTS;
    if (desc->family == RN_NARROW_MATMUL)
        return narrow_input_count(&desc->narrow);
    return rn_family_is_product(desc->family) ? 2 : 1;
}

bool rn_prologue_reads(const rn_kernel_desc *desc, int input) {
    return find_access(desc->prologue.instrs, desc->prologue.length, RN_EW_LOAD, input) != NULL;
}

void rn_matmul_simplify(rn_matmul_desc *product) {
    rn_view views[] = {product->a.batches, product->b.batches};
    rn_views_simplify(&product->batch, views, 2);
    product->a.batches = views[0];
    product->b.batches = views[1];
}

void rn_matmul_fold_batch(rn_matmul_desc *product, int64_t most_rows) {
    rn_matmul_simplify(product);
    int last = product->batch.rank - 1;
    const rn_matrix *a = &product->a;
    bool lie_end_to_end = !a->transposed && a->batches.strides[last] == product->m * a->leading;
    bool share_b = product->b.batches.strides[last] == 0;
    int64_t rows = product->m * product->batch.dims[last];
    if (!lie_end_to_end || !share_b || rows > most_rows)
        return;
    product->m = rows;
    product->batch.dims[last] = 1;
    rn_matmul_simplify(product);
}

bool rn_kernel_can_fault(const rn_kernel_desc *desc) {
    for (int i = 0; i < desc->code_length; i++) {
        rn_opcode opcode = (rn_opcode)desc->code[i].opcode;
        bool partial = opcode == RN_EW_DIV || opcode == RN_EW_MOD || opcode == RN_EW_FLOOR_DIV ||
                       opcode == RN_EW_FLOOR_MOD || opcode == RN_EW_POW;
        if (partial && rn_dtype_in((rn_dtype)desc->code[i].dtype, RN_INTEGERS))
            return true;
    }
    return desc->family == RN_GATHER || desc->family == RN_SCATTER;
}

rn_status rn_fault_status(rn_fault fault, int64_t index, int64_t length) {
    if (fault == RN_FAULT_DIVISION)
        return rn_fail(RN_INVALID_ARGUMENT, "integer division by zero");
    if (fault == RN_FAULT_POWER)
        return rn_fail(RN_INVALID_ARGUMENT, "an integer cannot be raised to a negative power");
    if (fault == RN_FAULT_INDEX)
        return rn_fail(RN_INVALID_ARGUMENT, "index %lld is out of range for an axis of size %lld",
                       (long long)index, (long long)length);
    return RN_OK;
}
