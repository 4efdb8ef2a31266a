/* runnel: a small tensor runtime. This header is the whole public API, valid as C99 and C++.
 *
 * Errors
 * - A call that can fail returns rn_status, and rn_error_message() says why. The library never
 *   aborts, exits or prints results.
 * - Accessors take a NULL handle or an index past the end, and give 0 or NULL.
 *
 * Ownership
 * - A handle that comes back through a pointer argument is the caller's, to pass to its _free
 *   function, which also takes NULL. After a failure that argument holds NULL.
 * - A call keeps none of its arguments, unless its comment says so.
 * - Strings are UTF-8. A returned string or const pointer lives as long as the handle it came from,
 *   or with no handle as long as the library.
 * - The _info structs are only ever allocated by the library, and may gain fields at the end. Enums
 *   may gain values.
 *
 * Threads
 * - Any number of threads may call a session at once, but for rn_session_join and rn_session_free.
 * - Any number may pass another handle as const at once. While it is passed without const, or is a
 *   fetch's tensor, it belongs to that thread.
 * - The host's locale, signal handlers and floating-point mode are neither relied on nor left
 *   changed. Callbacks run in the default floating-point mode.
 * - The child of a fork computes on the CPU. There, a session that another thread was calling at
 *   the time gives RN_UNAVAILABLE, and a new one works. */
#ifndef RUNNEL_H
#define RUNNEL_H

#include <stddef.h>
#include <stdint.h>

#if defined(_WIN32) && defined(RN_BUILDING)
#define RN_API __declspec(dllexport)
#elif defined(__GNUC__) && !defined(_WIN32)
#define RN_API __attribute__((visibility("default")))
#else
#define RN_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

#define RN_VERSION "0.2.0"
#define RN_MAX_RANK 8

/* The version of the library that is loaded; RN_VERSION is that of this header. */
RN_API const char *rn_version(void);

/* ---- Errors ---------------------------------------------------------------------------------- */

typedef enum rn_status {
    RN_OK = 0,
    RN_INVALID_ARGUMENT = 1,  /* a bad call, source text, feed or value */
    RN_NOT_FOUND = 2,         /* an unknown name, or a file that does not exist */
    RN_OUT_OF_MEMORY = 3,     /* the system, a GPU or a memory limit said no */
    RN_IO_ERROR = 4,          /* a file could not be read or written */
    RN_BAD_FILE = 5,          /* a file is short, damaged or of another format */
    RN_UNSUPPORTED = 6,       /* valid, but not something runnel does */
    RN_LIMIT_EXCEEDED = 7,    /* past a documented limit, such as the rank */
    RN_UNAVAILABLE = 8,       /* a device or library that was insisted on cannot be had */
    RN_DEVICE_ERROR = 9,      /* a device or its library failed */
    RN_INTERNAL = 10,         /* a bug in runnel */
    RN_CANCELLED = 11,        /* rn_session_cancel or a token stopped the run */
    RN_DEADLINE_EXCEEDED = 12 /* the deadline of a run's token passed */
} rn_status;

/* This thread's last failure, or "". Valid until this thread's next call into runnel. */
RN_API const char *rn_error_message(void);

/* ---- Tensors: dense, row-major arrays -------------------------------------------------------- */

typedef enum rn_dtype {
    RN_NO_DTYPE = 0,
    RN_F16 = 1,
    RN_BF16 = 2,
    RN_F32 = 3,
    RN_F64 = 4,
    RN_I8 = 5,
    RN_I16 = 6,
    RN_I32 = 7,
    RN_I64 = 8,
    RN_U8 = 9,
    RN_U16 = 10,
    RN_U32 = 11,
    RN_U64 = 12,
    RN_BOOL = 13 /* one byte; anything but 0 is true */
} rn_dtype;

/* "f32" and so on, or NULL for what is not a dtype. */
RN_API const char *rn_dtype_name(rn_dtype dtype);
/* Bytes in one element. */
RN_API size_t rn_dtype_size(rn_dtype dtype);

typedef struct rn_tensor rn_tensor;

/* A tensor of zeros that owns its memory. */
RN_API rn_status rn_tensor_create(rn_dtype dtype, int rank, const int64_t *dims,
                                  rn_tensor **tensor);
/* A tensor over the caller's memory, which must be aligned for the dtype and outlive it. */
RN_API rn_status rn_tensor_wrap(rn_dtype dtype, int rank, const int64_t *dims, void *data,
                                rn_tensor **tensor);
/* A meta tensor, which has a type and a device but no memory, and may be of any size. It is only
 * for rn_session_explain, as a feed or a fetch. `gpu` is as rn_tensor_gpu gives it. */
RN_API rn_status rn_tensor_create_meta(rn_dtype dtype, int rank, const int64_t *dims, int gpu,
                                       rn_tensor **tensor);
