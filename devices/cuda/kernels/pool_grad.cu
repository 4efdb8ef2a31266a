/* The gradient of a pool of T. A thread has V channels of one cell of the images, and collects from
 * the windows that hold it, so no two threads add to one element. Buffers: dy, and unless AVERAGE
 * the images and the result. */

DEVICE Pack<Wide, V> load_wide(const rn_buffers &b, int buffer, Index at) {
    return widen_pack(load_pack<V>((const T *)b.at[buffer] + at));
}

DEVICE bool beats(Wide a, Wide b) {
    return a > b || (a != a && b == b);
}

/* Bit k says that channel k of the cell at `point` is the first maximum of the pixel's window. */
DEVICE u32 winners(const rn_buffers &b, const rn_image_params &p, Index pixel, Index point,
                   Index channel) {
    const Pack<Wide, V> own = load_wide(b, 1, point);
    const Pack<Wide, V> largest = load_wide(b, 2, pixel * (Index)p.channels + channel);
    u32 wins = 0;
    UNROLLED(k, V)
        wins |= (u32) !(own.at[k] < largest.at[k]) << k;
    if (!wins)
        return 0;
    each_cell(p, pixel, [&](Index cell, Reach, Reach) {
        const Pack<Wide, V> other = load_wide(b, 1, cell + channel);
        const bool is_earlier = cell + channel < point;
        UNROLLED(k, V)
            if (is_earlier ? !beats(own.at[k], other.at[k]) : beats(other.at[k], own.at[k]))
                wins &= ~(1u << k);
    });
    return wins;
}

extern "C" __global__ void __launch_bounds__(THREADS)
    pool_gradient(const rn_buffers b, const rn_image_params p, const Epilogue epilogue) {
    typedef CompensatedSum<Wide> Sum;
    after_previous_kernel();
    if (thread_number() >= (Index)p.count)
        return;
    Index cell = thread_number();
    const Index point = cell * V, channel = pop_coordinate(cell, p.channel_vectors) * V;
    Pack<Sum::Accumulator, V> sums = splat<V>(Sum::identity());
    each_reader(p, cell, [&](Index pixel, Reach, Reach) {
        const Pack<Wide, V> dy = load_wide(b, 0, pixel * (Index)p.channels + channel);
        const u32 takers = AVERAGE ? ~0u : winners(b, p, pixel, point, channel);
        const Wide cells = AVERAGE ? (Wide)count_cells(p, pixel) : 1;
        UNROLLED(k, V)
            if (takers >> k & 1)
                sums.at[k] = Sum::merge(sums.at[k], Sum::take(dy.at[k] / cells, 0));
    });
    Pack<Wide, V> dx;
    UNROLLED(k, V)
        dx.at[k] = Sum::result(sums.at[k]);
    write_results(epilogue, b, point, channel, dx);
}
