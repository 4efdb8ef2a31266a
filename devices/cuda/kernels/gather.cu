/* Picks elements of T by tuples of Given, which buffer 1 holds. */

/* Returns which run of `inner` contiguous elements a tuple of indices picks in a table. An index
 * that is out of range is reported, and taken as 0. */
DEVICE Index pick(const rn_buffers &b, const rn_gather_params &p, Index table, Index tuple) {
    const Index batch = quotient(table, p.outer);
    const Given *indices = (const Given *)b.at[1] + (batch * (Index)p.tuples.by + tuple) * p.depth;
    Index run = table;
#pragma unroll
    for (int level = 0; level < RN_CUDA_RANK; level++) {
        if (level >= p.depth)
            break;
        const i64 given = indices[level], length = p.lengths[level];
        i64 index = given < 0 && p.wrap_negative ? given + length : given;
        if (index < 0 || index >= length) {
            report(b, RN_CUDA_FAULT_INDEX, given, length);
            index = 0;
        }
        run = run * (Index)length + (Index)index;
    }
    return run;
}

/* Buffers: data, indices, output. */
extern "C" __global__ void __launch_bounds__(THREADS)
    gather_points(const rn_buffers b, const rn_gather_params p) {
    after_previous_kernel();
    EACH_POINT(point, p.count) {
        Index table = point;
        const Index inner = pop_coordinate(table, p.inner), tuple = pop_coordinate(table, p.tuples);
        const Index run = pick(b, p, table, tuple);
        ((T *)b.at[2])[point] = ((const T *)b.at[0])[run * (Index)p.inner.by + inner];
    }
}
