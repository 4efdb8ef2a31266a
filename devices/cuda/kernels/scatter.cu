/* Puts updates of T into a result by `combine`. It uses no atomics, whose order would vary. After
 * this first step it goes on in scatter_shards.cu or scatter_sorted.cu. */

enum { AT_ONCE = 8 }; /* updates are loaded together, so that the loads overlap */

/* Buffers: result, and what it starts as unless that is zeros. */
extern "C" __global__ void __launch_bounds__(THREADS)
    start_result(const rn_buffers b, const rn_gather_params p) {
    after_previous_kernel();
    const Index first = thread_number() * V, count = (Index)p.count - first;
    store_run((T *)b.at[0] + first, 1, count,
              load_run((const T *)b.at[1] + first, 1, b.at[1] ? count : 0));
}
