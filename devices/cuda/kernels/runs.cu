/* Copies a run of up to V elements of T, for the kernels that only move data. Each end is one
 * vector where its address allows, and scalar accesses elsewhere. The choice is made here and not
 * in the source, so one compiled kernel serves every shape and alignment. */

DEVICE bool is_whole_vector(const T *address, Index step, Index count) {
    return V > 1 && count >= V && step == 1 && is_vector_aligned(address);
}

DEVICE Pack<T, V> load_run(const T *from, Index step, Index count) {
    if (is_whole_vector(from, step, count))
        return load_pack<V>(from);
    Pack<T, V> run = {};
    UNROLLED(k, V)
        if (k < count)
            run.at[k] = from[k * step];
    return run;
}

DEVICE void store_run(T *to, Index step, Index count, const Pack<T, V> &run) {
    if (is_whole_vector(to, step, count)) {
        store_pack(to, run);
        return;
    }
    UNROLLED(k, V)
        if (k < count)
            to[k * step] = run.at[k];
}
