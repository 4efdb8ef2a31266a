/* Compiles elementwise instructions into interpreter steps, in three classic passes: liveness
 * analysis, which drops dead code; instruction selection, which finds a loop for each opcode or
 * widens its operands to a dtype that has one; and linear-scan register allocation.
 *
 * Here a value is the result of one instruction, and a register is where the interpreter
 * keeps it. */
#include "devices/cpu/elementwise/loops.h"
#include "devices/cpu/elementwise/program.h"
#include "devices/cpu/movement/copy.h"
#include "ops/view.h"

enum {
    /* An instruction needs its own loop and at most six casts, as from two halves to f64
     * and back. */
    MAX_STEPS = 7 * RN_MAX_CODE,
    NEW_REGISTER = -1,
    WIDEST_VECTOR = 16 /* floats, with AVX-512 */
};

/* Rough nanoseconds for each point: of any program, and of each of its inputs and instructions. */
static const double base_nanoseconds = 0.1, input_nanoseconds = 0.08;
static const double arithmetic_nanoseconds = 0.06, function_nanoseconds = 0.5;

typedef struct compiler {
    rn_cpu_kernel *kernel;
    const rn_kernel_desc *desc;
    const rn_instr *code;
    rn_cpu_program *program;
    int registers[RN_MAX_CODE], last_use[RN_MAX_CODE]; /* of each value */
    rn_cpu_program_input inputs[RN_MAX_MAP_INPUTS];
    rn_cpu_program_register temporaries[RN_CPU_MAX_REGISTERS];
    bool is_free[RN_CPU_MAX_REGISTERS];
    size_t sizes[RN_CPU_MAX_REGISTERS]; /* of the widest element that each temporary holds */
    rn_cpu_program_step steps[MAX_STEPS];
} compiler;

static int new_register(compiler *c) {
    return RN_CPU_FIRST_TEMPORARY + c->program->temporary_count++;
}

static int allocate_register(compiler *c, rn_dtype dtype) {
    int reg = RN_CPU_FIRST_TEMPORARY, end = reg + c->program->temporary_count;
    while (reg < end && !c->is_free[reg])
        reg++;
    if (reg == end)
        reg = new_register(c);
    c->is_free[reg] = false;
    c->sizes[reg] = RN_MAX(c->sizes[reg], rn_dtype_size(dtype));
    return reg;
}

/* Inputs, outputs and constants have no size here, so they never become free. */
static void free_register(compiler *c, int reg) {
    c->is_free[reg] = c->sizes[reg] > 0;
}

/* Each emit function writes to the register `out`, or allocates one for NEW_REGISTER, and returns
 * the register that it wrote. */

static int emit(compiler *c, rn_cpu_loop *loop, rn_dtype result, int out, const int args[3]) {
    if (out == NEW_REGISTER)
        out = allocate_register(c, result);
    c->steps[c->program->step_count++] = (rn_cpu_program_step){
        loop, (uint8_t)out, {(uint8_t)args[0], (uint8_t)args[1], (uint8_t)args[2]}};
    return out;
}

static int emit_cast(compiler *c, int reg, rn_dtype from, rn_dtype to, int out) {
    rn_cpu_cast cast = rn_cpu_cast_find(c->kernel->isa, from, to);
    for (int i = 0; i < cast.length; i++) {
        int source = reg, target = i == cast.length - 1 ? out : NEW_REGISTER;
        reg = emit(c, cast.loops[i], cast.results[i], target, (int[]){source, source, source});
        if (i > 0)
            free_register(c, source);
    }
    return reg;
}

/* An opcode that has no loop for its dtype runs in the next wider one, between casts. */
static int emit_opcode(compiler *c, rn_opcode opcode, rn_dtype dtype, rn_dtype result, int out,
                       const int args[3]) {
    rn_cpu_loop *loop = rn_cpu_loop_find(c->kernel->isa, opcode, dtype);
    if (loop)
        return emit(c, loop, result, out, args);
    rn_dtype wider = rn_cpu_wider_dtype(dtype);
    int a = emit_cast(c, args[0], dtype, wider, NEW_REGISTER);
    int b = args[1] == args[0] ? a : emit_cast(c, args[1], dtype, wider, NEW_REGISTER);
    bool compares = result != dtype;
    int wide = emit_opcode(c, opcode, wider, compares ? result : wider,
                           compares ? out : NEW_REGISTER, (int[]){a, b, a});
    free_register(c, a);
    free_register(c, b);
    if (compares)
        return wide;
    out = emit_cast(c, wide, wider, dtype, out);
    free_register(c, wide);
    return out;
}

