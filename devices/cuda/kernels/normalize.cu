/* Normalises each row of T by a Method: finds a centre, sums a measure of the distances from it,
 * and rescales. Fold is the sum. Buffers: input, output, and the two folds' partial results. */

template <bool LOGARITHM> struct Softmax {
    typedef fold_MAX<Wide> CentreFold;
    typedef Wide Number;
    static DEVICE Wide centre(Wide largest, const rn_axis_params &) {
        return largest;
    }
    static DEVICE Wide measure(Wide distance) {
        return op_EXP(distance);
    }
    static DEVICE Wide scale(f64 sum, const rn_axis_params &) {
        return (Wide)(LOGARITHM ? log(sum) : sum);
    }
    static DEVICE Wide result(Wide distance, Wide scale) {
        return LOGARITHM ? distance - scale : op_EXP(distance) / scale;
    }
};

template <bool CENTRED> struct Standardize {
    typedef Fold CentreFold;
    typedef f64 Number; /* the mean of large numbers needs more digits than they have */
    static DEVICE f64 centre(f64 sum, const rn_axis_params &p) {
        return CENTRED ? sum / (f64)p.length : 0;
    }
    static DEVICE f64 measure(f64 distance) {
        return distance * distance;
    }
    static DEVICE f64 scale(f64 sum, const rn_axis_params &p) {
        return 1 / sqrt(sum / (f64)p.length + p.epsilon);
    }
    static DEVICE f64 result(f64 distance, f64 scale) {
        return distance * scale;
    }
};

typedef METHOD Method;

extern "C" __global__ void __launch_bounds__(THREADS)
    normalize_rows(const rn_buffers b, const rn_axis_params p) {
    after_previous_kernel();
    typedef Method::CentreFold CentreFold;
    typedef Method::Number Number;
    const T *in = (const T *)b.at[0];
    T *out = (T *)b.at[1];
    EACH_TILE(tile, p.tiles) {
        const Row row = row_of(p, tile);
        auto element = [&](Index i) { return (Number)widen(in[row.at(i)]); };

        CentreFold::Accumulator first =
            staged_fold<CentreFold>(p, row, 0, b.at[2], row.slices, element);
        if (p.stage == 0)
            continue;
        const Number centre = Method::centre(CentreFold::result(first), p);

        auto measure = [&](Index i) { return Method::measure(element(i) - centre); };
        Fold::Accumulator second = staged_fold<Fold>(p, row, 1, b.at[3], row.slices, measure);
        if (p.stage == 1)
            continue;
        const Number scale = Method::scale(Fold::result(second), p);

        for (Index i = row.begin + row.thread_in_row; row.active && i < row.end;
             i += row.threads_per_row)
            out[row.at(i)] = cast<T>(Method::result(element(i) - centre, scale));
    }
}
