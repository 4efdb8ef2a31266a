/* The loops of a register-tiled product. A block brings DEPTH
 * columns of one factor and rows of the other into shared memory. Each thread then adds them into
 * its own PART x PART results, which takes two vector loads for sixteen multiplications. */
enum { TILE = RN_CUDA_GEMM_TILE, PART = 4, DEPTH = 16, PARTS = TILE / PART };

/* Its lines are padded, so that writing down a column meets different banks. */
struct Panel {
    AlignedPack<Sum, PART> lines[DEPTH][PARTS + 1];

    /* Line d, place i gets element(i, d), or zero past either count. Neighbouring threads read
     * along whichever axis is contiguous. */
    template <class Element>
    DEVICE void fill(Index count, Index depth, bool is_i_contiguous, Element element) {
        UNROLLED(round, TILE * DEPTH / THREADS) {
            const int item = round * THREADS + (int)threadIdx.x;
            const int i = is_i_contiguous ? item % TILE : item / DEPTH;
            const int d = is_i_contiguous ? item / TILE : item % DEPTH;
            lines[d][i / PART].pack.at[i % PART] = i < count && d < depth ? element(i, d) : 0;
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

/* Reads the factors with a(where its matrix starts, row, depth) and b(the same, column, depth), and
 * gives each result to store(point, column, sum). */
template <class Left, class Right, class Store>
DEVICE void multiply_in_tiles(const rn_matmul_params &p, Left a, Right b, Store store) {
    __shared__ Panel left, right;
    const Index m = (Index)p.m, n = (Index)p.n, k = (Index)p.k;
    EACH_TILE(tile, p.tiles) {
        Index batch = tile, at[2];
        const Index first_column = pop_coordinate(batch, p.column_tiles) * TILE;
        const Index first_row = pop_coordinate(batch, p.row_tiles) * TILE;
        locate(p.batch, p.batches, batch, at);
        Sum sums[PART][PART] = {};
        for (Index done = 0; done < k; done += DEPTH) {
            left.fill(m - first_row, k - done, p.a_row_step == 1,
                      [&](int i, int d) { return a(at[0], first_row + i, done + d); });
            right.fill(n - first_column, k - done, p.b_column_step == 1,
                       [&](int i, int d) { return b(at[1], first_column + i, done + d); });
            __syncthreads();
            add_panels(left, right, sums);
            __syncthreads();
        }
        UNROLLED(i, PART)
            UNROLLED(j, PART) {
                const Index row = first_row + (int)threadIdx.x / PARTS * PART + i;
                const Index column = first_column + (int)threadIdx.x % PARTS * PART + j;
                if (row < m && column < n)
                    store((batch * m + row) * n + column, column, sums[i][j]);
            }
    }
}
