/* DLPack's capsules. A consumer renames one to say that it has taken the tensor inside. */
#include "bindings/python/native/native.h"

#define PLAIN "dltensor"
#define VERSIONED "dltensor_versioned"
#define SHARED "runnel.shared"

/* DLPack's ABI. A DLTensor is only ever copied here, so its fields do not matter. */
typedef struct dl_view {
    void *data;
    int32_t device_type, device_id, rank, dtype;
    int64_t *dims, *strides;
    uint64_t byte_offset;
} dl_view;

typedef struct DLManagedTensor {
    dl_view view;
    void *manager;
    void (*deleter)(struct DLManagedTensor *self);
} plain_tensor;

typedef struct DLManagedTensorVersioned {
    uint32_t version[2];
    void *manager;
    void (*deleter)(struct DLManagedTensorVersioned *self);
    uint64_t flags;
    dl_view view;
} versioned_tensor;

PyObject *rn_py_take_dlpack(rn_session *session, PyObject *capsule) {
    bool is_versioned = PyCapsule_IsValid(capsule, VERSIONED);
    void *managed = PyCapsule_GetPointer(capsule, is_versioned ? VERSIONED : PLAIN);
    rn_tensor *tensor = NULL;
    if (!managed ||
        !rn_py_check(is_versioned ? rn_tensor_from_dlpack_versioned(session, managed, &tensor)
                                  : rn_tensor_from_dlpack(session, managed, &tensor)))
        return NULL;
    PyCapsule_SetName(capsule, is_versioned ? "used_" VERSIONED : "used_" PLAIN);
    return rn_py_tensor_capsule(tensor);
}

/* ---- Lending ----
 *
 * runnel hands a tensor over only once, and Python may ask any number of times. So the first time,
 * the tensor's capsule gives it up to a "shared" capsule, and keeps that as its context. Each loan
 * is a copy of the shared view that holds a reference to it. */

static void free_shared(PyObject *capsule) {
    versioned_tensor *managed = PyCapsule_GetPointer(capsule, SHARED);
    managed->deleter(managed);
}

static void drop_context(PyObject *capsule) {
    Py_DECREF((PyObject *)PyCapsule_GetContext(capsule));
}

/* Gives a borrowed reference. */
static PyObject *shared_of(PyObject *capsule) {
    rn_tensor *tensor = PyCapsule_GetPointer(capsule, RN_PY_TENSOR);
    PyObject *shared = tensor ? PyCapsule_GetContext(capsule) : NULL;
    if (!tensor || shared)
        return shared;
    shared = PyCapsule_New(tensor, SHARED, NULL);
    versioned_tensor *managed = NULL;
    if (!shared || !rn_py_check(rn_tensor_to_dlpack_versioned(tensor, &managed))) {
        Py_XDECREF(shared);
        return NULL;
    }
    PyCapsule_SetPointer(shared, managed);
    PyCapsule_SetDestructor(shared, free_shared);
    PyCapsule_SetContext(capsule, shared);
    PyCapsule_SetDestructor(capsule, drop_context);
    return shared;
}

/* A consumer may end a loan on any thread, and even after Python has ended. */
static void end_loan(void *loan, PyObject *shared) {
    free(loan);
    if (!Py_IsInitialized())
        return;
    PyGILState_STATE state = PyGILState_Ensure();
    Py_DECREF(shared);
    PyGILState_Release(state);
}

static void delete_plain(plain_tensor *loan) {
    end_loan(loan, loan->manager);
}

static void delete_versioned(versioned_tensor *loan) {
    end_loan(loan, loan->manager);
}

static void free_if_untaken(PyObject *capsule) {
    if (PyCapsule_IsValid(capsule, PLAIN))
        delete_plain(PyCapsule_GetPointer(capsule, PLAIN));
    else if (PyCapsule_IsValid(capsule, VERSIONED))
        delete_versioned(PyCapsule_GetPointer(capsule, VERSIONED));
}

static PyObject *lend(PyObject *module, PyObject *args) {
    (void)module;
    PyObject *capsule = NULL;
    int is_versioned = 0;
    PyObject *shared =
        PyArg_ParseTuple(args, "Op", &capsule, &is_versioned) ? shared_of(capsule) : NULL;
    const versioned_tensor *original = shared ? PyCapsule_GetPointer(shared, SHARED) : NULL;
    if (!original)
        return NULL;
    union {
        plain_tensor plain;
        versioned_tensor versioned;
    } *loan = malloc(sizeof *loan);
    if (!loan)
        return PyErr_NoMemory();
    if (is_versioned) {
        loan->versioned = *original;
        loan->versioned.manager = shared;
        loan->versioned.deleter = delete_versioned;
    } else {
        loan->plain = (plain_tensor){original->view, shared, delete_plain};
    }
    PyObject *lent = PyCapsule_New(loan, is_versioned ? VERSIONED : PLAIN, free_if_untaken);
    if (lent)
        Py_INCREF(shared);
    else
        free(loan);
    return lent;
}

static PyObject *dlpack_device(PyObject *module, PyObject *capsule) {
    (void)module;
    PyObject *shared = shared_of(capsule);
    const versioned_tensor *managed = shared ? PyCapsule_GetPointer(shared, SHARED) : NULL;
    return managed ? Py_BuildValue("ii", managed->view.device_type, managed->view.device_id) : NULL;
}

PyMethodDef rn_py_dlpack_functions[] = {
    {"lend", lend, METH_VARARGS, NULL}, {"dlpack_device", dlpack_device, METH_O, NULL}, {0}};
