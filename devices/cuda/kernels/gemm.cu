/* The tiled product of T, for the types that cuBLAS lacks, such as integers. */
extern "C" __global__ void __launch_bounds__(THREADS)
    multiply_blocks(const rn_buffers b, const rn_matmul_params p) {
    after_previous_kernel();
    multiply_in_tiles(
        p,
        [&](Index at, Index row, Index depth) {
            at += row * (Index)p.a_row_step + depth * (Index)p.a_column_step;
            return (Sum)widen(((const T *)b.at[0])[at]);
        },
        [&](Index at, Index column, Index depth) {
            at += depth * (Index)p.b_row_step + column * (Index)p.b_column_step;
            return (Sum)widen(((const T *)b.at[1])[at]);
        },
        [&](Index point, Index, Sum sum) { ((T *)b.at[2])[point] = cast<T>(sum); });
}