static bool is_square(const compiler *c, const rn_instr *instr) {
    if (instr->opcode != RN_EW_POW || !rn_dtype_in((rn_dtype)instr->dtype, RN_FLOATS))
        return false;
    const rn_instr *exponent = &c->code[instr->args[1]];
    return exponent->opcode == RN_EW_CONST && exponent->constant.f == 2;
}

static int emit_instr(compiler *c, const rn_instr *instr, int out) {
    rn_opcode opcode = (rn_opcode)instr->opcode;
    rn_dtype result = (rn_dtype)instr->dtype;
    rn_dtype dtype = (rn_dtype)c->code[instr->args[0]].dtype;
    int arity = rn_opcodes[opcode].arity, args[3];
    if (is_square(c, instr)) {
        opcode = RN_EW_MUL;
        arity = 1;
    }
    /* A step always has three operands, so the first one fills those that are unused. */
    for (int i = 0; i < 3; i++)
        args[i] = c->registers[instr->args[i < arity ? i : 0]];
    if (opcode == RN_EW_CAST)
        return emit_cast(c, args[0], dtype, result, out);
    if (opcode != RN_EW_SELECT)
        return emit_opcode(c, opcode, dtype, result, out, args);
    out = emit_opcode(c, opcode, result, result, out, args);
    /* Selected bools may hold any byte, and the cast makes them 0 or 1. */
    return result == RN_BOOL ? emit_cast(c, out, RN_BOOL, RN_BOOL, out) : out;
}

/* The output register that a value can be computed straight into, or NEW_REGISTER. A lone output
 * may alias an input, so only the last instruction before the STORE may write it. */
static int destination_of(const compiler *c, int value) {
    const rn_kernel_desc *desc = c->desc;
    int first_store = desc->code_length - desc->output_count;
    if (desc->output_count == 1 && value != first_store - 1)
        return NEW_REGISTER;
    for (int i = 0; i < desc->output_count; i++)
        if (c->code[first_store + i].args[0] == value)
            return RN_CPU_FIRST_OUTPUT + i;
    return NEW_REGISTER;
}

/* Fills a chunk with the constant, so that no loop needs a variant for scalar operands. */
static rn_status add_constant(compiler *c, const rn_instr *instr, int *out_register) {
    rn_dtype dtype = (rn_dtype)instr->dtype;
    size_t size = rn_dtype_size(dtype);
    int64_t count = c->program->chunk_size;
    size_t bytes = (size_t)count * size;
    char *memory = RN_NEW(&c->kernel->arena, char, bytes + RN_ALIGNMENT);
    if (!memory)
        return RN_OUT_OF_MEMORY;
    memory += (0 - (uintptr_t)memory) % RN_ALIGNMENT; /* Round up to the alignment. */
    rn_scalar_store(dtype, memory, 0, instr->constant);
    rn_cpu_copy_2d(c->kernel->isa, size, (rn_cpu_strided_2d){memory, 0, 1},
                   (rn_cpu_strided_2d){memory, 0, 0}, 1, count);
    *out_register = new_register(c);
    c->temporaries[*out_register].constant = memory;
    return RN_OK;
}

static rn_status add_instr(compiler *c, int value) {
    const rn_instr *instr = &c->code[value];
    rn_dtype dtype = (rn_dtype)instr->dtype;
    if (instr->opcode == RN_EW_CONST)
        return add_constant(c, instr, &c->registers[value]);
    if (instr->opcode == RN_EW_LOAD) {
        c->registers[value] = instr->slot;
    } else if (instr->opcode == RN_EW_STORE) {
        int from = c->registers[instr->args[0]], to = RN_CPU_FIRST_OUTPUT + instr->slot;
        c->program->output_sizes[instr->slot] = rn_dtype_size(dtype);
        if (from != to)
            emit_cast(c, from, dtype, dtype, to);
    } else {
        c->registers[value] = emit_instr(c, instr, destination_of(c, value));
        for (int i = 0; i < rn_opcodes[instr->opcode].arity; i++)
            if (c->last_use[instr->args[i]] == value)
                free_register(c, c->registers[instr->args[i]]);
        bool is_function = instr->opcode >= RN_EW_SQRT && instr->opcode <= RN_EW_SIGMOID;
        c->program->nanoseconds += is_function ? function_nanoseconds : arithmetic_nanoseconds;
    }
    return RN_OK;
}