/* A tensor from a literal such as "[[1, 2], [3, 4]]". With RN_NO_DTYPE it is f32, i32 or bool. */
RN_API rn_status rn_tensor_parse(const char *literal, rn_dtype dtype, rn_tensor **tensor);
/* A copy in another dtype. Numbers are rounded to a float dtype; one that an integer or bool dtype
 * cannot hold exactly is an error. The op `cast` is the conversion that never refuses. */
RN_API rn_status rn_tensor_convert(const rn_tensor *tensor, rn_dtype dtype, rn_tensor **converted);
/* Frees the memory too, unless it is wrapped. */
RN_API void rn_tensor_free(rn_tensor *tensor);

/* The type of its elements. */
RN_API rn_dtype rn_tensor_dtype(const rn_tensor *tensor);
/* The number of dimensions, which is 0 for a scalar. */
RN_API int rn_tensor_rank(const rn_tensor *tensor);
/* The size of each. A run that reuses the tensor as a fetch may change them. */
RN_API const int64_t *rn_tensor_dims(const rn_tensor *tensor);
/* The number of elements. */
RN_API size_t rn_tensor_count(const rn_tensor *tensor);
/* The elements. A run that resizes a reused fetch may move them. */
RN_API void *rn_tensor_data(const rn_tensor *tensor);

/* Reads a .npy, safetensors or ONNX TensorProto file, told apart by content. `name` picks a tensor
 * from safetensors, and may be NULL if the file holds just one. The other formats ignore it. */
RN_API rn_status rn_tensor_load(const char *path, const char *name, rn_tensor **tensor);
/* The same from a file's bytes, which are copied. */
RN_API rn_status rn_tensor_decode(const void *bytes, size_t size, const char *name,
                                  rn_tensor **tensor);
/* Writes a .npy file. It replaces `path` in one step, so a failure leaves what was there. */
RN_API rn_status rn_tensor_save_npy(const char *path, const rn_tensor *tensor);
/* Likewise, a safetensors file of `count` tensors, each with its name. */
RN_API rn_status rn_tensor_save_safetensors(const char *path, const char *const *names,
                                            const rn_tensor *const *tensors, size_t count);

/* ---- Graphs ---------------------------------------------------------------------------------- */

typedef struct rn_graph rn_graph;
/* One result of one node. It belongs to its graph. */
typedef struct rn_value rn_value;

/* A graph from source in the graph language. Relative paths start at the current directory. */
RN_API rn_status rn_graph_parse(const char *source, rn_graph **graph);
/* A graph from a .rnl, GraphDef or ONNX file, told apart by content, or from a SavedModel's folder.
 * Relative paths in it start at its folder, which source may leave only if its file is named .rnl.
 * An imported op that runnel lacks fails only the runs that need it. A library built with
 * RUNNEL_FORMATS=OFF gives RN_UNSUPPORTED for all but .rnl.
 *
 * Saving a file again never changes a graph's answers. The weights of a model of 64 MiB or more are
 * read when a plan needs them, which gives RN_IO_ERROR if they have been overwritten in place. */
RN_API rn_status rn_graph_load(const char *path, rn_graph **graph);

typedef struct {
    const char *key, *value;
} rn_setting;

/* The same with settings, of which one whose value is NULL is left out. For a SavedModel:
 *   "tags"       "serve,gpu": the graph that has just these ("serve", or else the only graph)
 *   "signature"  the one whose keys name the inputs and outputs ("serving_default", or else the
 *                only one); only what it needs is read
 *   "nodes"      "all": no signature is chosen, and every node is read under its own name
 * Tags or a signature that the model lacks give RN_NOT_FOUND, and so does having no default.
 * For source:
 *   "define"     "depth=12": replaces the value of a top-level const; it may be repeated
 * For any model:
 *   "weights"    "lazy": they are not read until a run needs them, which suits a model that is only
 *                to be explained. Only their file's size and date then show if they have changed */
RN_API rn_status rn_graph_load_with(const char *path, const rn_setting *settings,
                                    size_t setting_count, rn_graph **graph);
/* A graph from the bytes of a model that is one file, which are copied. It reads no file, so what
 * refers to another is RN_UNSUPPORTED. */
RN_API rn_status rn_graph_decode(const void *bytes, size_t size, rn_graph **graph);
/* Nonzero if the graph was read from the file at `path`, under any of its names: the model's own
 * file, or one that it refers to. rn_graph_save, rn_session_save and the option `dump` refuse to
 * replace such a file, but for rn_graph_save over a graph's own .rnl source. */
RN_API int rn_graph_reads_file(const rn_graph *graph, const char *path);
/* An empty graph. */
RN_API rn_status rn_graph_create(rn_graph **graph);
/* Its values and their strings go with it. Its sessions go on working. */
RN_API void rn_graph_free(rn_graph *graph);

/* Building by calls works on any graph. The graph keeps the first error and ignores the calls after
 * it, which return NULL, so check rn_graph_status once at the end. A NULL `name` is made up. */

