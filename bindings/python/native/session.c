/* The base class of runnel.Session: its lifetime, its variables and its checkpoints. */
#include "bindings/python/native/native.h"

/* ---- Opening and closing ---- */

/* The log goes to sys.stderr, so that it shows under a notebook's cell. */
static void log_line(void *context, rn_log_level level, const char *line) {
    static const char *const levels[] = {"debug", "info", "warning", "error"};
    (void)context;
    PyGILState_STATE state = PyGILState_Ensure();
    PySys_FormatStderr("runnel %s: %s\n", levels[level], line);
    PyGILState_Release(state);
}

static bool set_options(rn_options *options, PyObject *pairs) {
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(pairs); i++) {
        const char *key = NULL, *value = NULL;
        if (!PyArg_ParseTuple(PyTuple_GET_ITEM(pairs, i), "sy", &key, &value) ||
            !rn_py_check(rn_options_set(options, key, value)))
            return false;
    }
    return rn_py_check(rn_options_set_log_callback(options, log_line, NULL));
}

static bool has_loop(const rn_graph *graph) {
    const rn_value *value = NULL;
    for (size_t i = 0; (value = rn_graph_at(graph, RN_NODES, i)); i++)
        if (!strcmp(rn_value_op(value), "while_loop"))
            return true;
    return false;
}

static PyObject *open_session(PyObject *object, PyObject *args) {
    rn_py_session *self = (rn_py_session *)object;
    PyObject *capsule = NULL, *pairs = NULL;
    if (!PyArg_ParseTuple(args, "OO!", &capsule, &PyTuple_Type, &pairs))
        return NULL;
    const rn_graph *graph = PyCapsule_GetPointer(capsule, RN_PY_GRAPH);
    rn_options *options = NULL;
    rn_session *session = NULL;
    if (graph && rn_py_check(rn_options_create(&options)) && set_options(options, pairs)) {
        rn_status status = RN_OK;
        RN_PY_WITHOUT_GIL(status, rn_session_create(graph, options, &session));
        rn_py_check(status);
    }
    rn_options_free(options);
    if (session && (self->handle || self->is_closed)) {
        rn_session_free(session);
        return PyErr_Format(PyExc_RuntimeError, "a session can be opened only once");
    }
    if (!session)
        return NULL;
    self->handle = session;
    self->has_loop = has_loop(graph);
    Py_RETURN_NONE;
}

bool rn_py_session_enter(rn_py_session *self) {
    if (!self->handle || self->is_closed)
        return rn_py_raise(RN_INVALID_ARGUMENT, "the session is closed");
    self->calls++;
    return true;
}

static void free_if_unused(rn_py_session *self) {
    if (!self->is_closed || self->calls)
        return;
    rn_session *handle = self->handle;
    self->handle = NULL;
    rn_session_free(handle);
}

void rn_py_session_leave(rn_py_session *self) {
    self->calls--;
    free_if_unused(self);
}

static PyObject *close_session(PyObject *object, PyObject *unused) {
    (void)unused;
    ((rn_py_session *)object)->is_closed = true;
    free_if_unused((rn_py_session *)object);
    Py_RETURN_NONE;
}

static void deallocate(PyObject *object) {
    rn_session_free(((rn_py_session *)object)->handle);
    Py_TYPE(object)->tp_free(object);
}

static PyObject *cancel(PyObject *object, PyObject *unused) {
    (void)unused;
    rn_session_cancel(((rn_py_session *)object)->handle);
    Py_RETURN_NONE;
}

/* ---- Calls that take a text, and perhaps a second text or a tensor ---- */

typedef struct call {
    rn_session *session;
    const char *text, *position;
    const rn_tensor *tensor;
    rn_tensor *result;
} call;

static rn_status get_variable(call *c) {
    return rn_session_get_variable(c->session, c->text, &c->result);
}

static rn_status set_variable(call *c) {
    return rn_session_set_variable(c->session, c->text, c->tensor);
}

static rn_status save(call *c) {
    const char *position = c->position;
    c->position = NULL;
    return rn_session_save(c->session, c->text, position);
}

static rn_status restore(call *c) {
    return rn_session_restore(c->session, c->text, &c->position);
}

static rn_status restore_weights(call *c) {
    return rn_session_restore_weights(c->session, c->text);
}

