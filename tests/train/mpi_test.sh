#!/usr/bin/env bash
# runnel train under Open MPI's mpirun, on this machine alone.
# shellcheck source=tests/train/scene.sh
source "$(dirname "$0")/scene.sh" "$1"

# A copy of the program has no library beside it.
mkdir -p alone/bin && cp "$(command -v runnel)" alone/bin
if ! ldconfig -p 2>/dev/null | grep -q librunnel_mpi; then
    fails 1 'libopenmpi-dev' env OMPI_COMM_WORLD_SIZE=2 alone/bin/runnel train plain.rnl "${data[@]}"
fi

if [[ $(mpirun --version 2>&1) != *Open\ MPI* ]] || ! compgen -G "$1/../lib*/librunnel_mpi.*" >/dev/null; then
    echo "SKIPPED: training under mpirun, because runnel was built without Open MPI"
    exit 77
fi
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 TMPDIR=$scratch
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_btl_vader_single_copy_mechanism=none
export OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_plm=isolated OMPI_MCA_odls_base_sigkill_timeout=0
export OMPI_MCA_mpi_yield_when_idle=1 ASAN_OPTIONS=$ASAN_OPTIONS:detect_leaks=0 # MPI's own
mpirun=(mpirun --oversubscribe --bind-to none --stdin none)

# matches RANKS MODEL FLAG...: weights and metrics are those of one process.
matches() {
    local flags=("$2" "${data[@]}" "${validation[@]}" --epochs 3 --fetch close "${@:3}")
    rm -f one.ck group.ck
    exits 0 runnel train "${flags[@]}" --checkpoint one.ck --metrics one.csv
    exits 0 "${mpirun[@]}" -n "$1" runnel train "${flags[@]}" --checkpoint group.ck --metrics group.csv
    prints 3 grep -c ^epoch <<<"$out"
    near "$(value "$2" one.ck w)" "$(value "$2" group.ck w)"
    near "$(tail -n +2 one.csv)" "$(tail -n +2 group.csv)"
}
# Of 41 rows, batches of 5 split unevenly, and the last has too few to go round.
matches 2 plain.rnl --batch 5 --fetch total
sed 's/sgd(loss, 0.05/sgd(total, 0.005/' plain.rnl >summed.rnl
matches 3 summed.rnl --batch 13 --fetch total # it is not the watched loss that decides
sed 's/sgd(loss, 0.05/sgd(0.5 * total \/ 2, 0.02/' plain.rnl >scaled.rnl
matches 2 scaled.rnl --batch 13
sed 's/sgd(loss, 0.05/sgd((guess - y) ** 2, 0.005/' plain.rnl >each_row.rnl
matches 2 each_row.rnl --batch 13

# variant NAME SOURCE: plain.rnl with another step.
variant() { { grep -v '^step' plain.rnl && echo 'e = (guess - y) ** 2' && echo "$2"; } >"$1.rnl"; }

# Each term is a kind of loss, and a wrong weight on any of them would show. In many batches the
# mask leaves some rank with no row.
variant terms 'm = y > 1
count = cast(shape(x)[0], f32)
masked = reduce_sum(e * cast(m, f32)) / maximum(reduce_sum(cast(m, f32)), 1)
picked = reduce_sum(boolean_mask(e, m)) / cast(size(boolean_mask(e, m)) + 1, f32)
chosen = reduce_sum(gather(e, where(m)[:, 0])) / cast(count_nonzero(m) + 1, f32)
spread = reduce_std(guess) + reduce_max(e) - reduce_min(guess) + reduce_logsumexp(e)
h = tanh(x @ w)
gram = reduce_mean(square(transpose(h) @ h)) / (count + 1)
slopes = reduce_mean(square(gradients(guess, x)))
some = cast(reduce_any(m), f32) + cast(reduce_mean(cast(y * 4, i32)), f32)
cost = masked + picked + chosen + 0.1 * (total + spread + gram + slopes) + sqrt(loss) + 0.01 * reduce_sum(w * w)
step = sgd(cost, 0.002 * count)'
matches 3 terms.rnl --batch 7 --loss cost --fetch some --fetch count --fetch picked --fetch gram
variant by_hand 'clipped, norm = clip_by_global_norm(gradients(total, [w]), 2)
step = assign_sub(w, 0.1 * clipped[0])'
matches 2 by_hand.rnl --batch 8 --fetch norm