/* Adds a value that runs are fed. `type` is written as in the language: "f32[batch, 28, 28]". */
RN_API const rn_value *rn_graph_input(rn_graph *graph, const char *name, const char *type);
/* Adds a constant, which is a copy of the tensor. */
RN_API const rn_value *rn_graph_constant(rn_graph *graph, const char *name,
                                         const rn_tensor *tensor);
/* Adds a variable, which each session starts at `initial`. That must have a known shape, and depend
 * on no input. */
RN_API const rn_value *rn_graph_variable(rn_graph *graph, const char *name,
                                         const rn_value *initial);
/* Adds the op called `op` and gives its first result. `inputs` are its leading arguments; a
 * parameter that is a list of tensors takes all that are left, except that the `ys` of
 * `gradients` takes one. `attributes`, which may be NULL, holds the other arguments as in the
 * language: "strides=2, padding='SAME'". */
RN_API const rn_value *rn_graph_op(rn_graph *graph, const char *name, const char *op,
                                   const rn_value *const *inputs, size_t input_count,
                                   const char *attributes);
/* Adds a value to the default fetches. */
RN_API void rn_graph_output(rn_graph *graph, const rn_value *value);
/* Opens a scope as tf.device does; NULL clears the outer scopes. */
RN_API void rn_graph_push_device(rn_graph *graph, const char *device);
/* Opens a scope whose ops go wherever `value` is computed. */
RN_API void rn_graph_push_colocation(rn_graph *graph, const rn_value *value);
/* Closes the innermost scope of either kind. */
RN_API void rn_graph_pop_device(rn_graph *graph);
/* The first error of the calls above, whose message rn_error_message() then gives again. */
RN_API rn_status rn_graph_status(const rn_graph *graph);

typedef enum rn_graph_list {
    RN_INPUTS = 0,
    RN_OUTPUTS = 1, /* those declared, or else a guess: named results that nothing reads */
    RN_VARIABLES = 2,
    RN_NODES = 3 /* every result of every node, each after those it reads */
} rn_graph_list;

/* The length of one of those lists. */
RN_API size_t rn_graph_count(const rn_graph *graph, rn_graph_list list);
/* An entry of it; NULL past the last. */
RN_API const rn_value *rn_graph_at(const rn_graph *graph, rn_graph_list list, size_t index);
/* Looks up "x" or "x:1". The error for an unknown name offers the nearest one. */
RN_API rn_status rn_graph_find(const rn_graph *graph, const char *name, const rn_value **value);

typedef struct rn_metadata_info {
    const char *key;
    const char *value; /* followed by a NUL, though a binary one may hold others */
    size_t size;
} rn_metadata_info;

/* A node as a GraphDef or a SavedModel has it. Fetching its name runs it. */
typedef struct rn_imported_info {
    const char *name, *op, *device;
    const rn_value *const *outputs; /* one that is inside a loop or a branch is NULL */
    const int *data_types;          /* of the outputs: TensorFlow's DataType, or 0 if unknown */
    size_t output_count;
} rn_imported_info;

/* What the model carries under that key, such as "producer_name"; NULL if there is none. A
 * SavedModel that is loaded with all its nodes has its encoded MetaGraphDef as "meta_graph_def". */
RN_API const char *rn_graph_metadata(const rn_graph *graph, const char *key);
/* Lists all that it carries; NULL past the last. */
RN_API const rn_metadata_info *rn_graph_metadata_at(const rn_graph *graph, size_t index);
/* Lists the nodes that were read, in the file's order; NULL past the last. A copy has none. */
RN_API const rn_imported_info *rn_graph_imported(const rn_graph *graph, size_t index);

/* Writes the graph as source in the language, with its larger constants in a safetensors file
 * beside it: model.safetensors for model.rnl, or model-2.safetensors and so on, since no file but
 * `path` is ever replaced. A failure leaves what was there. Named values keep their names, but for
 * an imported model's axes, sizes and the like, and those in the bodies of conds and loops. It is
 * RN_UNSUPPORTED if an output needs an op that runnel cannot run, or with RUNNEL_FORMATS=OFF. */
RN_API rn_status rn_graph_save(const rn_graph *graph, const char *path);
/* These two make a changed copy, which shares the constants; either graph may be freed first.
 * Gradients and optimisers are built again where the change reaches them. As with saving, it is
 * RN_UNSUPPORTED if an output needs an op that runnel cannot run.
 *
 * Only what `outputs` need, or with none the graph's outputs; the `inputs` become inputs. */
RN_API rn_status rn_graph_cut(const rn_graph *graph, const rn_value *const *inputs,
                              size_t input_count, const rn_value *const *outputs,
                              size_t output_count, rn_graph **copy);
/* The `constants` become variables. With none, a SavedModel's trainable variables do, or else the
 * weights of the layers; the statistics of batch norm and all other constants stay as they are. */
