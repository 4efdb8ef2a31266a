/* The compiler's driver: runs a table of passes over the IR, and then emits the plan. */
#include "runtime/compiler/compile.h"

#include "runtime/compiler/emit.h"
#include "runtime/compiler/passes/passes.h"

/* Test builds define this as 1. */
#ifndef RN_VERIFY_IR
#define RN_VERIFY_IR 0
#endif

typedef enum necessity { REQUIRED, OPTIMIZATION } necessity;

typedef struct pass {
    const char *name;
    rn_pass_function *run;
    necessity necessity; /* `optimize=false` skips the optimizations */
} pass;

/* clang-format off */
static const pass passes[] = {
    {"lower",       rn_lower_ops,           REQUIRED},
    {"fold",        rn_fold_constants,      OPTIMIZATION},
    {"dead-code",   rn_eliminate_dead_code, REQUIRED},
    {"place",       rn_place_ops,           REQUIRED},
    {"composites",  rn_select_composites,   OPTIMIZATION},
    {"transposes",  rn_cancel_transposes,   OPTIMIZATION},
    {"patterns",    rn_replace_patterns,    OPTIMIZATION},
    {"fuse",        rn_fuse_kernels,        OPTIMIZATION},
    {"merge",       rn_merge_products,      OPTIMIZATION},
    {"outputs",     rn_fuse_outputs,        OPTIMIZATION},
    {"groups",      rn_fuse_groups,         OPTIMIZATION},
    {"schedule",    rn_schedule_steps,      REQUIRED},
    {"prepare",     rn_prepare_kernels,     REQUIRED},
    {"plan-memory", rn_plan_memory,         REQUIRED},
    {"sequences",   rn_form_sequences,      REQUIRED},
};
/* clang-format on */

/* Writes FOLDER/plan1-08-fuse.ir, and so on. */
static rn_status dump(rn_ir *ir, size_t index) {
    const char *folder = ir->options->devices.dump;
    rn_label name = rn_label_printf("plan%d-%02zu-%s.ir", ir->resources->compilations, index + 1,
                                    passes[index].name);
    const char *path = rn_path_join(&ir->arena, folder, name.text);
    rn_text text = {0};
    rn_status status = path ? rn_ir_print(ir, &text) : RN_OUT_OF_MEMORY;
    if (!status)
        status = rn_folder_create(folder);
    if (!status)
        status = rn_file_replace(path, &(rn_bytes){text.chars, text.length}, 1);
    rn_text_release(&text);
    return rn_annotate(status, "option 'dump'");
}

static rn_status run_passes(rn_ir *ir) {
    bool dumps = ir->options->devices.dump != NULL;
    for (size_t i = 0; i < RN_COUNT(passes); i++) {
        if (passes[i].necessity == OPTIMIZATION && !ir->options->optimize)
            continue;
        RN_TRY(passes[i].run(ir));
        rn_ir_note_constants(ir);
        if (dumps)
            RN_TRY(dump(ir, i));
        if (dumps || RN_VERIFY_IR)
            RN_TRY(rn_annotate(rn_ir_verify(ir), "verifying the IR after '%s'", passes[i].name));
    }
    return rn_emit_plan(ir);
}

/* What the GPU has room for. If the estimate was within that, it was too low, so aim below it. */
static uint64_t smaller_budget(const rn_context *context, int device, uint64_t estimate) {
    const rn_device *gpu = context->devices->items[device];
    uint64_t taken = atomic_load(&gpu->memory_used) - context->arenas[device].bytes;
    uint64_t room = gpu->memory_limit - taken;
    return room < estimate ? room : estimate / 4 * 3;
}

/* The cache remembers by an empty plan that these inputs cannot be unrolled. */
static rn_status decline(rn_resources *resources, const rn_segment *segment,
                         const rn_signature *signature, rn_plan **out) {
    rn_log(&resources->devices->options->devices.logger, RN_LOG_DEBUG, "Loops are not unrolled: %s",
           rn_error_message());
    rn_ir ir = {.segment = segment, .signature = signature, .plan = rn_zalloc(sizeof(rn_plan))};
    rn_status status = ir.plan ? rn_emit_signature(&ir) : rn_out_of_memory();
    if (status) {
        rn_plan_free(resources, ir.plan);
        return status;
    }
    ir.plan->is_declined = true;
    *out = ir.plan;
    return RN_OK;
}

rn_status rn_compile(rn_resources *resources, rn_context *context, const rn_program *program,
                     const rn_segment *segment, const rn_signature *signature, rn_plan **out) {
    uint64_t budgets[RN_MAX_DEVICES];
    for (int i = 0; i < RN_MAX_DEVICES; i++)
        budgets[i] = UINT64_MAX;
    resources->compilations++;
    for (;;) {
        rn_ir ir = {.program = program,
                    .segment = segment,
                    .signature = signature,
                    .resources = resources,
                    .context = context,
                    .devices = resources->devices,
                    .options = resources->devices->options,
                    .plan = rn_zalloc(sizeof(rn_plan)),
                    .budgets = budgets,
                    .full_gpu = RN_NO_DEVICE};
        rn_status status = ir.plan ? run_passes(&ir) : rn_out_of_memory();
        rn_ir_release(&ir);
        if (!status) {
            *out = ir.plan;
            return RN_OK;
        }
        rn_plan_free(resources, ir.plan);
        if (segment->is_unrolled)
            return decline(resources, segment, signature, out);
        /* With soft placement, what a GPU has no room for goes elsewhere on the next try. */
        if (ir.full_gpu == RN_NO_DEVICE || !budgets[ir.full_gpu] || !ir.options->soft_placement)
            return status;
        budgets[ir.full_gpu] = smaller_budget(context, ir.full_gpu, ir.estimates[ir.full_gpu]);
    }
}
