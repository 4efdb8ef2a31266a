/* The optimisers' formulas. Each updates one variable and its slots in a single elementwise kernel.
 *
 * An op's parameters are the variable, its slots, the gradient and then scalars. Slots and scalars
 * have the dtype that the formula works in, which for a half-precision variable is f32. The last
 * parameter is an optional bool, and where that is false the update changes nothing. */
#include <string.h>

#include "ops/builder.h"
#include "ops/rules.h"
#include "ops/table.h"
#include "ops/view.h"

typedef uint8_t reg;

typedef struct program {
    rn_instr code[RN_MAX_CODE];
    reg length;
    uint8_t dtype;
} program;

static reg push(program *p, rn_instr instr) {
    p->code[p->length] = instr;
    return p->length++;
}

static reg convert(program *p, reg x, uint8_t dtype) {
    return p->code[x].dtype == dtype
               ? x
               : push(p, (rn_instr){.opcode = RN_EW_CAST, .dtype = dtype, .args = {x}});
}

static reg step(program *p, rn_opcode opcode, reg x, reg y) {
    return push(p, (rn_instr){.opcode = (uint8_t)opcode, .dtype = p->dtype, .args = {x, y}});
}

static reg add(program *p, reg x, reg y) {
    return step(p, RN_EW_ADD, x, y);
}
static reg sub(program *p, reg x, reg y) {
    return step(p, RN_EW_SUB, x, y);
}
static reg mul(program *p, reg x, reg y) {
    return step(p, RN_EW_MUL, x, y);
}

/* Replaces the registers of the variable and its slots with those of their new values. */
typedef void formula(program *p, const rn_call *call, reg *r);

static void sgd(program *p, const rn_call *call, reg *r) {
    enum { VARIABLE, GRADIENT, RATE };
    (void)call;
    r[VARIABLE] = sub(p, r[VARIABLE], mul(p, r[GRADIENT], r[RATE]));
}

static void momentum(program *p, const rn_call *call, reg *r) {
    enum { VARIABLE, VELOCITY, GRADIENT, RATE, MOMENTUM, NESTEROV };
    reg descent = mul(p, r[GRADIENT], r[RATE]);
    reg move = r[VELOCITY] = sub(p, mul(p, r[VELOCITY], r[MOMENTUM]), descent);
    if (call->args[NESTEROV].integer)
        move = sub(p, mul(p, move, r[MOMENTUM]), descent);
    r[VARIABLE] = add(p, r[VARIABLE], move);
}

static reg lerp(program *p, reg from, reg to, reg rate) {
    return add(p, from, mul(p, sub(p, to, from), rate));
}

static void adam(program *p, const rn_call *call, reg *r) {
    enum { VARIABLE, M, V, GRADIENT, RATE, M_RATE, V_RATE, EPSILON, DECAY };
    if (call->args[DECAY].given)
        r[VARIABLE] = sub(p, r[VARIABLE], mul(p, r[VARIABLE], r[DECAY]));
    r[M] = lerp(p, r[M], r[GRADIENT], r[M_RATE]);
    r[V] = lerp(p, r[V], mul(p, r[GRADIENT], r[GRADIENT]), r[V_RATE]);
    reg spread = add(p, step(p, RN_EW_SQRT, r[V], 0), r[EPSILON]);
    r[VARIABLE] = sub(p, r[VARIABLE], step(p, RN_EW_DIV, mul(p, r[M], r[RATE]), spread));
}

enum { SGD, MOMENTUM, ADAM };
static formula *const formulas[] = {[SGD] = sgd, [MOMENTUM] = momentum, [ADAM] = adam};

static int tensor_count(const rn_call *call) {
    int count = 0;
    while (call->op->params[count + 1].name && call->op->params[count].kind == RN_PARAM_TENSOR &&
           call->args[count].given)
        count++;
    return count;
}

static const rn_value *applies_of(const rn_call *call) {
    return rn_call_tensor(call, rn_op_param_count(call->op) - 1);
}

static rn_dtype updated_dtype(const rn_call *call, int index) {
    return rn_call_tensor(call, index)->dtype;
}

static rn_status infer_update(const rn_call *call, rn_shape *out) {
    int gradient = call->result_count;
    for (int i = 0; i < gradient; i++)
        out[i] = *rn_call_shape(call, 0);
    for (int i = gradient + 1; i < tensor_count(call); i++)
        RN_TRY(rn_check_rank(call, i, 0, 0));
    return rn_shape_merge(out, rn_call_shape(call, gradient));
}

