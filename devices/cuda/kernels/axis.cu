/* Streams rows from memory, for reductions, scans and normalisations. See rn_axis_params.
 *
 * Everything here counts vectors of V elements. If ALONG, a vector lies along one row. Otherwise it
 * lies across V neighbouring rows, each of which has an accumulator of its own. */

enum { ROWS = ALONG ? 1 : V };

/* One thread's view of its row. A thread past the last row is idle, but still reaches the barriers.
 */
struct Row {
    bool active;
    int thread_in_row, threads_per_row;
    int thread_stride;         /* between the numbers of the threads that share a row */
    Index number, first, step; /* vector i of row `number` is at first + i * step */
    Index inner;
    Index slice, slices, begin, end;
    Index last; /* of a row that is walked backwards; otherwise -1 */

    DEVICE Index place(Index i) const {
        return last < 0 ? i : last - i;
    }
    /* These two are for the prologue and the epilogue, and so count elements. */
    DEVICE Index point(Index i) const {
        return (first + place(i) * step) * V;
    }
    DEVICE Index column(Index i) const {
        return (ALONG ? place(i) : inner) * V;
    }
    DEVICE Index partial(Index of_slice) const {
        return number * slices + of_slice;
    }
    DEVICE bool leads() const {
        return active && thread_in_row == 0;
    }
    DEVICE int span() const {
        return thread_stride * threads_per_row;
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
    Index outer = row.active ? row.number : 0;
    row.inner = pop_coordinate(outer, p.inner);
    row.first = outer * (Index)p.length * row.step + row.inner;
    row.last = -1;
    row.begin = row.slice * (Index)p.slice_length;
    row.end = smaller(row.begin + (Index)p.slice_length, (Index)p.length);
    return row;
}

/* Reads a row through the prologue, in two steps, so that several loads can be in flight at once. A
 * kernel sets `keeps` in just one of its passes, which then stores the prologue's second output, if
 * it has one. */
struct Reader {
    const rn_buffers &b;
    const Prologue &prologue;
    const Row &row;
    bool keeps;

    DEVICE Prologue::Values<V> load(Index i) const {
        Prologue::Values<V> values;
        prologue.load(b, row.point(i), row.column(i), values);
        return values;
    }
    DEVICE Pack<Wide, V> finish(Prologue::Values<V> values, Index i) const {
        prologue.compute(b, values);
        if (keeps)
            prologue.store(b, row.point(i), values);
        return widen_pack(values.core);
    }
    DEVICE Pack<Wide, V> read(Index i) const {
        return finish(load(i), i);
    }
};

/* Calls use(load(i), i) for each i in [begin, end) that is this thread's. The loads come in
 * batches, since the compiler does not move one above the test of the loop. */
template <class Load, class Use>
DEVICE void each_loaded(const Row &row, Index begin, Index end, Load load, Use use) {
    enum { BATCH = RN_CUDA_FOLD_ITEMS };
    const int step = row.threads_per_row;
#pragma unroll 1
    for (Index i = begin + row.thread_in_row; row.active && i < end; i += BATCH * step) {
        decltype(load(i)) loaded[BATCH];
        UNROLLED(j, BATCH)
            if (i + j * step < end)
                loaded[j] = load(i + j * step);
        UNROLLED(j, BATCH)
            if (i + j * step < end)
                use(loaded[j], i + j * step);
    }
}

template <class F> using Accumulators = Pack<typename F::Accumulator, ROWS>;

/* A kernel's fold number `stage`, over term(element, k) for element k of each vector. Every thread
 * of the row gets the result. In its own stage it covers one slice and stores the result. In later
 * stages it merges the results of the row's first `slices`. */
template <class F, class Term>
DEVICE Accumulators<F> staged_fold(const rn_axis_params &p, const Reader &reader, int stage,
                                   Index slices, Term term) {
    static_assert(sizeof(typename F::Accumulator) <= RN_CUDA_PARTIAL_BYTES, "too little scratch");
    const Row &row = reader.row;
    Accumulators<F> *partials = (Accumulators<F> *)reader.b.at[RN_CUDA_PARTIALS + stage];
    Accumulators<F> folded = splat<ROWS>(F::identity());
    auto add_partial = [&](const Accumulators<F> &partial, Index) {
        UNROLLED(k, ROWS)
            folded.at[k] = F::merge(folded.at[k], partial.at[k]);
    };
    auto add_vector = [&](const Prologue::Values<V> &values, Index i) {
        const Pack<Wide, V> x = reader.finish(values, i);
        UNROLLED(k, V)
            folded.at[k % ROWS] =
                F::merge(folded.at[k % ROWS], F::take(term(x.at[k], k), ALONG ? i * V + k : i));
    };
    if (p.stage > stage)
        each_loaded(
            row, 0, slices, [&](Index i) { return partials[row.partial(i)]; }, add_partial);
    else
        each_loaded(
            row, row.begin, row.end, [&](Index i) { return reader.load(i); }, add_vector);
    UNROLLED(k, ROWS)
        folded.at[k] = merge_team<F>(folded.at[k], row.thread_stride, row.span());
    if (p.stage == stage && row.leads())
        partials[row.partial(row.slice)] = folded;
    return folded;
}

struct Itself {
    DEVICE Wide operator()(Wide element, int) const {
        return element;
    }
};
