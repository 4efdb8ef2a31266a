/* What the three attention kernels share: a head's operands, its masks, and the online softmax of
 * FlashAttention, which passes over the keys once and stores no scores.
 *
 * The generator declares T, and these:
 *   SIZE, VALUE_SIZE           the columns of the queries and keys, and of the values
 *   OPERANDS, APPENDS          their number, and whether two of them are appended keys and values
 *   VECTORS_IN, VECTORS_OUT    whether the rows of the inputs, and of the result, are whole vectors
 *   SHARED_ROWS, DENSE_ROWS    a bit for each mask: its row step is 0; its column step is 1
 *   LITERAL, ZEROES_NAN        as in rn_attention_desc
 *   SCORE_MASKS, WEIGHT_MASKS  lists of the statements CHOOSE, COMBINE and so on, below */
enum { QUERIES, KEYS, VALUES, FIRST_MASK, RESULT = OPERANDS - 1 };
enum { TO_APPENDED = APPENDS ? RESULT - FIRST_MASK : 0 }; /* from KEYS or VALUES */

#define CHOOSE(input, inverted) \
    x = mask<input, boolean>(query, key) != inverted ? x : p.fills[input - FIRST_MASK];
#define COMBINE(input, M, op) x = op(x, mask<input, M>(query, key));
#define ROUND(M) x = widen(cast<M>(x));

DEVICE f32 add_or_hide(f32 score, f32 mask) {
    return mask == Limits<f32>::lowest() ? mask : score + mask;
}

template <int N> using Words = Pack<u32, N * sizeof(T) / sizeof(u32)>;

template <class To, class From> DEVICE To same_bits(const From &from) {
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
}

template <int N> DEVICE Pack<f32, N> widen_words(const Words<N> &words) {
    return cast_pack<f32>(same_bits<Pack<T, N>>(words));
}

/* The head that a block works on, and which of its tiles of queries. */
struct Head {
    const rn_buffers &b;
    const rn_attention_params &p;
    Index tile, starts[OPERANDS];

    DEVICE Head(const rn_buffers &buffers, const rn_attention_params &params)
        : b(buffers), p(params) {
        Index number = (Index)blockIdx.x;
        tile = pop_coordinate(number, p.tiles);
        locate(p.heads, p.starts, number, starts);
    }

    template <int OPERAND, class E = T> DEVICE E *at(Index row, Index column, bool dense) const {
        const Index step = dense ? 1 : (Index)p.column_steps[OPERAND];
        return (E *)b.at[OPERAND] +
               (starts[OPERAND] + row * (Index)p.row_steps[OPERAND] + column * step);
    }

    /* Reads N elements of a row, as 32-bit words. Whatever lies outside the matrix is zero. Halves
     * that were taken apart inside the branch would make each load wait for the one before. */
    template <int INPUT, int N> DEVICE Words<N> load_words(Index row, int column) const {
        enum { COLUMNS = INPUT == VALUES ? VALUE_SIZE : SIZE };
        const auto address = [&](int of_column) {
            if (APPENDS && INPUT != QUERIES && row >= (Index)p.first_appended)
                return at<INPUT + TO_APPENDED>(row - (Index)p.first_appended, of_column,
                                               VECTORS_IN);
            return at<INPUT>(row, of_column, VECTORS_IN);
        };
        if (row >= (Index)(INPUT == QUERIES ? p.queries : p.keys) || column >= COLUMNS)
            return {};
        if (VECTORS_IN)
            return load_pack<sizeof(Words<N>) / sizeof(u32)>((const u32 *)address(column));
        Pack<T, N> pack = {};
        UNROLLED(k, N)
            if (column + k < COLUMNS)
                pack.at[k] = *address(column + k);
        return same_bits<Words<N>>(pack);
    }

    /* A query or a key past the end reads the last one's mask, so that no branch is needed. */
    template <int INPUT, class M> DEVICE decltype(widen(M())) mask(Index query, Index key) const {
        const Index row = SHARED_ROWS >> INPUT & 1 ? 0 : smaller(query, (Index)p.queries - 1);
        return widen(*at<INPUT, M>(row, smaller(key, (Index)p.keys - 1), DENSE_ROWS >> INPUT & 1));
    }

    DEVICE Index last_key(Index query) const {
        return smaller(query + (Index)p.reach, (Index)p.keys - 1);
    }

    DEVICE f32 score(Index query, Index key, f32 product) const {
        f32 x = product * p.scale;
        SCORE_MASKS
        return key <= last_key(query) ? x : Limits<f32>::lowest();
    }

    DEVICE f32 masked_weight(Index query, Index key, f32 x) const {
        WEIGHT_MASKS
        return x;
    }

    /* A total of 0 or NaN stands for a softmax of NaNs. That is rare, so only then is it worked out
     * whether any of them would reach the result. */
    DEVICE bool gives_zeros(Index query, f32 total) const {
        if (total > 0 || ZEROES_NAN)
            return !(total > 0);
#pragma unroll 1
        for (Index key = 0; key <= last_key(query); key++) {
            const f32 weight = masked_weight(query, key, __int_as_float(0x7fffffff));
            if (LITERAL ? weight != weight : score(query, key, 0) != Limits<f32>::lowest())
                return false;
        }
        return true;
    }

    /* Stores those of N results that lie inside the matrix. */
    template <int N> DEVICE void store(Index query, int column, const Pack<f32, N> &results) const {
        if (query >= (Index)p.queries || column >= VALUE_SIZE)
            return;
        if (VECTORS_OUT)
            return store_pack(at<RESULT>(query, column, true), cast_pack<T>(results));
        UNROLLED(k, N)
            if (column + k < VALUE_SIZE)
                *at<RESULT>(query, column + k, false) = cast<T>(results.at[k]);
    }
};

/* The largest score of a query so far, and the sum of its weights relative to that. A NaN need not
 * win the maximum, since its weight makes the sum NaN. */
struct Softmax {
    f32 top = Limits<f32>::lowest(), total = 0;

    /* What a score is measured from. While all are -inf, this keeps their weights at 0. */
    DEVICE f32 origin() const {
        return top == Limits<f32>::lowest() ? 0 : top;
    }

    /* Takes a new largest score, and returns the factor by which the sums so far fade. */
    template <class Exp> DEVICE f32 raise(f32 new_top, Exp exponential) {
        const f32 old_top = top;
        top = new_top;
        const f32 fade = exponential(old_top - origin());
        total *= fade;
        return fade;
    }
};

struct Exp {
    DEVICE f32 operator()(f32 x) const {
        return expf(x);
    }
};

/* Merges a value over the lanes whose numbers differ in the bits from FIRST to below END. */
template <int FIRST, int END, class Merge> DEVICE f32 across(f32 value, Merge merge) {
#pragma unroll
    for (int gap = FIRST; gap < END; gap *= 2)
        value = merge(value, __shfl_xor_sync(~0u, value, gap));
    return value;
}
template <int END, int FIRST = 1> DEVICE f32 sum_across(f32 value) {
    return across<FIRST, END>(value, [](f32 a, f32 b) { return a + b; });
}
template <int END, int FIRST = 1> DEVICE f32 max_across(f32 value) {
    return across<FIRST, END>(value, [](f32 a, f32 b) { return fmaxf(a, b); });
}
