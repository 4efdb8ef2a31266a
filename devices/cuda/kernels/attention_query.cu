/* Attention for few queries, as when a language model adds a token. The time goes on reading the
 * keys and values, so a large block takes one query and splits the keys. GROUP neighbouring threads
 * share a key, with WIDTH elements each, and keep a softmax of their own. Those are merged at the
 * end, in a fixed order. */
enum { BLOCK = RN_CUDA_ONE_QUERY_THREADS, WARPS = BLOCK / 32, PASS_KEYS = BLOCK / GROUP };
/* How many passes are loaded at once. So large a block has 64 registers for each thread. */
enum { AHEAD = WIDTH * sizeof(T) > VECTOR_BYTES ? 1 : 2 };

extern "C" __global__ void __launch_bounds__(BLOCK)
    attend_one_query(const rn_buffers b, const rn_attention_params p) {
    __shared__ f32 tops[WARPS], totals[WARPS], parts[WARPS][GROUP * WIDTH];
    const int thread = threadIdx.x, warp = thread / 32, lane = thread % 32;
    const int column = thread % GROUP * WIDTH;
    after_previous_kernel();
    const Head head(b, p);
    const Index query = head.tile;
    const Pack<f32, WIDTH> own = widen_words<WIDTH>(head.load_words<QUERIES, WIDTH>(query, column));

    Softmax softmax;
    Pack<f32, WIDTH> sums = {};
    for (Index from = 0; from <= head.last_key(query); from += AHEAD * PASS_KEYS) {
        const Index first_key = from + thread / GROUP;
        Words<WIDTH> keys[AHEAD], values[AHEAD];
        UNROLLED(i, AHEAD) {
            keys[i] = head.load_words<KEYS, WIDTH>(first_key + i * PASS_KEYS, column);
            values[i] = head.load_words<VALUES, WIDTH>(first_key + i * PASS_KEYS, column);
        }
        UNROLLED(i, AHEAD) {
            const Index key = first_key + i * PASS_KEYS;
            const Pack<f32, WIDTH> key_part = widen_words<WIDTH>(keys[i]);
            const Pack<f32, WIDTH> value_part = widen_words<WIDTH>(values[i]);
            f32 product = 0;
            UNROLLED(k, WIDTH)
                product = fmaf(own.at[k], key_part.at[k], product);
            const f32 score = head.score(query, key, sum_across<GROUP>(product));
            const f32 fade = softmax.raise(fmaxf(softmax.top, score), Exp());
            const f32 weight = expf(score - softmax.origin());
            softmax.total += weight;
            const f32 masked = head.masked_weight(query, key, weight);
            UNROLLED(k, WIDTH)
                sums.at[k] = fmaf(masked, value_part.at[k], sums.at[k] * fade);
        }
    }

    const f32 warp_top = max_across<32, GROUP>(softmax.top);
    if (lane == 0)
        tops[warp] = warp_top;
    __syncthreads();
    const f32 fade = softmax.raise(max_across<WARPS>(tops[lane]), Exp());
    const f32 warp_total = sum_across<32, GROUP>(softmax.total);
    if (lane == 0)
        totals[warp] = warp_total;
    UNROLLED(k, WIDTH) {
        const f32 part = sum_across<32, GROUP>(sums.at[k] * fade);
        if (lane < GROUP)
            parts[warp][column + k] = part;
    }
    __syncthreads();
    if (thread >= VALUE_SIZE)
        return;
    f32 sum = 0, total = 0;
    UNROLLED(w, WARPS) {
        sum += parts[w][thread];
        total += totals[w];
    }
    head.store(query, thread, Pack<f32, 1>{{head.gives_zeros(query, total) ? 0 : sum / total}});
}
