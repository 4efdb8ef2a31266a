/* Runs one elementwise Program on many separate sets of contiguous arrays, which PyTorch calls a
 * foreach or a multi-tensor apply. Each set has some blocks of the grid, and a thread has a vector
 * of V points, as in map.cu. */

extern "C" __global__ void __launch_bounds__(THREADS)
    foreach_points(const rn_buffers, const rn_foreach_params p, const Program program) {
    after_previous_kernel();
    /* A binary search for the last set that starts at or before this block. */
    int set = 0;
    for (int end = p.set_count; end - set > 1;) {
        const int middle = (set + end) / 2;
        if ((u32)(p.table[middle * (OPERANDS + 1)] >> 32) <= blockIdx.x)
            set = middle;
        else
            end = middle;
    }
    const u64 head = p.table[set * (OPERANDS + 1)];
    rn_buffers b = {};
    UNROLLED(i, OPERANDS)
        b.at[i] = (void *)p.table[set * (OPERANDS + 1) + 1 + i];
    const Index count = (Index)(u32)head;
    const Index first =
        ((Index)(blockIdx.x - (u32)(head >> 32)) * THREADS + (Index)threadIdx.x) * V;
    if (V > 1 && first + V <= count && program.is_aligned(b)) {
        map_pack<V>(program, b, first);
        return;
    }
#pragma unroll 1
    for (Index point = first; point < smaller<Index>(first + V, count); point++)
        map_pack<1>(program, b, point);
}
