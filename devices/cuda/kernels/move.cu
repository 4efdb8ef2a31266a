/* Copies elements of type T from one view to another. */

struct Pieces {
    rn_piece_params at[PIECES];
};

/* Copies several pieces, each of which has its own blocks of the grid. A thread has a run along the
 * innermost axis. Buffers: the output, and each piece's input. */
extern "C" __global__ void __launch_bounds__(THREADS)
    move_pieces(const rn_buffers b, const Pieces p) {
    after_previous_kernel();
    int number = 0;
    UNROLLED(i, PIECES - 1)
        number += blockIdx.x >= p.at[i].end_block;
    const rn_piece_params &piece = p.at[number];
    const Index run = (Index)(blockIdx.x - piece.first_block) * THREADS + (Index)threadIdx.x;
    if (run >= (Index)piece.walk.count)
        return;
    Index at[RN_MOVE_COLUMN + 1];
    locate(piece.walk, piece.views, run, at);
    const Index count = (Index)piece.columns - at[RN_MOVE_COLUMN];
    const T *from = (const T *)b.at[1 + number] + at[RN_MOVE_FROM];
    store_run((T *)b.at[0] + at[RN_MOVE_TO], (Index)piece.to_step, count,
              load_run(from, (Index)piece.from_step, count));
}

/* A tiled transpose through shared memory, so that both reads and writes are coalesced. */
extern "C" __global__ void __launch_bounds__(THREADS)
    move_tiles(const rn_buffers b, const rn_move_params p) {
    after_previous_kernel();
    enum { SIDE = RN_CUDA_TRANSPOSE_TILE };
    __shared__ T cells[SIDE][SIDE + 1]; /* the extra column avoids bank conflicts */
    const int x = (int)threadIdx.x % SIDE, first_y = (int)threadIdx.x / SIDE;
    EACH_TILE(tile, p.walk.count) {
        Index at[RN_MOVE_VIEWS];
        locate(p.walk, p.views, tile, at);
        const T *from = (const T *)b.at[0] + at[RN_MOVE_FROM];
        T *to = (T *)b.at[1] + at[RN_MOVE_TO];
        const Index rows = (Index)p.rows - at[RN_MOVE_ROW];
        const Index columns = (Index)p.columns - at[RN_MOVE_COLUMN];
        for (int y = first_y; y < SIDE; y += THREADS / SIDE)
            if (x < rows && y < columns)
                cells[y][x] = from[y * (Index)p.from_column_step + x];
        __syncthreads();
        for (int y = first_y; y < SIDE; y += THREADS / SIDE)
            if (y < rows && x < columns)
                to[y * (Index)p.to_row_step + x] = cells[x][y];
        __syncthreads();
    }
}
