/* Folding along an axis, for reductions, scans and normalisations. See rn_axis_params.
 *
 * A fold says what it Keeps, and how that starts, takes in an element, merges and ends. */

template <class K> struct Plain {
    typedef K Kept;
    template <class X> static DEVICE K take(X x, Index) {
        return (K)x;
    }
    static DEVICE K result(K kept) {
        return kept;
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

/* Narrower floats are summed as f64. A sum of f64 also keeps what rounding has dropped. */
struct CompensatedSum {
    struct Kept {
        f64 sum, dropped;
    };
    static DEVICE Kept identity() {
        return {0, 0};
    }
    static DEVICE Kept take(f64 x, Index) {
        return {x, 0};
    }
    static DEVICE Kept merge(Kept a, Kept b) {
        f64 sum = a.sum + b.sum, from_b = sum - a.sum;
        return {sum, a.dropped + b.dropped + ((a.sum - (sum - from_b)) + (b.sum - from_b))};
    }
    static DEVICE f64 result(Kept kept) {
        return op_ABS(kept.dropped) < Limits<f64>::highest() ? kept.sum + kept.dropped : kept.sum;
    }
};

/* The position of the first element that the fold Best would pick. */
template <class Best> struct FirstBest {
    typedef typename Best::Kept Value;
    typedef Placed<Value> Kept;
    static DEVICE Kept identity() {
        return {Best::identity(), Limits<Index>::highest()};
    }
    static DEVICE Kept take(Value x, Index position) {
        return {x, position};
    }
    static DEVICE bool same(Value a, Value b) {
        return a == b || (a != a && b != b);
    }
    static DEVICE Kept merge(Kept a, Kept b) {
        if (same(a.value, b.value))
            return a.position < b.position ? a : b;
        return same(a.value, Best::merge(a.value, b.value)) ? a : b;
    }
    static DEVICE Index result(Kept kept) {
        return kept.position;
    }
};

/* One thread's part in a tile. A thread past the last lane is idle, but meets the barriers. */
struct Lane {
    bool active;
    int member, members, width; /* among the threads of its lane, which stand `width` apart */
    Index number, first, step;  /* element i of lane `number` is at first + i * step */
    Index slice, slices, begin, end;

    DEVICE Index at(Index i) const {
        return first + i * step;
    }
    DEVICE Index partial(Index of_slice) const {
        return number * slices + of_slice;
    }
    DEVICE bool leads() const {
        return active && member == 0;
    }
};

DEVICE Lane lane_of(const rn_axis_params &p, Index tile) {
    const int thread = (int)threadIdx.x, row = thread >> p.width_log2;
    Lane lane;
    lane.width = 1 << p.width_log2;
    lane.members = 1 << p.depth_log2;
    lane.member = row & (lane.members - 1);
    lane.slices = (Index)p.slices.by;
    lane.slice = peel(tile, p.slices);
    lane.number = tile * (THREADS >> p.depth_log2) + (row >> p.depth_log2) * lane.width +
                  (thread & (lane.width - 1));
    lane.active = lane.number < (Index)p.lanes;
    lane.step = (Index)p.inner.by;
    Index outer = lane.active ? lane.number : 0, inner = peel(outer, p.inner);
    lane.first = outer * (Index)p.length * lane.step + inner;
    lane.begin = lane.slice * (Index)p.slice_length;
    lane.end = smaller(lane.begin + (Index)p.slice_length, (Index)p.length);
    return lane;
}

/* Folds item(i) for i in [begin, end), and gives every thread of the lane the result. */
template <class F, class Item>
static DEVICE typename F::Kept fold(const Lane &lane, Index begin, Index end, Item item) {
    __shared__ typename F::Kept shared[THREADS];
    typename F::Kept kept = F::identity();
    if (!lane.active)
        end = begin;
#pragma unroll 4
    for (Index i = begin + lane.member; i < end; i += lane.members)
        kept = F::merge(kept, item(i));
    if (lane.members == 1)
        return kept;

    const int thread = (int)threadIdx.x;
    shared[thread] = kept;
    __syncthreads();
    for (int half = lane.members / 2; half > 0; half /= 2) {
        if (lane.member < half)
            shared[thread] = F::merge(shared[thread], shared[thread + half * lane.width]);
        __syncthreads();
    }
    kept = shared[thread - lane.member * lane.width];
    __syncthreads();
    return kept;
}

/* Fold number `stage` of a kernel, over element(i). In its own stage it covers one slice and leaves
 * the result in `memory`. In later ones it merges the results of the lane's first `slices`. */
template <class F, class Element>
DEVICE typename F::Kept staged_fold(const rn_axis_params &p, const Lane &lane, int stage,
                                    void *memory, Index slices, Element element) {
    typedef typename F::Kept Kept;
    static_assert(sizeof(Kept) <= RN_CUDA_PARTIAL_BYTES, "the scratch is too small");
    Kept *partials = (Kept *)memory;
    if (p.stage > stage)
        return fold<F>(lane, 0, slices, [&](Index i) { return partials[lane.partial(i)]; });
    Kept kept =
        fold<F>(lane, lane.begin, lane.end, [&](Index i) { return F::take(element(i), i); });
    if (p.stage == stage && lane.leads())
        partials[lane.partial(lane.slice)] = kept;
    return kept;
}
