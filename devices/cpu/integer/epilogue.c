/* Divides an integer product's epilogue among a requantisation, a table and the interpreter. The
 * last instruction that was matched becomes LOAD 0 of the rest, and those before it dead code. */
#include "devices/cpu/integer/epilogue.h"

#include <string.h>

#include "ops/view.h"

static rn_status compile_rest(rn_cpu_kernel *kernel, rn_cpu_integer_epilogue *out) {
    const rn_kernel_desc *desc = kernel->desc;
    const rn_cpu_requantizer *r = &out->requantizer;
    rn_shape shape = rn_product_rows(desc);
    rn_instr code[RN_MAX_CODE];
    rn_operand operands[RN_MAX_MAP_INPUTS + 1];
    rn_view views[RN_MAX_MAP_INPUTS] = {rn_view_dense(&shape)};
    memcpy(code, desc->code, (size_t)desc->code_length * sizeof *code);
    memcpy(operands, desc->operands, (size_t)rn_kernel_operand_count(desc) * sizeof *operands);
    for (int i = RN_INTEGER_INPUTS; i < desc->input_count; i++)
        views[i] = desc->views[i];
    int value = out->lookup ? out->lookup->to : r->value;
    rn_dtype dtype = out->lookup ? (rn_dtype)code[value].dtype : r->dtype;
    if (value >= 0)
        code[value] = (rn_instr){.opcode = RN_EW_LOAD, .dtype = (uint8_t)dtype};
    operands[0] = (rn_operand){dtype, rn_shape_count(&shape)};
    rn_kernel_desc rest = *desc;
    rest.code = code;
    rest.operands = operands;
    out->rest = RN_NEW(&kernel->arena, rn_cpu_program, 1);
    if (!out->rest)
        return RN_OUT_OF_MEMORY;
    RN_TRY(rn_cpu_program_compile(kernel, &rest, &shape, views, out->rest));
    kernel->workspace_bytes = out->rest->workspace_bytes;
    size_t size = rn_dtype_size(r->dtype);
    out->is_in_place = size == rn_dtype_size(operands[desc->input_count].dtype);
    if (!out->is_in_place)
        out->buffer = rn_cpu_reserve_shared(kernel, (size_t)operands[0].count * size);
    return RN_OK;
}

/* Uses a table if the code has a function of one byte, and all that leads to that byte is a
 * requantisation. */
static rn_status try_lookup(rn_cpu_kernel *kernel, rn_cpu_integer_epilogue *out) {
    rn_cpu_lookup lookup;
    if (!rn_cpu_lookup_find(kernel->desc, &lookup))
        return RN_OK;
    rn_kernel_desc *start = rn_arena_copy(&kernel->arena, kernel->desc, 1, sizeof *start);
    rn_instr *code =
        rn_arena_copy(&kernel->arena, kernel->desc->code, (size_t)lookup.from + 2, sizeof *code);
    if (!start || !code)
        return RN_OUT_OF_MEMORY;
    code[lookup.from + 1] = (rn_instr){
        .opcode = RN_EW_STORE, .dtype = code[lookup.from].dtype, .args = {(uint8_t)lookup.from}};
    start->code = code;
    start->code_length = lookup.from + 2;
    rn_cpu_requantizer requantizer = rn_cpu_requantizer_match(start, 0);
    if (!requantizer.is_whole)
        return RN_OK;
    RN_TRY(rn_cpu_lookup_tabulate(kernel->desc, &lookup));
    out->requantizer = requantizer;
    out->lookup = rn_arena_copy(&kernel->arena, &lookup, 1, sizeof lookup);
    return out->lookup ? RN_OK : RN_OUT_OF_MEMORY;
}

rn_status rn_cpu_integer_epilogue_prepare(rn_cpu_kernel *kernel, rn_cpu_integer_epilogue *out) {
    *out = (rn_cpu_integer_epilogue){.requantizer = rn_cpu_requantizer_match(kernel->desc, 0),
                                     .columns = rn_product_rows(kernel->desc).dims[1],
                                     .is_in_place = true};
    if (out->requantizer.is_whole)
        return RN_OK;
    RN_TRY(try_lookup(kernel, out));
    const rn_instr *store = &kernel->desc->code[kernel->desc->code_length - 1];
    return out->lookup && store->args[0] == out->lookup->to ? RN_OK : compile_rest(kernel, out);
}

static void *requantized_values(const rn_cpu_integer_epilogue *epilogue, const rn_cpu_call *call) {
    return epilogue->is_in_place ? call->operands[epilogue->requantizer.desc->input_count]
                                 : call->shared + epilogue->buffer;
}

void rn_cpu_integer_epilogue_store(const rn_cpu_integer_epilogue *epilogue, const rn_cpu_call *call,
                                   rn_cpu_requantization *job, const rn_cpu_rect *rect) {
    int64_t at = rect->row * epilogue->columns + rect->column;
    rn_cpu_rows whole_residual = job->residual;
    rn_cpu_rows whole = {.data = requantized_values(epilogue, call),
                         .stride = epilogue->columns,
                         .dtype = epilogue->requantizer.dtype};
    job->to = rn_cpu_rows_from(whole, at);
    job->residual = rn_cpu_rows_from(whole_residual, at);
    job->residual.stride = epilogue->columns;
    rn_cpu_requantize(((const rn_cpu_kernel *)call->kernel)->isa, job, rect->rows, rect->columns);
    job->residual = whole_residual;
    for (int64_t i = 0; epilogue->lookup && i < rect->rows; i++) {
        uint8_t *row = (uint8_t *)job->to.data + i * epilogue->columns;
        rn_cpu_look_up(epilogue->lookup, row, row, rect->columns);
    }
}

void rn_cpu_integer_epilogue_finish(const rn_cpu_integer_epilogue *epilogue,
                                    const rn_cpu_call *call, const rn_cpu_rect *rect) {
    if (!epilogue->rest)
        return;
    int input_count = epilogue->requantizer.desc->input_count;
    void *inputs[RN_MAX_MAP_INPUTS] = {requantized_values(epilogue, call)};
    for (int i = RN_INTEGER_INPUTS; i < input_count; i++)
        inputs[i] = call->operands[i];
    /* Whole rows are contiguous, so they run as one long row. */
    int64_t rows_at_once = rect->columns == epilogue->columns ? rect->rows : 1;
    for (int64_t i = 0; i < rect->rows; i += rows_at_once) {
        int64_t first = (rect->row + i) * epilogue->columns + rect->column;
        (void)rn_cpu_program_run(epilogue->rest, inputs, call->operands + input_count,
                                 call->workspace, first, first + rows_at_once * rect->columns);
    }
}
