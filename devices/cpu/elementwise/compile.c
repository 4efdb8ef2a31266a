/* Compiles elementwise instructions into interpreter steps, in three classic passes: liveness
 * analysis, which drops dead code; instruction selection, which finds a loop for each opcode or
 * widens its operands to a dtype that has one; and linear-scan register allocation.
 *
 * Here a value is the result of one instruction, and a register is where the interpreter
 * keeps it. A value of f16 or bf16 may be in two, as itself and as f32, and each of those forms is
 * made when an instruction first needs it. */
#include "devices/cpu/elementwise/loops.h"
#include "devices/cpu/elementwise/program.h"
#include "devices/cpu/movement/copy.h"
#include "ops/view.h"

enum {
    /* An instruction needs its own loop and at most six casts, as from two bytes to i64
     * and back. */
    MAX_STEPS = 7 * RN_MAX_CODE,
    NEW_REGISTER = -1,
    NO_REGISTER = -1,
    WIDEST_VECTOR = 16 /* floats, with AVX-512 */
};

/* Rough nanoseconds for each point: of any program, and of each of its inputs and instructions. */
static const double base_nanoseconds = 0.1, input_nanoseconds = 0.08;
static const double arithmetic_nanoseconds = 0.06, function_nanoseconds = 0.5;

typedef struct compiler {
    rn_cpu_kernel *kernel;
    const rn_kernel_desc *desc;
    rn_status status;
    rn_instr code[RN_MAX_CODE];
    rn_cpu_program *program;
    int registers[RN_MAX_CODE], as_f32[RN_MAX_CODE], last_use[RN_MAX_CODE]; /* of each value */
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
    if (reg != NO_REGISTER)
        c->is_free[reg] = c->sizes[reg] > 0;
}

