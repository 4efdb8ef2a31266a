/* The rules for which prologues a GPU takes. */
#include "devices/cuda/routes/prologues.h"

#include "ops/view.h"

bool rn_cuda_prologue_coalesces(const rn_cuda_card *card, const rn_kernel_desc *desc) {
    (void)card;
    for (int i = 0; i < desc->input_count; i++) {
        if (!rn_prologue_reads(desc, i))
            continue;
        rn_shape shape = desc->prologue.shape;
        rn_view view = desc->views[i];
        rn_views_simplify(&shape, &view, 1);
        int64_t step = view.strides[shape.rank - 1];
        if (step < -1 || step > 1)
            return false;
    }
    return true;
}

static bool overlaps(const rn_window *window) {
    return window->output > 1 && (window->size - 1) * window->dilation >= window->stride;
}

static bool is_one_instruction(rn_opcode opcode) {
    return opcode <= RN_EW_ABS || opcode == RN_EW_ADD || opcode == RN_EW_SUB ||
           opcode == RN_EW_MUL || opcode >= RN_EW_MAX;
}

bool rn_cuda_prologue_is_cheap(const rn_cuda_card *card, const rn_kernel_desc *desc) {
    enum { MAX_LENGTH = 16 }; /* enough for a bias and a hard swish */
    const rn_code *code = &desc->prologue;
    bool is_cheap = code->length <= MAX_LENGTH;
    for (int i = 0; i < code->length; i++)
        is_cheap &= is_one_instruction((rn_opcode)code->instrs[i].opcode);
    return is_cheap && rn_cuda_prologue_coalesces(card, desc);
}

bool rn_cuda_prologue_suits_windows(const rn_cuda_card *card, const rn_kernel_desc *desc) {
    bool repeats = overlaps(&desc->image.rows) || overlaps(&desc->image.columns);
    return repeats ? rn_cuda_prologue_is_cheap(card, desc) : rn_cuda_prologue_coalesces(card, desc);
}