RN_API rn_status rn_graph_unfreeze(const rn_graph *graph, const rn_value *const *constants,
                                   size_t count, rn_graph **copy);

#define RN_UNKNOWN (-1) /* a rank or a size that only a run decides */

/* The name by which it is fed or fetched. */
RN_API const char *rn_value_name(const rn_value *value);
/* The op's name, or "input", "constant" or "variable". */
RN_API const char *rn_value_op(const rn_value *value);
/* Where that is "unsupported", the imported op that runnel cannot run, such as "Mfcc"; or NULL. */
RN_API const char *rn_value_unsupported(const rn_value *value);
/* The device that was asked for, such as "/device:GPU:0", or "". */
RN_API const char *rn_value_device(const rn_value *value);
/* The type of its elements. */
RN_API rn_dtype rn_value_dtype(const rn_value *value);
/* The number of dimensions, or RN_UNKNOWN. */
RN_API int rn_value_rank(const rn_value *value);
/* The size of one, or RN_UNKNOWN. */
RN_API int64_t rn_value_dim(const rn_value *value, int axis);
/* The name of an unknown dimension, such as "batch", or NULL. */
RN_API const char *rn_value_dim_name(const rn_value *value, int axis);
/* The values that its node reads; NULL past the last. */
RN_API const rn_value *rn_value_input(const rn_value *value, size_t index);
/* Result `index` of the same node, for ops such as top_k; NULL past the last. */
RN_API const rn_value *rn_value_result(const rn_value *value, size_t index);
/* The loss that an optimiser's step minimises. For any value, it is what was last differentiated on
 * the way to it, by an optimiser or by `gradients` without `grad_ys`; or NULL. */
RN_API const rn_value *rn_value_objective(const rn_value *value);

/* ---- The op table ---------------------------------------------------------------------------- */

/* An op's name in the language and in rn_graph_op; NULL past the last op. */
RN_API const char *rn_op_name(size_t index);
/* The heading that it is listed under, such as "Arithmetic". */
RN_API const char *rn_op_group(size_t index);
/* What it computes, in a sentence or a few. */
RN_API const char *rn_op_summary(size_t index);
/* Writes "top_k(input, k=1) -> values, indices" as snprintf would, and returns its length. */
RN_API size_t rn_op_signature(size_t index, char *buffer, size_t size);
/* Nonzero if the op works on tensors of that dtype. */
RN_API int rn_op_accepts(size_t index, rn_dtype dtype);

/* ---- Ops of your own ------------------------------------------------------------------------- */

typedef struct rn_custom_ops rn_custom_ops;

/* The two functions of an op get a host tensor for each parameter, or NULL for one that was left
 * out, and give NULL or the text of an error. An `int` is an i64 scalar, `ints` an i64 vector, a
 * `float` an f64, a `flag` a bool, and a `string` a u8 vector that ends with a NUL.
 *
 * Their answers must follow from their arguments alone, since runnel may call them at load, on
 * several threads at once, or once for two like calls. They must not use the graph or the session
 * that called them, or keep, free or write to an argument.
 *
 * This one gives the shape of result number `result`. `rank` and `dims`, which has room for
 * RN_MAX_RANK, start as the first argument's. Tensors that are not `const` have no data. At load a
 * size may be RN_UNKNOWN, and so must be any that follows from it. */
typedef const char *rn_shape_rule(void *context, const rn_tensor *const *arguments, int result,
                                  int *rank, int64_t *dims);
/* This one writes every element of the results. It is not called if all of them are empty. */
typedef const char *rn_cpu_function(void *context, const rn_tensor *const *arguments,
                                    rn_tensor *const *results);

/* An empty set of ops. */
RN_API rn_status rn_custom_ops_create(rn_custom_ops **ops);
/* Adds an op, for the graphs that are made from now on. Its `signature` is such as
 *   "crop(image: f32|f64, sizes: const i64, mode: string = 'edge') -> y, count: i32"
 * With no `shape_rule`, each result has the first argument's shape. `gradient`, which may be NULL,
 * has formulas in the language, such as "image=dy * y". `context` goes to both functions, and must
 * outlive those graphs and their sessions. */
RN_API rn_status rn_custom_ops_add(rn_custom_ops *ops, const char *signature,
                                   rn_shape_rule *shape_rule, rn_cpu_function *function,
                                   const char *gradient, void *context);
/* As rn_graph_parse, rn_graph_load_with and rn_graph_decode, for a graph that knows these ops too,
 * as do its copies and rn_graph_op. The source "" gives an empty graph. `ops` may be NULL. */
RN_API rn_status rn_custom_ops_parse(const rn_custom_ops *ops, const char *source,
                                     rn_graph **graph);
RN_API rn_status rn_custom_ops_load(const rn_custom_ops *ops, const char *path,
                                    const rn_setting *settings, size_t setting_count,
                                    rn_graph **graph);
