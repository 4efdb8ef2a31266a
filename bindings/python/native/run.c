/* Session.run, with its timeout and Ctrl-C, and the calls that give reports. */
#include "bindings/python/native/native.h"

#include <math.h>
#include <signal.h>
#include <stdatomic.h>

/* ---- Ctrl-C ----
 *
 * Python acts on a signal only between bytecodes, and a loop in a graph need not end. So while the
 * main thread runs such a graph, a handler cancels that run and then calls Python's own. */

static _Atomic(rn_cancel_token *) interruptible;
static PyOS_sighandler_t python_handler;
static atomic_int handlers_running;
static atomic_bool was_interrupted;

static void on_interrupt(int number) {
    handlers_running++;
    was_interrupted = true;
    python_handler(number);
    rn_cancel_token_cancel(interruptible);
    handlers_running--;
}

static bool start_catching_interrupts(rn_cancel_token *token) {
    PyOS_sighandler_t handler = PyOS_getsig(SIGINT);
    if (PyThread_get_thread_ident() != rn_py_main_thread || interruptible || handler == SIG_DFL ||
        handler == SIG_IGN)
        return false;
    python_handler = handler;
    interruptible = token;
    was_interrupted = false;
    PyOS_setsig(SIGINT, on_interrupt);
    return true;
}

/* Gives whether there was one. */
static bool stop_catching_interrupts(void) {
    PyOS_setsig(SIGINT, python_handler);
    interruptible = NULL;
    while (handlers_running) /* on another thread, which may still be using the token */
        continue;
    return was_interrupted;
}

/* ---- Running ---- */

/* Sets `*out_again` if only a signal whose handler raised nothing stopped the run. A failed run has
 * changed nothing, so it can then be made again, as Python does with system calls. */
static bool run_once(rn_py_session *self, rn_py_request *r, double seconds, bool *out_again) {
    rn_cancel_token *token = NULL;
    if ((self->has_loop || seconds != INFINITY) &&
        !rn_py_check(rn_cancel_token_create(seconds, &token)))
        return false;
    bool is_catching = self->has_loop && start_catching_interrupts(token);
    rn_status status = RN_OK;
    RN_PY_WITHOUT_GIL(status, rn_session_run_until(self->handle, r->feeds, r->feed_count,
                                                   r->fetches, r->fetch_count, token));
    *out_again = is_catching && stop_catching_interrupts() && status == RN_CANCELLED;
    rn_cancel_token_free(token);
    return *out_again ? !PyErr_CheckSignals() : rn_py_check(status);
}

enum { FETCHES, FEEDS, TIMEOUT, DEVICE, ARGUMENT_COUNT };

static PyObject *run_lists(rn_py_session *self, PyObject *const *given) {
    double seconds = given[TIMEOUT] ? PyFloat_AsDouble(given[TIMEOUT]) : INFINITY;
    if ((seconds == -1 && PyErr_Occurred()) || !rn_py_session_enter(self))
        return NULL;
    rn_py_request request;
    bool is_ok = rn_py_request_start(&request, self, given[FETCHES], given[FEEDS]) &&
                 (!given[DEVICE] || rn_py_request_fetch_on(&request, self, given[DEVICE]));
    for (bool again = true; is_ok && again;)
        is_ok = run_once(self, &request, seconds, &again);
    PyObject *results = is_ok ? rn_py_request_results(&request, self) : NULL;
    rn_py_request_release(&request);
    rn_py_session_leave(self);
    return results;
}

/* Leaves NULL for each argument that is None or was left out. */
static bool match_arguments(PyObject *const *args, Py_ssize_t count, PyObject *keywords,
                            PyObject **out) {
    static const char *const names[ARGUMENT_COUNT] = {"fetches", "feeds", "timeout", "device"};
    if (count > TIMEOUT) {
        PyErr_SetString(PyExc_TypeError, "run() takes at most 2 positional arguments");
        return false;
    }
    for (Py_ssize_t i = 0; i < count + (keywords ? PyTuple_GET_SIZE(keywords) : 0); i++) {
        PyObject *keyword = i < count ? NULL : PyTuple_GET_ITEM(keywords, i - count);
        Py_ssize_t index = keyword ? count : i;
        while (keyword && index < ARGUMENT_COUNT &&
               PyUnicode_CompareWithASCIIString(keyword, names[index]))
            index++;
        if (index == ARGUMENT_COUNT) {
            PyErr_Format(PyExc_TypeError, "run() got an unexpected or repeated argument %R",
                         keyword);
            return false;
        }
        out[index] = args[i] == Py_None ? NULL : args[i];
    }
    return true;
}

PyObject *rn_py_run(PyObject *self, PyObject *const *args, Py_ssize_t count, PyObject *keywords) {
    PyObject *given[ARGUMENT_COUNT] = {NULL};
    if (!match_arguments(args, count, keywords, given))
        return NULL;
    PyObject *fetches = given[FETCHES], *feeds = given[FEEDS];
    if (fetches && (PyList_Check(fetches) || PyTuple_Check(fetches)) &&
        (!feeds || PyDict_CheckExact(feeds)))
        return run_lists((rn_py_session *)self, given);
    for (int i = 0; i < ARGUMENT_COUNT; i++)
        given[i] = given[i] ? given[i] : Py_None;
    return PyObject_CallMethod(self, "_run_any", "OOOO", given[FETCHES], given[FEEDS],
                               given[TIMEOUT], given[DEVICE]);
}

/* ---- Reports ---- */

static PyObject *json_of(const rn_report *report) {
    size_t length = rn_report_json(report, NULL, 0);
    PyObject *json = PyBytes_FromStringAndSize(NULL, (Py_ssize_t)length);
    if (json)
        rn_report_json(report, PyBytes_AS_STRING(json), length + 1);
    return json;
}

static rn_status make_report(rn_session *session, rn_py_request *r, bool runs, rn_report **out) {
    if (runs)
        return rn_session_profile(session, r->feeds, r->feed_count, r->fetches, r->fetch_count,
                                  out);
    return rn_session_explain(session, r->feeds, r->feed_count, r->fetches, r->fetch_count, out);
}

/* Gives the JSON, and the results of a profiled run. */
PyObject *rn_py_report(PyObject *object, PyObject *args) {
    rn_py_session *self = (rn_py_session *)object;
    PyObject *fetches = NULL, *feeds = NULL, *pair = NULL;
    int runs = 0;
    if (!PyArg_ParseTuple(args, "O!O!p", &PyList_Type, &fetches, &PyDict_Type, &feeds, &runs) ||
        !rn_py_session_enter(self))
        return NULL;
    rn_py_request request;
    rn_report *report = NULL;
    if (rn_py_request_start(&request, self, fetches, feeds)) {
        rn_status status = RN_OK;
        RN_PY_WITHOUT_GIL(status, make_report(self->handle, &request, runs, &report));
        PyObject *json = rn_py_check(status) ? json_of(report) : NULL;
        if (json)
            pair = Py_BuildValue("NN", json,
                                 runs ? rn_py_request_results(&request, self) : PyList_New(0));
    }
    rn_report_free(report);
    rn_py_request_release(&request);
    rn_py_session_leave(self);
    return pair;
}