static int arity_of(const rn_instr *instr) {
    if (instr->opcode < RN_OPCODE_COUNT)
        return rn_opcodes[instr->opcode].arity;
    return instr->opcode >= RN_EW_CLAMP ? 3 : 1;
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
static int emit_opcode(compiler *c, int opcode, rn_dtype dtype, rn_dtype result, int out,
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

/* Fills a chunk with a constant, so that no loop needs a variant for scalar operands. */
static int add_constant(compiler *c, rn_dtype dtype, rn_scalar constant) {
    size_t size = rn_dtype_size(dtype);
    int64_t count = c->program->chunk_size;
    int reg = new_register(c);
    char *memory = RN_NEW(&c->kernel->arena, char, (size_t)count *size + RN_ALIGNMENT);
    if (!memory) {
        c->status = RN_OUT_OF_MEMORY;
        return reg;
    }
    memory += (0 - (uintptr_t)memory) % RN_ALIGNMENT; /* Round up to the alignment. */
    rn_scalar_store(dtype, memory, 0, constant);
    rn_cpu_copy_2d(c->kernel->isa, size, (rn_cpu_strided_2d){memory, 0, 1},
                   (rn_cpu_strided_2d){memory, 0, 0}, 1, count);
    c->temporaries[reg].constant = memory;
    return reg;
}

/* The register that has a value in its own dtype, or if `widened` has a half as f32. */
static int register_of(compiler *c, int value, bool widened) {
    const rn_instr *instr = &c->code[value];
    rn_dtype own = (rn_dtype)instr->dtype, wanted = widened ? RN_F32 : own;
    int *reg = widened ? &c->as_f32[value] : &c->registers[value];
    if (*reg != NO_REGISTER)
        return *reg;
    if (instr->opcode == RN_EW_CONST)
        *reg = add_constant(
            c, wanted, widened ? rn_scalar_cast(instr->constant, RN_F64, own) : instr->constant);
    else
        *reg = emit_cast(c, widened ? c->registers[value] : c->as_f32[value],
                         widened ? own : RN_F32, wanted, NEW_REGISTER);
    return *reg;
}

/* Whether the opcode's result on halves is a half already, and so needs no rounding. */
static bool is_exact(int opcode) {
    return opcode == RN_EW_MAX || opcode == RN_EW_MIN || opcode == RN_EW_CLAMP ||
           (opcode >= RN_EW_SIGN && opcode <= RN_EW_ROUND);
}

static void emit_instr(compiler *c, int value, int out) {
    const rn_instr *instr = &c->code[value];
    int opcode = instr->opcode, arity = arity_of(instr), args[3];
    rn_dtype result = (rn_dtype)instr->dtype;
    rn_dtype dtype = opcode == RN_EW_SELECT ? result : (rn_dtype)c->code[instr->args[0]].dtype;
    bool widens = opcode == RN_EW_CAST ? c->registers[instr->args[0]] == NO_REGISTER
                                       : !rn_cpu_loop_find(c->kernel->isa, opcode, dtype);
    widens = widens && rn_dtype_in(dtype, RN_HALVES);
    /* A step always has three operands, so the first one fills those that are unused. */
    for (int i = 0; i < 3; i++)
        args[i] = register_of(c, instr->args[i < arity ? i : 0], widens);
    dtype = widens ? RN_F32 : dtype;
    if (opcode == RN_EW_CAST) {
        c->registers[value] = emit_cast(c, args[0], dtype, result, out);
    } else if (!widens || result == RN_BOOL) {
        out = emit_opcode(c, opcode, dtype, result, out, args);
        /* Selected bools may hold any byte, and the cast makes them 0 or 1. */
        bool selects_bools = opcode == RN_EW_SELECT && result == RN_BOOL;
        c->registers[value] = selects_bools ? emit_cast(c, out, RN_BOOL, RN_BOOL, out) : out;
    } else {
        int wide = emit_opcode(c, opcode, RN_F32, RN_F32, NEW_REGISTER, args);
        if (out != NEW_REGISTER || !is_exact(opcode))
            c->registers[value] = emit_cast(c, wide, RN_F32, result, out);
        if (is_exact(opcode))
            c->as_f32[value] = wide;
        else
            free_register(c, wide);
    }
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

static void add_instr(compiler *c, int value) {
    const rn_instr *instr = &c->code[value];
    rn_dtype dtype = (rn_dtype)instr->dtype;
    c->registers[value] = instr->opcode == RN_EW_LOAD ? instr->slot : NO_REGISTER;
    c->as_f32[value] = NO_REGISTER;
    if (instr->opcode == RN_EW_STORE) {
        int from = register_of(c, instr->args[0], false), to = RN_CPU_FIRST_OUTPUT + instr->slot;
        c->program->output_sizes[instr->slot] = rn_dtype_size(dtype);
        if (from != to)
            emit_cast(c, from, dtype, dtype, to);
    } else if (arity_of(instr)) {
        emit_instr(c, value, destination_of(c, value));
        for (int i = 0; i < arity_of(instr); i++)
            if (c->last_use[instr->args[i]] == value) {
                free_register(c, c->registers[instr->args[i]]);
                free_register(c, c->as_f32[instr->args[i]]);
            }
        bool is_function = (instr->opcode >= RN_EW_SQRT && instr->opcode <= RN_EW_SIGMOID) ||
                           (instr->opcode >= RN_EW_MOD && instr->opcode <= RN_EW_ATAN2);
        c->program->nanoseconds += is_function ? function_nanoseconds : arithmetic_nanoseconds;
    }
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
        for (int i = 0; c->last_use[value] && i < arity_of(instr); i++)
            if (!c->last_use[instr->args[i]])
                c->last_use[instr->args[i]] = value;
    }
}

rn_status rn_cpu_program_compile(rn_cpu_kernel *kernel, const rn_kernel_desc *desc,
                                 const rn_shape *shape, const rn_view *views, rn_cpu_program *out) {
    *out = (rn_cpu_program){
        .isa = kernel->isa, .output_count = desc->output_count, .nanoseconds = base_nanoseconds};
    compiler c = {.kernel = kernel, .desc = desc, .program = out};
    memcpy(c.code, desc->code, (size_t)desc->code_length * sizeof *c.code);
    rn_cpu_simplify_code(kernel->isa, c.code, desc->code_length);
    find_last_uses(&c);
    for (int value = 0; value < desc->code_length; value++) {
        const rn_instr *instr = &c.code[value];
        if (c.last_use[value] && instr->opcode == RN_EW_LOAD)
            add_input(&c, instr->slot, shape, &views[instr->slot]);
    }
    out->chunk_size = choose_chunk_size(&c, rn_shape_count(shape));
    for (int value = 0; value < desc->code_length; value++)
        if (c.last_use[value])
            add_instr(&c, value);
    return c.status ? c.status : finish_program(&c);
}
