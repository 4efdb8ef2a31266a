/* Tensors as NumPy arrays and as capsules, with no copy either way. */
#include "bindings/python/native/native.h"

typedef struct numpy_type {
    int number;
    char kind;
} numpy_type;

/* NumPy has no bf16. */
static const numpy_type numpy_types[RN_BOOL + 1] = {
    [RN_F16] = {NPY_FLOAT16, 'f'}, [RN_F32] = {NPY_FLOAT32, 'f'}, [RN_F64] = {NPY_FLOAT64, 'f'},
    [RN_I8] = {NPY_INT8, 'i'},     [RN_I16] = {NPY_INT16, 'i'},   [RN_I32] = {NPY_INT32, 'i'},
    [RN_I64] = {NPY_INT64, 'i'},   [RN_U8] = {NPY_UINT8, 'u'},    [RN_U16] = {NPY_UINT16, 'u'},
    [RN_U32] = {NPY_UINT32, 'u'},  [RN_U64] = {NPY_UINT64, 'u'},  [RN_BOOL] = {NPY_BOOL, 'b'}};

/* It goes by kind and size, since NumPy may have two numbers for one type, as for long long. */
static rn_dtype dtype_of(PyArrayObject *array) {
    if (PyArray_ISUSERDEF(array))
        return RN_NO_DTYPE;
    for (rn_dtype dtype = RN_F16; dtype <= RN_BOOL; dtype++)
        if (numpy_types[dtype].kind == PyArray_DESCR(array)->kind &&
            rn_dtype_size(dtype) == (size_t)PyArray_ITEMSIZE(array))
            return dtype;
    return RN_NO_DTYPE;
}

bool rn_py_is_plain_array(PyObject *object) {
    PyArrayObject *array = (PyArrayObject *)object;
    return PyArray_CheckExact(object) && PyArray_ISCARRAY_RO(array) && dtype_of(array);
}

static rn_tensor *wrap_as(PyArrayObject *array, rn_dtype dtype) {
    int64_t dims[NPY_MAXDIMS];
    for (int i = 0; i < PyArray_NDIM(array); i++)
        dims[i] = PyArray_DIM(array, i);
    rn_tensor *tensor = NULL;
    rn_py_check(rn_tensor_wrap(dtype, PyArray_NDIM(array), dims, PyArray_DATA(array), &tensor));
    return tensor;
}

rn_tensor *rn_py_wrap_array(PyObject *array) {
    return wrap_as((PyArrayObject *)array, dtype_of((PyArrayObject *)array));
}

/* A capsule's context is the array whose memory its tensor borrows, or NULL. */
static void free_tensor(PyObject *capsule) {
    rn_tensor_free(PyCapsule_GetPointer(capsule, RN_PY_TENSOR));
    Py_XDECREF((PyObject *)PyCapsule_GetContext(capsule));
}

PyObject *rn_py_tensor_capsule(rn_tensor *tensor) {
    PyObject *capsule = tensor ? PyCapsule_New(tensor, RN_PY_TENSOR, free_tensor) : NULL;
    if (!capsule)
        rn_tensor_free(tensor);
    return capsule;
}

PyObject *rn_py_tensor_result(rn_tensor *tensor) {
    PyObject *capsule = rn_py_tensor_capsule(tensor);
    if (!capsule || rn_tensor_gpu(tensor) >= 0 || rn_tensor_dtype(tensor) == RN_BF16)
        return capsule;
    npy_intp dims[RN_MAX_RANK];
    for (int i = 0; i < rn_tensor_rank(tensor); i++)
        dims[i] = (npy_intp)rn_tensor_dims(tensor)[i];
    PyObject *array = PyArray_SimpleNewFromData(rn_tensor_rank(tensor), dims,
                                                numpy_types[rn_tensor_dtype(tensor)].number,
                                                rn_tensor_data(tensor));
    if (!array)
        Py_DECREF(capsule);
    else if (PyArray_SetBaseObject((PyArrayObject *)array, capsule))
        Py_CLEAR(array);
    return array;
}

/* ---- For Python ---- */

/* These two are converters for PyArg_ParseTuple. */
static int to_tensor(PyObject *capsule, void *out) {
    *(rn_tensor **)out = PyCapsule_GetPointer(capsule, RN_PY_TENSOR);
    return *(rn_tensor **)out != NULL;
}

