/* Reorders a constant HWIO filter on the host, and uploads it as a derived form of the constant. */
#include "devices/cuda/libraries/filter.h"

#include <string.h>

typedef struct reordering {
    const rn_cuda_kernel *kernel;
    const int *strides;
} reordering;

static void reorder(const reordering *how, const char *hwio, char *reordered) {
    const rn_image_desc *image = &how->kernel->desc->image;
    const int *strides = how->strides;
    size_t size = rn_dtype_size(how->kernel->desc->operands[1].dtype);
    for (int64_t r = 0; r < image->rows.size; r++)
        for (int64_t s = 0; s < image->columns.size; s++)
            for (int64_t c = 0; c < image->channels / image->groups; c++)
                for (int64_t k = 0; k < image->out_channels; k++, hwio += size) {
                    int64_t at = k * strides[0] + c * strides[1] + r * strides[2] + s * strides[3];
                    memcpy(reordered + (size_t)at * size, hwio, size);
                }
}

static rn_status derive(void *context, const rn_constant *constant, void *memory) {
    const reordering *how = context;
    size_t bytes = rn_cuda_operand_bytes(how->kernel->desc, 1);
    rn_cuda_stream *stream;
    const rn_kernel *culprit;
    RN_TRY(rn_cuda_setup_stream(how->kernel->gpu, &stream));
    char *reordered = rn_zalloc(bytes);
    if (!reordered)
        return rn_out_of_memory();
    reorder(how, constant->data, reordered);
    rn_status status = rn_cuda_upload(&stream->base, memory, reordered, bytes);
    rn_free(reordered);
    rn_status waited = rn_cuda_wait(&stream->base, &culprit);
    return status ? status : waited;
}

rn_status rn_cuda_keep_filter(rn_cuda_kernel *kernel, rn_constant *filter, const int strides[4],
                              void **out) {
    const rn_kernel_desc *desc = kernel->desc;
    static const char kind[] = "reordered filter";
    rn_fingerprint layout = {0};
    rn_fingerprint_add(&layout, kind, sizeof kind);
    rn_fingerprint_add(&layout, strides, 4 * sizeof *strides);
    rn_fingerprint_add_int(&layout, desc->operands[1].dtype);
    rn_fingerprint_add_int(&layout, desc->operands[1].count);
    kernel->base.absorbed_inputs = 1U << 1;
    return rn_constant_derive(filter, &kernel->gpu->base, layout, rn_cuda_operand_bytes(desc, 1),
                              derive, &(reordering){kernel, strides}, out);
}
