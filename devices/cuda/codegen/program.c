/* Prints elementwise code as CUDA, a line for each register. program.h describes the result.
 *
 * relu(x + b) is the code LOAD, LOAD, ADD, CONST, MAX, STORE. Its arithmetic becomes:
 *
 *     const f32 r0 = v.r0.at[k];
 *     const f32 r1 = v.r1.at[k];
 *     const f32 r2 = cast<f32>(op_ADD(widen(r0), widen(r1)));
 *     const f32 r3 = from_bits<f32>(constants[0]);
 *     const f32 r4 = cast<f32>(op_MAX(widen(r2), widen(r3)));
 *     v.r5.at[k] = r4; */
#include "devices/cuda/codegen/program.h"

#include "ops/view.h"

typedef enum role { MAP, PROLOGUE, EPILOGUE } role;

/* How the V elements of a load lie in memory. */
typedef enum access {
    CONTIGUOUS, /* and aligned, so that they are one vector */
    REPEATED,
    STRIDED,
    SCATTERED /* they may cross the end of an axis, so each is located by itself */
} access;

typedef struct program {
    rn_text *text;
    role role;
    rn_cuda_calling calling;
    rn_code code; /* its shape is simplified */
    int first_output;
    int load_count;
    int loads[RN_MAX_CODE];     /* the registers that read memory */
    rn_view views[RN_MAX_CODE]; /* one for each of those */
    uint32_t vector_operands;
} program;

static const char *type_of(const program *p, int reg) {
    return rn_cuda_type_name((rn_dtype)p->code.instrs[reg].dtype);
}

/* Whether the instruction passes a value to or from the kernel, and not memory. */
static bool is_core(const program *p, int reg) {
    const rn_instr *instr = &p->code.instrs[reg];
    rn_opcode passes = p->role == PROLOGUE ? RN_EW_STORE : RN_EW_LOAD;
    return p->role != MAP && instr->opcode == passes && instr->slot == 0;
}

static rn_label pack_name(const program *p, int reg) {
    return is_core(p, reg) ? (rn_label){"core"} : rn_label_printf("r%d", reg);
}

/* ---- Loads and stores ---- */

/* A view is judged by its own simplest shape, where a dense one has no end of an axis to cross. */
static access access_of(const program *p, rn_view view) {
    rn_shape shape = p->code.shape;
    int width = p->calling.width;
    rn_views_simplify(&shape, &view, 1);
    int last = shape.rank - 1;
    if (width == 1)
        return REPEATED;
    if (last > 0 && shape.dims[last] % width)
        return SCATTERED;
    if (view.strides[last] == 0 && rn_shape_count(&shape) > 1)
        return REPEATED;
    bool is_aligned = view.offset % width == 0;
    for (int axis = 0; axis < last; axis++)
        is_aligned &= view.strides[axis] % width == 0;
    /* A lone element has no stride. It counts as a vector, so that it needs no kernel of its own.
     */
    bool is_lone = rn_shape_count(&shape) == 1;
    return is_aligned && (view.strides[last] == 1 || is_lone) ? CONTIGUOUS : STRIDED;
}

static bool reads_as(const program *p, const rn_view *view, int64_t row_step, int64_t column_step) {
    int64_t count = rn_shape_count(&p->code.shape);
    int64_t columns = p->calling.columns ? p->calling.columns : count;
    rn_shape table = {2, {count / columns, columns}};
    rn_view simple = {view->offset, {row_step * columns, column_step}};
    return rn_views_agree(view, &p->code.shape, &simple, &table);
}

/* Returns what to add to the view's offset, if that takes no division, and otherwise NULL. A map
 * does without, as a batch of one would then need a kernel of its own. */
static const char *shortcut_of(const program *p, const rn_view *view) {
    if (p->role == MAP)
        return NULL;
    if (reads_as(p, view, 1, 1))
        return "point";
    if (reads_as(p, view, 0, 0))
        return "0";
    return p->calling.columns && reads_as(p, view, 0, 1) ? "column" : NULL;
}

