/* Products of the bytes A and B less their zero points, in 32-bit sums that wrap. A convolution
 * with WINDOWS reads its patches straight from the images (implicit GEMM). Buffers: the two
 * factors, their zero points, the epilogue's inputs, output. */

DEVICE u32 a_zero(const rn_buffers &b) {
    return (u32) * (const A *)b.at[2];
}
DEVICE u32 b_zero(const rn_buffers &b, const rn_integer_params &p, Index column) {
    return (u32)((const B *)b.at[3])[column * (Index)p.b_zero_step];
}

#if defined TILES
/* Element (row, depth) of the left factor, less its zero point. */
DEVICE u32 left_element(const rn_integer_params &p, const A *a, u32 zero, Index row, Index depth) {
    if (!WINDOWS)
        return (u32)a[row * (Index)p.product.a_row_step + depth * (Index)p.product.a_column_step] -
               zero;
    const Index channel = pop_coordinate(depth, p.channels);
    const Index across = pop_coordinate(depth, p.taps_across);
    const Index cell = cell_under(p.image, row, depth, across);
    return cell < 0 ? 0 : (u32)a[cell + channel] - zero;
}

extern "C" __global__ void __launch_bounds__(THREADS)
    multiply_bytes(const rn_buffers b, const rn_integer_params p, const Epilogue epilogue) {
    after_previous_kernel();
    const u32 zero = a_zero(b);
    multiply_in_tiles(
        p.product,
        [&](Index at, Index row, Index depth) {
            return left_element(p, (const A *)b.at[0] + at, zero, row, depth);
        },
        [&](Index at, Index column, Index depth) {
            at += depth * (Index)p.product.b_row_step + column * (Index)p.product.b_column_step;
            return (u32)((const B *)b.at[1])[at] - b_zero(b, p, column);
        },
        [&](Index point, Index column, u32 sum) {
            write_results(epilogue, b, point, column, splat<1>(sum));
        });
}

#elif defined GROUPS
/* A convolution in groups, such as a depthwise one, with a thread for each result. */
extern "C" __global__ void __launch_bounds__(THREADS)
    multiply_bytes(const rn_buffers b, const rn_integer_params p, const Epilogue epilogue) {
    after_previous_kernel();
    const Index depth = (Index)p.image.group_channels, width = (Index)p.image.out_channels.by;
    EACH_POINT(point, p.image.count) {
        Index pixel = point;
        const Index column = pop_coordinate(pixel, p.image.out_channels);
        const A *group = (const A *)b.at[0] + quotient(column, p.image.group_out_channels) * depth;
        const u32 zeros[] = {a_zero(b), b_zero(b, p, column)};
        u32 sum = 0;
        each_cell(p.image, pixel, [&](Index cell, i64 i, i64 j) {
            const B *weight =
                (const B *)b.at[1] + (i * p.taps_across.by + j) * depth * width + column;
            for (Index c = 0; c < depth; c++)
                sum += ((u32)group[cell + c] - zeros[0]) * ((u32)weight[c * width] - zeros[1]);
        });
        write_results(epilogue, b, point, column, splat<1>(sum));
    }
}

#else
/* A few rows by weights [n, k], with a warp for each output, as in gemv.cu. */
extern "C" __global__ void __launch_bounds__(RN_CUDA_SMALL_BLOCK)
    multiply_bytes(const rn_buffers b, const rn_integer_params p, const Epilogue epilogue) {
    after_previous_kernel();
    const rn_matmul_params &q = p.product;
    const int lane = (int)threadIdx.x % RN_CUDA_WARP;
    const Index warp =
        (Index)blockIdx.x * (RN_CUDA_SMALL_BLOCK / RN_CUDA_WARP) + (int)threadIdx.x / RN_CUDA_WARP;
    const Index column = smaller(warp, (Index)q.n - 1);
    const A *rows = (const A *)b.at[0] + q.batches[0].offset;
    const B *own = (const B *)b.at[1] + (q.batches[1].offset + column * q.b_column_step);
    const u32 zeros[] = {a_zero(b), b_zero(b, p, column)};
    u32 sums[RN_CUDA_FEW_ROWS] = {};
    for (Index first = lane * V; first < (Index)q.k; first += RN_CUDA_WARP * V) {
        const Pack<B, V> weights = load_pack<V>(own + first);
        UNROLLED(r, RN_CUDA_FEW_ROWS)
            if (r < q.m) {
                const Pack<A, V> x = load_pack<V>(rows + r * q.a_row_step + first);
                UNROLLED(j, V)
                    sums[r] += ((u32)x.at[j] - zeros[0]) * ((u32)weights.at[j] - zeros[1]);
            }
    }
    UNROLLED(r, RN_CUDA_FEW_ROWS)
        if (r < q.m) {
            UNROLLED(level, 5)
                sums[r] += __shfl_xor_sync(~0u, sums[r], 1 << level);
            if (lane == r && warp < (Index)q.n)
                write_results(epilogue, b, r * (Index)q.n + column, column, splat<1>(sums[r]));
        }
}
#endif
