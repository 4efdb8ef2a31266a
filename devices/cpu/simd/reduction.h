/* The vector loops of reductions, softmax and normalisation. Sums are accumulated in f64. This is a
 * template of reals.h. */

/* A sum in f64 for each lane of a vreal takes this many vectors. */
#define PARTS PICK(2, 1)
#define EACH_PART(p) EACH_OF(PARTS, p)

RN_CPU_INLINE vd NAME(widen)(vreal a, int64_t part) {
    return PICK(part ? vf_widen_high(a) : vf_widen_low(a), part ? vd_set(0) : a);
}

RN_CPU_INLINE vreal NAME(narrow)(const vd *parts) {
    return PICK(vd_narrow(parts[0], parts[1]), parts[0]);
}

RN_CPU_INLINE vd NAME(accumulate)(vd total, vreal a, int64_t part, bool multiplies) {
    return multiplies ? vd_mul(total, NAME(widen)(a, part)) : vd_add(total, NAME(widen)(a, part));
}

/* Four accumulators hide the latency of an operation. A sum starts at -0, which leaves any number
 * as it is. */
RN_CPU_INLINE vd NAME(fold_row)(const real *x, int64_t count, bool multiplies) {
    real identity = multiplies ? 1 : -0.0F;
    vd totals[4];
    EACH_OF(4, k) totals[k] = vd_set(identity);
    for (; count >= 2 * LANES; count -= 2 * LANES, x += 2 * LANES)
        EACH_OF(4, k) {
            vreal value = V(load)(x + k / PARTS * WIDTH);
            totals[k] = NAME(accumulate)(totals[k], value, k % PARTS, multiplies);
        }
    for (int64_t i = 0; i < count; i += WIDTH) {
        vreal value = V(load_or)(x + i, (int)RN_MIN(count - i, WIDTH), ALL(identity));
        EACH_PART(p) totals[p] = NAME(accumulate)(totals[p], value, p, multiplies);
    }
    return multiplies ? vd_mul(vd_mul(totals[0], totals[2]), vd_mul(totals[1], totals[3]))
                      : vd_add(vd_add(totals[0], totals[2]), vd_add(totals[1], totals[3]));
}

/* The greatest lane, or NaN if there is one. */
static real NAME(greatest_lane)(vreal a) {
#ifdef FOR_F32
    return vf_first(vf_spread_maximum(a));
#else
    double lanes[WIDTH], best = -INFINITY;
    vd_store(lanes, a);
    EACH_OF(WIDTH, i) best = lanes[i] > best || isnan(lanes[i]) ? lanes[i] : best;
    return best;
#endif
}

/* The maximum of sign * x. */
static real NAME(max_of_row)(const real *x, int64_t count, real sign) {
    vreal flip = V(sign_bit)(ALL(sign)), worst = V(xor)(ALL(-INFINITY), flip);
    vreal best[2] = {ALL(-INFINITY), ALL(-INFINITY)};
    for (; count >= 4 * WIDTH; count -= 4 * WIDTH, x += 4 * WIDTH)
        EACH_OF(2, k) {
            vreal pair = V(maximum)(V(xor)(V(load)(x + 2 * k * WIDTH), flip),
                                    V(xor)(V(load)(x + (2 * k + 1) * WIDTH), flip));
            best[k] = V(maximum)(pair, best[k]);
        }
    for (int64_t i = 0; i < count; i += WIDTH) {
        vreal value = V(load_or)(x + i, (int)RN_MIN(count - i, WIDTH), worst);
        best[0] = V(maximum)(V(xor)(value, flip), best[0]);
    }
    return NAME(greatest_lane)(V(maximum)(best[0], best[1]));
}

