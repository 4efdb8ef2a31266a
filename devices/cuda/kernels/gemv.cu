/* A few rows by constant weights [n, k], with a warp for each output. Such a product is bound by
 * reading the weights, so each is read once for all the rows, ITEMS runs to a lane at a time.
 * The first are fetched while the kernel before this one is still running. Buffers: rows, those of
 * weights.cu, the epilogue's inputs, output. */
enum { WARP = RN_CUDA_WARP, ROWS = RN_CUDA_FEW_ROWS, STRIDE = WARP * V };

/* What a lane holds of one output's weights. */
struct Weights {
    Run held[ITEMS];

    DEVICE void fetch(const rn_buffers &b, const rn_gemv_params &p, Index output, Index first) {
        UNROLLED(i, ITEMS)
            if (first + i * STRIDE < (Index)p.k)
                held[i].load(b, p.weights, output, first, i * STRIDE);
    }

    DEVICE Wide add_products(const T *row, Index first, Index k, Wide sum) const {
        UNROLLED(i, ITEMS)
            if (first + i * STRIDE < k)
                sum = held[i].add_products(load_pack<V>(row + first + i * STRIDE), sum);
        return sum;
    }
};

extern "C" __global__ void __launch_bounds__(RN_CUDA_SMALL_BLOCK)
    multiply_rows(const rn_buffers b, const rn_gemv_params p, const Epilogue epilogue) {
    const int lane = (int)threadIdx.x % WARP, rows = (int)p.rows;
    const Index n = (Index)p.n, k = (Index)p.k;
    const Index warp = (Index)blockIdx.x * (RN_CUDA_SMALL_BLOCK / WARP) + (int)threadIdx.x / WARP;
    /* A spare warp repeats the last output, and stores nothing. */
    const Index output = smaller(warp, n - 1);
    const T *x = (const T *)b.at[0] + p.x_offset;
    Weights weights;
    Index first = lane * V;
    weights.fetch(b, p, output, first);
    after_previous_kernel();

    /* Lane r ends up with the result of row r. */
    const bool stores = lane < rows && warp < n;
    Epilogue::Values<1> values;
    if (stores)
        epilogue.load(b, lane * n + output, output, values);
    Wide sums[ROWS] = {};
    while (first < k) {
        UNROLLED(r, ROWS)
            if (r < rows)
                sums[r] = weights.add_products(x + r * p.x_leading, first, k, sums[r]);
        first += ITEMS * STRIDE;
        weights.fetch(b, p, output, first);
    }
    Wide result = 0;
    UNROLLED(r, ROWS)
        if (r < rows) {
#pragma unroll
            for (int gap = WARP / 2; gap; gap /= 2)
                sums[r] += __shfl_xor_sync(~0u, sums[r], gap);
            result = lane == r ? sums[r] : result;
        }
    if (!stores)
        return;
    values.core.at[0] = cast<T>(result);
    epilogue.compute(b, values);
    epilogue.store(b, lane * n + output, values);
}
