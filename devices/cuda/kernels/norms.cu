/* The normalisations, as the state of one row. Each takes two folds and goes through these steps:
 *
 *     x = shifted(element)   folded by Centre, whose result goes to set_centre
 *     y = centred(x)         measure(y) is summed, and the sum goes to set_total
 *     result(y)
 *
 * Sum is the fold that adds, which need not be compensated if a thread has few elements. */

template <bool LOGARITHM, class Sum> struct Softmax {
    typedef fold_MAX<Wide> Centre;
    enum { NEEDS_ORIGIN = false };
    Wide largest, scale;

    DEVICE void start(const rn_norm_params &, Wide) {}
    DEVICE Wide shifted(const rn_norm_params &, Wide element) const {
        return element;
    }
    DEVICE void set_centre(const rn_norm_params &, Wide folded) {
        largest = folded;
    }
    DEVICE Wide centred(Wide x) const {
        return LOGARITHM ? x - largest : op_EXP(x - largest);
    }
    static DEVICE Wide measure(Wide y) {
        return LOGARITHM ? op_EXP(y) : y;
    }
    DEVICE void set_total(const rn_norm_params &, Wide total) {
        scale = LOGARITHM ? op_LOG(total) : 1 / total;
    }
    DEVICE Wide result(Wide y) const {
        return LOGARITHM ? y - scale : y * scale;
    }
};

/* A row's sum and its largest magnitude, in one fold. */
template <class Sum> struct SumAndRange {
    struct Accumulator {
        typename Sum::Accumulator sum;
        Wide range;
    };
    static DEVICE Accumulator identity() {
        return {Sum::identity(), 0};
    }
    static DEVICE Accumulator take(Wide x, Index) {
        return {Sum::take(x, 0), op_ABS(x)};
    }
    static DEVICE Accumulator merge(Accumulator a, Accumulator b) {
        return {Sum::merge(a.sum, b.sum), op_MAX(a.range, b.range)};
    }
};

/* A power of two that brings a number near 1. An f64 has range enough without. */
DEVICE f32 unit_for(f32 x) {
    return power_of_two(-exponent_of(x));
}
DEVICE f64 unit_for(f64) {
    return 1;
}
DEVICE f32 inverse_root(f32 x) {
    return rsqrtf(x);
}
DEVICE f64 inverse_root(f64 x) {
    return 1 / sqrt(x);
}

/* Layer normalisation if CENTRED, and otherwise RMS normalisation. Two things make f32 enough.
 * Elements are measured from the row's first, its origin, so that a large mean costs no digits. And
 * they are scaled by powers of two, which is exact, so that no sum or square overflows. */
template <bool CENTRED, class Sum> struct Standardize {
    typedef SumAndRange<Sum> Centre;
    enum { NEEDS_ORIGIN = CENTRED };
    Wide offset, mean, unit, scale;

    DEVICE void start(const rn_norm_params &p, Wide origin) {
        offset = -origin * from_bits<Wide>(p.shrink);
    }
    DEVICE Wide shifted(const rn_norm_params &p, Wide element) const {
        return multiply_add(element, from_bits<Wide>(p.shrink), offset);
    }
    DEVICE void set_centre(const rn_norm_params &p, typename Centre::Accumulator folded) {
        mean = CENTRED ? Sum::result(folded.sum) / from_bits<Wide>(p.length) : 0;
        unit = unit_for(op_MAX(folded.range, op_ABS(from_bits<Wide>(p.root_epsilon))));
    }
    DEVICE Wide centred(Wide x) const {
        return (x - mean) * unit;
    }
    static DEVICE Wide measure(Wide y) {
        return y * y;
    }
    DEVICE void set_total(const rn_norm_params &p, Wide total) {
        const Wide root = from_bits<Wide>(p.root_epsilon) * unit;
        scale = inverse_root(total / from_bits<Wide>(p.length) + root * op_ABS(root));
    }
    DEVICE Wide result(Wide y) const {
        return y * scale;
    }
};
