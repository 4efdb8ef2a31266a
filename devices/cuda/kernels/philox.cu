/* Random numbers by Philox4x32-10 (Salmon et al., 2011), laid out and converted as cuRAND does.
 *
 * Philox is counter-based: it encrypts a position with the seed, so a thread needs no state.
 * ops/philox.h is the same computation on the host. */

struct Words {
    u32 at[4];
};

/* Words 4 * group to 4 * group + 3 of the stream. cuRAND interleaves 65536 subsequences, so the low
 * 16 bits of `group` pick the subsequence and the rest count within it. */
DEVICE Words philox(u64 seed, u64 group) {
    Words c = {{(u32)(group >> 16), (u32)(group >> 48), (u32)group & 0xffffu, 0}};
#pragma unroll
    for (u32 round = 0; round < 10; round++) {
        const u32 key0 = (u32)seed + round * 0x9E3779B9u;
        const u32 key1 = (u32)(seed >> 32) + round * 0xBB67AE85u;
        const u64 first = 0xD2511F53ull * c.at[0], second = 0xCD9E8D57ull * c.at[2];
        c = {{(u32)(second >> 32) ^ c.at[1] ^ key0, (u32)second,
              (u32)(first >> 32) ^ c.at[3] ^ key1, (u32)first}};
    }
    return c;
}

#define TWO_TO_MINUS_32 (1.0f / 4294967296.0f)

/* A number in (0, 1], as curandGenerateUniform gives it. */
DEVICE f32 fraction(u32 word) {
    return (f32)word * TWO_TO_MINUS_32 + TWO_TO_MINUS_32 / 2;
}

/* Maps (0, 1] onto [0, 1), which is TensorFlow's range. */
DEVICE f32 wrap_one(f32 x) {
    return x < 1 ? x : 0;
}

/* The Box-Muller transform replaces two words by the bits of two normal numbers. It uses the
 * fast sine and a fused multiply-add, as nvcc compiles _curand_box_muller of curand_normal.h. */
DEVICE void box_muller(u32 &first, u32 &second) {
    const f32 unit = TWO_TO_MINUS_32 * 6.2831855f, radius = sqrtf(-2 * logf(fraction(first)));
    f32 sine, cosine;
    __sincosf(fmaf((f32)second, unit, unit / 2), &sine, &cosine);
    first = __float_as_uint(sine * radius);
    second = __float_as_uint(cosine * radius);
}

DEVICE Words convert(Words words, int distribution) {
    if (distribution == RN_CUDA_DRAW_NORMAL) {
        box_muller(words.at[0], words.at[1]);
        box_muller(words.at[2], words.at[3]);
    }
    if (distribution == RN_CUDA_DRAW_UNIFORM) {
#pragma unroll
        for (int i = 0; i < 4; i++)
            words.at[i] = __float_as_uint(wrap_one(fraction(words.at[i])));
    }
    return words;
}

struct Stream {
    u64 seed, offset;
};

/* A CUDA graph keeps the arguments that it was captured with, so a replayed draw reads its seed and
 * offset from buffer 0. That memory is across the bus, so only one thread of each block reads it.
 */
DEVICE Stream stream_of(const rn_buffers &b, const rn_random_params &p) {
    __shared__ u64 seed, offset;
    if (threadIdx.x == 0) {
        const u64 *given = (const u64 *)b.at[0];
        seed = given ? given[0] : p.seed_and_offset[0];
        offset = given ? given[1] : p.seed_and_offset[1];
    }
    __syncthreads();
    return {seed, offset};
}
