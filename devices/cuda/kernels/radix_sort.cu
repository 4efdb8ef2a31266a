/* A stable least-significant-digit radix sort of lists of Key, which gives where each key came
 * from. See rn_sort_params, whose enum names the buffers. A pass has three launches:
 *
 *     count_digits  counts each digit in each tile, as counts[segment][digit][tile]
 *     sum_counts    turns those into how many of the digit come in earlier tiles
 *     place_keys    ranks each key within its tile, and moves it
 *
 * A list of one tile needs only the last. The atomics only count, so their order does not matter.
 */

enum { DIGITS = 1 << RN_CUDA_DIGIT_BITS, LANES = 32, WARPS = THREADS / LANES };
enum { TILE = RN_CUDA_RADIX_TILE, KEYS_EACH = TILE / THREADS };
static_assert(+DIGITS == +THREADS, "a block has a thread for each digit");

/* A block's keys. Each warp has a stretch of them, which it goes through in order. */
struct Tile {
    Index segment, number;
    Index start; /* of the segment */
    Index first; /* this thread's, within the segment; its others follow at steps of LANES */
};

DEVICE Tile tile_of(const rn_sort_params &p) {
    const int thread = (int)threadIdx.x;
    Index segment = (Index)blockIdx.x;
    const Index number = pop_coordinate(segment, p.tiles);
    return {segment, number, segment * (Index)p.length,
            number * TILE + thread / LANES * LANES * KEYS_EACH + thread % LANES};
}

DEVICE int digit_of(const rn_sort_params &p, Key key) {
    return (int)(key >> p.shift) & (DIGITS - 1);
}

/* Past the end comes the largest key, which sorts last and is never stored. */
DEVICE Pack<Key, KEYS_EACH> load_keys(const rn_buffers &b, const rn_sort_params &p,
                                      const Tile &tile) {
    const Key *keys = (const Key *)b.at[RN_SORT_KEYS] + tile.start;
    Pack<Key, KEYS_EACH> held;
    UNROLLED(j, KEYS_EACH)
        held.at[j] =
            tile.first + j * LANES < (Index)p.length ? keys[tile.first + j * LANES] : ~(Key)0;
    return held;
}

DEVICE Index &count_of(const rn_buffers &b, const rn_sort_params &p, const Tile &tile, int digit) {
    Index *counts = (Index *)b.at[RN_SORT_COUNTS];
    return counts[(tile.segment * DIGITS + digit) * (Index)p.tiles.by + tile.number];
}

/* The sum of this lane's value and those of the lanes before it. */
DEVICE Index sum_up_to_lane(Index value) {
#pragma unroll
    for (int gap = 1; gap < LANES; gap *= 2) {
        const Index earlier = __shfl_up_sync(~0u, value, gap);
        if ((int)threadIdx.x % LANES >= gap)
            value += earlier;
    }
    return value;
}

extern "C" __global__ void __launch_bounds__(THREADS)
    count_digits(const rn_buffers b, const rn_sort_params p) {
    __shared__ int counts[DIGITS];
    after_previous_kernel();
    const Tile tile = tile_of(p);
    const Pack<Key, KEYS_EACH> keys = load_keys(b, p, tile);
    counts[threadIdx.x] = 0;
    __syncthreads();
    UNROLLED(j, KEYS_EACH)
        atomicAdd(&counts[digit_of(p, keys.at[j])], 1);
    __syncthreads();
    count_of(b, p, tile, (int)threadIdx.x) = counts[threadIdx.x];
}

/* A warp has one digit of one segment. */
extern "C" __global__ void __launch_bounds__(THREADS)
    sum_counts(const rn_buffers b, const rn_sort_params p) {
    after_previous_kernel();
    const int lane = (int)threadIdx.x % LANES;
    const Index line = (Index)blockIdx.x * WARPS + (int)threadIdx.x / LANES,
                tiles = (Index)p.tiles.by;
    Index *counts = (Index *)b.at[RN_SORT_COUNTS] + line * tiles;
    Index total = 0;
    for (Index tile = lane; tile - lane < tiles; tile += LANES) {
        const Index count = tile < tiles ? counts[tile] : 0, sum = total + sum_up_to_lane(count);
        if (tile < tiles)
            counts[tile] = sum - count;
        total = __shfl_sync(~0u, sum, LANES - 1);
    }
    if (lane == 0)
        ((Index *)b.at[RN_SORT_TOTALS])[line] = total;
}

/* Returns how many of the warp's keys so far have this digit, and counts this round's. The lanes
 * with one digit find each other by a vote on each bit, and the first of them keeps the count. */
DEVICE int rank_in_warp(int *counts, int digit) {
    const int lane = (int)threadIdx.x % LANES;
    u32 peers = ~0u;
    UNROLLED(bit, RN_CUDA_DIGIT_BITS) {
        const u32 ones = __ballot_sync(~0u, digit >> bit & 1);
        peers &= digit >> bit & 1 ? ones : ~ones;
    }
    const int leader = __ffs((int)peers) - 1;
    const int before = lane == leader ? atomicAdd(&counts[digit], __popc(peers)) : 0;
    return __shfl_sync(~0u, before, leader) + __popc(peers & ((1u << lane) - 1));
}

extern "C" __global__ void __launch_bounds__(THREADS)
    place_keys(const rn_buffers b, const rn_sort_params p) {
    __shared__ int counts[WARPS][DIGITS];
    __shared__ Index starts[DIGITS], warp_totals[WARPS];
    after_previous_kernel();
    const int thread = (int)threadIdx.x, warp = thread / LANES;
    const Tile tile = tile_of(p);
    const Pack<Key, KEYS_EACH> keys = load_keys(b, p, tile);
    const Index *origins = (const Index *)b.at[RN_SORT_POSITIONS] + tile.start;
    Index positions[KEYS_EACH];
    UNROLLED(j, KEYS_EACH) {
        const Index at = tile.first + j * LANES;
        positions[j] = p.is_first || at >= (Index)p.length ? at : origins[at];
    }
    UNROLLED(w, WARPS)
        counts[w][thread] = 0;
    __syncthreads();
    int ranks[KEYS_EACH];
    UNROLLED(j, KEYS_EACH)
        ranks[j] = rank_in_warp(counts[warp], digit_of(p, keys.at[j]));
    __syncthreads();

    /* Now each thread has a digit, and finds where this tile's keys with that digit start. */
    int in_tile = 0;
    UNROLLED(w, WARPS) {
        const int count = counts[w][thread];
        counts[w][thread] = in_tile;
        in_tile += count;
    }
    const bool is_alone = p.tiles.by == 1;
    const Index *totals = (const Index *)b.at[RN_SORT_TOTALS] + tile.segment * DIGITS;
    const Index total = is_alone ? in_tile : totals[thread], sum = sum_up_to_lane(total);
    if (thread % LANES == LANES - 1)
        warp_totals[warp] = sum;
    __syncthreads();
    Index start = sum - total + (is_alone ? 0 : count_of(b, p, tile, thread));
    for (int w = 0; w < warp; w++)
        start += warp_totals[w];
    starts[thread] = start;
    __syncthreads();

    UNROLLED(j, KEYS_EACH) {
        if (tile.first + j * LANES >= (Index)p.length)
            continue;
        const int digit = digit_of(p, keys.at[j]);
        const Index to = tile.start + starts[digit] + counts[warp][digit] + ranks[j];
        ((Key *)b.at[RN_SORT_NEXT_KEYS])[to] = keys.at[j];
        ((Index *)b.at[RN_SORT_NEXT_POSITIONS])[to] = positions[j];
    }
}
