/* The k largest of each row of T: runs are sorted in shared memory, and then merged in pairs, each
 * time keeping only the indices of the best k. See rn_top_k_params. */

typedef Indexed<Wide> Entry; /* an empty slot has a negative position */

/* NaN is largest, of equals the earlier comes first, and empty slots come last. */
DEVICE bool precedes(Entry a, Entry b) {
    if (a.position < 0 || b.position < 0)
        return a.position > b.position;
    const bool a_nan = a.value != a.value, b_nan = b.value != b.value;
    if (a_nan != b_nan)
        return a_nan;
    return a_nan || a.value == b.value ? a.position < b.position : a.value > b.value;
}

/* A bitonic network over each `span` entries, with one pair for each thread. */
DEVICE void sort_spans(Entry *entries, int span) {
    const int thread = (int)threadIdx.x;
    for (int size = 2; size <= span; size *= 2) {
        for (int gap = size / 2; gap > 0; gap /= 2) {
            const int low = 2 * thread - (thread & (gap - 1));
            const bool forward = size == span || (low & size) == 0;
            const Entry a = entries[low], b = entries[low + gap];
            if (precedes(b, a) == forward) {
                entries[low] = b;
                entries[low + gap] = a;
            }
            __syncthreads();
        }
    }
}

/* Buffers: input, runs. Short rows share a block. */
extern "C" __global__ void __launch_bounds__(THREADS)
    sort_runs(const rn_buffers b, const rn_top_k_params p) {
    after_previous_kernel();
    enum { CHUNK = RN_CUDA_SORT_CHUNK };
    __shared__ Entry entries[CHUNK];
    const int span = (int)p.span;
    EACH_TILE(tile, (p.rows * p.runs.by * span + CHUNK - 1) / CHUNK) {
        for (int slot = (int)threadIdx.x; slot < CHUNK; slot += THREADS) {
            Index row = (tile * CHUNK + slot) >> p.span_log2;
            const Index index = pop_coordinate(row, p.runs) * span + (slot & (span - 1));
            entries[slot] = {0, -1};
            if (row < (Index)p.rows && index < (Index)p.length)
                entries[slot] = {widen(((const T *)b.at[0])[row * (Index)p.length + index]), index};
        }
        __syncthreads();
        sort_spans(entries, span);
        for (int slot = (int)threadIdx.x; slot < CHUNK; slot += THREADS) {
            const Index run = (tile * CHUNK + slot) >> p.span_log2, place = slot & (span - 1);
            if (entries[slot].position >= 0 && place < (Index)p.kept.by)
                ((i32 *)b.at[1])[run * (Index)p.kept.by + place] = (i32)entries[slot].position;
        }
        __syncthreads();
    }
}

/* Returns how many indices a run keeps, which is not positive past the row's end. */
DEVICE Index run_size(const rn_top_k_params &p, Index run) {
    return (Index)smaller(p.kept.by, p.length - run * p.span);
}

/* Buffers: input, runs, merged runs. Each entry finds its place by bisecting the other run. */
extern "C" __global__ void __launch_bounds__(THREADS)
    merge_runs(const rn_buffers b, const rn_top_k_params p) {
    after_previous_kernel();
    const i32 *runs = (const i32 *)b.at[1];
    EACH_POINT(point, p.rows * p.runs.by * p.kept.by) {
        Index row = point;
        const Index place = pop_coordinate(row, p.kept), run = pop_coordinate(row, p.runs),
                    other = run ^ 1;
        if (place >= run_size(p, run))
            continue;
        const T *values = (const T *)b.at[0] + row * (Index)p.length;
        const Entry own = {widen(values[runs[point]]), runs[point]};
        const Index other_start = (row * (Index)p.runs.by + other) * (Index)p.kept.by;
        Index ahead = 0;
        for (Index limit = run_size(p, other); ahead < limit;) {
            const Index middle = ahead + (limit - ahead) / 2;
            const i32 index = runs[other_start + middle];
            if (precedes({widen(values[index]), index}, own))
                ahead = middle + 1;
            else
                limit = middle;
        }
        const Index merged = row * (Index)p.merged_runs + run / 2;
        if (place + ahead < (Index)p.merged_kept)
            ((i32 *)b.at[2])[merged * (Index)p.merged_kept + place + ahead] = (i32)own.position;
    }
}

/* Buffers: input, indices, values. */
extern "C" __global__ void __launch_bounds__(THREADS)
    write_values(const rn_buffers b, const rn_top_k_params p) {
    after_previous_kernel();
    EACH_POINT(point, p.rows * p.kept.by) {
        const T *values = (const T *)b.at[0] + quotient(point, p.kept) * (Index)p.length;
        ((T *)b.at[2])[point] = values[((const i32 *)b.at[1])[point]];
    }
}
