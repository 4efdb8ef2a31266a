/* The route of a whole resize, and its generator. Where it is refused, the op runs as its lowering.
 */
#include "devices/cuda/codegen/program.h"
#include "devices/cuda/routes/prologues.h"

static rn_status generate_resample(rn_cuda_jit *jit, const rn_kernel_desc *desc) {
    const rn_resample_desc *resample = &desc->resample;
    const rn_resampled_axis *axes = resample->axes;
    /* The tables are not read as vectors, so only the two ends have a say in the width. */
    const rn_operand ends[] = {desc->operands[0], desc->operands[desc->input_count]};
    int width = rn_cuda_width_dividing(rn_cuda_vector_width(jit, ends, 2), resample->inner);
    rn_resample_params params = {.count = ends[1].count / width,
                                 .image_step = axes[0].input * axes[1].input * resample->inner,
                                 .vectors = rn_cuda_divider(resample->inner / width),
                                 .rows = rn_cuda_divider(axes[0].output),
                                 .columns = rn_cuda_divider(axes[1].output)};
    for (int i = 0; i < 2; i++)
        params.axes[i != resample->first_axis] =
            (rn_resampled_params){.output = rn_cuda_divider(axes[i].output),
                                  .step = resample->inner * (i == 0 ? axes[1].input : 1),
                                  .number = i};
    rn_cuda_calling calling = {width, resample->inner};
    rn_cuda_emit_type(jit, rn_core_input(desc).dtype);
    rn_text_printf(&jit->source,
                   "enum { V = %d, BLENDS = %d, FIRST_TAPS = %d, SECOND_TAPS = %d };\n", width,
                   resample->blends, (int)axes[resample->first_axis].taps,
                   (int)axes[1 - resample->first_axis].taps);
    RN_TRY(rn_cuda_emit_prologue(jit, desc, calling));
    RN_TRY(rn_cuda_emit_epilogue(jit, desc, calling));
    rn_cuda_emit(jit, rn_cuda_resample_source);
    return rn_cuda_add_threads(jit, rn_cuda_launch_over("resample", desc), params.count, &params,
                               sizeof params);
}

/* An image of 9 x 9 to 3 x 5, by two taps along each axis. */
static const rn_kernel_desc blended = {
    .family = RN_RESAMPLE,
    .input_count = 5,
    .output_count = 1,
    .operands = (const rn_operand[]){{RN_F32, 9 * 9 * 4},
                                     {RN_I64, 6},
                                     {RN_I64, 10},
                                     {RN_F32, 6},
                                     {RN_F32, 10},
                                     {RN_F32, 3 * 5 * 4}},
    .resample = {
        .outer = 1, .inner = 4, .axes = {{9, 3, 2}, {9, 5, 2}}, .first_axis = 1, .blends = true}};

static const rn_cuda_route_check check = {.name = "Resizing in one kernel",
                                          .problems = {{.desc = &blended}}};

/* Each thread reads every pair of taps, where the lowering takes one axis at a time. */
static bool has_few_taps(const rn_cuda_card *card, const rn_kernel_desc *desc) {
    enum { MOST_TAPS = 6 };
    const rn_resampled_axis *axes = desc->resample.axes;
    return RN_MAX(axes[0].taps, axes[1].taps) <= MOST_TAPS && rn_cuda_prologue_is_cheap(card, desc);
}

static const rn_cuda_route whole = {.name = "NVRTC resample",
                                    .takes = has_few_taps,
                                    .takes_prologue = true,
                                    .needs = RN_LIBRARY_NVRTC,
                                    .generate = generate_resample,
                                    .check = &check};

rn_cuda_routes rn_cuda_resample_routes = {&whole, NULL};
