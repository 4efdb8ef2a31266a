/* Checking the variables for NaN and infinity. A step's loss is computed before its update, so a
 * finite loss does not prove that the variables are worth saving. */
#include <inttypes.h>
#include <math.h>

#include "cli/commands/train/trainer.h"
#include "cli/io/tensors.h"

/* Finds whether all of the elements are finite, and adds them to the digest. */
static cli_status scan(const rn_tensor *tensor, bool *out_finite, rn_fingerprint *digest) {
    enum { AT_ONCE = 1024 };
    cli_scalar elements[AT_ONCE];
    rn_fingerprint_add(digest, rn_tensor_data(tensor), cli_tensor_bytes(tensor));
    size_t floats = cli_is_float(rn_tensor_dtype(tensor)) ? rn_tensor_count(tensor) : 0;
    *out_finite = true;
    for (size_t first = 0; first < floats; first += AT_ONCE) {
        size_t count = RN_MIN(floats - first, AT_ONCE);
        CLI_TRY(cli_tensor_read(tensor, first, count, elements));
        for (size_t i = 0; i < count; i++)
            if (!isfinite(elements[i].f))
                *out_finite = false;
    }
    return CLI_DONE;
}

cli_status cli_trainer_check_variables(cli_trainer *t, bool *out_changed) {
    cli_health *health = &t->health;
    size_t count = rn_graph_count(t->job.graph, RN_VARIABLES);
    bool is_first = !health->was_finite;
    if (is_first)
        health->was_finite = cli_alloc(count, sizeof *health->was_finite);
    rn_fingerprint digest = {0};
    for (size_t i = 0; i < count; i++) {
        const char *name = rn_value_name(rn_graph_at(t->job.graph, RN_VARIABLES, i));
        rn_tensor *value;
        bool is_finite;
        CLI_TRY(cli_check(rn_session_get_variable(t->job.session, name, &value)));
        cli_status status = scan(value, &is_finite, &digest);
        rn_tensor_free(value);
        CLI_TRY(status);
        if (is_first)
            health->was_finite[i] = is_finite;
        if (health->was_finite[i] && !is_finite)
            return cli_fail("the variable '%s' holds NaN or infinity after step %" PRId64
                            ", so training has stopped. Lower the learning rate, or look for NaN "
                            "in the data%s",
                            name, t->position.steps, cli_trainer_checkpoint_note(t).text);
    }
    if (is_first)
        health->digest = digest;
    *out_changed = !rn_fingerprint_equal(digest, health->digest);
    return CLI_DONE;
}

rn_label cli_trainer_checkpoint_note(const cli_trainer *t) {
    if (t->saved_steps < 0)
        return (rn_label){""};
    return rn_label_printf(". The checkpoint still holds step %" PRId64, t->saved_steps);
}