RN_API rn_status rn_custom_ops_decode(const rn_custom_ops *ops, const void *bytes, size_t size,
                                      rn_graph **graph);
/* Its graphs go on working. */
RN_API void rn_custom_ops_free(rn_custom_ops *ops);

/* ---- Options --------------------------------------------------------------------------------- */

typedef struct rn_options rn_options;

typedef enum rn_log_level {
    RN_LOG_DEBUG = 0,
    RN_LOG_INFO = 1,
    RN_LOG_WARNING = 2,
    RN_LOG_ERROR = 3,
    RN_LOG_OFF = 4
} rn_log_level;

/* Gets one line with no newline, on any thread that uses the session. It must not call runnel. */
typedef void rn_log_callback(void *context, rn_log_level level, const char *line);

typedef struct rn_option_info {
    const char *key;      /* "memory_limit"; in the environment, RUNNEL_MEMORY_LIMIT */
    const char *values;   /* "BYTES", "true|false", "auto|openblas|builtin" */
    const char *fallback; /* the default, in words where it is not a value */
    const char *summary;
} rn_option_info;

/* Options with nothing set, which leaves each to the environment or its default. */
RN_API rn_status rn_options_create(rn_options **options);
/* Sets an option, which beats the environment. An unknown key or a bad value is an error and
 * changes nothing. */
RN_API rn_status rn_options_set(rn_options *options, const char *key, const char *value);
/* Sends the log to `callback` in place of stderr; NULL undoes that. `context` must outlive the
 * sessions that are made with these options. */
RN_API rn_status rn_options_set_log_callback(rn_options *options, rn_log_callback *callback,
                                             void *context);
/* Sessions that were made with them are not affected. */
RN_API void rn_options_free(rn_options *options);
/* The table of options; NULL past the last. */
RN_API const rn_option_info *rn_option_at(size_t index);

/* ---- Sessions -------------------------------------------------------------------------------- */

typedef struct rn_session rn_session;

typedef struct {
    const char *name;
    const rn_tensor *tensor;
} rn_feed;

typedef struct {
    const char *name;
    rn_tensor *tensor;
} rn_fetch;

/* Opens the devices, to run the graph as it is now. `options` may be NULL. Both it and the graph
 * may be changed or freed afterwards. */
RN_API rn_status rn_session_create(const rn_graph *graph, const rn_options *options,
                                   rn_session **session);
/* Computes the fetches, running only what they need. Any named value can be fed or fetched.
 *
 * A fetch whose tensor is NULL gets a new one, which the caller frees. Passed again, it is reused
 * and resized if need be, and a run with shapes seen before then allocates nothing. A wrapped
 * tensor is filled in place and takes the result's shape; another dtype or too little room is an
 * error. One tensor may be both fed and fetched.
 *
 * A failed run changes no variable and leaves NULL fetches NULL; what the others hold is
 * unspecified. The session stays usable. */
RN_API rn_status rn_session_run(rn_session *session, const rn_feed *feeds, size_t feed_count,
                                rn_fetch *fetches, size_t fetch_count);
/* rn_session_run without its effects: no variable changes, and no random stream moves on. */
RN_API rn_status rn_session_evaluate(rn_session *session, const rn_feed *feeds, size_t feed_count,
                                     rn_fetch *fetches, size_t fetch_count);
/* Makes the runs that are now in progress fail with RN_CANCELLED, before their next kernel or, on a
 * GPU, their next replayed sequence of kernels. So does any other call that is computing a
 * variable's initial value. Later calls are not affected. It returns at once, and may be called
 * from any thread or a signal handler. Takes NULL. */
RN_API void rn_session_cancel(rn_session *session);
/* No other call on it may be in progress. Its tensors and reports stay the caller's to free. */
RN_API void rn_session_free(rn_session *session);

/* ---- Stopping one run ------------------------------------------------------------------------ */

typedef struct rn_cancel_token rn_cancel_token;

/* A token whose deadline is that many seconds from now; INFINITY for none. */
RN_API rn_status rn_cancel_token_create(double seconds, rn_cancel_token **token);
/* Stops the runs that have this token, now or later, as rn_session_cancel would. It too may be
 * called from any thread or a signal handler, and takes NULL. */
RN_API void rn_cancel_token_cancel(rn_cancel_token *token);
/* No run that has it may be in progress. */
RN_API void rn_cancel_token_free(rn_cancel_token *token);
/* rn_session_run, which fails with RN_CANCELLED once the token is cancelled, and with
 * RN_DEADLINE_EXCEEDED once its deadline has passed. Other runs go on. Any number of runs, of any
 * sessions, may share a token. It may be NULL. */
RN_API rn_status rn_session_run_until(rn_session *session, const rn_feed *feeds, size_t feed_count,
                                      rn_fetch *fetches, size_t fetch_count,
                                      const rn_cancel_token *token);