static void add_input(compiler *c, int slot, const rn_shape *shape, const rn_view *view) {
    for (int i = 0; i < c->program->input_count; i++)
        if (c->inputs[i].slot == slot)
            return;
    rn_cpu_program_input *input = &c->inputs[c->program->input_count++];
    *input = (rn_cpu_program_input){.slot = slot, .shape = *shape, .view = *view};
    input->size = rn_dtype_size(c->desc->operands[slot].dtype);
    rn_views_simplify(&input->shape, &input->view, 1);
    const int64_t *strides = input->view.strides;
    input->dense = input->shape.rank == 1 && (strides[0] == 1 || input->shape.dims[0] == 1);
    int first_varying_axis = strides[0] == 0 ? 1 : 0;
    input->period = rn_shape_product(&input->shape, first_varying_axis, input->shape.rank);
    c->program->nanoseconds += input_nanoseconds;
}

/* If the chunk size is a multiple of a broadcast input's period, that input has the same values in
 * every chunk, and is gathered only once. It should also be a multiple of the vector width. */
static int64_t choose_chunk_size(const compiler *c, int64_t points) {
    int64_t period = 1;
    for (int i = 0; i < c->program->input_count; i++)
        if (c->inputs[i].period <= RN_CPU_CHUNK)
            period = RN_MAX(period, c->inputs[i].period);
    int64_t unit = period;
    while (unit % WIDEST_VECTOR && 2 * unit <= RN_CPU_CHUNK)
        unit *= 2;
    return RN_MIN(points, RN_CPU_CHUNK / unit * unit);
}

static size_t add_buffer(rn_cpu_program *program, size_t size) {
    size_t buffer = program->workspace_bytes;
    program->workspace_bytes += rn_align_up((size_t)program->chunk_size * size, RN_ALIGNMENT);
    return buffer;
}

/* Lays out the workspace, and moves the program's tables into the kernel's arena. */
static rn_status finish_program(compiler *c) {
    rn_cpu_program *p = c->program;
    rn_arena *arena = &c->kernel->arena;
    rn_cpu_program_register *temporaries = c->temporaries + RN_CPU_FIRST_TEMPORARY;
    for (int i = 0; i < p->input_count; i++)
        if (!c->inputs[i].dense)
            c->inputs[i].buffer = add_buffer(p, c->inputs[i].size);
    for (int i = 0; i < p->temporary_count; i++)
        temporaries[i].buffer = add_buffer(p, c->sizes[RN_CPU_FIRST_TEMPORARY + i]);
    p->inputs = rn_arena_copy(arena, c->inputs, (size_t)p->input_count, sizeof *p->inputs);
    p->temporaries =
        rn_arena_copy(arena, temporaries, (size_t)p->temporary_count, sizeof *p->temporaries);
    p->steps = rn_arena_copy(arena, c->steps, (size_t)p->step_count, sizeof *p->steps);
    return p->inputs && p->temporaries && p->steps ? RN_OK : RN_OUT_OF_MEMORY;
}

/* Liveness analysis, in one backward pass. The last use of a dead value stays 0. In a program that
 * can fault every value is live, so that no error goes unreported. */
static void find_last_uses(compiler *c) {
    bool can_fault = rn_kernel_can_fault(c->desc);
    for (int value = c->desc->code_length; value-- > 0;) {
        const rn_instr *instr = &c->code[value];
        if (!c->last_use[value] && (can_fault || instr->opcode == RN_EW_STORE))
            c->last_use[value] = RN_MAX_CODE;
        for (int i = 0; c->last_use[value] && i < rn_opcodes[instr->opcode].arity; i++)
            if (!c->last_use[instr->args[i]])
                c->last_use[instr->args[i]] = value;
    }
}

rn_status rn_cpu_program_compile(rn_cpu_kernel *kernel, const rn_kernel_desc *desc,
                                 const rn_shape *shape, const rn_view *views, rn_cpu_program *out) {
    *out = (rn_cpu_program){
        .isa = kernel->isa, .output_count = desc->output_count, .nanoseconds = base_nanoseconds};
    compiler c = {.kernel = kernel, .desc = desc, .code = desc->code, .program = out};
    find_last_uses(&c);
    for (int value = 0; value < desc->code_length; value++) {
        const rn_instr *instr = &desc->code[value];
        if (c.last_use[value] && instr->opcode == RN_EW_LOAD)
            add_input(&c, instr->slot, shape, &views[instr->slot]);
    }
    out->chunk_size = choose_chunk_size(&c, rn_shape_count(shape));
    for (int value = 0; value < desc->code_length; value++)
        if (c.last_use[value])
            RN_TRY(add_instr(&c, value));
    return finish_program(&c);
}
