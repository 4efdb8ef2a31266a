/* A direct convolution, for filters with so few inputs that patches would cost more than the
 * arithmetic. A thread makes V output channels of a square of 2x2 pixels, so that each weight is
 * loaded once for four sums. With POOL it keeps only their maximum. Buffers: images, an HWIO
 * filter, the epilogue's inputs, output. */
enum { SQUARE = 4 };

/* Adds one tap of the window to the sums of all four pixels. */
DEVICE void add_tap(const rn_direct_params &p, const T *image, const T *taps, Index top, Index left,
                    Pack<Wide, V> (&sums)[SQUARE]) {
    const Index height = (Index)p.rows.input, width = (Index)p.columns.input;
    UNROLLED(channel, CHANNELS) {
        const Pack<Wide, V> weights =
            cast_pack<Wide>(load_pack<V>(taps + channel * (Index)p.out_channels));
        UNROLLED(i, SQUARE) {
            const Index y = top + i / 2 * ROW_STRIDE, x = left + i % 2 * COLUMN_STRIDE;
            const bool is_inside = y >= 0 && y < height && x >= 0 && x < width;
            const Wide cell = is_inside ? widen(image[(y * width + x) * CHANNELS + channel]) : 0;
            UNROLLED(k, V)
                sums[i].at[k] = multiply_add(cell, weights.at[k], sums[i].at[k]);
        }
    }
}

extern "C" __global__ void __launch_bounds__(RN_CUDA_SMALL_BLOCK)
    convolve_directly(const rn_buffers b, const rn_direct_params p, const Epilogue epilogue) {
    after_previous_kernel();
    Index item = thread_number();
    if (item >= (Index)p.count)
        return;
    const Index outputs = (Index)p.out_channels;
    const Index channel = pop_coordinate(item, p.vectors) * V;
    const Index column = pop_coordinate(item, p.squares_across) * 2;
    const Index row = pop_coordinate(item, p.squares_down) * 2;
    const T *image = (const T *)b.at[0] + item * (Index)(p.rows.input * p.columns.input * CHANNELS);
    const T *filter = (const T *)b.at[1] + channel;
    const Index top = row * ROW_STRIDE - (Index)p.rows.pad_before;
    const Index left = column * COLUMN_STRIDE - (Index)p.columns.pad_before;
    Pack<Wide, V> sums[SQUARE] = {};
    for (int r = 0; r < ROWS; r++) {
        UNROLLED(s, COLUMNS)
            add_tap(p, image, filter + (r * COLUMNS + s) * CHANNELS * outputs,
                    top + r * ROW_DILATION, left + s * COLUMN_DILATION, sums);
    }
    if (POOL) {
        UNROLLED(i, SQUARE - 1)
            UNROLLED(k, V)
                sums[0].at[k] = op_MAX(sums[0].at[k], sums[i + 1].at[k]);
        write_results(epilogue, b, thread_number() * V, channel, sums[0]);
        return;
    }
    const Index height = (Index)p.rows.output.by, width = (Index)p.columns.output.by;
    UNROLLED(i, SQUARE) {
        const Index y = row + i / 2, x = column + i % 2;
        if (y < height && x < width)
            write_results(epilogue, b, ((item * height + y) * width + x) * outputs + channel,
                          channel, sums[i]);
    }
}