static void lower_update(rn_builder *b, const rn_call *call, const rn_type *types,
                         const rn_value **out) {
    const rn_value *inputs[RN_MAX_PARAMS];
    rn_view views[RN_MAX_PARAMS];
    reg r[RN_MAX_PARAMS] = {0};
    int count = tensor_count(call);
    program p = {.dtype = call->dtype == RN_F64 ? RN_F64 : RN_F32};
    for (int i = 0; i < count; i++) {
        inputs[i] = rn_call_tensor(call, i);
        views[i] = rn_view_broadcast(&inputs[i]->shape, &types->shape);
        rn_instr load = {
            .opcode = RN_EW_LOAD, .dtype = (uint8_t)inputs[i]->dtype, .slot = (uint8_t)i};
        r[i] = convert(&p, push(&p, load), p.dtype);
    }
    reg old[RN_MAX_PARAMS];
    memcpy(old, r, sizeof r);
    formulas[call->op->variant](&p, call, r);
    if (applies_of(call)) {
        inputs[count] = applies_of(call);
        views[count] = rn_view_broadcast(&inputs[count]->shape, &types->shape);
        reg applies =
            push(&p, (rn_instr){.opcode = RN_EW_LOAD, .dtype = RN_BOOL, .slot = (uint8_t)count++});
        for (int i = 0; i < call->result_count; i++)
            r[i] = push(&p, (rn_instr){.opcode = RN_EW_SELECT,
                                       .dtype = p.dtype,
                                       .args = {applies, r[i], old[i]}});
    }
    r[0] = convert(&p, r[0], (uint8_t)call->dtype);
    for (int i = 0; i < call->result_count; i++)
        push(&p, (rn_instr){.opcode = RN_EW_STORE,
                            .dtype = (uint8_t)types[i].dtype,
                            .args = {r[i]},
                            .slot = (uint8_t)i});
    rn_kernel_desc desc = {.family = RN_MAP,
                           .input_count = count,
                           .output_count = call->result_count,
                           .code_length = p.length,
                           .code = p.code,
                           .views = views,
                           .map = types->shape};
    rn_emit(b, &desc, inputs, types, out);
}

#define TENSOR(keyword, ...) \
    { .name = keyword, .kind = RN_PARAM_TENSOR, .dtypes = RN_FLOATS, __VA_ARGS__ }
#define VARIABLE TENSOR("variable", .flags = RN_UPDATED)
#define SLOT(name) TENSOR(name, .flags = RN_UPDATED | RN_OWN_DTYPE)
#define GRADIENT TENSOR("gradient", .flags = RN_OWN_DTYPE)
#define APPLIES                                                                                  \
    {                                                                                            \
        .name = "applies", .kind = RN_PARAM_TENSOR, .dtypes = RN_BOOLS, .default_value = "none", \
        .flags = RN_OWN_DTYPE                                                                    \
    }
#define SCALAR(name) TENSOR(name, .flags = RN_OWN_DTYPE)
#define UPDATE(op, which, updated, ...)                                      \
    const rn_op_def rn_op_##op = {.name = #op,                               \
                                  .params = RN_PARAMS(__VA_ARGS__, APPLIES), \
                                  .results = (updated),                      \
                                  .flags = RN_INTERNAL_OP,                   \
                                  .variant = (which),                        \
                                  .result_dtype = updated_dtype,             \
                                  .infer = infer_update,                     \
                                  .lower = lower_update}

UPDATE(sgd_update, SGD, NULL, VARIABLE, GRADIENT, SCALAR("rate"));
UPDATE(momentum_update, MOMENTUM, "variable, velocity", VARIABLE, SLOT("velocity"), GRADIENT,
       SCALAR("rate"), SCALAR("momentum"), {.name = "nesterov", .kind = RN_PARAM_FLAG});
/* The two rates are 1 - beta1 and 1 - beta2. The decay is already multiplied by the learning
 * rate. */
UPDATE(adam_update, ADAM, "variable, m, v", VARIABLE, SLOT("m"), SLOT("v"), GRADIENT,
       SCALAR("rate"), SCALAR("m_rate"), SCALAR("v_rate"), SCALAR("epsilon"),
       TENSOR("decay", "none", .flags = RN_OWN_DTYPE));