/* ---- Variables and checkpoints --------------------------------------------------------------- */

/* These work wherever the variables are, and fall between runs on other threads. A failure changes
 * neither the session nor the file. */

/* A copy on the host, which the caller frees. */
RN_API rn_status rn_session_get_variable(rn_session *session, const char *name, rn_tensor **tensor);
/* Copies the tensor, which must have the variable's dtype and shape. */
RN_API rn_status rn_session_set_variable(rn_session *session, const char *name,
                                         const rn_tensor *tensor);
/* Saves every variable and the random state as safetensors, replacing `path` in one synced step.
 * `position`, which may be NULL, is any text: the caller's place in its data. */
RN_API rn_status rn_session_save(rn_session *session, const char *path, const char *position);
/* Restores a checkpoint, or a plain safetensors file keyed by variable name. The file must hold
 * exactly the graph's variables, but an optimiser's are left out if only one side has any; the
 * error lists the differences. `position`, unless NULL, gets the saved text, which belongs to the
 * session, or NULL for a plain file. */
RN_API rn_status rn_session_restore(rn_session *session, const char *path, const char **position);
/* The same without the optimiser's variables and the random state, to train afresh from there. */
RN_API rn_status rn_session_restore_weights(rn_session *session, const char *path);

/* ---- The rows of a batch --------------------------------------------------------------------- */

/* Finds out how feeds can be cut into batches. `feed_axes` has the axis of the rows for at least
 * one feed, and -1 for the others. Those that must be cut along with them get their axis too.
 *
 * `fetch_axes`, unless NULL, gets the axis along which each fetch's batches join to the result of
 * one whole run. If they may not, it is RN_UNSUPPORTED, and the error names the op that mixes the
 * rows. The fetches' tensors are not used. */
RN_API rn_status rn_graph_find_rows(const rn_graph *graph, const rn_feed *feeds, int *feed_axes,
                                    size_t feed_count, const rn_fetch *fetches, int *fetch_axes,
                                    size_t fetch_count);

/* An input of a sharded graph, i64[3]: the first row of this rank's share, the number of rows in
 * that share, and the number in the batch. Either each row is in one share and each share has a
 * row, or every rank has the whole batch. */
#define RN_SHARE "runnel/share"

/* Makes a copy for one of several ranks, whose sessions join a group and are each fed their share
 * of a batch. The fetches, their updates and the random numbers are then those of one process that
 * is fed the whole; a fetch with rows has the share's. It is RN_UNSUPPORTED, and names the op, if a
 * fetch mixes rows by anything but a sum, a mean or a like reduction. The feeds show the shapes. */
RN_API rn_status rn_graph_shard(const rn_graph *graph, const rn_feed *feeds, const int *feed_axes,
                                size_t feed_count, const rn_fetch *fetches, size_t fetch_count,
                                int rank, int ranks, rn_graph **copy);

/* ---- Training as a group of processes -------------------------------------------------------- */

/* The caller's transport, such as MPI. Each function works in place on host memory, and gives 0, or
 * a code that fails the call it is part of. It is called on that call's thread, in the same order
 * on every rank, and must not call runnel. */
typedef struct rn_collective {
    int rank; /* from 0; each draws its own random numbers, unless its graph is sharded */
    void *context;
    /* Replaces a bucket of numbers, f32 or f64, by their mean over the ranks. */
    int (*all_reduce)(void *context, rn_dtype dtype, void *data, size_t count);
    /* Replaces the bytes by those of rank 0. */
    int (*broadcast)(void *context, void *data, size_t bytes);
} rn_collective;

/* Sends the optimisers' gradients through `collective`, which is copied. It comes before the
 * session's first run, and before other threads use the session. */
RN_API rn_status rn_session_join(rn_session *session, const rn_collective *collective);
/* Gives every rank the variables and random state of rank 0. All of them call it. */
RN_API rn_status rn_session_broadcast(rn_session *session);

/* ---- Tensors on a GPU, and DLPack ------------------------------------------------------------ */

/* A tensor of zeros on one of the session's devices, such as "/GPU:0". Feeding it, or fetching into
 * it, makes no trip through the host. It may outlive the session, and serve others. */
RN_API rn_status rn_tensor_create_on(rn_session *session, const char *device, rn_dtype dtype,
                                     int rank, const int64_t *dims, rn_tensor **tensor);
/* Copies between any two devices. `to` takes the type of `from`, as a fetch would. */
RN_API rn_status rn_tensor_copy(rn_tensor *to, const rn_tensor *from);
/* n for a tensor on /device:GPU:n, whose rn_tensor_data is a CUDA pointer unless that GPU is
 * simulated; -1 for the host. */
RN_API int rn_tensor_gpu(const rn_tensor *tensor);