static double NAME(reduce_row)(rn_opcode combine, const void *x, int64_t count) {
    if (combine == RN_EW_ADD)
        return vd_total(NAME(fold_row)(x, count, false));
    if (combine != RN_EW_MUL) {
        real sign = combine == RN_EW_MAX ? 1 : -1;
        return sign * NAME(max_of_row)(x, count, sign);
    }
    double lanes[LANES / 2], product = 1;
    vd_store(lanes, NAME(fold_row)(x, count, true));
    EACH_OF(LANES / 2, i) product *= lanes[i];
    return product;
}

#ifdef FOR_F32
static void add_rows(double *totals, const float *x, int64_t stride, int64_t rows,
                     int64_t columns) {
    int64_t j = 0;
    for (; j + LANES <= columns; j += LANES) {
        vsum sum = {vd_load(totals + j), vd_load(totals + j + LANES / 2)};
        for (int64_t i = 0; i < rows; i++)
            sum = vsum_add(sum, vf_load(x + i * stride + j));
        vd_store(totals + j, sum.low);
        vd_store(totals + j + LANES / 2, sum.high);
    }
    for (; j < columns; j++) {
        double sum = totals[j];
        for (int64_t i = 0; i < rows; i++)
            sum += x[i * stride + j];
        totals[j] = sum;
    }
}

static int64_t find_not_less(const float *x, int64_t count, float sign, float bound) {
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES)
        if (!vmask_all(vf_less(vf_mul(vf_load(x + i), vf_set(sign)), vf_set(bound))))
            break;
    while (i < count && sign * x[i] < bound)
        i++;
    return i;
}
#else
/* The vectors that are normalised together. They are either one row, whose lanes share their
 * statistics, or a walk down adjacent columns, where each lane has its own. They lie `stride`
 * apart. Those before `whole` are whole, and the rest, up to `end`, have `lanes` lanes. */
typedef struct strip {
    int64_t length, stride, whole, end;
    int lanes;
    bool is_row;
} strip;

#define EACH_IN_STRIP(s, at, lanes_, ...)               \
    do {                                                \
        int64_t at = 0;                                 \
        for (; at < (s).whole; at += (s).stride) {      \
            const int lanes_ = WIDTH;                   \
            __VA_ARGS__;                                \
        }                                               \
        for (; at < (s).end; at += (s).stride) {        \
            const int lanes_ = (s).lanes & (WIDTH - 1); \
            __VA_ARGS__;                                \
        }                                               \
    } while (0)
#endif

/* Turns each lane's sum into that of the lane's row or column, times a factor. */
RN_CPU_INLINE void NAME(total)(strip s, vd *sums, double factor) {
    vd of_row = vd_set(vd_total(PICK(vd_add(sums[0], sums[1]), sums[0])));
    EACH_PART(p) sums[p] = vd_mul(s.is_row ? of_row : sums[p], vd_set(factor));
}

/* Stable softmax in three passes: the maximum, the shifted exponentials and their sum,
 * the scaling. */
static void NAME(softmax)(strip s, real *out, const real *x, bool logarithm) {
    vreal minus_infinity = ALL(-INFINITY), maximum = minus_infinity;
    /* The maximum may drop a NaN, which will spoil the sum in any case. */
    EACH_IN_STRIP(s, at, lanes,
                  maximum = V(max)(V(load_or)(x + at, lanes, minus_infinity), maximum));
    if (s.is_row)
        maximum = ALL(NAME(greatest_lane)(maximum));
    vd sums[2] = {vd_set(0), vd_set(0)};
    EACH_IN_STRIP(s, at, lanes, {
        vreal shifted = V(sub)(V(load_or)(x + at, lanes, minus_infinity), maximum);
        vreal power = V(exp_of_negative)(shifted);
        EACH_PART(p) sums[p] = NAME(accumulate)(sums[p], power, p, false);
        V(store_some)(out + at, lanes, logarithm ? shifted : power);
    });
    NAME(total)(s, sums, 1);
    vreal scale = logarithm ? ALL(1) : V(div)(ALL(1), NAME(narrow)(sums));
    vreal shift = logarithm ? V(neg)(V(log)(NAME(narrow)(sums))) : ALL(0);
    EACH_IN_STRIP(
        s, at, lanes,
        V(store_some)(out + at, lanes, V(fma)(V(load_some)(out + at, lanes), scale, shift)));
}