# A loop's gradient is exchanged like any other. If a row of one rank has no finite slope, all skip.
variant looped 'def more(i, h) { return i < 3 }
def next(i, h) { return i + 1, sin(h + x @ w) * 0.5 }
_, h = while_loop(more, next, [0, x @ w])
step = sgd(reduce_mean(e) + reduce_mean(h), 0.05)'
matches 2 looped.rnl --batch 13
variant halved 'step = sgd(reduce_mean(e + sqrt(e * cast(y < 2, f32))), 0.01, loss_scale=64, growth_steps=2)'
matches 2 halved.rnl --batch 5
near "$(value halved.rnl one.ck step/count)" "$(value halved.rnl group.ck step/count)"
exits 0 test "$(value halved.rnl group.ck step/count)" -gt 0 -a "$(value halved.rnl group.ck step/count)" -lt 27

# Batch norm and dropout are those of the whole batch, and so is noise that has a mean for each row.
sed 's/^guess = .*/& + random_normal(shape(y), y * 0.1, 0.1) + random_uniform([], 0, 0.1)\nclose = guess < y/' \
    noisy.rnl >noisier.rnl
matches 3 noisier.rnl --batch 13
for name in mean variance; do near "$(value noisier.rnl one.ck $name)" "$(value noisier.rnl group.ck $name)"; done

variant ranked 'step = sgd(reduce_mean(cumsum(e)))'
fails 1 'needs the op cumsum' "${mpirun[@]}" -n 2 runnel train ranked.rnl "${data[@]}" --batch 8

variant numbered 'step = sgd(loss * cast(reduce_sum(range(shape(x)[0])), f32))'
fails 1 'needs the op reduce_sum' "${mpirun[@]}" -n 2 runnel train numbered.rnl "${data[@]}" --batch 8

# Tasks of srun that MPI does not join must not each train alone.
fails 1 '2 ranks were started, but MPI sees 1' env SLURM_STEP_NUM_TASKS=2 SLURM_LOCALID=0 \
    OMPI_MCA_ess_singleton_isolated=1 runnel train plain.rnl "${data[@]}" --batch 8

# Each rank takes its own GPU, so the second of two finds none where there is one.
if "$1/../doubles/run" true; then
    sed 's/glorot_uniform/zeros/' plain.rnl >zeros.rnl # needs no kernel compiled
    on_doubles=(env -u RUNNEL_DISABLE -u CUDA_VISIBLE_DEVICES "$1/../doubles/run" "${mpirun[@]}" -n 2
        runnel train zeros.rnl --batch 8 --epochs 0 "${data[@]}")
    CUDA_DOUBLES_GPUS=1 exits 0 "${on_doubles[@]}" && has "$err" 'only 1 of the 2 ranks have a GPU'
    CUDA_DOUBLES_GPUS=2 exits 0 "${on_doubles[@]}" && lacks "$err" 'ranks have a GPU'
fi

# A killed rank ends the job, and what it leaves resumes as if nothing had happened. Each rank notes
# its process id.
rows 1 500 many
many=(runnel train noisy.rnl --feed x=many-x.csv --feed y=many-y.csv --step step --batch 7 "${validation[@]}")
start_job() {
    # shellcheck disable=SC2016 # for the rank's shell
    "${mpirun[@]}" -n 2 bash -c 'echo $$ >"rank$OMPI_COMM_WORLD_RANK" && exec "$@"' - \
        "${many[@]}" --epochs 1000000 --checkpoint cut.ck --metrics cut.csv >cut.log 2>&1 &
    soon grep -q ^epoch cut.log
    soon test -e cut.ck
}
is_gone() { ! grep -sq '^State:\s[^Z]' "/proc/$1/status"; }
start_job
kill -KILL "$(<rank1)"
exits 137 wait $!
soon is_gone "$(<rank0)"

# An interruption of any rank stops them all at one step, which is saved.
rm cut.log
start_job
kill -INT "$(<rank1)"
exits 130 wait $!
mentions 'saved to cut.ck' grep 'interrupted after step' cut.log
epochs=$(($(wc -l <cut.csv) + 1))
for name in cut uncut; do
    exits 0 "${mpirun[@]}" -n 2 "${many[@]}" --epochs $epochs --checkpoint $name.ck --metrics $name.csv
done
same_file cut.ck uncut.ck
same_file cut.csv uncut.csv
mentions "epoch $((epochs + 1))/" "${many[@]}" --epochs $((epochs + 1)) --checkpoint cut.ck