static int to_dtype(PyObject *name, void *out) {
    rn_dtype *dtype = out;
    for (*dtype = RN_F16; PyUnicode_Check(name) && *dtype <= RN_BOOL; ++*dtype)
        if (!PyUnicode_CompareWithASCIIString(name, rn_dtype_name(*dtype)))
            return 1;
    PyErr_Format(PyExc_ValueError, "%R is not a dtype", name);
    return 0;
}

/* With `is_bf16`, the array holds the bits as u16. */
static PyObject *wrap(PyObject *module, PyObject *args) {
    (void)module;
    PyObject *array = NULL;
    int is_bf16 = 0;
    if (!PyArg_ParseTuple(args, "Op", &array, &is_bf16))
        return NULL;
    rn_dtype dtype = rn_py_is_plain_array(array) ? dtype_of((PyArrayObject *)array) : RN_NO_DTYPE;
    if (!dtype || (is_bf16 && dtype != RN_U16))
        return PyErr_Format(PyExc_TypeError, "expected a dense array of one of runnel's dtypes");
    PyObject *capsule =
        rn_py_tensor_capsule(wrap_as((PyArrayObject *)array, is_bf16 ? RN_BF16 : dtype));
    if (capsule && !PyCapsule_SetContext(capsule, array))
        Py_INCREF(array);
    return capsule;
}

static PyObject *describe_tensor(PyObject *module, PyObject *args) {
    (void)module;
    rn_tensor *tensor = NULL;
    if (!PyArg_ParseTuple(args, "O&", to_tensor, &tensor))
        return NULL;
    npy_intp dims[RN_MAX_RANK];
    for (int i = 0; i < rn_tensor_rank(tensor); i++)
        dims[i] = (npy_intp)rn_tensor_dims(tensor)[i];
    return Py_BuildValue("sNi", rn_dtype_name(rn_tensor_dtype(tensor)),
                         PyArray_IntTupleFromIntp(rn_tensor_rank(tensor), dims),
                         rn_tensor_gpu(tensor));
}

static rn_status copy_to_host_as(const rn_tensor *tensor, rn_dtype dtype, rn_tensor **out) {
    if (rn_tensor_gpu(tensor) < 0)
        return rn_tensor_convert(tensor, dtype, out);
    rn_status status = rn_tensor_create(dtype, 1, &(int64_t){0}, out);
    if (!status)
        status = rn_tensor_copy(*out, tensor);
    if (!status && rn_tensor_dtype(*out) == dtype)
        return RN_OK;
    rn_tensor *downloaded = *out;
    *out = NULL;
    if (!status)
        status = rn_tensor_convert(downloaded, dtype, out);
    rn_tensor_free(downloaded);
    return status;
}

static PyObject *convert(PyObject *module, PyObject *args) {
    (void)module;
    rn_tensor *tensor = NULL, *converted = NULL;
    rn_dtype dtype = RN_NO_DTYPE;
    if (!PyArg_ParseTuple(args, "O&O&", to_tensor, &tensor, to_dtype, &dtype))
        return NULL;
    rn_status status = RN_OK;
    RN_PY_WITHOUT_GIL(status, copy_to_host_as(tensor, dtype, &converted));
    return rn_py_check(status) ? rn_py_tensor_result(converted) : NULL;
}

/* A tensor with a type and no memory, for explaining a run. */
static PyObject *meta(PyObject *module, PyObject *args) {
    (void)module;
    rn_dtype dtype = RN_NO_DTYPE;
    PyArray_Dims shape = {0};
    if (!PyArg_ParseTuple(args, "O&O&", to_dtype, &dtype, PyArray_IntpConverter, &shape))
        return NULL;
    int64_t dims[NPY_MAXDIMS];
    for (int i = 0; i < shape.len; i++)
        dims[i] = shape.ptr[i];
    PyDimMem_FREE(shape.ptr);
    rn_tensor *tensor = NULL;
    bool is_made = rn_py_check(rn_tensor_create_meta(dtype, shape.len, dims, -1, &tensor));
    return is_made ? rn_py_tensor_capsule(tensor) : NULL;
}

PyMethodDef rn_py_tensor_functions[] = {{"wrap", wrap, METH_VARARGS, NULL},
                                        {"describe", describe_tensor, METH_VARARGS, NULL},
                                        {"convert", convert, METH_VARARGS, NULL},
                                        {"meta", meta, METH_VARARGS, NULL},
                                        {0}};
