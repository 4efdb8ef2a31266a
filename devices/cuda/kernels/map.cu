/* Runs an elementwise Program, with a thread for each vector of V points. */

/* The scalar loop takes what is left after the last whole vector. It takes everything if the caller
 * has given memory that is not aligned, which is known only now. */
extern "C" __global__ void __launch_bounds__(THREADS)
    map_points(const rn_buffers b, const rn_map_params p, const Program program) {
    after_previous_kernel();
    const Index count = (Index)p.count;
    const Index vectors = V > 1 && program.is_aligned(b) ? count / V : 0;
    if (V > 1 && thread_number() < vectors)
        map_pack<V>(program, b, thread_number() * V);
#pragma unroll 1
    EACH_POINT(rest, count - vectors * V)
        map_pack<1>(program, b, vectors * V + rest);
}
