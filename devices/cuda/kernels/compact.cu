/* Follows a scan that has counted the true elements up to each one, and writes the coordinates of
 * the first `rows` of them. Buffers: input, counts, coordinates, total. */
extern "C" __global__ void __launch_bounds__(THREADS)
    write_coordinates(const rn_buffers b, const rn_move_params p) {
    after_previous_kernel();
    const boolean *in = (const boolean *)b.at[0];
    const i64 *counts = (const i64 *)b.at[1];
    i64 *coordinates = (i64 *)b.at[2];
    const int rank = p.walk.rank;
    const Index total = (Index)counts[p.walk.count - 1];
    EACH_POINT(row, p.rows) {
        if (row == 0)
            *(i64 *)b.at[3] = total;
        for (int axis = 0; row >= total && axis < rank; axis++)
            coordinates[row * rank + axis] = 0;
    }
    EACH_POINT(point, p.walk.count) {
        if (!widen(in[point]) || counts[point] > p.rows)
            continue;
        Index rest = point, last = (Index)counts[point] * rank - 1;
#pragma unroll
        for (int axis = 0; axis < RN_CUDA_RANK; axis++)
            if (axis < rank)
                coordinates[last - axis] = pop_coordinate(rest, p.walk.dims[axis]);
    }
}
