/* Attention in f32 arithmetic, by tiles in shared memory. A block takes 8 * ROWS queries, and
 * passes over the keys TILE_KEYS at a time. A thread has ROWS of the queries: first by every 16th
 * key, and then by WIDTH neighbouring results out of every 16 * WIDTH.
 *
 * PADDED_SIZE and PADDED_VALUES are the sizes with the zeros that fill up the tiles. */
enum {
    BLOCK = RN_CUDA_ATTENTION_THREADS,
    LANES = 16,
    TILE_QUERIES = BLOCK / LANES * ROWS,
    OWN_KEYS = TILE_KEYS / LANES,
    OWN_PACKS = PADDED_VALUES / (LANES * WIDTH),
    /* Four more elements put the same column of neighbouring rows in different banks. */
    KEY_PITCH = PADDED_SIZE + 4,
    WEIGHT_PITCH = TILE_KEYS + 4,
    KEY_CELLS = TILE_KEYS * KEY_PITCH,
    WEIGHT_CELLS = TILE_QUERIES * WEIGHT_PITCH
};

template <int INPUT, int TILE_ROWS, int COLUMNS, int PITCH>
DEVICE void fetch(const Head &head, Index first_row, f32 *tile) {
    enum { V = VECTOR_BYTES / sizeof(T), VECTORS = COLUMNS / V };
    for (int i = threadIdx.x; i < TILE_ROWS * VECTORS; i += BLOCK) {
        const int row = i / VECTORS, column = i % VECTORS * V;
        store_pack(tile + row * PITCH + column,
                   widen_words<V>(head.load_words<INPUT, V>(first_row + row, column)));
    }
}

DEVICE void multiply_keys(const f32 *queries, const f32 *keys, f32 (&products)[ROWS][OWN_KEYS]) {
    for (int column = 0; column < PADDED_SIZE; column += 4) {
        UNROLLED(j, OWN_KEYS) {
            const Pack<f32, 4> key = load_pack<4>(keys + j * LANES * KEY_PITCH + column);
            UNROLLED(i, ROWS) {
                const Pack<f32, 4> query = load_pack<4>(queries + i * KEY_PITCH + column);
                UNROLLED(k, 4)
                    products[i][j] = fmaf(query.at[k], key.at[k], products[i][j]);
            }
        }
    }
}

DEVICE void add_values(const f32 *weights, const f32 *values,
                       Pack<f32, WIDTH> (&sums)[ROWS][OWN_PACKS]) {
    for (int key = 0; key < TILE_KEYS; key += 4) {
        UNROLLED(i, ROWS) {
            const Pack<f32, 4> four = load_pack<4>(weights + i * WEIGHT_PITCH + key);
            UNROLLED(j, 4) {
                UNROLLED(n, OWN_PACKS) {
                    const Pack<f32, WIDTH> value =
                        load_pack<WIDTH>(values + (key + j) * PADDED_VALUES + n * LANES * WIDTH);
                    UNROLLED(k, WIDTH)
                        sums[i][n].at[k] = fmaf(four.at[j], value.at[k], sums[i][n].at[k]);
                }
            }
        }
    }
}

extern "C" __global__ void __launch_bounds__(BLOCK)
    attend_tiles(const rn_buffers b, const rn_attention_params p) {
    __shared__ alignas(16) f32 queries[TILE_QUERIES * KEY_PITCH];
    __shared__ alignas(16) f32 keys[KEY_CELLS > WEIGHT_CELLS ? KEY_CELLS : WEIGHT_CELLS];
    __shared__ alignas(16) f32 values[TILE_KEYS * PADDED_VALUES];
    const int lane = threadIdx.x % LANES, first_row = threadIdx.x / LANES * ROWS;
    f32 *weights = keys + first_row * WEIGHT_PITCH; /* they take the keys' place */
    after_previous_kernel();
    const Head head(b, p);
    const Index tile_start = head.tile * TILE_QUERIES, first_query = tile_start + first_row;
    fetch<QUERIES, TILE_QUERIES, PADDED_SIZE, KEY_PITCH>(head, tile_start, queries);

    Softmax softmax[ROWS];
    Pack<f32, WIDTH> sums[ROWS][OWN_PACKS] = {};
    for (Index from = 0; from <= head.last_key(tile_start + TILE_QUERIES - 1); from += TILE_KEYS) {
        fetch<KEYS, TILE_KEYS, PADDED_SIZE, KEY_PITCH>(head, from, keys);
        fetch<VALUES, TILE_KEYS, PADDED_VALUES, PADDED_VALUES>(head, from, values);
        __syncthreads();
        f32 scores[ROWS][OWN_KEYS] = {};
        multiply_keys(queries + first_row * KEY_PITCH, keys + lane * KEY_PITCH, scores);
        __syncthreads();
        UNROLLED(i, ROWS) {
            f32 top = softmax[i].top;
            UNROLLED(j, OWN_KEYS) {
                scores[i][j] = head.score(first_query + i, from + lane + j * LANES, scores[i][j]);
                top = fmaxf(top, scores[i][j]);
            }
            const f32 fade = softmax[i].raise(max_across<LANES>(top), Exp());
            UNROLLED(n, OWN_PACKS * WIDTH)
                sums[i][n / WIDTH].at[n % WIDTH] *= fade;
            UNROLLED(j, OWN_KEYS) {
                const int key = lane + j * LANES;
                const f32 weight = expf(scores[i][j] - softmax[i].origin());
                softmax[i].total += weight;
                weights[i * WEIGHT_PITCH + key] =
                    head.masked_weight(first_query + i, from + key, weight);
            }
        }
        __syncthreads();
        add_values(weights, values + lane * WIDTH, sums);
        __syncthreads();
    }

    UNROLLED(i, ROWS) {
        const f32 total = sum_across<LANES>(softmax[i].total);
        const bool gives_zeros = head.gives_zeros(first_query + i, total);
        UNROLLED(n, OWN_PACKS) {
            UNROLLED(k, WIDTH)
                sums[i][n].at[k] = gives_zeros ? 0 : sums[i][n].at[k] / total;
            head.store(first_query + i, (n * LANES + lane) * WIDTH, sums[i][n]);
        }
    }
}
