/* A prefix scan by Fold along each row. A long row takes two launches (reduce, then scan): the
 * first folds each slice, and the second scans it from the fold of the slices before. */
typedef Fold::Accumulator Accumulator;
static_assert(ROWS == 1, "a scan's vectors lie along its row");

/* A Hillis-Steele scan across the row's threads: by shuffles within a warp, and then through shared
 * memory. It returns the fold of all that precedes this thread's `own`, and adds every thread's to
 * `carry`. */
static DEVICE Accumulator scan_threads(const Row &row, Accumulator own, Accumulator &carry) {
    const int thread = (int)threadIdx.x, stride = row.thread_stride, span = row.span();
    const int width = smaller(span, (int)WARP), lane = thread & (width - 1);
    auto from_lane = [&](Accumulator value, int source) {
        return shuffle_words(value,
                             [&](u32 word) { return __shfl_sync(~0u, word, source, width); });
    };
    Accumulator in_warp = Fold::identity();
    if (stride < width) {
        for (int gap = stride; gap < width; gap *= 2) {
            const Accumulator earlier = from_lane(own, lane - gap);
            if (lane >= gap)
                own = Fold::merge(earlier, own);
        }
        const Accumulator previous = from_lane(own, lane - stride);
        if (lane >= stride)
            in_warp = previous;
        own = from_lane(own, width - stride + (lane & (stride - 1)));
    }
    Accumulator before = carry; /* `own` is now the fold of this warp's part of the row */
    if (span <= WARP) {
        carry = Fold::merge(carry, own);
        return Fold::merge(before, in_warp);
    }
    __shared__ Accumulator shared[THREADS];
    shared[thread] = own;
    __syncthreads();
    for (int other = (thread & -span) + lane; other < (thread & -span) + span; other += WARP) {
        if (other == thread)
            before = carry;
        carry = Fold::merge(carry, shared[other]);
    }
    __syncthreads();
    return Fold::merge(before, in_warp);
}

template <class X> DEVICE Pack<X, V> in_order(const Pack<X, V> &pack) {
    Pack<X, V> result;
    UNROLLED(k, V)
        result.at[k] = REVERSE ? pack.at[V - 1 - k] : pack.at[k];
    return result;
}

extern "C" __global__ void __launch_bounds__(THREADS)
    scan_rows(const rn_buffers b, const rn_axis_params p, const Prologue prologue,
              const Epilogue epilogue) {
    enum { ITEMS = RN_CUDA_SCAN_ITEMS / V }; /* neighbouring vectors, for each thread */
    after_previous_kernel();
    EACH_TILE(tile, p.tiles) {
        Row row = row_of(p, tile);
        if (REVERSE)
            row.last = (Index)p.length - 1;
        const Reader reader = {b, prologue, row, true};
        Accumulator carry = Fold::identity();
        if (p.stage != RN_STAGE_WHOLE)
            carry = staged_fold<Fold>(p, {b, prologue, row, false}, 0, row.slice, Itself()).at[0];
        if (p.stage == 0)
            continue;
        for (Index chunk = row.begin; chunk < row.end; chunk += row.threads_per_row * ITEMS) {
            const Index first = chunk + row.thread_in_row * ITEMS;
            const Index count = row.active ? row.end - first : 0;
            Prologue::Values<V> loaded[ITEMS];
            UNROLLED(i, ITEMS)
                if (i < count)
                    loaded[i] = reader.load(first + i);
            Pack<Wide, V> x[ITEMS];
            UNROLLED(i, ITEMS)
                if (i < count)
                    x[i] = in_order(reader.finish(loaded[i], first + i));
            Accumulator own = Fold::identity();
            UNROLLED(i, ITEMS * V)
                if (i / V < count)
                    own = Fold::merge(own, Fold::take(x[i / V].at[i % V], 0));
            Accumulator before = scan_threads(row, own, carry);
            UNROLLED(i, ITEMS) {
                if (i >= count)
                    continue;
                Pack<decltype(Fold::result(own)), V> results;
                UNROLLED(k, V) {
                    const Accumulator after = Fold::merge(before, Fold::take(x[i].at[k], 0));
                    results.at[k] = Fold::result(EXCLUSIVE ? before : after);
                    before = after;
                }
                write_results(epilogue, b, row.point(first + i), row.column(first + i),
                              in_order(results));
            }
        }
    }
}
