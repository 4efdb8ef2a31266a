/* From Python's names and values to runnel's feeds and fetches, and back. */
#include "bindings/python/native/native.h"

static bool make_room(rn_py_request *r, size_t feed_count, size_t fetch_count) {
    if (feed_count <= RN_PY_FEW && fetch_count <= RN_PY_FEW)
        return true;
    r->feeds = PyMem_Calloc(feed_count + 1, sizeof *r->feeds);
    r->fetches = PyMem_Calloc(fetch_count + 1, sizeof *r->fetches);
    r->owners = PyMem_Calloc(2 * feed_count + fetch_count, sizeof(PyObject *));
    if (r->feeds && r->fetches && r->owners)
        return true;
    PyErr_NoMemory();
    return false;
}

/* Replaces the value by a tensor's capsule, unless it is an array that can be fed as it is. */
static bool bind_feed(rn_feed *feed, rn_py_session *session, PyObject *name, PyObject **value) {
    if (rn_py_is_plain_array(*value)) {
        feed->tensor = rn_py_wrap_array(*value);
        return feed->tensor;
    }
    PyObject *capsule = PyObject_CallMethod((PyObject *)session, "_tensor_for", "OO", name, *value);
    Py_SETREF(*value, capsule);
    feed->tensor = capsule ? PyCapsule_GetPointer(capsule, RN_PY_TENSOR) : NULL;
    return feed->tensor;
}

/* All the objects are taken before any Python code runs, since that could change their containers.
 */
static bool take_objects(rn_py_request *r, PyObject *fetches, PyObject *feeds) {
    PyObject **owner = r->owners, *name = NULL, *value = NULL;
    for (Py_ssize_t at = 0; feeds && PyDict_Next(feeds, &at, &name, &value); owner += 2) {
        rn_feed *feed = &r->feeds[r->feed_count++];
        Py_INCREF(value);
        owner[1] = value;
        feed->name = rn_py_name(name, &owner[0]);
        if (!feed->name)
            return false;
    }
    for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(fetches); i++) {
        rn_fetch *fetch = &r->fetches[r->fetch_count++];
        fetch->name = rn_py_name(PySequence_Fast_GET_ITEM(fetches, i), owner++);
        if (!fetch->name)
            return false;
    }
    return true;
}

bool rn_py_request_start(rn_py_request *r, rn_py_session *session, PyObject *fetches,
                         PyObject *feeds) {
    *r = (rn_py_request){.feeds = r->few_feeds, .fetches = r->few_fetches, .owners = r->few_owners};
    size_t feed_count = feeds ? (size_t)PyDict_Size(feeds) : 0;
    if (!make_room(r, feed_count, (size_t)PySequence_Fast_GET_SIZE(fetches)) ||
        !take_objects(r, fetches, feeds))
        return false;
    for (size_t i = 0; i < r->feed_count; i++)
        if (!bind_feed(&r->feeds[i], session, r->owners[2 * i], &r->owners[2 * i + 1]))
            return false;
    return true;
}

bool rn_py_request_fetch_on(rn_py_request *r, rn_py_session *session, PyObject *device) {
    PyObject *owner = NULL;
    const char *name = rn_py_name(device, &owner);
    rn_status status = RN_OK;
    for (size_t i = 0; name && !status && i < r->fetch_count; i++)
        RN_PY_WITHOUT_GIL(status, rn_tensor_create_on(session->handle, name, RN_F32, 1,
                                                      &(int64_t){0}, &r->fetches[i].tensor));
    Py_XDECREF(owner);
    return name && rn_py_check(status);
}

PyObject *rn_py_request_results(rn_py_request *r, rn_py_session *session) {
    PyObject *list = PyList_New((Py_ssize_t)r->fetch_count);
    for (size_t i = 0; list && i < r->fetch_count; i++) {
        PyObject *result = rn_py_tensor_result(r->fetches[i].tensor);
        r->fetches[i].tensor = NULL;
        if (result && PyCapsule_CheckExact(result))
            result = PyObject_CallMethod((PyObject *)session, "_result_for", "N", result);
        if (result)
            PyList_SET_ITEM(list, (Py_ssize_t)i, result);
        else
            Py_CLEAR(list);
    }
    return list;
}

void rn_py_request_release(rn_py_request *r) {
    for (size_t i = 0; i < r->feed_count; i++)
        if (r->feeds[i].tensor && !PyCapsule_CheckExact(r->owners[2 * i + 1]))
            rn_tensor_free((rn_tensor *)r->feeds[i].tensor);
    for (size_t i = 0; i < r->fetch_count; i++)
        rn_tensor_free(r->fetches[i].tensor);
    for (size_t i = 0; i < 2 * r->feed_count + r->fetch_count; i++)
        Py_XDECREF(r->owners[i]);
    if (r->feeds == r->few_feeds)
        return;
    PyMem_Free(r->feeds);
    PyMem_Free(r->fetches);
    PyMem_Free(r->owners);
}
