/* Reduces each row of T by Fold, to one Out. Buffers: input, output, partial results. */
extern "C" __global__ void __launch_bounds__(THREADS)
    reduce_rows(const rn_buffers b, const rn_axis_params p) {
    after_previous_kernel();
    const T *in = (const T *)b.at[0];
    const bool merging = p.stage == 1; /* needs only one tile for all of a row's slices */
    EACH_TILE(tile, p.tiles) {
        const Row row = row_of(p, merging ? tile * (Index)p.slices.by : tile);
        Fold::Accumulator accumulator = staged_fold<Fold>(
            p, row, 0, b.at[2], row.slices, [&](Index i) { return widen(in[row.at(i)]); });
        if (p.stage != 0 && row.leads())
            ((Out *)b.at[1])[row.number] = cast<Out>(Fold::result(accumulator));
    }
}
