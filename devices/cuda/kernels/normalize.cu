/* Normalises rows that are too long for registers, or not contiguous. Each is read three times: for
 * its centre, for its total, and for the result. */

typedef CompensatedSum<Wide> Sum;
typedef METHOD(Sum) Method;

extern "C" __global__ void __launch_bounds__(THREADS)
    normalize_rows(const rn_buffers b, const rn_axis_params p, const Prologue prologue,
                   const Epilogue epilogue) {
    after_previous_kernel();
    EACH_TILE(tile, p.tiles) {
        const Row row = row_of(p, tile);
        const Reader reader = {b, prologue, row, false};
        Method methods[ROWS];
        const Pack<Wide, V> origins = Method::NEEDS_ORIGIN ? reader.read(0) : splat<V, Wide>(0);
        UNROLLED(k, ROWS)
            methods[k].start(p.norm, origins.at[k]);
        auto shifted = [&](Wide element, int k) {
            return methods[k % ROWS].shifted(p.norm, element);
        };
        auto centred = [&](Wide element, int k) {
            return methods[k % ROWS].centred(shifted(element, k));
        };
        auto measure = [&](Wide element, int k) { return Method::measure(centred(element, k)); };

        const Accumulators<Method::Centre> centres =
            staged_fold<Method::Centre>(p, {b, prologue, row, true}, 0, row.slices, shifted);
        if (p.stage == 0)
            continue;
        UNROLLED(k, ROWS)
            methods[k].set_centre(p.norm, centres.at[k]);

        const Accumulators<Sum> totals = staged_fold<Sum>(p, reader, 1, row.slices, measure);
        if (p.stage == 1)
            continue;
        UNROLLED(k, ROWS)
            methods[k].set_total(p.norm, Sum::result(totals.at[k]));

        auto write = [&](const Prologue::Values<V> &values, Index i) {
            Pack<Wide, V> x = reader.finish(values, i);
            UNROLLED(k, V)
                x.at[k] = methods[k % ROWS].result(centred(x.at[k], k));
            write_results(epilogue, b, row.point(i), row.column(i), x);
        };
        each_loaded(
            row, row.begin, row.end, [&](Index i) { return reader.load(i); }, write);
    }
}
