/* Top-k by sorting whole rows: these two go before and after a radix sort. Buffers: input, values,
 * indices, and then the sort's keys or its positions. */

extern "C" __global__ void __launch_bounds__(THREADS)
    write_keys(const rn_buffers b, const rn_top_k_params p) {
    after_previous_kernel();
    const Index point = thread_number();
    if (point < (Index)(p.rows * p.length))
        ((Key *)b.at[3])[point] = rank_key(widen(((const T *)b.at[0])[point]));
}

extern "C" __global__ void __launch_bounds__(THREADS)
    write_best(const rn_buffers b, const rn_top_k_params p) {
    after_previous_kernel();
    Index row = thread_number();
    const Index place = pop_coordinate(row, p.kept), start = row * (Index)p.length;
    if (row >= (Index)p.rows)
        return;
    const Index index = ((const Index *)b.at[3])[start + place];
    ((T *)b.at[1])[thread_number()] = ((const T *)b.at[0])[start + index];
    ((i32 *)b.at[2])[thread_number()] = (i32)index;
}
