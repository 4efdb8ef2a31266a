/* runnel._native, the C half of the Python package. It has the path of a run, on which every
 * nanosecond shows, and bare calls into runnel.h. All else is in Python.
 *
 * Graphs and tensors cross over as capsules. Each function here that gives NULL or false has set a
 * Python exception. */
#ifndef RN_BINDINGS_PYTHON_NATIVE_H
#define RN_BINDINGS_PYTHON_NATIVE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#define NPY_NO_DEPRECATED_API NPY_1_23_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL rn_py_numpy_api
#ifndef RN_PY_IMPORTS_NUMPY
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>
#include <runnel.h>
#include <stdbool.h>

#define RN_PY_GRAPH "runnel.graph"
#define RN_PY_TENSOR "runnel.tensor"

/* Sets `status` to the result of a call that may take long, while other threads run Python. */
#define RN_PY_WITHOUT_GIL(status, call)              \
    do {                                             \
        PyThreadState *saved_ = PyEval_SaveThread(); \
        (status) = (call);                           \
        PyEval_RestoreThread(saved_);                \
    } while (0)

/* ---- module.c ---- */

extern unsigned long rn_py_main_thread;

/* Raises runnel.Error. */
bool rn_py_raise(rn_status status, const char *message);

/* Raises it with this thread's message, unless the status is RN_OK. */
static inline bool rn_py_check(rn_status status) {
    return !status || rn_py_raise(status, rn_error_message());
}

/* A str for the library's text, which a model's file may have made invalid UTF-8. */
PyObject *rn_py_text(const char *text);
/* The text of a str, which lives as long as `*owner`, a new reference. */
const char *rn_py_name(PyObject *name, PyObject **owner);

/* ---- graph.c and tensor.c ---- */

extern PyMethodDef rn_py_graph_functions[], rn_py_tensor_functions[];

/* Whether runnel can read the object's memory as it is. */
bool rn_py_is_plain_array(PyObject *object);
/* A tensor over such an array's memory, which the caller frees. */
rn_tensor *rn_py_wrap_array(PyObject *array);
/* These two take over the tensor, even if they fail. The second gives an array if NumPy can hold
 * the tensor, and otherwise a capsule. */
PyObject *rn_py_tensor_capsule(rn_tensor *tensor);
PyObject *rn_py_tensor_result(rn_tensor *tensor);

/* ---- dlpack.c ---- */

extern PyMethodDef rn_py_dlpack_functions[];

/* Consumes a DLPack capsule, and gives a tensor's. `session` may be NULL. */
PyObject *rn_py_take_dlpack(rn_session *session, PyObject *capsule);

/* ---- session.c ---- */

typedef struct rn_py_session {
    PyObject ob_base;
    rn_session *handle;
    Py_ssize_t calls; /* in progress; like the next, it is guarded by the GIL */
    bool is_closed;   /* the last call to end then frees the handle */
    bool has_loop;
} rn_py_session;

extern PyTypeObject rn_py_session_type;

/* Every use of the handle comes between these two. The first fails if the session is closed. */
bool rn_py_session_enter(rn_py_session *self);
void rn_py_session_leave(rn_py_session *self);

/* ---- request.c ---- */

enum { RN_PY_FEW = 8 };

/* The feeds and fetches of one call, and the objects that keep their names and memory alive. */
typedef struct rn_py_request {
    rn_feed *feeds;
    rn_fetch *fetches;
    PyObject **owners; /* the name and the value of each feed, and then the name of each fetch */
    size_t feed_count, fetch_count;
    rn_feed few_feeds[RN_PY_FEW];
    rn_fetch few_fetches[RN_PY_FEW];
    PyObject *few_owners[3 * RN_PY_FEW];
} rn_py_request;

/* `fetches` is a list or a tuple, and `feeds` a dict or NULL. Release it even after a failure. */
bool rn_py_request_start(rn_py_request *request, rn_py_session *session, PyObject *fetches,
                         PyObject *feeds);
/* Makes each fetch a tensor on that device. */
bool rn_py_request_fetch_on(rn_py_request *request, rn_py_session *session, PyObject *device);
/* Moves the fetched tensors into a list. */
PyObject *rn_py_request_results(rn_py_request *request, rn_py_session *session);
void rn_py_request_release(rn_py_request *request);

/* ---- run.c ---- */

PyObject *rn_py_run(PyObject *self, PyObject *const *args, Py_ssize_t count, PyObject *keywords);
PyObject *rn_py_report(PyObject *object, PyObject *args);

#endif
