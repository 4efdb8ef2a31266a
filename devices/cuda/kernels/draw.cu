/* Stores random numbers. A thread makes a group of four at a time. Buffers: the seed and offset or
 * NULL, output. */
extern "C" __global__ void __launch_bounds__(THREADS)
    draw_groups(const rn_buffers b, const rn_random_params p) {
    after_previous_kernel();
    const Stream stream = stream_of(b, p);
    const Index skipped = (Index)(stream.offset % 4); /* numbers of the first group */
    EACH_POINT(group, (skipped + p.count + 3) / 4) {
        const u64 position = stream.offset - (u64)skipped + 4 * (u64)group;
        const Words numbers = convert(philox(stream.seed, position / 4), p.distribution);
#pragma unroll
        for (int i = 0; i < 4; i++) {
            const Index point = 4 * group + i - skipped;
            if (point >= 0 && point < (Index)p.count)
                ((u32 *)b.at[1])[point] = numbers.at[i];
        }
    }
}

/* Follows curandGenerateUniform, in place. Buffers: unused, numbers. */
extern "C" __global__ void __launch_bounds__(THREADS)
    wrap_ones(const rn_buffers b, const rn_random_params p) {
    after_previous_kernel();
    f32 *numbers = (f32 *)b.at[1];
    EACH_POINT(point, p.count) {
        numbers[point] = wrap_one(numbers[point]);
    }
}
