/* A program: the part of a graph that some fetches need, given some feeds, before any shape is
 * known. TensorFlow calls this the pruned and partitioned graph.
 *
 * Its ops are cut into segments, which are like basic blocks, and each is compiled by itself. A
 * segment can be compiled once the shapes of its inputs are known, and the contents of any input
 * that decides a shape. So an op that needs the contents of a computed value, such as the count of
 * a `where`, starts a new segment. Most programs have just one.
 *
 * Values pass in, out and between segments through numbered slots. A run follows a list of actions:
 * run a segment, branch, move loop variables, or do a small op on the host. */
#ifndef RN_RUNTIME_PROGRAM_PROGRAM_H
#define RN_RUNTIME_PROGRAM_PROGRAM_H

#include "base/memory.h"
#include "graph/snapshot.h"
#include "ops/table.h"

enum { RN_NO_INDEX = -1 };

/* Whether a constant result is small enough to keep. It may be twice its inputs, as a cast from f16
 * to f32 is. */
static inline bool rn_is_worth_folding(uint64_t bytes_read, uint64_t bytes_written) {
    return bytes_written / 2 <= bytes_read || bytes_written <= 16 << 20;
}

typedef enum rn_action_kind {
    RN_ACTION_SEGMENT,
    RN_ACTION_HOST_OP, /* a check, an op on a tensor list or on counters, or the bounds of a slice
                        */
    RN_ACTION_BRANCH,  /* jumps if its input is false */
    /* These three move their inputs to other slots, and jump. They leave a branch, enter a loop,
       and go round it again. */
    RN_ACTION_MOVE,
    RN_ACTION_ENTER_LOOP,
    RN_ACTION_NEXT_ITERATION,
    RN_ACTION_LABEL,    /* does nothing; jumps go to it */
    RN_ACTION_END_LABEL /* the label at the end of a cond or a loop */
} rn_action_kind;

/* What the host computes itself. A counter is a sum or a comparison of a loop's integer scalars. A
 * row is a gather at one index of the first axis. */
#define RN_HOST_OPS(X) \
    X(assert) X(check_numerics) X(print) X(tensor_list_written) RN_TENSOR_LIST_OPS(X)
#define RN_AS_HOST_OP(name) RN_HOST_##name,
typedef enum rn_host_op {
    RN_HOST_counter,
    RN_HOST_dynamic_slice,
    RN_HOST_row,
    RN_HOST_OPS(RN_AS_HOST_OP)
} rn_host_op;

typedef struct rn_action rn_action;

/* One instruction of the executor. */
struct rn_action {
    rn_action_kind kind;
    const rn_node *node;
    int count;            /* of inputs */
    const int *from;      /* the slot of each */
    int to;               /* the first slot that it fills; or the index of a segment */
    const int *positions; /* of the moved values, among the node's results */
    rn_host_op host_op;
    int op;                   /* the index of the program's op that takes it */
    rn_action *next, *target; /* NULL at the end, and where it never jumps */
};

typedef struct rn_program_op {
    const rn_node *node;
    const rn_port *fed;     /* if it stands for a feed of this port, and computes nothing */
    const rn_node *updates; /* the first variable that it updates, or NULL */
    const int *inputs;      /* a value for each tensor of the call, in order */
    rn_action *action;      /* taken just before its segment, which does not list it; or NULL */
    int first_result;
    int segment;   /* the first segment that can compute it */
    int listed_in; /* the first segment that has it among its ops */
    int colocated; /* the op that it must follow, or RN_NO_INDEX */
    /* Links the ops that are colocated with `root`, directly or not. The list starts at the root
     * itself, and 0 ends it. */
    int next_follower;
    int root; /* the op at the head of that list, which may be itself */
    /* It depends on constants and shapes alone, so each segment that needs it folds it again. */
    bool is_static;
    bool may_not_fold;    /* it, or something before it, may be too large to keep */
    bool is_read_by_loop; /* a loop that it stands outside of reads its elements */
    bool decides_shape;
    bool is_unlisted; /* in reports, unless it has a kernel of its own: another op has its name */
    int depth;        /* the longest chain of ops whose elements it needs */
} rn_program_op;

/* Whether its value comes from outside the program. */
static inline bool rn_op_is_source(const rn_program_op *op) {
    return op->fed || op->node->kind == RN_NODE_VARIABLE;
}

/* Whether an op's result must come from an earlier segment than an op that takes it so. */
static inline bool rn_must_have_run(const rn_program_op *op, const rn_param *param) {
    return rn_param_needs_data(param) && !op->is_static && !op->action && !rn_op_is_source(op);
}

typedef struct rn_program_value {
    const rn_port *port;
    int op;
    int slot; /* where later segments find it, or RN_NO_INDEX */
} rn_program_value;

typedef enum rn_slot_role {
    RN_SLOT_FEED,      /* these come first, in the caller's order */
    RN_SLOT_FETCH,     /* then these */
    RN_SLOT_READ,      /* a variable, as it was at the start of the run */
    RN_SLOT_WRITE,     /* a variable, as it will be after it */
    RN_SLOT_REFCOUNTED /* from a segment or an action to later ones */
} rn_slot_role;