static rn_status copy_to_device(call *c) {
    rn_status status =
        rn_tensor_create_on(c->session, c->text, RN_F32, 1, &(int64_t){0}, &c->result);
    return status ? status : rn_tensor_copy(c->result, c->tensor);
}

static const struct {
    const char *name;
    rn_status (*make)(call *c);
} calls[] = {
    {"get_variable", get_variable}, {"set_variable", set_variable},       {"save", save},
    {"restore", restore},           {"restore_weights", restore_weights}, {"copy", copy_to_device}};

/* _call(name, text, position, tensor) gives the tensor or the position that the call made, or None.
 */
static PyObject *make_call(PyObject *object, PyObject *args) {
    rn_py_session *self = (rn_py_session *)object;
    const char *name = NULL;
    PyObject *capsule = NULL;
    call c = {0};
    if (!PyArg_ParseTuple(args, "sy|zO", &name, &c.text, &c.position, &capsule))
        return NULL;
    size_t index = 0;
    while (strcmp(calls[index].name, name) != 0)
        if (++index == sizeof calls / sizeof *calls)
            return PyErr_Format(PyExc_ValueError, "there is no call %s", name);
    c.tensor = capsule ? PyCapsule_GetPointer(capsule, RN_PY_TENSOR) : NULL;
    if ((capsule && !c.tensor) || !rn_py_session_enter(self))
        return NULL;
    c.session = self->handle;
    rn_status status = RN_OK;
    RN_PY_WITHOUT_GIL(status, calls[index].make(&c));
    PyObject *made = NULL;
    if (!rn_py_check(status))
        rn_tensor_free(c.result);
    else if (c.result)
        made = rn_py_tensor_result(c.result);
    else
        made = c.position ? rn_py_text(c.position) : Py_BuildValue("");
    rn_py_session_leave(self);
    return made;
}

static PyObject *take_dlpack(PyObject *object, PyObject *capsule) {
    rn_py_session *self = (rn_py_session *)object;
    if (!rn_py_session_enter(self))
        return NULL;
    PyObject *tensor = rn_py_take_dlpack(self->handle, capsule);
    rn_py_session_leave(self);
    return tensor;
}

static PyObject *device_at(PyObject *object, PyObject *args) {
    rn_py_session *self = (rn_py_session *)object;
    Py_ssize_t index = 0;
    if (!PyArg_ParseTuple(args, "n", &index) || !rn_py_session_enter(self))
        return NULL;
    const rn_device_info *info = rn_session_device(self->handle, 0, (size_t)index);
    PyObject *device = info ? Py_BuildValue("sNKN", info->name, rn_py_text(info->description),
                                            (unsigned long long)info->memory_bytes,
                                            PyBool_FromLong(info->simulated))
                            : Py_BuildValue("");
    rn_py_session_leave(self);
    return device;
}

static PyMethodDef methods[] = {
    {"run", (PyCFunction)(void (*)(void))rn_py_run, METH_FASTCALL | METH_KEYWORDS,
     "run($self, /, fetches=None, feeds=None, *, timeout=None, device=None)\n--\n\n"
     "Computes a list of fetches, or one, or by default the graph's outputs.\n\n"
     "`timeout` is in seconds. With a `device`, such as \"/GPU:0\", the results stay there."},
    {"cancel", cancel, METH_NOARGS,
     "cancel($self, /)\n--\n\nMakes the runs that are in progress fail."},
    {"close", close_session, METH_NOARGS,
     "close($self, /)\n--\n\nFrees the session's memory, once the calls in progress have ended."},
    {"_open", open_session, METH_VARARGS, NULL},
    {"_call", make_call, METH_VARARGS, NULL},
    {"_report", rn_py_report, METH_VARARGS, NULL},
    {"_take_dlpack", take_dlpack, METH_O, NULL},
    {"_device_at", device_at, METH_VARARGS, NULL},
    {0}};

/* clang-format off */
PyTypeObject rn_py_session_type = {
    .ob_base = PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "runnel._native.Session",
    .tp_basicsize = sizeof(rn_py_session),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
    .tp_new = PyType_GenericNew,
    .tp_dealloc = deallocate,
    .tp_methods = methods,
};
/* clang-format on */
