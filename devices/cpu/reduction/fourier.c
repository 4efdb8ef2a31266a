/* The fast Fourier transform, by Stockham's algorithm, which sorts as it goes between two buffers.
 *
 * An item is as many rows as a line of the buffers has lanes. They are transposed to put one row in
 * each lane, so every pass is the scalar algorithm on whole vectors. */
#include "devices/cpu/reduction/fourier.h"

#include "devices/cpu/elementwise/loops.h"
#include "devices/cpu/movement/copy.h"

/* The second buffer starts this much late, so that the two do not compete for sets of the cache. */
enum { STAGGER_BYTES = 1024 + RN_CPU_CACHE_LINE, POINT_BYTES = 2 * RN_CPU_FOURIER_LINE_BYTES };

static const double nanoseconds_per_point = 2;

static int64_t next_radix(int64_t left) {
    int64_t radix = left % 4 ? 2 : 4;
    while (left % radix)
        radix++;
    return radix;
}

/* Gives the buffer that the result is in. */
static char *transform(const rn_cpu_call *call, char *from, char *to, bool is_f64) {
    const rn_cpu_kernel *kernel = call->kernel;
    const rn_fourier_desc *d = &kernel->desc->fourier;
    rn_cpu_fourier_pass pass = {call->operands[1], d->length, d->sign, 0, 1};
    for (; pass.done < d->length; pass.done *= pass.radix) {
        pass.radix = next_radix(d->length / pass.done);
        kernel->isa->portable->fourier_pass[is_f64](to, from, &pass);
        char *spare = from;
        from = to;
        to = spare;
    }
    return from;
}

static rn_fault transform_rows(const rn_cpu_call *call, int64_t first, int64_t end) {
    const rn_cpu_kernel *kernel = call->kernel;
    const rn_fourier_desc *d = &kernel->desc->fourier;
    size_t size = rn_dtype_size(kernel->desc->operands[0].dtype);
    size_t bytes = (size_t)d->length * POINT_BYTES;
    int64_t lanes = RN_CPU_FOURIER_LINE_BYTES / (int64_t)size;
    int64_t given = d->from.count * d->from.parts, wanted = d->to.count * d->to.parts;
    for (int64_t row = first * lanes; row < end * lanes; row += lanes) {
        int64_t rows = RN_MIN(d->rows - row, lanes);
        char *points = call->workspace;
        if (rows < lanes || given < 2 * d->length)
            memset(points, 0, bytes);
        rn_cpu_copy_2d(
            kernel->isa, size, (rn_cpu_strided_2d){points, 2 * lanes / d->from.parts, 1},
            (rn_cpu_strided_2d){rn_cpu_element(call->operands[0], row * given, size), 1, given},
            given, rows);
        points = transform(call, points, points + bytes + STAGGER_BYTES, size == sizeof(double));
        /* The middle frequency of a real signal is exactly real. */
        if (d->from.parts == 1 && d->length % 2 == 0)
            memset(points + bytes / 2 + RN_CPU_FOURIER_LINE_BYTES, 0, RN_CPU_FOURIER_LINE_BYTES);
        rn_cpu_copy_2d(
            kernel->isa, size,
            (rn_cpu_strided_2d){rn_cpu_element(call->operands[2], row * wanted, size), wanted, 1},
            (rn_cpu_strided_2d){points, 1, 2 * lanes / d->to.parts}, rows, wanted);
    }
    return RN_NO_FAULT;
}

static rn_status prepare_fourier(rn_cpu_kernel *kernel, rn_constant *const *constants) {
    (void)constants;
    const rn_fourier_desc *d = &kernel->desc->fourier;
    size_t size = rn_dtype_size(kernel->desc->operands[0].dtype);
    kernel->workspace_bytes = 2 * (size_t)d->length * POINT_BYTES + STAGGER_BYTES;
    rn_cpu_set_task(kernel, transform_rows,
                    rn_cpu_divide_up(d->rows, RN_CPU_FOURIER_LINE_BYTES / (int64_t)size),
                    nanoseconds_per_point * (double)(d->rows * d->length));
    return RN_OK;
}

const rn_cpu_method rn_cpu_fourier_method = {"FFT", sizeof(rn_cpu_kernel), NULL, prepare_fourier};
