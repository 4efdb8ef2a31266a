/* Reduces each row by Fold. */
extern "C" __global__ void __launch_bounds__(THREADS)
    reduce_rows(const rn_buffers b, const rn_axis_params p, const Prologue prologue,
                const Epilogue epilogue) {
    after_previous_kernel();
    const bool merging = p.stage == 1; /* needs only one tile for all of a row's slices */
    EACH_TILE(tile, p.tiles) {
        const Row row = row_of(p, merging ? tile * (Index)p.slices.by : tile);
        const Accumulators<Fold> folded =
            staged_fold<Fold>(p, {b, prologue, row, true}, 0, row.slices, Itself());
        Pack<decltype(Fold::result(folded.at[0])), ROWS> results;
        UNROLLED(k, ROWS)
            results.at[k] = Fold::result(folded.at[k]);
        if (p.stage != 0 && row.leads())
            write_results(epilogue, b, row.number * ROWS, row.inner * ROWS, results);
    }
}
