/* Runs an elementwise program, which is printed above as INPUTS, ITEMS, Loaded, load and compute.
 *
 * A thread loads for all of its ITEMS points before it stores any. That keeps several reads in
 * flight, which the compiler cannot arrange, as the output may be an input. */
extern "C" __global__ void __launch_bounds__(THREADS)
    map_points(const rn_buffers b, const rn_map_params p) {
    const Index count = (Index)p.walk.count;
    EACH_TILE(tile, (count + ITEMS * THREADS - 1) / (ITEMS * THREADS)) {
        const Index first = tile * ITEMS * THREADS + (Index)threadIdx.x;
        Loaded loaded[ITEMS] = {};
#pragma unroll
        for (int item = 0; item < ITEMS; item++) {
            if (first + item * THREADS >= count)
                break;
            Index at[INPUTS];
            locate(p.walk, p.views, first + item * THREADS, at);
            load(b, at, loaded[item]);
        }
#pragma unroll
        for (int item = 0; item < ITEMS; item++) {
            if (first + item * THREADS >= count)
                break;
            compute(b, p, loaded[item], first + item * THREADS);
        }
    }
}
