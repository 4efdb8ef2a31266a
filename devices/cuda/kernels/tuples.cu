/* Reads the indices of a gather or a scatter: tuples of Given, which buffer 1 holds. */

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
