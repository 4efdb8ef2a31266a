/* The module's entry point, and its errors and text. */
#define RN_PY_IMPORTS_NUMPY
#include "bindings/python/native/native.h"

unsigned long rn_py_main_thread;

bool rn_py_raise(rn_status status, const char *text) {
    /* The message is read first, since importing may free an object, which calls runnel. */
    PyObject *message = rn_py_text(text);
    PyObject *errors = message ? PyImport_ImportModule("runnel._error") : NULL;
    PyObject *error = errors ? PyObject_CallMethod(errors, "Error", "Oi", message, status) : NULL;
    if (error)
        PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    Py_XDECREF(error);
    Py_XDECREF(errors);
    Py_XDECREF(message);
    return false;
}

PyObject *rn_py_text(const char *text) {
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "backslashreplace");
}

const char *rn_py_name(PyObject *name, PyObject **owner) {
    if (!PyUnicode_Check(name)) {
        PyErr_Format(PyExc_TypeError, "a name must be a str, not %s", Py_TYPE(name)->tp_name);
        return NULL;
    }
    Py_ssize_t length = 0;
    const char *text = PyUnicode_AsUTF8AndSize(name, &length);
    if (text && strlen(text) != (size_t)length) {
        PyErr_SetString(PyExc_ValueError, "a name cannot hold a NUL");
        return NULL;
    }
    Py_INCREF(name);
    *owner = name;
    return text;
}

static bool find_main_thread(void) {
    PyObject *threading = PyImport_ImportModule("threading");
    PyObject *thread = threading ? PyObject_CallMethod(threading, "main_thread", NULL) : NULL;
    PyObject *ident = thread ? PyObject_GetAttrString(thread, "ident") : NULL;
    rn_py_main_thread = ident ? PyLong_AsUnsignedLong(ident) : 0;
    Py_XDECREF(ident);
    Py_XDECREF(thread);
    Py_XDECREF(threading);
    return !PyErr_Occurred();
}

static bool fill(PyObject *module) {
    return find_main_thread() && !PyModule_AddFunctions(module, rn_py_graph_functions) &&
           !PyModule_AddFunctions(module, rn_py_tensor_functions) &&
           !PyModule_AddFunctions(module, rn_py_dlpack_functions) &&
           !PyModule_AddType(module, &rn_py_session_type) &&
           !PyModule_AddStringConstant(module, "version", rn_version());
}

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void) {
    static PyModuleDef definition = {
        .m_base = PyModuleDef_HEAD_INIT, .m_name = "runnel._native", .m_size = -1};
    if (_import_array() < 0)
        return NULL;
    PyObject *module = PyModule_Create(&definition);
    if (module && !fill(module))
        Py_CLEAR(module);
    return module;
}
