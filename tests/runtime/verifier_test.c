/* The IR verifier passes what the compiler makes, and names each bug that is planted in it. */
#include "runtime/compiler/passes/passes.h"
#include "runtime/session.h"
#include "tests/support/session.h"

/* Its schedule is: upload x, a, b, download b, wait, c, y. */
static const char source[] = "input x: f32[4]\n"
                             "with device('/GPU:0') { a = cumsum(x); b = cumsum(a) }\n"
                             "with device('/CPU:0') { c = cumsum(b); y = c[::-1] + b }";
enum { UPLOAD, A, B, DOWNLOAD, WAIT, C, Y, STEP_COUNT };

typedef void bug(rn_ir *ir, rn_step **steps);

static void no_bug(rn_ir *ir, rn_step **steps) {}

static void swap_two_steps(rn_ir *ir, rn_step **steps) {
    rn_step *a = steps[A];
    steps[A] = steps[B];
    steps[B] = a;
}

static void write_twice(rn_ir *ir, rn_step **steps) {
    steps[B]->operands[1] = rn_step_output(steps[A]);
}

static void miscount_readers(rn_ir *ir, rn_step **steps) {
    rn_step_output(steps[A])->readers++;
}

static void change_a_type(rn_ir *ir, rn_step **steps) {
    rn_step_output(steps[C])->operand.dtype = RN_I32;
}

static void read_out_of_bounds(rn_ir *ir, rn_step **steps) {
    ((rn_view *)steps[Y]->desc.views)[0].offset++;
}

static void read_a_later_register(rn_ir *ir, rn_step **steps) {
    ((rn_instr *)steps[Y]->desc.code)[2].args[0] = 3;
}

static void skip_a_copy(rn_ir *ir, rn_step **steps) {
    steps[C]->operands[0] = rn_step_output(steps[B]);
}

static void skip_a_wait(rn_ir *ir, rn_step **steps) {
    steps[WAIT]->live = false;
}

static void drop_the_last_step(rn_ir *ir, rn_step **steps) {
    steps[Y]->live = false;
}

static void overlap_two_buffers(rn_ir *ir, rn_step **steps) {
    rn_step_output(steps[B])->offset = rn_step_output(steps[A])->offset;
}

static void shrink_an_arena(rn_ir *ir, rn_step **steps) {
    ir->arena_bytes[RN_CPU] = 1;
}

static rn_status verify_with(rn_session *session, bug *plant) {
    rn_resources *resources = &session->resources;
    const rn_port *ports[2];
    rn_program *program;
    rn_context *context;
    assert_ok(rn_snapshot_find(&resources->graph, "x", &ports[0]));
    assert_ok(rn_snapshot_find(&resources->graph, "y", &ports[1]));
    assert_ok(rn_program_create(&resources->graph, ports, 1, 1, 0, &program));
    assert_ok(rn_session_enter(session, &context));
    const rn_plan_input x = {.type = {RN_F32, {1, {4}}}, .device = RN_CPU};
    const rn_signature signature = {&x, &(rn_output_request){.wanted_device = RN_CPU}, &x.device};
    const uint64_t budgets[RN_MAX_DEVICES] = {UINT64_MAX, UINT64_MAX};
    rn_ir ir = {.program = program,
                .segment = program->segments,
                .signature = &signature,
                .resources = resources,
                .context = context,
                .devices = resources->devices,
                .options = resources->devices->options,
                .plan = rn_zalloc(sizeof(rn_plan)),
                .budgets = budgets};
    rn_pass_function *const passes[] = {rn_lower_ops,    rn_eliminate_dead_code, rn_place_ops,
                                        rn_fuse_kernels, rn_schedule_steps,      rn_prepare_kernels,
                                        rn_plan_memory};
    for (size_t i = 0; i < RN_COUNT(passes); i++)
        assert_ok(passes[i](&ir));
    assert_int_equal(ir.schedule.count, STEP_COUNT);
    plant(&ir, ir.schedule.items);
    rn_status status = rn_ir_verify(&ir);
    rn_ir_release(&ir);
    rn_plan_free(resources, ir.plan);
    rn_program_free(program);
    return rn_context_leave(context, status);
}

static void each_planted_bug_is_named(void **state) {
    static const struct {
        bug *plant;
        const char *message;
    } cases[] = {
        {swap_two_steps, "before that is written"},
        {write_twice, "is written twice"},
        {miscount_readers, "has 1 readers, but counts 2"},
        {change_a_type, "computing 'c': step 5: its descriptor has another type"},
        {read_out_of_bounds, "its view of input 0 is out of bounds"},
        {read_a_later_register, "instruction 2 reads a register that is not yet set"},
        {skip_a_copy, "from another device"},
        {skip_a_wait, "with no wait for its download"},
        {drop_the_last_step, "is never written"},
        {overlap_two_buffers, "is still in use"},
        {shrink_an_arena, "is beyond the arena"},
    };
    rn_session *session = session_for(source, "sim_gpus=1 disable=none");
    assert_ok(verify_with(session, no_bug));
    for (size_t i = 0; i < RN_COUNT(cases); i++)
        assert_fails(verify_with(session, cases[i].plant), RN_INTERNAL, cases[i].message);
    rn_session_free(session);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_planted_bug_is_named)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
