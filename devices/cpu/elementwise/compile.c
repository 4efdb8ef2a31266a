/* Turns instructions into loops, and gives each value a place that is free for as long as it lives.
 */
#include "devices/cpu/elementwise/loops.h"
#include "devices/cpu/elementwise/program.h"
#include "devices/cpu/movement/copy.h"
#include "ops/view.h"

/* An instruction takes at most six casts, as from two halves to f64 and back, and its own loop. */
enum { MOST_STEPS = 7 * RN_MAX_CODE, TEMPORARY = -1, WIDEST_VECTOR = 16 };

typedef struct compiler {
    rn_cpu_kernel *kernel;
    const rn_kernel_desc *desc;
    const rn_instr *code;
    rn_cpu_program *program;
    int places[RN_MAX_CODE], last_use[RN_MAX_CODE]; /* of each register */
    rn_cpu_program_input inputs[RN_MAX_MAP_INPUTS];
    rn_cpu_program_register others[RN_CPU_MAX_REGISTERS];
    bool idle[RN_CPU_MAX_REGISTERS];
    size_t sizes[RN_CPU_MAX_REGISTERS]; /* of the widest element that each temporary holds */
    rn_cpu_program_step steps[MOST_STEPS];
} compiler;

static int new_place(compiler *c) {
    return RN_CPU_FIRST_TEMPORARY + c->program->other_count++;
}

static int take_temporary(compiler *c, rn_dtype dtype) {
    int place = RN_CPU_FIRST_TEMPORARY, end = place + c->program->other_count;
    while (place < end && !c->idle[place])
        place++;
    if (place == end)
        place = new_place(c);
    c->idle[place] = false;
    c->sizes[place] = RN_MAX(c->sizes[place], rn_dtype_size(dtype));
    return place;
}

static void release(compiler *c, int place) {
    c->idle[place] = c->sizes[place] > 0;
}

/* These write to the place `out`, or to a new one for TEMPORARY, and return it. */

static int emit(compiler *c, rn_cpu_loop *loop, rn_dtype result, int out, const int args[3]) {
    if (out == TEMPORARY)
        out = take_temporary(c, result);
    c->steps[c->program->step_count++] = (rn_cpu_program_step){
        loop, (uint8_t)out, {(uint8_t)args[0], (uint8_t)args[1], (uint8_t)args[2]}};
    return out;
}

static int emit_cast(compiler *c, int place, rn_dtype from, rn_dtype to, int out) {
    rn_cpu_cast cast = rn_cpu_cast_find(c->kernel->isa, from, to);
    for (int i = 0; i < cast.length; i++) {
        int source = place, target = i == cast.length - 1 ? out : TEMPORARY;
        place = emit(c, cast.loops[i], cast.results[i], target, (int[]){source, source, source});
        if (i > 0)
            release(c, source);
    }
    return place;
}

static int emit_opcode(compiler *c, rn_opcode opcode, rn_dtype dtype, rn_dtype result, int out,
                       const int args[3]) {
    rn_cpu_loop *loop = rn_cpu_loop_find(c->kernel->isa, opcode, dtype);
    if (loop)
        return emit(c, loop, result, out, args);
    rn_dtype wider = rn_cpu_wider_dtype(dtype);
    int a = emit_cast(c, args[0], dtype, wider, TEMPORARY);
    int b = args[1] == args[0] ? a : emit_cast(c, args[1], dtype, wider, TEMPORARY);
    bool compares = result != dtype;
    int wide = emit_opcode(c, opcode, wider, compares ? result : wider, compares ? out : TEMPORARY,
                           (int[]){a, b, a});
    release(c, a);
    release(c, b);
    if (compares)
        return wide;
    out = emit_cast(c, wide, wider, dtype, out);
    release(c, wide);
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
    rn_dtype result = (rn_dtype)instr->dtype, dtype = (rn_dtype)c->code[instr->args[0]].dtype;
    int arity = rn_opcodes[opcode].arity, args[3];
    if (is_square(c, instr)) {
        opcode = RN_EW_MUL;
        arity = 1;
    }
    for (int i = 0; i < 3; i++)
        args[i] = c->places[instr->args[i < arity ? i : 0]];
    if (opcode == RN_EW_CAST)
        return emit_cast(c, args[0], dtype, result, out);
    if (opcode != RN_EW_SELECT)
        return emit_opcode(c, opcode, dtype, result, out, args);
    out = emit_opcode(c, opcode, result, result, out, args);
    return result == RN_BOOL ? emit_cast(c, out, RN_BOOL, RN_BOOL, out) : out;
}

/* The output that a register can be computed into, or TEMPORARY. A lone output may be an input's
 * memory, so it is written only when nothing is left to read. */
static int target_of(const compiler *c, int reg) {
    const rn_kernel_desc *desc = c->desc;
    int first_store = desc->code_length - desc->output_count;
    if (desc->output_count == 1 && reg != first_store - 1)
        return TEMPORARY;
    for (int i = 0; i < desc->output_count; i++)
        if (c->code[first_store + i].args[0] == reg)
            return RN_CPU_FIRST_OUTPUT + i;
    return TEMPORARY;
}

