/* Draws random numbers straight into an epilogue, so that dropout stores none of them. A thread
 * makes V at a time, which may begin anywhere within a group of four words. */

template <int COUNT>
DEVICE void draw_into(const Epilogue &epilogue, const rn_buffers &b, const Stream &stream,
                      Index point) {
    enum { GROUPS = (COUNT + 3) / 4 };
    const u64 position = stream.offset + (u64)point;
    const int skipped = (int)(position % 4);
    u32 words[4 * GROUPS + 4] = {};
    UNROLLED(group, GROUPS + 1) {
        if (4 * group >= skipped + COUNT)
            continue;
        const Words drawn = convert(philox(stream.seed, (position + 4 * group) / 4), DISTRIBUTION);
        UNROLLED(i, 4)
            words[4 * group + i] = drawn.at[i];
    }
    /* Choosing by constant indices keeps the words in registers. */
    Pack<Epilogue::Core, COUNT> numbers;
    UNROLLED(k, COUNT) {
        const u32 low = skipped & 1 ? words[k + 1] : words[k];
        const u32 high = skipped & 1 ? words[k + 3] : words[k + 2];
        numbers.at[k] = from_bits<Epilogue::Core>(skipped & 2 ? high : low);
    }
    write_results(epilogue, b, point, 0, numbers);
}

extern "C" __global__ void __launch_bounds__(THREADS)
    draw_fused(const rn_buffers b, const rn_random_params p, const Epilogue epilogue) {
    after_previous_kernel();
    const Stream stream = stream_of(b, p);
    const Index vectors = (Index)p.count / V;
#pragma unroll 1
    EACH_POINT(vector, vectors)
        draw_into<V>(epilogue, b, stream, vector * V);
    if (thread_number() < (Index)p.count - vectors * V)
        draw_into<1>(epilogue, b, stream, vectors * V + thread_number());
}