static rn_label address_of(const program *p, int load) {
    int reg = p->loads[load];
    const char *shortcut = shortcut_of(p, &p->views[load]);
    rn_label address =
        rn_label_printf("(const %s *)b.at[%d] + ", type_of(p, reg), p->code.instrs[reg].slot);
    if (shortcut && access_of(p, p->views[load]) != SCATTERED)
        rn_label_append(&address, "((Index)views[%d].offset + %s)", load, shortcut);
    else
        rn_label_append(&address, "at[%d]", load);
    return address;
}

static void print_locate(const program *p, const char *indent, const char *point) {
    enum { USUAL_RANK = 4 }; /* the code for more axes is left out where it can be */
    rn_text_printf(p->text, "%s        locate<%d>(walk, views, %s, at);\n", indent,
                   p->code.shape.rank <= USUAL_RANK ? USUAL_RANK : RN_MAX_RANK, point);
}

static void print_load(program *p, int load, access how) {
    int reg = p->loads[load];
    rn_label address = address_of(p, load);
    if (how == CONTIGUOUS) {
        rn_text_printf(p->text, "        v.r%d = load_pack<V>(%s);\n", reg, address.text);
        p->vector_operands |= 1U << p->code.instrs[reg].slot;
    } else if (how == REPEATED) {
        rn_text_printf(p->text, "        v.r%d = splat<V>(*(%s));\n", reg, address.text);
    } else if (how == STRIDED) {
        rn_text_printf(p->text, "        v.r%d = load_strided<V>(%s, (Index)views[%d].steps[0]);\n",
                       reg, address.text, load);
    } else {
        rn_text_printf(p->text, "            v.r%d.at[k] = *(%s);\n", reg, address.text);
    }
}

static void print_loads(program *p) {
    bool locates = false;
    bool scatters = false;
    for (int i = 0; i < p->load_count; i++) {
        bool is_scattered = access_of(p, p->views[i]) == SCATTERED;
        scatters |= is_scattered;
        locates |= !is_scattered && !shortcut_of(p, &p->views[i]);
    }
    rn_text_printf(p->text,
                   "    template <int V> DEVICE void load(const rn_buffers &b, Index point, "
                   "Index column, Values<V> &v) const {\n");
    if (locates || scatters)
        rn_text_printf(p->text, "        Index at[%d];\n", p->load_count);
    if (locates)
        print_locate(p, "", "point");
    for (int i = 0; i < p->load_count; i++)
        if (access_of(p, p->views[i]) != SCATTERED)
            print_load(p, i, access_of(p, p->views[i]));
    if (scatters) {
        rn_text_printf(p->text, "        UNROLLED(k, V) {\n");
        print_locate(p, "    ", "point + k");
        for (int i = 0; i < p->load_count; i++)
            if (access_of(p, p->views[i]) == SCATTERED)
                print_load(p, i, SCATTERED);
        rn_text_printf(p->text, "        }\n");
    }
    rn_text_printf(p->text, "    }\n");
}

static void print_stores(program *p) {
    rn_text_printf(p->text, "    template <int V> DEVICE void store(const rn_buffers &b, "
                            "Index point, const Values<V> &v) const {\n");
    for (int i = 0; i < p->code.length; i++) {
        if (p->code.instrs[i].opcode != RN_EW_STORE || is_core(p, i))
            continue;
        int operand = p->first_output + p->code.instrs[i].slot;
        rn_text_printf(p->text, "        store_pack((%s *)b.at[%d] + point, v.r%d);\n",
                       type_of(p, i), operand, i);
        p->vector_operands |= (uint32_t)(p->calling.width > 1) << operand;
    }
    rn_text_printf(p->text, "    }\n");
}

static void print_alignment(const program *p) {
    rn_text_printf(p->text, "    DEVICE bool is_aligned(const rn_buffers &b) const {\n"
                            "        return true");
    for (int i = 0; i < RN_CUDA_BUFFERS; i++)
        if (p->vector_operands >> i & 1)
            rn_text_printf(p->text, " & is_vector_aligned(b.at[%d])", i);
    rn_text_printf(p->text, ";\n    }\n");
}

/* ---- Arithmetic ---- */

