/* Normalises rows that fit in registers, so that memory is read once. A team of neighbouring
 * threads holds a row, in up to ITEMS vectors each, and merges its sums by shuffles. */

typedef METHOD(fold_ADD<Wide>) Method;

extern "C" __global__ void __launch_bounds__(THREADS)
    normalize_held_rows(const rn_buffers b, const rn_row_params p, const Prologue prologue,
                        const Epilogue epilogue) {
    after_previous_kernel();
    const int team = 1 << p.team_log2, length = p.length;
    const int first = ((int)threadIdx.x & (team - 1)) * V;
    const Index row = thread_number() >> p.team_log2;
    /* A team past the last row goes through the first, as every thread must reach the shuffles. */
    const bool active = row < (Index)p.rows;
    const Index start = (active ? row : 0) * length;
#define EACH_ITEM(i, column) \
    UNROLLED(i, ITEMS)       \
        for (int column = first + i * team * V, once = 1; once && column < length; once = 0)

    /* All loads come before any arithmetic, so that they are in flight together. */
    Prologue::Values<V> in[ITEMS];
    EACH_ITEM(i, column)
        prologue.load(b, start + column, column, in[i]);
    Method method;
    method.start(p.norm,
                 Method::NEEDS_ORIGIN ? widen(read_input<1>(prologue, b, start, 0).core.at[0]) : 0);

    Pack<Wide, V> x[ITEMS];
    Method::Centre::Accumulator centre = Method::Centre::identity();
    EACH_ITEM(i, column) {
        prologue.compute(b, in[i]);
        if (active)
            prologue.store(b, start + column, in[i]);
        UNROLLED(k, V) {
            x[i].at[k] = method.shifted(p.norm, widen(in[i].core.at[k]));
            centre = Method::Centre::merge(centre, Method::Centre::take(x[i].at[k], 0));
        }
    }
    method.set_centre(p.norm, merge_team<Method::Centre>(centre, 1, team));

    Wide total = 0;
    EACH_ITEM(i, column)
        UNROLLED(k, V) {
            x[i].at[k] = method.centred(x[i].at[k]);
            total += Method::measure(x[i].at[k]);
        }
    method.set_total(p.norm, merge_team<fold_ADD<Wide>>(total, 1, team));
    if (!active)
        return;

    /* The stores come last, since the compiler cannot move a load of the gain above one. */
    Epilogue::Values<V> out[ITEMS];
    EACH_ITEM(i, column) {
        epilogue.load(b, start + column, column, out[i]);
        UNROLLED(k, V)
            out[i].core.at[k] = cast<Epilogue::Core>(method.result(x[i].at[k]));
        epilogue.compute(b, out[i]);
    }
    EACH_ITEM(i, column)
        epilogue.store(b, start + column, out[i]);
}