/* From dlpack.h. The second replaces the first from DLPack 1.0, and can say "read-only". */
struct DLManagedTensor;
struct DLManagedTensorVersioned;

/* Shares the memory of a dense DLPack tensor, on the CPU or on a GPU of `session`, which may be
 * NULL for the CPU. Work that writes it must have finished. On success the new tensor owns
 * `managed`, and calls its deleter when freed. CUDA's managed memory goes to the GPU that it was
 * allocated on, or if the session lacks that one, to its first. */
RN_API rn_status rn_tensor_from_dlpack(rn_session *session, struct DLManagedTensor *managed,
                                       rn_tensor **tensor);
/* Hands a tensor over. On success it belongs to `*managed`, whose deleter frees it. One on a
 * simulated GPU is refused. */
RN_API rn_status rn_tensor_to_dlpack(rn_tensor *tensor, struct DLManagedTensor **managed);
/* As rn_tensor_from_dlpack, for any version 1.x. A read-only tensor can be fed, but not fetched or
 * copied into. */
RN_API rn_status rn_tensor_from_dlpack_versioned(rn_session *session,
                                                 struct DLManagedTensorVersioned *managed,
                                                 rn_tensor **tensor);
/* As rn_tensor_to_dlpack, as version 1.0. Only this one takes a read-only tensor. */
RN_API rn_status rn_tensor_to_dlpack_versioned(rn_tensor *tensor,
                                               struct DLManagedTensorVersioned **managed);

/* ---- Devices and libraries ------------------------------------------------------------------- */

typedef struct rn_device_info {
    const char *name;        /* "/device:GPU:0" */
    const char *type;        /* "CPU" or "GPU" */
    const char *description; /* "NVIDIA H100", or the CPU's vector kernels */
    const char *pci_bus_id;  /* "" for the CPU */
    int compute_capability;  /* 86 for 8.6; 0 for the CPU */
    int processors;          /* multiprocessors, or CPU threads */
    int clock_mhz;           /* 0 if unknown */
    uint64_t memory_bytes;
    double bandwidth;     /* of its memory, in bytes a second; 0 if unknown */
    double bus_bandwidth; /* likewise, to or from the host */
    int simulated;        /* nonzero if the option sim_gpus made it */
} rn_device_info;

typedef struct rn_library_info {
    const char *name;    /* as in the option `disable` */
    const char *status;  /* "ok", "missing", "broken" or "disabled" */
    const char *path;    /* "" if no file was found */
    const char *version; /* "" if unknown */
    const char *reason;  /* why it is not ok, or "" */
    /* Leads through every copy that was found, in the order of trying, to NULL. A copy that was not
     * tried, as an earlier one works, has the status "shadowed". */
    const struct rn_library_info *next;
} rn_library_info;

typedef struct rn_file_info {
    const char *path;
    const char *real_path; /* with links followed; "" if they lead nowhere */
    const char *origin;    /* what led to it: "library_path", "$CUDA_HOME/lib64" */
    const char *flaw;      /* why it cannot be loaded, such as "the file is truncated"; or "" */
    const char *own_name;  /* its soname, or a DLL's own name; "" if it has none */
    const char *needs;     /* the libraries that it is linked to, with a space after each */
} rn_file_info;

/* `file` lasts only for the call. */
typedef void rn_file_callback(void *context, const rn_file_info *file);

/* Lists the devices of at least that compute capability, so 0 lists all, the CPU first. NULL past
 * the last. */
RN_API const rn_device_info *rn_session_device(const rn_session *session,
                                               int min_compute_capability, size_t index);
/* Lists the libraries that runnel can use, opening those not yet opened. NULL past the last. */
RN_API const rn_library_info *rn_session_library(rn_session *session, size_t index);
/* Reports library files, best first, and loads none. A bare name is looked for where a session with
 * those options, which may be NULL, would look for CUDA. Any other is an absolute path, or starts
 * with a $VARIABLE that lists folders. The name, and each folder but the first, may hold a '*'. */
RN_API rn_status rn_library_find(const rn_options *options, const char *pattern,
                                 rn_file_callback *callback, void *context);

/* ---- Reports: where each op of a run goes, why, and what it costs ---------------------------- */

typedef struct rn_report rn_report;

/* A report numbers its ops and copies together, from 0. */
#define RN_NO_ID SIZE_MAX

typedef struct rn_placement_info {
    const char *name;
    const char *op;
    const char *requested; /* "" if the op was not pinned */
    const char *device;
    const char *kernel; /* what computes it; for an op that left no step, what became of it */
    const char *reason;
    double seconds; /* a fused group's time goes to its last op */
    size_t id;
    const size_t *inputs; /* the ids of the ops and copies that it reads; literals are left out */
    size_t input_count;
    const char *location; /* in the source, as "model.rnl:3:9"; or "" */
} rn_placement_info;

