/* Picks elements of T, with a thread for each V of a run. Buffers: data, indices, output. */
extern "C" __global__ void __launch_bounds__(THREADS)
    gather_runs(const rn_buffers b, const rn_gather_params p) {
    after_previous_kernel();
    Index table = thread_number();
    if (table >= (Index)p.count)
        return;
    const Index width = (Index)p.inner.by, column = pop_coordinate(table, p.vectors) * V;
    T *to = (T *)b.at[2] + table * width + column;
    const Index tuple = pop_coordinate(table, p.tuples);
    const T *from = (const T *)b.at[0] + pick(b, p, table, tuple) * width + column;
    store_run(to, 1, width - column, load_run(from, 1, width - column));
}
