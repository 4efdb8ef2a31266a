/* Scatters many updates in time linear in their number. A stable sort by the run that each goes to
 * brings those of one run together, still in their order, and one thread then applies them. */

/* A key is the run within its table, which all the tables of a batch share. Buffers: keys, indices.
 */
extern "C" __global__ void __launch_bounds__(THREADS)
    write_runs(const rn_buffers b, const rn_gather_params p) {
    after_previous_kernel();
    Index batch = thread_number();
    if (batch >= (Index)p.count)
        return;
    const Index tuple = pop_coordinate(batch, p.tuples), table = batch * (Index)p.outer.by;
    ((Key *)b.at[0])[thread_number()] = (Key)(pick(b, p, table, tuple) - table * (Index)p.runs);
}

/* There is a thread for each V columns of each sorted update, and those at the start of a stretch
 * of equal keys do its work. Buffers: updates, sorted keys, their positions, result. */
extern "C" __global__ void __launch_bounds__(THREADS)
    apply_sorted(const rn_buffers b, const rn_gather_params p) {
    after_previous_kernel();
    Index table = thread_number();
    if (table >= (Index)p.count)
        return;
    const Index width = (Index)p.inner.by, count = (Index)p.tuples.by;
    const Index column = pop_coordinate(table, p.vectors) * V,
                head = pop_coordinate(table, p.tuples);
    const Key *keys = (const Key *)b.at[1] + quotient(table, p.outer) * count;
    const Index *positions = (const Index *)b.at[2] + quotient(table, p.outer) * count;
    const Key run = keys[head];
    if (head > 0 && keys[head - 1] == run)
        return;
    const T *updates = (const T *)b.at[0] + table * count * width + column;
    T *result = (T *)b.at[3] + (table * (Index)p.runs + (Index)run) * width + column;
    Pack<T, V> combined = load_run(result, 1, width - column);
    for (Index first = head, taken = AT_ONCE; taken == AT_ONCE; first += AT_ONCE) {
        Index from[AT_ONCE];
        taken = 0;
        UNROLLED(i, AT_ONCE) {
            const Index at = smaller(first + i, count - 1);
            from[i] = positions[at];
            taken += (keys[at] == run) & (first + i < count);
        }
        Pack<T, V> loaded[AT_ONCE];
        UNROLLED(i, AT_ONCE)
            if (i < taken)
                loaded[i] = load_run(updates + from[i] * width, 1, width - column);
        UNROLLED(i, AT_ONCE)
            if (i < taken)
                UNROLLED(k, V)
                    combined.at[k] = combine(combined.at[k], loaded[i].at[k]);
    }
    store_run(result, 1, width - column, combined);
}
