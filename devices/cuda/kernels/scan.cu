/* A prefix scan by Fold along each row of T, giving Out. Buffers: input, output, partial results.
 */
typedef Fold::Accumulator Accumulator;

/* A Hillis-Steele scan across the row's threads. It returns the fold of all that precedes this
 * thread's `own`, and adds every thread's to `carry`. */
static DEVICE Accumulator scan_threads(const Row &row, Accumulator own, Accumulator &carry) {
    __shared__ Accumulator shared[THREADS];
    const int thread = (int)threadIdx.x;
    Accumulator before = carry;
    if (row.threads_per_row > 1) {
        shared[thread] = own;
        __syncthreads();
        for (int reach = 1; reach < row.threads_per_row; reach *= 2) {
            if (row.thread_in_row >= reach)
                own = Fold::merge(shared[thread - reach * row.thread_stride], own);
            __syncthreads();
            shared[thread] = own;
            __syncthreads();
        }
        if (row.thread_in_row > 0)
            before = Fold::merge(carry, shared[thread - row.thread_stride]);
        own = shared[thread + (row.threads_per_row - 1 - row.thread_in_row) * row.thread_stride];
        __syncthreads();
    }
    carry = Fold::merge(carry, own);
    return before;
}

DEVICE void scan_slice(const Row &row, const T *in, Out *out, Accumulator carry, bool exclusive) {
    enum { ITEMS = RN_CUDA_SCAN_ITEMS };
    for (Index chunk = row.begin; chunk < row.end; chunk += row.threads_per_row * ITEMS) {
        const Index first = chunk + row.thread_in_row * ITEMS,
                    count = row.active ? row.end - first : 0;
        Accumulator items[ITEMS], own = Fold::identity();
#pragma unroll
        for (int i = 0; i < ITEMS; i++) {
            items[i] = i < count ? Fold::take(widen(in[row.at(first + i)]), 0) : Fold::identity();
            own = Fold::merge(own, items[i]);
        }
        Accumulator before = scan_threads(row, own, carry);
#pragma unroll
        for (int i = 0; i < ITEMS; i++) {
            Accumulator after = Fold::merge(before, items[i]);
            if (i < count)
                out[row.at(first + i)] = cast<Out>(Fold::result(exclusive ? before : after));
            before = after;
        }
    }
}

extern "C" __global__ void __launch_bounds__(THREADS)
    scan_rows(const rn_buffers b, const rn_axis_params p) {
    after_previous_kernel();
    const T *in = (const T *)b.at[0];
    EACH_TILE(tile, p.tiles) {
        Row row = row_of(p, tile);
        if (p.reverse) {
            row.first = row.at((Index)p.length - 1);
            row.step = -row.step;
        }
        Accumulator carry = Fold::identity();
        if (p.stage != RN_STAGE_WHOLE)
            carry = staged_fold<Fold>(p, row, 0, b.at[2], row.slice,
                                      [&](Index i) { return widen(in[row.at(i)]); });
        if (p.stage != 0)
            scan_slice(row, in, (Out *)b.at[1], carry, p.exclusive);
    }
}
