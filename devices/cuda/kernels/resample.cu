/* Resizes two neighbouring axes at once, with a thread for each V inner elements of the result. The
 * first axis of the parameters is the one that is blended first, with FIRST_TAPS cells, and each
 * product and sum is rounded as the op's simpler kernels round it. */

struct Tap {
    Index offset;
    Wide weight;
};

DEVICE Tap tap_of(const rn_buffers &b, const rn_resampled_params &axis, int tap, Index cell) {
    const Index entry = tap * (Index)axis.output.by + cell;
    const Index source = (Index)((const i64 *)b.at[RN_RESAMPLE_SOURCES + axis.number])[entry];
    return {source * (Index)axis.step,
            BLENDS ? widen(((const T *)b.at[RN_RESAMPLE_WEIGHTS + axis.number])[entry]) : 1};
}

DEVICE void add_tap(Pack<Wide, V> &sum, int tap, const Pack<Wide, V> &cell, Wide weight) {
    UNROLLED(k, V) {
        const Wide term = op_MUL(cell.at[k], weight);
        sum.at[k] = tap ? op_ADD(sum.at[k], term) : term;
    }
}

extern "C" __global__ void __launch_bounds__(THREADS)
    resample(const rn_buffers b, const rn_resample_params p, const Prologue prologue,
             const Epilogue epilogue) {
    after_previous_kernel();
    Index image = thread_number();
    if (image >= (Index)p.count)
        return;
    const bool rows_first = p.axes[0].number == 0;
    const Index inner = pop_coordinate(image, p.vectors) * V;
    const Index column = pop_coordinate(image, p.columns), row = pop_coordinate(image, p.rows);
    Tap taps[FIRST_TAPS];
    UNROLLED(i, FIRST_TAPS)
        taps[i] = tap_of(b, p.axes[0], i, rows_first ? row : column);
    Pack<Wide, V> result;
    UNROLLED(j, SECOND_TAPS) {
        const Tap line = tap_of(b, p.axes[1], j, rows_first ? column : row);
        const Index start = image * (Index)p.image_step + line.offset + inner;
        Pack<Wide, V> sum;
        UNROLLED(i, FIRST_TAPS) {
            const Prologue::Values<V> cell =
                read_input<V>(prologue, b, start + taps[i].offset, inner);
            add_tap(sum, i, widen_pack(cell.core), taps[i].weight);
        }
        add_tap(result, j, sum, line.weight);
    }
    write_results(epilogue, b, thread_number() * V, inner, result);
}