/* The shifted-data algorithm for the variance: sums the distances from a shift, and their squares,
 * so that a large mean costs no accuracy. The shift is the mean, from a pass of its own. For f32,
 * which leaves bits to spare in f64, the first element is near enough unless there are very many.
 */
static void NAME(standardize)(strip s, real *out, const real *x, double epsilon, bool is_centred) {
    enum { MOST_SHIFTED_BY_FIRST = PICK(1 << 16, 0) };
    double inverse_length = 1 / (double)s.length;
    vd sums[2] = {vd_set(0), vd_set(0)}, squares[2] = {vd_set(0), vd_set(0)};
    vreal shift = ALL(0);
    if (is_centred && s.length <= MOST_SHIFTED_BY_FIRST) {
        shift = s.is_row ? ALL(*x) : V(load_some)(x, s.lanes);
    } else if (is_centred) {
        EACH_IN_STRIP(s, at, lanes, {
            vreal value = V(load_or)(x + at, lanes, ALL(0));
            EACH_PART(p) sums[p] = NAME(accumulate)(sums[p], value, p, false);
        });
        NAME(total)(s, sums, inverse_length);
        shift = NAME(narrow)(sums);
    }
    EACH_PART(p) sums[p] = vd_set(0);
    EACH_IN_STRIP(s, at, lanes, {
        vreal value = V(load_or)(x + at, lanes, shift);
        EACH_PART(p) {
            vd distance = vd_sub(NAME(widen)(value, p), NAME(widen)(shift, p));
            sums[p] = vd_add(sums[p], distance);
            squares[p] = vd_fma(distance, distance, squares[p]);
        }
    });
    NAME(total)(s, sums, inverse_length);
    NAME(total)(s, squares, inverse_length);
    EACH_PART(p) {
        sums[p] = is_centred ? sums[p] : vd_set(0);
        vd variance = vd_max(vd_set(0), vd_sub(squares[p], vd_mul(sums[p], sums[p])));
        squares[p] = vd_div(vd_set(1), vd_sqrt(vd_add(variance, vd_set(epsilon))));
    }
    /* The mean is subtracted in two parts: its rounded value, and what that lacks. */
    vd means[2];
    EACH_PART(p) means[p] = vd_add(NAME(widen)(shift, p), sums[p]);
    vreal mean = NAME(narrow)(means);
    EACH_PART(p) sums[p] = vd_add(vd_sub(NAME(widen)(shift, p), NAME(widen)(mean, p)), sums[p]);
    vreal correction = NAME(narrow)(sums), scale = NAME(narrow)(squares);
    EACH_IN_STRIP(s, at, lanes, {
        vreal centred = V(sub)(V(sub)(V(load_some)(x + at, lanes), mean), correction);
        V(store_some)(out + at, lanes, V(mul)(centred, scale));
    });
}

static void NAME(normalize)(const rn_axis_desc *axis, void *out, const void *x, int64_t columns) {
    int64_t length = axis->length, end = length * axis->inner;
    for (int64_t j = 0; j < columns; j += WIDTH) {
        int lanes = (int)RN_MIN(columns - j, WIDTH);
        strip s = {length, axis->inner, lanes == WIDTH ? end : 0, end, lanes, false};
        if (axis->inner == 1)
            s = (strip){length, WIDTH, length / WIDTH * WIDTH, end, (int)(length % WIDTH), true};
        if (axis->normalization >= RN_STANDARDIZE)
            NAME(standardize)
        (s, (real *)out + j, (const real *)x + j, axis->epsilon,
         axis->normalization == RN_STANDARDIZE);
        else NAME(softmax)(s, (real *)out + j, (const real *)x + j,
                           axis->normalization == RN_LOG_SOFTMAX);
    }
}
