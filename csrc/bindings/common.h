// What every binding does: check shapes, view the arrays, release the GIL.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <unistd.h>

#include <exception>
#include <stdexcept>

#include "matrix.h"
#include "workers.h"

namespace facemil::bindings {

namespace py = pybind11;

// Any strides, and never a copy when the type is right.
template <class T>
using Strided = py::array_t<T, 0>;
// C order, by a copy if need be.
template <class T>
using Dense = py::array_t<T, py::array::c_style>;

// Python sees std::invalid_argument, from here or from a kernel, as facemil.errors.InputError.
inline void require(bool condition, const char* message) {
    if (!condition) throw std::invalid_argument(message);
}

template <class T, int flags>
Index element_stride(const py::array_t<T, flags>& array, int axis) {
    if (array.size() == 0 || array.shape(axis) == 1) return 1;  // NumPy leaves these strides arbitrary
    require(array.strides(axis) % Index{sizeof(T)} == 0, "an array's strides must be whole elements");
    return array.strides(axis) / Index{sizeof(T)};
}

template <class T, int flags>
Matrix<const T> matrix(const py::array_t<T, flags>& array) {
    require(array.ndim() == 2, "a matrix must have two dimensions");
    return {array.data(), array.shape(0), array.shape(1), element_stride(array, 0), element_stride(array, 1)};
}

inline void take_gil(PyThreadState* state) {
    try {
        PyEval_RestoreThread(state);
    } catch (...) {
        // Python is exiting and ends this daemon thread by unwinding it, which would free arrays without
        // the GIL. Wait for the end instead, as Python 3.14 does itself.
        for (;;) pause();
    }
}

// Calls `kernel(workers)` without the GIL. Ctrl-C stops it between tasks.
inline void without_gil(Index threads, const std::function<void(Workers&)>& kernel) {
    PyThreadState* state = PyEval_SaveThread();
    std::exception_ptr failure;
    bool interrupted = false;
    try {
        Workers workers(threads, [&] {
            take_gil(state);
            interrupted = PyErr_CheckSignals() != 0;
            state = PyEval_SaveThread();
            return interrupted;
        });
        kernel(workers);
    } catch (...) {
        failure = std::current_exception();
    }
    take_gil(state);
    if (interrupted) throw py::error_already_set();
    if (failure) std::rethrow_exception(failure);
}

}  // namespace facemil::bindings
