/* Pools and depthwise convolutions, which treat each channel by itself. A thread has V channels.
 * METHOD is one of these three, and a depthwise filter [rows, columns, channels] is buffer 1. */
enum { MAXIMUM, AVERAGE, DEPTHWISE };

DEVICE Pack<Wide, V> load_taps(const rn_buffers &b, const rn_image_params &p, Index tap,
                               Index channel) {
    if (METHOD != DEPTHWISE)
        return splat<V, Wide>(1);
    return widen_pack(load_pack<V>((const T *)b.at[1] + tap * (Index)p.out_channels.by + channel));
}

#if defined COLUMNS
/* A window of ROWS by COLUMNS. A thread makes WIDE neighbouring outputs, which share the cells that
 * it loads. With more than one, the stride along a line is STRIDE and there is no dilation there.
 */
extern "C" __global__ void __launch_bounds__(THREADS)
    slide_window(const rn_buffers b, const rn_image_params p, const Prologue prologue,
                 const Epilogue epilogue) {
    enum { SPAN = (WIDE - 1) * STRIDE + COLUMNS };
    after_previous_kernel();
    Index image = thread_number();
    if (image >= (Index)p.count)
        return;
    const Index channel = pop_coordinate(image, p.channel_vectors) * V;
    const Index column = pop_coordinate(image, p.column_groups) * WIDE;
    const Index line = pop_coordinate(image, p.rows.output);
    const Index height = (Index)p.rows.input, width = (Index)p.columns.input;
    const Index top = line * (Index)p.rows.stride - (Index)p.rows.pad_before;
    const Index left = column * (Index)p.columns.stride - (Index)p.columns.pad_before;
    const Index step = WIDE > 1 ? 1 : (Index)p.columns.dilation;

    Pack<Wide, V> kept[WIDE];
    int cells[WIDE] = {};
    UNROLLED(o, WIDE)
        kept[o] = splat<V, Wide>(METHOD == MAXIMUM ? Limits<Wide>::lowest() : 0);
#pragma unroll(ROWS <= 3 ? ROWS : 1)
    for (int r = 0; r < ROWS; r++) {
        const Index y = top + r * (Index)p.rows.dilation;
        if (y < 0 || y >= height)
            continue;
        /* A cell in the padding loads its nearest neighbour, so that no branch parts the loads. */
        Prologue::Values<V> in[SPAN];
        UNROLLED(s, SPAN) {
            const Index x = max((Index)0, min(left + s * step, width - 1));
            const Index cell = (image * height + y) * width + x;
            prologue.load(b, cell * (Index)p.channels + channel, channel, in[s]);
        }
        Pack<Wide, V> taps[COLUMNS];
        UNROLLED(s, COLUMNS)
            taps[s] = load_taps(b, p, r * COLUMNS + s, channel);
        UNROLLED(s, SPAN) {
            if (left + s * step < 0 || left + s * step >= width)
                continue;
            prologue.compute(b, in[s]);
            const Pack<Wide, V> x = widen_pack(in[s].core);
            UNROLLED(o, WIDE) {
                const int tap = s - o * STRIDE;
                if (tap < 0 || tap >= COLUMNS)
                    continue;
                cells[o]++;
                UNROLLED(k, V)
                    kept[o].at[k] = METHOD == MAXIMUM
                                        ? op_MAX(kept[o].at[k], x.at[k])
                                        : multiply_add(x.at[k], taps[tap].at[k], kept[o].at[k]);
            }
        }
    }
    const Index pixel = (image * (Index)p.rows.output.by + line) * (Index)p.columns.output.by;
    UNROLLED(o, WIDE) {
        if (column + o >= (Index)p.columns.output.by)
            continue;
        if (METHOD == AVERAGE)
            UNROLLED(k, V)
                kept[o].at[k] /= (Wide)cells[o];
        write_results(epilogue, b, (pixel + column + o) * (Index)p.channels + channel, channel,
                      kept[o]);
    }
}

#else
/* Any window, by Fold, with one output for each thread. A filter may have several outputs for each
 * channel of the images, and then V is 1. */
extern "C" __global__ void __launch_bounds__(THREADS)
    fold_windows(const rn_buffers b, const rn_image_params p, const Prologue prologue,
                 const Epilogue epilogue) {
    after_previous_kernel();
    if (thread_number() >= (Index)p.count)
        return;
    Index pixel = thread_number();
    const Index channel = pop_coordinate(pixel, p.channel_vectors) * V;
    const Index source = METHOD == DEPTHWISE ? quotient(channel, p.group_out_channels) : channel;
    Pack<Fold::Accumulator, V> kept = splat<V>(Fold::identity());
    each_cell(p, pixel, [&](Index cell, Reach i, Reach j) {
        const Pack<Wide, V> x = widen_pack(read_input<V>(prologue, b, cell + source, source).core);
        const Pack<Wide, V> taps = load_taps(b, p, (Index)(i * p.columns.size + j), channel);
        UNROLLED(k, V)
            kept.at[k] = Fold::merge(kept.at[k], Fold::take(op_MUL(x.at[k], taps.at[k]), 0));
    });
    const Wide cells = METHOD == AVERAGE ? (Wide)count_cells(p, pixel) : 1;
    Pack<Wide, V> results;
    UNROLLED(k, V)
        results.at[k] = Fold::result(kept.at[k]) / cells;
    write_results(epilogue, b, thread_number() * V, channel, results);
}
#endif