static rn_status add_constant(compiler *c, const rn_instr *instr, int *out_place) {
    rn_dtype dtype = (rn_dtype)instr->dtype;
    size_t size = rn_dtype_size(dtype);
    int64_t count = c->program->tile;
    char *memory = RN_NEW(&c->kernel->arena, char, (size_t)count *size + RN_ALIGNMENT);
    if (!memory)
        return RN_OUT_OF_MEMORY;
    memory += (0 - (uintptr_t)memory) % RN_ALIGNMENT;
    rn_scalar_store(dtype, memory, 0, instr->constant);
    rn_cpu_copy_2d(c->kernel->isa, size, (rn_cpu_strided_2d){memory, 0, 1},
                   (rn_cpu_strided_2d){memory, 0, 0}, 1, count);
    *out_place = new_place(c);
    c->others[*out_place].constant = memory;
    return RN_OK;
}

static rn_status add_instr(compiler *c, int reg) {
    const rn_instr *instr = &c->code[reg];
    rn_dtype dtype = (rn_dtype)instr->dtype;
    if (instr->opcode == RN_EW_CONST)
        return add_constant(c, instr, &c->places[reg]);
    if (instr->opcode == RN_EW_LOAD) {
        c->places[reg] = instr->slot;
    } else if (instr->opcode == RN_EW_STORE) {
        int from = c->places[instr->args[0]], to = RN_CPU_FIRST_OUTPUT + instr->slot;
        c->program->output_sizes[instr->slot] = rn_dtype_size(dtype);
        if (from != to)
            emit_cast(c, from, dtype, dtype, to);
    } else {
        c->places[reg] = emit_instr(c, instr, target_of(c, reg));
        for (int i = 0; i < rn_opcodes[instr->opcode].arity; i++)
            if (c->last_use[instr->args[i]] == reg)
                release(c, c->places[instr->args[i]]);
        bool is_function = instr->opcode >= RN_EW_SQRT && instr->opcode <= RN_EW_SIGMOID;
        c->program->nanoseconds += is_function ? 0.5 : 0.06;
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
    input->period = rn_shape_product(&input->shape, strides[0] == 0, input->shape.rank);
    c->program->nanoseconds += 0.08;
}

/* A tile that is a multiple of a short period holds the same broadcast values every time. */
static int64_t choose_tile(const compiler *c, int64_t points) {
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
    program->workspace_bytes += rn_align_up((size_t)program->tile * size, RN_ALIGNMENT);
    return buffer;
}

static rn_status keep(compiler *c) {
    rn_cpu_program *p = c->program;
    rn_arena *arena = &c->kernel->arena;
    rn_cpu_program_register *others = c->others + RN_CPU_FIRST_TEMPORARY;
    for (int i = 0; i < p->input_count; i++)
        if (!c->inputs[i].dense)
            c->inputs[i].buffer = add_buffer(p, c->inputs[i].size);
    for (int i = 0; i < p->other_count; i++)
        others[i].buffer = add_buffer(p, c->sizes[RN_CPU_FIRST_TEMPORARY + i]);
    p->inputs = rn_arena_copy(arena, c->inputs, (size_t)p->input_count, sizeof *p->inputs);
    p->others = rn_arena_copy(arena, others, (size_t)p->other_count, sizeof *p->others);
    p->steps = rn_arena_copy(arena, c->steps, (size_t)p->step_count, sizeof *p->steps);
    return p->inputs && p->others && p->steps ? RN_OK : RN_OUT_OF_MEMORY;
}

/* Finds each register's last use, which stays 0 if nothing needs it. What can fault is needed. */
static void trace_uses(compiler *c) {
    bool all = rn_kernel_can_fault(c->desc);
    for (int reg = c->desc->code_length; reg-- > 0;) {
        const rn_instr *instr = &c->code[reg];
        if (!c->last_use[reg] && (all || instr->opcode == RN_EW_STORE))
            c->last_use[reg] = RN_MAX_CODE;
        for (int i = 0; c->last_use[reg] && i < rn_opcodes[instr->opcode].arity; i++)
            if (!c->last_use[instr->args[i]])
                c->last_use[instr->args[i]] = reg;
    }
}

rn_status rn_cpu_program_compile(rn_cpu_kernel *kernel, const rn_kernel_desc *desc,
                                 const rn_shape *shape, const rn_view *views, rn_cpu_program *out) {
    *out = (rn_cpu_program){
        .isa = kernel->isa, .output_count = desc->output_count, .nanoseconds = 0.1};
    compiler c = {.kernel = kernel, .desc = desc, .code = desc->code, .program = out};
    trace_uses(&c);
    for (int reg = 0; reg < desc->code_length; reg++) {
        const rn_instr *instr = &desc->code[reg];
        if (c.last_use[reg] && instr->opcode == RN_EW_LOAD)
            add_input(&c, instr->slot, shape, &views[instr->slot]);
    }
    out->tile = choose_tile(&c, rn_shape_count(shape));
    for (int reg = 0; reg < desc->code_length; reg++)
        if (c.last_use[reg])
            RN_TRY(add_instr(&c, reg));
    return keep(&c);
}
