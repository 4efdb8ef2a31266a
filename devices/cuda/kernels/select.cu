/* The k largest of long rows, for a small k, by selection. A block holds a slice of a row in
 * registers, and k times over takes the best that is left. See rn_select_params.
 *
 * Buffers: input, the candidates' indices unless all are, the indices chosen, and the values, which
 * only the last round writes. Equal candidates are in the order of their indices. */
typedef FirstBest<fold_MIN<Key>> Best;
enum { SLICE = RN_CUDA_SELECT_SLICE, HELD = SLICE / THREADS };
static_assert(HELD == 32, "a thread has a bit of one word for each key");

/* The best of those keys whose bits are set in `left`, with its place in the slice. */
DEVICE Best::Accumulator best_left(const Key (&keys)[HELD], u32 left) {
    Best::Accumulator best = Best::identity();
#pragma unroll
    for (int j = HELD - 1; j >= 0; j--)
        if (left >> j & 1 && keys[j] <= best.value)
            best = {keys[j], j * THREADS + (int)threadIdx.x};
    return best;
}

extern "C" __global__ void __launch_bounds__(THREADS)
    select_best(const rn_buffers b, const rn_select_params p) {
    after_previous_kernel();
    const int thread = (int)threadIdx.x;
    Index row = (Index)blockIdx.x;
    const Index slice = pop_coordinate(row, p.slices), first = slice * SLICE;
    const int count = (int)smaller<Index>((Index)p.count - first, SLICE);
    const T *values = (const T *)b.at[0] + row * (Index)p.length;
    const i32 *candidates = (const i32 *)b.at[1] + row * (Index)p.count;
    auto index_at = [&](Index place) {
        return p.is_first ? first + place : candidates[first + place];
    };

    /* A place past the end loads the last one, so that no branch parts the loads. */
    Key keys[HELD];
    u32 left = 0;
    UNROLLED(j, HELD) {
        keys[j] = rank_key(widen(values[index_at(smaller(j * THREADS + thread, count - 1))]));
        left |= (u32)(j * THREADS + thread < count) << j;
    }
    Best::Accumulator own = best_left(keys, left);
    Index chosen = 0; /* thread i remembers the winner of round i */
    const int rounds = smaller(p.k, count);
    for (int round = 0; round < rounds; round++) {
        const Index winner = merge_team<Best>(own, 1, THREADS).position;
        if (round == thread)
            chosen = winner;
        if (winner == own.position) {
            left &= ~(1u << winner / THREADS);
            own = best_left(keys, left);
        }
    }
    if (thread >= rounds)
        return;
    const Index to = row * (Index)p.chosen + slice * p.k + thread, index = index_at(chosen);
    ((i32 *)b.at[2])[to] = (i32)index;
    if (p.slices.by == 1)
        ((T *)b.at[3])[to] = values[index];
}
