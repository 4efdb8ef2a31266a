/* Attention for f16 and bf16 on tensor cores, as in FlashAttention-2. A warp keeps 16 queries and
 * their sums in registers. The block passes over the keys TILE_KEYS at a time, and fetches the next
 * tile while it works on one.
 *
 * Tensor cores see matrices as 8 x 8 fragments, of which lane 4g + t holds columns 2t and 2t + 1 of
 * row g. The scores come out in that layout, so they serve as weights with no exchange.
 *
 * HALF is the type's name in PTX. PADDED_SIZE and PADDED_VALUES are multiples of 16. */
enum {
    BLOCK = RN_CUDA_ATTENTION_THREADS,
    TILE_QUERIES = BLOCK / 32 * 16,
    V = VECTOR_BYTES / sizeof(T),
    DEPTH_STEPS = PADDED_SIZE / 16
};

/* c += a b, where a is 16 x 16, and b is 16 x 8 and transposed. */
DEVICE void multiply_add(f32 (&c)[4], const u32 (&a)[4], u32 b0, u32 b1) {
#if __CUDA_ARCH__ >= 800
    asm("mma.sync.aligned.m16n8k16.row.col.f32." HALF "." HALF ".f32 "
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
#else
    UNROLLED(i, 2)
        asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 "
            "{%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
            : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
            : "r"(a[2 * i]), "r"(a[2 * i + 1]), "r"(i ? b1 : b0));
#endif
}

DEVICE u32 narrow_pair(f32 low, f32 high) {
#if __CUDA_ARCH__ >= 800
    u32 bits;
    asm("cvt.rn." HALF "x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(high), "f"(low));
    return bits;
#else
    return same_bits<u32>(Pack<T, 2>{{cast<T>(low), cast<T>(high)}});
#endif
}

/* Loads four fragments from shared memory. Lane i gives the address of row i % 8 of number i / 8.
 */
#define LOAD_FRAGMENTS(how, to, row)                                                       \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" how ".shared.b16 {%0, %1, %2, %3}, [%4];" \
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])                      \
                 : "r"((u32)__cvta_generic_to_shared(row))                                 \
                 : "memory")

/* One instruction, whose error is far below a half's. The scores are not scaled to powers of two
 * beforehand, since a mask of the lowest finite number would then overflow. */
struct FastExp {
    DEVICE f32 operator()(f32 x) const {
        f32 power;
        asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x * 1.44269504f));
        return power;
    }
};

/* A tile of keys or values on its way to shared memory, where one more vector in each row puts the
 * same column of neighbouring rows in different banks. */
template <int INPUT, int COLUMNS> struct Prefetch {
    enum { VECTORS = COLUMNS / V, OWN = (TILE_KEYS * VECTORS + BLOCK - 1) / BLOCK };
    Words<V> held[OWN];

    template <class Visit> static DEVICE void each_vector(Visit visit) {
        UNROLLED(i, OWN) {
            const unsigned number = i * BLOCK + threadIdx.x;
            if (TILE_KEYS * VECTORS % BLOCK == 0 || number < TILE_KEYS * VECTORS)
                visit(i, (int)(number / VECTORS), (int)(number % VECTORS * V));
        }
    }
    DEVICE void start(const Head &head, Index from) {
        each_vector([&](int i, int row, int column) {
            held[i] = head.load_words<INPUT, V>(from + row, column);
        });
    }
    DEVICE void finish(T (&tile)[TILE_KEYS][COLUMNS + V]) const {
        each_vector(
            [&](int i, int row, int column) { store_pack((u32 *)&tile[row][column], held[i]); });
    }
};

/* Turns the products of one query into weights. They are elements 2h and 2h + 1 of each fragment.
 */