typedef struct rn_slot_info {
    rn_slot_role role;
    const rn_port *port;
    bool decides_shape;
    bool is_partial; /* it is written by scatters into the old value, so perhaps in place */
} rn_slot_info;

/* An input or an output of a segment. */
typedef struct rn_segment_value {
    int value, slot;
    bool needs_data; /* of an input: its contents decide a shape */
} rn_segment_value;

typedef struct rn_segment {
    RN_LIST(int) ops; /* ascending, so each comes after those it reads */
    RN_LIST(rn_segment_value) inputs, outputs;
    RN_LIST(int) last_uses; /* the refcounted slots that nothing reads after it */
    /* It is the whole program, to be unrolled. It comes after the others, no action runs it, and it
     * lists no ops. The compiler's copy of it lists each op as often as it is reached, and has
     * where each of the program's ops comes first, or RN_NO_INDEX. */
    bool is_unrolled;
    const int *first_copies;
    /* Of a duplicate: the earlier segment that does the same, and for each of that one's ops, the
     * node that stands for it here. See duplicates.c. */
    const struct rn_segment *original;
    const rn_node **counterparts;
} rn_segment;

/* The values of those feeds that are one bool, with two bits for each of the first feeds. A program
 * is specialised to them, and leaves out the branches that they rule out. */
typedef uint64_t rn_fed_flags;
enum { RN_FED_FALSE = 1, RN_FED_TRUE = 2, RN_FEEDS_WITH_FLAGS = 32 };

typedef struct rn_program {
    rn_arena arena;
    RN_LIST(rn_program_op) ops;
    RN_LIST(rn_program_value) values;
    RN_LIST(rn_slot_info) slots;
    rn_segment *segments;
    int segment_count;
    rn_action *start; /* the first action */
    int max_moved;    /* by one action */
    size_t feed_count, fetch_count;
    bool uses_variables, writes_variables;
    bool initializes;
    rn_fed_flags flags;
    bool has_actions, draws_in_regions;
    /* Not NULL if it has been cut again. While it is being made, this says for each op whether its
     * inputs' shapes were seen to change. */
    const bool *changed_ops;
    bool lists_escape; /* a list's handle is used as a number, and so may be anywhere */
} rn_program;

/* `ports` holds the feeds and then the fetches. */
rn_status rn_program_create(const rn_snapshot *graph, const rn_port *const *ports,
                            size_t feed_count, size_t fetch_count, rn_fed_flags flags,
                            rn_program **out);
/* A program that writes each of the variables its initial value. */
rn_status rn_program_create_initializer(const rn_snapshot *graph, const rn_port *const *variables,
                                        size_t count, rn_program **out);
/* The same program, with the ops whose shapes change cut off from the others. */
rn_status rn_program_recut(const rn_snapshot *graph, const rn_program *original,
                           const bool *changed_ops, rn_program **out);
void rn_program_free(rn_program *program);

/* partition.c: gives every op a segment, and fills in the segments and `start`. `results` are the
 * values that leave the program, and their slots. */
rn_status rn_program_partition(rn_program *program, const rn_segment_value *results,
                               size_t result_count);
/* recut.c. The second moves the ops to other segments, before those are filled in. */
bool rn_program_can_be_recut(const rn_program *program);
rn_status rn_program_separate(rn_program *program);
/* duplicates.c: sets the `original` of each segment that has one. */
rn_status rn_program_find_duplicates(rn_program *program);
/* liveness.c: fills in each segment's `last_uses`. */
rn_status rn_program_find_last_uses(rn_program *program);
/* linking.c: links each segment's actions, then the segment, then the next one's actions. */
rn_status rn_program_link(rn_program *program);
/* partial_updates.c: sets `is_partial` for the slot that a variable's new value goes to. */
void rn_program_note_partial_update(rn_program *program, rn_segment_value result);
/* Whether what a slot holds may be read after that segment. */
bool rn_program_reads_slot_after(const rn_program *program, int slot, int segment);
/* unrolled.c: adds the unrolled segment, if the program has loops. */
rn_status rn_program_add_unrolled(rn_program *program, const rn_segment_value *results,
                                  size_t result_count);
/* control_flow.c: checks a move into loop variable `index` against its shape invariant. `was` is
 * needed only for a next iteration. */
rn_status rn_check_loop_variable(const rn_action *move, int index, const rn_shape *was,
                                 const rn_shape *is);
/* Where one of the program's ops stands in the segment, or RN_NO_INDEX. */
int rn_segment_find(const rn_segment *segment, int op);

/* Walks the tensors of a call. */
typedef struct rn_input_cursor {
    const rn_call *call;
    const rn_param *param;
    const rn_port *port;
    int index; /* among all the tensors */
    int next_param, next_tensor, next_index;
} rn_input_cursor;

/* A feed, a constant and a variable have no inputs. Nor do the actions of a cond or a loop, whose
 * inputs are in `from`. */
rn_input_cursor rn_node_inputs(const rn_node *node);
rn_input_cursor rn_op_inputs(const rn_program_op *op);
bool rn_input_next(rn_input_cursor *cursor);

#endif
