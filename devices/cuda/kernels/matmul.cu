/* A plain product of T, in small tiles with a thread for each result. gemm.cu has the fast one. */
extern "C" __global__ void __launch_bounds__(THREADS)
    multiply_tiles(const rn_buffers b, const rn_matmul_params p) {
    after_previous_kernel();
    enum { SIDE = RN_CUDA_MATMUL_TILE };
    __shared__ Wide left[SIDE][SIDE], right[SIDE][SIDE];
    const int x = (int)threadIdx.x % SIDE, y = (int)threadIdx.x / SIDE;
    const Index m = (Index)p.m, n = (Index)p.n, k = (Index)p.k;
    EACH_TILE(tile, p.tiles) {
        Index batch = tile, at[2];
        const Index column = pop_coordinate(batch, p.column_tiles) * SIDE + x;
        const Index row = pop_coordinate(batch, p.row_tiles) * SIDE + y;
        locate(p.batch, p.batches, batch, at);
        const T *first = (const T *)b.at[0] + at[0], *second = (const T *)b.at[1] + at[1];
        Wide sum = 0;
        for (Index done = 0; done < k; done += SIDE) {
            left[y][x] = right[y][x] = 0;
            if (row < m && done + x < k)
                left[y][x] =
                    widen(first[row * (Index)p.a_row_step + (done + x) * (Index)p.a_column_step]);
            if (column < n && done + y < k)
                right[y][x] = widen(
                    second[(done + y) * (Index)p.b_row_step + column * (Index)p.b_column_step]);
            __syncthreads();
#pragma unroll
            for (int i = 0; i < SIDE; i++)
                sum = op_ADD(sum, op_MUL(left[y][i], right[i][x]));
            __syncthreads();
        }
        if (row < m && column < n)
            ((T *)b.at[2])[(batch * m + row) * n + column] = cast<T>(sum);
    }
}