DEVICE void weigh(const Head &head, Index query, Index first_key, int h, Softmax &softmax,
                  f32 (&scores)[TILE_KEYS / 8][4], f32 (&sums)[PADDED_VALUES / 8][4]) {
    f32 top = softmax.top;
    UNROLLED(n, TILE_KEYS / 4) {
        f32 &score = scores[n / 2][2 * h + n % 2];
        score = head.score(query, first_key + n / 2 * 8 + n % 2, score);
        top = fmaxf(top, score);
    }
    const f32 fade = softmax.raise(max_across<4>(top), FastExp());
    UNROLLED(n, PADDED_VALUES / 4)
        sums[n / 2][2 * h + n % 2] *= fade;
    UNROLLED(n, TILE_KEYS / 4) {
        f32 &score = scores[n / 2][2 * h + n % 2];
        const f32 weight = FastExp()(score - softmax.origin());
        softmax.total += weight;
        score = head.masked_weight(query, first_key + n / 2 * 8 + n % 2, weight);
    }
}

extern "C" __global__ void __launch_bounds__(BLOCK)
    attend_on_tensor_cores(const rn_buffers b, const rn_attention_params p) {
    __shared__ alignas(16) T keys[TILE_KEYS][PADDED_SIZE + V];
    __shared__ alignas(16) T values[TILE_KEYS][PADDED_VALUES + V];
    const int lane = threadIdx.x % 32, column = lane % 4 * 2;
    after_previous_kernel();
    const Head head(b, p);
    const Index query = head.tile * TILE_QUERIES + (int)(threadIdx.x / 32 * 16) + lane / 4;
    const Index last_key = head.last_key(head.tile * TILE_QUERIES + TILE_QUERIES - 1);

    Prefetch<KEYS, PADDED_SIZE> next_keys;
    Prefetch<VALUES, PADDED_VALUES> next_values;
    next_keys.start(head, 0);
    next_values.start(head, 0);
    u32 queries[DEPTH_STEPS][4];
    UNROLLED(k, DEPTH_STEPS)
        UNROLLED(i, 4)
            queries[k][i] =
                head.load_words<QUERIES, 2>(query + i % 2 * 8, 16 * k + i / 2 * 8 + column).at[0];

    Softmax softmax[2];
    f32 sums[PADDED_VALUES / 8][4] = {};
    for (Index from = 0; from <= last_key; from += TILE_KEYS) {
        __syncthreads();
        next_keys.finish(keys);
        next_values.finish(values);
        __syncthreads();
        if (from + TILE_KEYS <= last_key) {
            next_keys.start(head, from + TILE_KEYS);
            next_values.start(head, from + TILE_KEYS);
        }
        f32 scores[TILE_KEYS / 8][4] = {};
        u32 four[4];
        UNROLLED(j, TILE_KEYS / 16) {
            UNROLLED(k, DEPTH_STEPS) {
                LOAD_FRAGMENTS("", four,
                               &keys[16 * j + lane / 16 * 8 + lane % 8][16 * k + lane / 8 % 2 * 8]);
                multiply_add(scores[2 * j], queries[k], four[0], four[1]);
                multiply_add(scores[2 * j + 1], queries[k], four[2], four[3]);
            }
        }
        UNROLLED(h, 2)
            weigh(head, query + 8 * h, from + column, h, softmax[h], scores, sums);
        UNROLLED(j, TILE_KEYS / 16) {
            u32 weights[4];
            UNROLLED(i, 4) {
                const f32 *pair = &scores[2 * j + i / 2][i % 2 * 2];
                weights[i] = narrow_pair(pair[0], pair[1]);
            }
            UNROLLED(n, PADDED_VALUES / 16) {
                LOAD_FRAGMENTS(".trans", four, &values[16 * j + lane % 16][16 * n + lane / 16 * 8]);
                multiply_add(sums[2 * n], weights, four[0], four[1]);
                multiply_add(sums[2 * n + 1], weights, four[2], four[3]);
            }
        }
    }

    UNROLLED(h, 2) {
        const f32 total = sum_across<4>(softmax[h].total), factor = 1 / total;
        const bool gives_zeros = head.gives_zeros(query + 8 * h, total);
        UNROLLED(n, PADDED_VALUES / 8) {
            Pack<f32, 2> results;
            UNROLLED(k, 2)
                results.at[k] = gives_zeros ? 0 : sums[n][2 * h + k] * factor;
            head.store(query + 8 * h, 8 * n + column, results);
        }
    }
}
