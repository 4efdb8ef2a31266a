/* The running Fold along each lane of T, as Out. Buffers: input, output, partial results. */
typedef Fold::Kept Kept;

/* Returns what comes before this thread's `own`, and moves `carry` past all of the lane's. */
static DEVICE Kept scan_threads(const Lane &lane, Kept own, Kept &carry) {
    __shared__ Kept shared[THREADS];
    const int thread = (int)threadIdx.x;
    Kept before = carry;
    if (lane.members > 1) {
        shared[thread] = own;
        __syncthreads();
        for (int reach = 1; reach < lane.members; reach *= 2) {
            if (lane.member >= reach)
                own = Fold::merge(shared[thread - reach * lane.width], own);
            __syncthreads();
            shared[thread] = own;
            __syncthreads();
        }
        if (lane.member > 0)
            before = Fold::merge(carry, shared[thread - lane.width]);
        own = shared[thread + (lane.members - 1 - lane.member) * lane.width];
        __syncthreads();
    }
    carry = Fold::merge(carry, own);
    return before;
}

DEVICE void scan_slice(const Lane &lane, const T *in, Out *out, Kept carry, bool exclusive) {
    enum { ITEMS = RN_CUDA_SCAN_ITEMS };
    for (Index chunk = lane.begin; chunk < lane.end; chunk += lane.members * ITEMS) {
        const Index first = chunk + lane.member * ITEMS, count = lane.active ? lane.end - first : 0;
        Kept items[ITEMS], own = Fold::identity();
#pragma unroll
        for (int i = 0; i < ITEMS; i++) {
            items[i] = i < count ? Fold::take(widen(in[lane.at(first + i)]), 0) : Fold::identity();
            own = Fold::merge(own, items[i]);
        }
        Kept before = scan_threads(lane, own, carry);
#pragma unroll
        for (int i = 0; i < ITEMS; i++) {
            Kept after = Fold::merge(before, items[i]);
            if (i < count)
                out[lane.at(first + i)] = cast<Out>(Fold::result(exclusive ? before : after));
            before = after;
        }
    }
}

extern "C" __global__ void __launch_bounds__(THREADS)
    scan_lanes(const rn_buffers b, const rn_axis_params p) {
    const T *in = (const T *)b.at[0];
    EACH_TILE(tile, p.tiles) {
        Lane lane = lane_of(p, tile);
        if (p.reverse) {
            lane.first = lane.at((Index)p.length - 1);
            lane.step = -lane.step;
        }
        Kept carry = Fold::identity();
        if (p.stage != RN_STAGE_WHOLE)
            carry = staged_fold<Fold>(p, lane, 0, b.at[2], lane.slice,
                                      [&](Index i) { return widen(in[lane.at(i)]); });
        if (p.stage != 0)
            scan_slice(lane, in, (Out *)b.at[1], carry, p.exclusive);
    }
}
