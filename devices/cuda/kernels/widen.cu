/* Writes narrow weights out as a dense [n, k] of T, for a library to multiply by. A thread takes
 * one run. Buffers: the result, and then those of weights.cu. */
extern "C" __global__ void __launch_bounds__(THREADS)
    widen_weights(const rn_buffers b, const rn_widen_params p) {
    after_previous_kernel();
    Index output = thread_number();
    if (output >= (Index)p.count)
        return;
    const Index k = (Index)p.k, first = pop_coordinate(output, p.runs) * V;
    Run run;
    run.load(b, p.weights, output, first);
    Pack<T, V> wide;
    UNROLLED(i, V)
        wide.at[i] = cast<T>(run.at(i));
    T *to = (T *)b.at[0] + ((long long)output * k + first);
    if (k % V == 0) {
        store_pack(to, wide);
        return;
    }
    UNROLLED(i, V)
        if (first + i < k)
            to[i] = wide.at[i];
}
