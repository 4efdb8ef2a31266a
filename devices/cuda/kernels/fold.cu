/* Parallel reduction along an axis, for reductions, scans and normalisations. See rn_axis_params.
 *
 * A fold is a type that names its Accumulator and has four functions: `identity` starts one, `take`
 * makes one from an element, `merge` combines two, and `result` gives the answer. */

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

/* Narrower floats are summed as f64. A sum of f64 also accumulates its rounding errors (two-sum).
 */
struct CompensatedSum {
    struct Accumulator {
        f64 sum, dropped;
    };
    static DEVICE Accumulator identity() {
        return {0, 0};
    }
    static DEVICE Accumulator take(f64 x, Index) {
        return {x, 0};
    }
    static DEVICE Accumulator merge(Accumulator a, Accumulator b) {
        f64 sum = a.sum + b.sum, from_b = sum - a.sum;
        return {sum, a.dropped + b.dropped + ((a.sum - (sum - from_b)) + (b.sum - from_b))};
    }
    static DEVICE f64 result(Accumulator accumulator) {
        return op_ABS(accumulator.dropped) < Limits<f64>::highest()
                   ? accumulator.sum + accumulator.dropped
                   : accumulator.sum;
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

/* One thread's view of its row. A thread past the last row is idle, but still reaches the barriers.
 */
struct Row {
    bool active;
    int thread_in_row, threads_per_row;
    int thread_stride;         /* between the numbers of the threads that share a row */
    Index number, first, step; /* element i of row `number` is at first + i * step */
    Index slice, slices, begin, end;

    DEVICE Index at(Index i) const {
        return first + i * step;
    }
    DEVICE Index partial(Index of_slice) const {
        return number * slices + of_slice;
    }
    DEVICE bool leads() const {
        return active && thread_in_row == 0;
    }
};

DEVICE Row row_of(const rn_axis_params &p, Index tile) {
    const int thread = (int)threadIdx.x, position = thread >> p.stride_log2;
    Row row;
    row.thread_stride = 1 << p.stride_log2;
    row.threads_per_row = 1 << p.threads_log2;
    row.thread_in_row = position & (row.threads_per_row - 1);
    row.slices = (Index)p.slices.by;
    row.slice = pop_coordinate(tile, p.slices);
    row.number = tile * (THREADS >> p.threads_log2) +
                 (position >> p.threads_log2) * row.thread_stride +
                 (thread & (row.thread_stride - 1));
    row.active = row.number < (Index)p.rows;
    row.step = (Index)p.inner.by;
    Index outer = row.active ? row.number : 0, inner = pop_coordinate(outer, p.inner);
    row.first = outer * (Index)p.length * row.step + inner;
    row.begin = row.slice * (Index)p.slice_length;
    row.end = smaller(row.begin + (Index)p.slice_length, (Index)p.length);
    return row;
}

/* Folds item(i) for i in [begin, end), and gives every thread of the row the result. */
template <class F, class Item>
static DEVICE typename F::Accumulator fold(const Row &row, Index begin, Index end, Item item) {
    __shared__ typename F::Accumulator shared[THREADS];
    typename F::Accumulator accumulator = F::identity();
    if (!row.active)
        end = begin;
#pragma unroll 4
    for (Index i = begin + row.thread_in_row; i < end; i += row.threads_per_row)
        accumulator = F::merge(accumulator, item(i));
    if (row.threads_per_row == 1)
        return accumulator;

    const int thread = (int)threadIdx.x;
    shared[thread] = accumulator;
    __syncthreads();
    for (int half = row.threads_per_row / 2; half > 0; half /= 2) {
        if (row.thread_in_row < half)
            shared[thread] = F::merge(shared[thread], shared[thread + half * row.thread_stride]);
        __syncthreads();
    }
    accumulator = shared[thread - row.thread_in_row * row.thread_stride];
    __syncthreads();
    return accumulator;
}

/* A kernel's fold number `stage`, over element(i). In its own stage it covers one slice and stores
 * the result in `memory`. In later stages it merges the results of the row's first `slices`. */
template <class F, class Element>
DEVICE typename F::Accumulator staged_fold(const rn_axis_params &p, const Row &row, int stage,
                                           void *memory, Index slices, Element element) {
    typedef typename F::Accumulator Accumulator;
    static_assert(sizeof(Accumulator) <= RN_CUDA_PARTIAL_BYTES, "the scratch is too small");
    Accumulator *partials = (Accumulator *)memory;
    if (p.stage > stage)
        return fold<F>(row, 0, slices, [&](Index i) { return partials[row.partial(i)]; });
    Accumulator accumulator =
        fold<F>(row, row.begin, row.end, [&](Index i) { return F::take(element(i), i); });
    if (p.stage == stage && row.leads())
        partials[row.partial(row.slice)] = accumulator;
    return accumulator;
}
