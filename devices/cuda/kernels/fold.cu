/* Parallel reduction: the ways to fold numbers, and the merging of a value across threads.
 *
 * A fold is a type that names its Accumulator and has four functions: `identity` starts one, `take`
 * makes one from an element, `merge` combines two, and `result` gives the answer. None uses f64 for
 * a narrower type, as most cards compute that at 1/32 to 1/64 of the rate. */

template <class K> struct Plain {
    typedef K Accumulator;
    template <class X> static DEVICE K take(X x, Index) {
        return (K)x;
    }
    static DEVICE K result(K accumulator) {
        return accumulator;
    }
};
template <class K> struct fold_ADD : Plain<K> {
    static DEVICE K identity() {
        return 0;
    }
    static DEVICE K merge(K a, K b) {
        return op_ADD(a, b);
    }
};
template <class K> struct fold_MUL : Plain<K> {
    static DEVICE K identity() {
        return 1;
    }
    static DEVICE K merge(K a, K b) {
        return op_MUL(a, b);
    }
};
template <class K> struct fold_MAX : Plain<K> {
    static DEVICE K identity() {
        return Limits<K>::lowest();
    }
    static DEVICE K merge(K a, K b) {
        return op_MAX(a, b);
    }
};
template <class K> struct fold_MIN : Plain<K> {
    static DEVICE K identity() {
        return Limits<K>::highest();
    }
    static DEVICE K merge(K a, K b) {
        return op_MIN(a, b);
    }
};

/* A sum of floats that also accumulates its rounding errors (Knuth's two-sum), and so has about
 * twice the digits of K at any length. */
template <class K> struct CompensatedSum {
    struct Accumulator {
        K sum, dropped;
    };
    static DEVICE Accumulator identity() {
        return {0, 0};
    }
    /* Adding -0 changes no number, so the compiler leaves that addition out. */
    static DEVICE Accumulator take(K x, Index) {
        return {x, -(K)0};
    }
    static DEVICE Accumulator merge(Accumulator a, Accumulator b) {
        const K sum = a.sum + b.sum, from_b = sum - a.sum;
        return {sum, a.dropped + b.dropped + ((a.sum - (sum - from_b)) + (b.sum - from_b))};
    }
    static DEVICE K result(Accumulator accumulator) {
        return op_ABS(accumulator.dropped) < Limits<K>::highest()
                   ? accumulator.sum + accumulator.dropped
                   : accumulator.sum;
    }
};

/* The exponent of an f32, kept where its power of two and the inverse of that are both normal. */
enum { MAX_EXPONENT = 126 };

DEVICE int clamped_exponent(int exponent) {
    return max(-MAX_EXPONENT, min(exponent, (int)MAX_EXPONENT));
}
DEVICE int exponent_of(f32 x) {
    return clamped_exponent((int)(__float_as_uint(x) >> 23 & 0xff) - 127);
}
DEVICE f32 power_of_two(int exponent) {
    return __uint_as_float((u32)(exponent + 127) << 23);
}

/* A product of f32 as (high + low) * 2^exponent. Its rounding errors do not pile up, and no part of
 * it overflows, whichever factors a thread happens to get. */
struct ScaledProduct {
    struct Accumulator {
        f32 high, low;
        int exponent;
    };
    static DEVICE Accumulator scaled(f32 high, f32 low, int exponent) {
        enum { FAR = 1 << 29 }; /* two such exponents can still be added */
        const int excess = exponent_of(high);
        const f32 unit = power_of_two(-excess);
        return {high * unit, low * unit, max(-FAR, min(exponent + excess, (int)FAR))};
    }
    static DEVICE Accumulator identity() {
        return {1, 0, 0};
    }
    static DEVICE Accumulator take(f32 x, Index) {
        return scaled(x, 0, 0);
    }
    static DEVICE Accumulator merge(Accumulator a, Accumulator b) {
        const f32 high = a.high * b.high;
        const f32 low = fmaf(a.high, b.high, -high) + (a.high * b.low + a.low * b.high);
        return scaled(high, low, a.exponent + b.exponent);
    }
    static DEVICE f32 result(Accumulator a) {
        const int first = clamped_exponent(a.exponent / 2);
        const f32 value = op_ABS(a.low) < op_ABS(a.high) ? a.high + a.low : a.high;
        return value * power_of_two(first) * power_of_two(clamped_exponent(a.exponent - first));
    }
};

/* The position of the first element that the fold Best would pick. */
template <class Best> struct FirstBest {
    typedef typename Best::Accumulator Value;
    typedef Indexed<Value> Accumulator;
    static DEVICE Accumulator identity() {
        return {Best::identity(), Limits<Index>::highest()};
    }
    static DEVICE Accumulator take(Value x, Index position) {
        return {x, position};
    }
    static DEVICE bool same(Value a, Value b) {
        return a == b || (a != a && b != b);
    }
    static DEVICE Accumulator merge(Accumulator a, Accumulator b) {
        if (same(a.value, b.value))
            return a.position < b.position ? a : b;
        return same(a.value, Best::merge(a.value, b.value)) ? a : b;
    }
    static DEVICE Index result(Accumulator accumulator) {
        return accumulator.position;
    }
};

/* ---- Across threads ---- */

enum { WARP = 32 };

/* Passes any struct between the threads of a warp, a word at a time. */
template <class A, class Shuffle> DEVICE A shuffle_words(A value, Shuffle shuffle) {
    enum { WORDS = (sizeof(A) + 3) / 4 };
    union {
        u32 words[WORDS];
        A value;
    } both = {};
    both.value = value;
    UNROLLED(i, WORDS)
        both.words[i] = shuffle(both.words[i]);
    return both.value;
}

/* Merges a value over a team of threads, in a fixed order, and gives each of them the result. A
 * block is cut into spans of `span` threads, and a team is every `stride`th thread of a span. Both
 * are powers of two, and the stride is at most a warp. All threads of the block must call this.
 *
 * Within a warp it is a butterfly of shuffles. Only a longer span needs shared memory. */
template <class F>
static DEVICE typename F::Accumulator merge_team(typename F::Accumulator value, int stride,
                                                 int span) {
#pragma unroll
    for (int gap = WARP / 2; gap > 0; gap /= 2)
        if (gap >= stride && gap < span)
            value = F::merge(value, shuffle_words(value, [&](u32 word) {
                                 return __shfl_xor_sync(~0u, word, gap);
                             }));
    if (span <= WARP)
        return value;
    __shared__ typename F::Accumulator shared[THREADS];
    const int thread = (int)threadIdx.x, first = (thread & -span) + thread % WARP;
    shared[thread] = value;
    __syncthreads();
    value = shared[first];
    for (int other = WARP; other < span; other += WARP)
        value = F::merge(value, shared[first + other]);
    __syncthreads();
    return value;
}