typedef struct rn_copy_info {
    const char *tensor;
    const char *from;
    const char *to;
    uint64_t bytes;
    double seconds;
    size_t id, input; /* its own, and that of what it copies or RN_NO_ID */
} rn_copy_info;

typedef struct rn_memory_info {
    const char *device;
    uint64_t working_bytes; /* intermediate results of one run */
    uint64_t held_bytes;    /* by the session once it has run, but for the graph's constants */
    uint64_t limit_bytes;
    uint64_t peak_bytes; /* what the run takes: the sum of working_bytes and the next four */
    uint64_t variable_bytes, constant_bytes, feed_bytes, fetch_bytes;
    /* The peak if no work had been moved off a full GPU. Above limit_bytes, the run does not fit.
     */
    uint64_t needed_bytes;
} rn_memory_info;

typedef enum rn_buffer_kind {
    RN_BUFFER_VARIABLE = 0,
    RN_BUFFER_CONSTANT = 1, /* as the kernels read it: folded, prepacked or uploaded */
    RN_BUFFER_FEED = 2,
    RN_BUFFER_FETCH = 3,
    RN_BUFFER_INTERMEDIATE = 4, /* these last two are the working memory, and live for a part of */
    RN_BUFFER_SCRATCH = 5       /* the run; the others live throughout */
} rn_buffer_kind;

typedef struct rn_buffer_info {
    const char *name; /* of the value, or for scratch of the op; or "" */
    const char *device;
    rn_buffer_kind kind;
    uint64_t bytes;
    double start, end; /* its lifetime, on the clock of the events */
} rn_buffer_info;

typedef enum rn_event_kind {
    RN_EVENT_KERNEL = 0,  /* a device works */
    RN_EVENT_COPY = 1,    /* the bus of a GPU carries a tensor */
    RN_EVENT_LAUNCH = 2,  /* the host queues one of those for a GPU */
    RN_EVENT_WAIT = 3,    /* the host waits for a GPU */
    RN_EVENT_PLANNING = 4 /* the host gets ready for the next steps; never modelled */
} rn_event_kind;

typedef struct rn_event_info {
    rn_event_kind kind;
    const char *name;   /* of the op, the tensor or the GPU waited for; or "" */
    const char *device; /* where it happens */
    size_t id;          /* of the op or the copy, or RN_NO_ID */
    double start, seconds;
} rn_event_info;

typedef struct rn_timing_info {
    /* A report's times are all modelled or all measured. They are measured only by
     * rn_session_profile, in a session without simulated GPUs. */
    int modelled;
    double seconds;         /* of the whole run */
    double warm_up_seconds; /* modelled: what the first run spends besides, starting its GPUs */
    uint64_t launches;      /* on GPUs, of runnel's kernels and of library calls, replayed or not */
    uint64_t waits;         /* how often the host waits for a GPU's work to finish */
    uint64_t replays;       /* modelled: the CUDA graphs that carry the launches */
    double compile_seconds; /* modelled: what the first run also spends, with no cached kernels */
} rn_timing_info;

/* Plans the run without making it, and takes no memory for its variables, constants or results. It
 * computes only the values that decide a shape or a branch, making up the meta feeds that those
 * need. A loop that no GPU takes unrolled is really run, with no asserts and for at most 10,000
 * steps. */
RN_API rn_status rn_session_explain(rn_session *session, const rn_feed *feeds, size_t feed_count,
                                    const rn_fetch *fetches, size_t fetch_count,
                                    rn_report **report);
/* rn_session_run, waiting for each step to time it. */
RN_API rn_status rn_session_profile(rn_session *session, const rn_feed *feeds, size_t feed_count,
                                    rn_fetch *fetches, size_t fetch_count, rn_report **report);
/* An op, in the order of the run. This and the next four give NULL past the last. */
RN_API const rn_placement_info *rn_report_placement(const rn_report *report, size_t index);
/* A copy between devices, in the order of the run. */
RN_API const rn_copy_info *rn_report_copy(const rn_report *report, size_t index);
/* The memory of a device. */
RN_API const rn_memory_info *rn_report_memory(const rn_report *report, size_t index);
/* A buffer that the run uses. A loop's are those of its first iteration. */
RN_API const rn_buffer_info *rn_report_buffer(const rn_report *report, size_t index);
/* An event of the timeline, in the order of the run. */
RN_API const rn_event_info *rn_report_event(const rn_report *report, size_t index);
/* The times of the run as a whole. */
RN_API const rn_timing_info *rn_report_timing(const rn_report *report);
/* Writes all of it as JSON, as `runnel place --json` does. Like snprintf, it returns the whole
 * length, and writes at most `size` bytes with the NUL; `buffer` may be NULL. */
RN_API size_t rn_report_json(const rn_report *report, char *buffer, size_t size);
/* All that its accessors gave goes with it. */
RN_API void rn_report_free(rn_report *report);

#ifdef __cplusplus
}
#endif

#endif
