/* Loading, listing and saving graphs. */
#include "bindings/python/native/native.h"

static void free_graph(PyObject *capsule) {
    rn_graph_free(PyCapsule_GetPointer(capsule, RN_PY_GRAPH));
}

static PyObject *graph_capsule(rn_status status, rn_graph *graph) {
    PyObject *capsule = rn_py_check(status) ? PyCapsule_New(graph, RN_PY_GRAPH, free_graph) : NULL;
    if (!capsule)
        rn_graph_free(graph);
    return capsule;
}

/* A converter for PyArg_ParseTuple. */
static int to_graph(PyObject *capsule, void *out) {
    *(rn_graph **)out = PyCapsule_GetPointer(capsule, RN_PY_GRAPH);
    return *(rn_graph **)out != NULL;
}

static PyObject *load(PyObject *module, PyObject *args) {
    (void)module;
    const char *path = NULL;
    PyObject *pairs = NULL;
    if (!PyArg_ParseTuple(args, "yO!", &path, &PyTuple_Type, &pairs))
        return NULL;
    size_t count = (size_t)PyTuple_GET_SIZE(pairs);
    rn_setting *settings = PyMem_Calloc(count + 1, sizeof *settings);
    if (!settings)
        return PyErr_NoMemory();
    bool is_read = true;
    for (size_t i = 0; is_read && i < count; i++)
        is_read = PyArg_ParseTuple(PyTuple_GET_ITEM(pairs, i), "sz", &settings[i].key,
                                   &settings[i].value);
    rn_graph *graph = NULL;
    rn_status status = RN_OK;
    if (is_read)
        RN_PY_WITHOUT_GIL(status, rn_graph_load_with(path, settings, count, &graph));
    PyMem_Free(settings);
    return is_read ? graph_capsule(status, graph) : NULL;
}

static PyObject *parse(PyObject *module, PyObject *args) {
    (void)module;
    const char *source = NULL;
    if (!PyArg_ParseTuple(args, "s", &source))
        return NULL;
    rn_graph *graph = NULL;
    rn_status status = RN_OK;
    RN_PY_WITHOUT_GIL(status, rn_graph_parse(source, &graph));
    return graph_capsule(status, graph);
}

static PyObject *decode(PyObject *module, PyObject *args) {
    (void)module;
    Py_buffer bytes;
    if (!PyArg_ParseTuple(args, "y*", &bytes))
        return NULL;
    rn_graph *graph = NULL;
    rn_status status = RN_OK;
    RN_PY_WITHOUT_GIL(status, rn_graph_decode(bytes.buf, (size_t)bytes.len, &graph));
    PyBuffer_Release(&bytes);
    return graph_capsule(status, graph);
}

static PyObject *save(PyObject *module, PyObject *args) {
    (void)module;
    rn_graph *graph = NULL;
    const char *path = NULL;
    if (!PyArg_ParseTuple(args, "O&y", to_graph, &graph, &path))
        return NULL;
    rn_status status = RN_OK;
    RN_PY_WITHOUT_GIL(status, rn_graph_save(graph, path));
    return rn_py_check(status) ? Py_BuildValue("") : NULL;
}

/* A size, the name of an open one, or None. */
static PyObject *describe_size(const rn_value *value, int axis) {
    const char *name = rn_value_dim_name(value, axis);
    int64_t size = rn_value_dim(value, axis);
    return name ? rn_py_text(name) : size < 0 ? Py_BuildValue("") : PyLong_FromLongLong(size);
}

/* Gives (name, dtype, shape). */
static PyObject *describe(const rn_value *value) {
    int rank = rn_value_rank(value);
    PyObject *shape = rank < 0 ? Py_BuildValue("") : PyTuple_New(rank);
    for (int axis = 0; shape && axis < rank; axis++) {
        PyObject *size = describe_size(value, axis);
        if (!size || PyTuple_SetItem(shape, axis, size))
            Py_CLEAR(shape);
    }
    return Py_BuildValue("NsN", rn_py_text(rn_value_name(value)),
                         rn_dtype_name(rn_value_dtype(value)), shape);
}

static PyObject *value_at(PyObject *module, PyObject *args) {
    (void)module;
    rn_graph *graph = NULL;
    int list = 0;
    Py_ssize_t index = 0;
    if (!PyArg_ParseTuple(args, "O&in", to_graph, &graph, &list, &index))
        return NULL;
    const rn_value *value = rn_graph_at(graph, (rn_graph_list)list, (size_t)index);
    return value ? describe(value) : Py_BuildValue("");
}

static PyObject *find(PyObject *module, PyObject *args) {
    (void)module;
    rn_graph *graph = NULL;
    const char *name = NULL;
    const rn_value *value = NULL;
    if (!PyArg_ParseTuple(args, "O&s", to_graph, &graph, &name))
        return NULL;
    return rn_py_check(rn_graph_find(graph, name, &value)) ? describe(value) : NULL;
}

static PyObject *metadata_at(PyObject *module, PyObject *args) {
    (void)module;
    rn_graph *graph = NULL;
    Py_ssize_t index = 0;
    if (!PyArg_ParseTuple(args, "O&n", to_graph, &graph, &index))
        return NULL;
    const rn_metadata_info *entry = rn_graph_metadata_at(graph, (size_t)index);
    return entry
               ? Py_BuildValue("Ny#", rn_py_text(entry->key), entry->value, (Py_ssize_t)entry->size)
               : Py_BuildValue("");
}

PyMethodDef rn_py_graph_functions[] = {{"load", load, METH_VARARGS, NULL},
                                       {"parse", parse, METH_VARARGS, NULL},
                                       {"decode", decode, METH_VARARGS, NULL},
                                       {"save", save, METH_VARARGS, NULL},
                                       {"value_at", value_at, METH_VARARGS, NULL},
                                       {"find", find, METH_VARARGS, NULL},
                                       {"metadata_at", metadata_at, METH_VARARGS, NULL},
                                       {0}};