static void print_fault_check(rn_text *text, const rn_instr *instr) {
    rn_dtype dtype = (rn_dtype)instr->dtype;
    bool divides = instr->opcode == RN_EW_DIV || instr->opcode == RN_EW_MOD ||
                   instr->opcode == RN_EW_FLOOR_DIV || instr->opcode == RN_EW_FLOOR_MOD;
    if (divides && rn_dtype_in(dtype, RN_INTEGERS))
        rn_text_printf(text, "            if (r%d == 0) report(b, RN_CUDA_FAULT_DIVISION);\n",
                       instr->args[1]);
    if (instr->opcode == RN_EW_POW && rn_dtype_in(dtype, RN_SIGNED))
        rn_text_printf(text, "            if (r%d < 0) report(b, RN_CUDA_FAULT_POWER);\n",
                       instr->args[1]);
}

static int count_constants(const program *p, int before) {
    int count = 0;
    for (int i = 0; i < before; i++)
        count += p->code.instrs[i].opcode == RN_EW_CONST;
    return count;
}

/* Returns the expression for a register, before it is cast to its dtype. */
static rn_label expression(const program *p, int reg) {
    const rn_instr *instr = &p->code.instrs[reg];
    const uint8_t *args = instr->args;
    const rn_opcode_info *info = &rn_opcodes[instr->opcode];
    switch (instr->opcode) {
    case RN_EW_LOAD:
        return rn_label_printf("v.%s.at[k]", pack_name(p, reg).text);
    case RN_EW_CONST:
        return rn_label_printf("from_bits<%s>(constants[%d])", type_of(p, reg),
                               count_constants(p, reg));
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

static void print_instr(const program *p, int reg) {
    const rn_instr *instr = &p->code.instrs[reg];
    const char *type = type_of(p, reg);
    if (instr->opcode == RN_EW_STORE) {
        rn_text_printf(p->text, "            v.%s.at[k] = r%d;\n", pack_name(p, reg).text,
                       instr->args[0]);
        return;
    }
    /* A loaded bool is still cast, to become 0 or 1. */
    bool has_its_type = instr->opcode == RN_EW_CONST || instr->opcode == RN_EW_SELECT ||
                        (instr->opcode == RN_EW_LOAD && instr->dtype != RN_BOOL);
    rn_label value = expression(p, reg);
    print_fault_check(p->text, instr);
    if (has_its_type)
        rn_text_printf(p->text, "            const %s r%d = %s;\n", type, reg, value.text);
    else
        rn_text_printf(p->text, "            const %s r%d = cast<%s>(%s);\n", type, reg, type,
                       value.text);
}

static void print_compute(const program *p) {
    rn_text_printf(p->text, "    template <int V> DEVICE void compute(const rn_buffers &b, "
                            "Values<V> &v) const {\n        UNROLLED(k, V) {\n");
    for (int i = 0; i < p->code.length; i++)
        print_instr(p, i);
    rn_text_printf(p->text, "        }\n    }\n");
}

/* ---- The struct ---- */

/* An array of C++ cannot be empty. */
static size_t array_length(int count) {
    return (size_t)RN_MAX(count, 1);
}

static void print_members(const program *p) {
    rn_text_printf(p->text,
                   "    rn_walk walk;\n    rn_strides views[%zu];\n    u64 constants[%zu];\n",
                   array_length(p->load_count), array_length(count_constants(p, p->code.length)));
    int core = -1;
    for (int i = 0; i < p->code.length; i++)
        core = is_core(p, i) ? i : core;
    if (core >= 0)
        rn_text_printf(p->text, "    typedef %s Core;\n", type_of(p, core));
    rn_text_printf(p->text, "    template <int V> struct Values {\n%s",
                   core >= 0 ? "        Pack<Core, V> core;\n" : "");
    for (int i = 0; i < p->code.length; i++) {
        int opcode = p->code.instrs[i].opcode;
        if ((opcode == RN_EW_LOAD || opcode == RN_EW_STORE) && !is_core(p, i))
            rn_text_printf(p->text, "        Pack<%s, V> r%d;\n", type_of(p, i), i);
    }
    rn_text_printf(p->text, "    };\n");
}

/* Lays out the data that print_members declares. All of it is aligned to 8 bytes, with no gaps. */
static rn_status add_argument(rn_cuda_jit *jit, const program *p) {
    size_t size = sizeof(rn_walk) + array_length(p->load_count) * sizeof(rn_strides) +
                  array_length(count_constants(p, p->code.length)) * sizeof(uint64_t);
    rn_walk *walk = (rn_walk *)RN_NEW(&jit->arena, uint64_t, size / sizeof(uint64_t));
    if (!walk)
        return RN_OUT_OF_MEMORY;
    rn_strides *views = (rn_strides *)(walk + 1);
    uint64_t *constants = (uint64_t *)(views + array_length(p->load_count));
    *walk = rn_cuda_walk(&p->code.shape);
    for (int i = 0; i < p->load_count; i++)
        views[i] = rn_cuda_strides(&p->views[i], p->code.shape.rank);
    for (int i = 0; i < p->code.length; i++) {
        const rn_instr *instr = &p->code.instrs[i];
        rn_dtype dtype = (rn_dtype)instr->dtype;
        rn_dtype widest = rn_dtype_in(dtype, RN_FLOATS) ? RN_F64 : RN_U64;
        if (instr->opcode == RN_EW_CONST)
            rn_scalar_store(dtype, constants++, 0, rn_scalar_cast(instr->constant, widest, dtype));
    }
    jit->programs[jit->program_count++] = walk;
    return RN_OK;
}

static rn_status emit(rn_cuda_jit *jit, const rn_kernel_desc *desc, program *p,
                      const rn_view *views) {
    static const char *const names[] = {
        [MAP] = "Program", [PROLOGUE] = "Prologue", [EPILOGUE] = "Epilogue"};
    p->text = &jit->source;
    p->first_output = desc->input_count;
    for (int i = 0; i < p->code.length; i++) {
        if (p->code.instrs[i].opcode != RN_EW_LOAD || is_core(p, i))
            continue;
        p->views[p->load_count] = views[p->code.instrs[i].slot];
        p->loads[p->load_count++] = i;
    }
    rn_views_simplify(&p->code.shape, p->views, p->load_count);
    rn_text_printf(p->text, "struct %s {\n", names[p->role]);
    print_members(p);
    print_loads(p);
    print_compute(p);
    print_stores(p);
    print_alignment(p);
    rn_text_printf(p->text, "};\n");
    if (p->role != MAP)
        jit->aligned_operands |= p->vector_operands;
    return add_argument(jit, p);
}

/* Stands in for a missing prologue or epilogue. */
static rn_status emit_identity(rn_cuda_jit *jit, const rn_kernel_desc *desc, program *p,
                               rn_operand operand) {
    p->code = rn_move_code(operand.dtype, (rn_shape){1, {operand.count}});
    return emit(jit, desc, p, &(rn_view){.strides = {1}});
}

rn_status rn_cuda_emit_prologue(rn_cuda_jit *jit, const rn_kernel_desc *desc,
                                rn_cuda_calling calling) {
    program p = {.role = PROLOGUE, .calling = calling, .code = desc->prologue};
    if (!p.code.length)
        return emit_identity(jit, desc, &p, desc->operands[0]);
    return emit(jit, desc, &p, desc->views);
}

rn_status rn_cuda_emit_epilogue(rn_cuda_jit *jit, const rn_kernel_desc *desc,
                                rn_cuda_calling calling) {
    program p = {.role = EPILOGUE, .calling = calling};
    if (!desc->code_length)
        return emit_identity(jit, desc, &p, desc->operands[desc->input_count]);
    p.code = rn_kernel_code(desc);
    return emit(jit, desc, &p, desc->views);
}

rn_status rn_cuda_emit_map(rn_cuda_jit *jit, const rn_kernel_desc *desc, int width) {
    program p = {.role = MAP, .calling = {.width = width}, .code = rn_kernel_code(desc)};
    RN_TRY(emit(jit, desc, &p, desc->views));
    rn_cuda_emit(jit, rn_cuda_map_pack_source);
    return RN_OK;
}
