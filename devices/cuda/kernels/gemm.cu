/* A register-tiled product, for the types that cuBLAS lacks, such as integers. A block brings DEPTH
 * columns of one factor and rows of the other into shared memory. Each thread then adds them into
 * its own PART x PART results, which takes two vector loads for sixteen multiplications. */
enum { TILE = RN_CUDA_GEMM_TILE, PART = 4, DEPTH = 16, PARTS = TILE / PART };

/* Its lines are padded, so that writing down a column meets different banks. */
struct Panel {
    AlignedPack<Sum, PART> lines[DEPTH][PARTS + 1];

    /* Line d, place i gets from[i * step + d * depth_step], or zero past either count. Neighbouring
     * threads read along whichever axis is contiguous. */
    DEVICE void fill(const T *from, Index step, Index count, Index depth_step, Index depth) {
        UNROLLED(round, TILE * DEPTH / THREADS) {
            const int item = round * THREADS + (int)threadIdx.x;
            const int i = step == 1 ? item % TILE : item / DEPTH;
            const int d = step == 1 ? item / TILE : item % DEPTH;
            lines[d][i / PART].pack.at[i % PART] =
                i < count && d < depth ? (Sum)widen(from[i * step + d * depth_step]) : 0;
        }
    }
};

DEVICE void add_panels(const Panel &left, const Panel &right, Sum (&sums)[PART][PART]) {
    UNROLLED(d, DEPTH) {
        const Pack<Sum, PART> a = load_pack<PART>(left.lines[d][threadIdx.x / PARTS].pack.at);
        const Pack<Sum, PART> b = load_pack<PART>(right.lines[d][threadIdx.x % PARTS].pack.at);
        UNROLLED(i, PART)
            UNROLLED(j, PART)
                sums[i][j] = multiply_add(a.at[i], b.at[j], sums[i][j]);
    }
}

extern "C" __global__ void __launch_bounds__(THREADS)
    multiply_blocks(const rn_buffers b, const rn_matmul_params p) {
    __shared__ Panel left, right;
    after_previous_kernel();
    const Index m = (Index)p.m, n = (Index)p.n, k = (Index)p.k;
    const Index a_step = (Index)p.a_column_step, b_step = (Index)p.b_row_step;
    EACH_TILE(tile, p.tiles) {
        Index batch = tile, at[2];
        const Index first_column = pop_coordinate(batch, p.column_tiles) * TILE;
        const Index first_row = pop_coordinate(batch, p.row_tiles) * TILE;
        locate(p.batch, p.batches, batch, at);
        const T *rows = (const T *)b.at[0] + at[0] + first_row * p.a_row_step;
        const T *columns = (const T *)b.at[1] + at[1] + first_column * p.b_column_step;
        Sum sums[PART][PART] = {};
        for (Index done = 0; done < k; done += DEPTH) {
            left.fill(rows + done * a_step, (Index)p.a_row_step, m - first_row, a_step, k - done);
            right.fill(columns + done * b_step, (Index)p.b_column_step, n - first_column, b_step,
                       k - done);
            __syncthreads();
            add_panels(left, right, sums);
            __syncthreads();
        }
        UNROLLED(i, PART)
            UNROLLED(j, PART) {
                const Index row = first_row + (int)threadIdx.x / PARTS * PART + i;
                const Index column = first_column + (int)threadIdx.x % PARTS * PART + j;
                if (row < m && column < n)
                    ((T *)b.at[2])[(batch * m + row) * n + column] = cast<T>(sums[i][j]);
            }
    }
}
