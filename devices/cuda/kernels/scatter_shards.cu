/* Scatters a few updates, each of which is looked at by several threads. */

/* Finds the run of the result that each update goes to. Buffers: runs, indices. */
extern "C" __global__ void __launch_bounds__(THREADS)
    find_runs(const rn_buffers b, const rn_gather_params p) {
    after_previous_kernel();
    EACH_POINT(point, p.count) {
        Index table = point;
        const Index tuple = pop_coordinate(table, p.tuples);
        ((Index *)b.at[0])[point] = pick(b, p, table, tuple);
    }
}

/* Each run of the result belongs to one shard, and a thread owns one column of one shard. It goes
 * through the updates in order, and applies those that fall in its shard. Buffers: updates, runs,
 * result. */
extern "C" __global__ void __launch_bounds__(THREADS)
    scatter_shards(const rn_buffers b, const rn_gather_params p) {
    after_previous_kernel();
    const Index width = (Index)p.inner.by, mask = (Index)p.shards.by - 1;
    EACH_POINT(point, p.count) {
        Index table = point;
        const Index inner = pop_coordinate(table, p.inner), shard = pop_coordinate(table, p.shards);
        const Index end = (table + 1) * (Index)p.tuples.by;
        for (Index first = table * (Index)p.tuples.by; first < end; first += AT_ONCE) {
            Index runs[AT_ONCE];
#pragma unroll
            for (int i = 0; i < AT_ONCE; i++)
                runs[i] = ((const Index *)b.at[1])[smaller(first + i, end - 1)];
#pragma unroll
            for (int i = 0; i < AT_ONCE; i++) {
                if ((runs[i] & mask) != shard || first + i >= end)
                    continue;
                T *element = (T *)b.at[2] + runs[i] * width + inner;
                *element = combine(*element, ((const T *)b.at[0])[(first + i) * width + inner]);
            }
        }
    }
}
