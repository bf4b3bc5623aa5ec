// facemil._core. The bindings are headers of this one file because pybind11 is slow to compile.
#include "bindings/common.h"
#include "dispatch.h"

#include "bindings/edges.h"
#include "bindings/gradients.h"
#include "bindings/stumps.h"
#include "bindings/tracks.h"

PYBIND11_MODULE(_core, module) {
    using namespace facemil;
    using namespace facemil::bindings;

    py::register_local_exception_translator([](std::exception_ptr failure) {
        try {
            if (failure) std::rethrow_exception(failure);
        } catch (const std::invalid_argument& error) {
            py::set_error(py::module_::import("facemil.errors").attr("InputError"), error.what());
        }
    });
    module.def("widest_instruction_set", [] { return int(widest_instruction_set()); });
    module.def("instruction_set", [] { return int(instruction_set()); });
    module.def("use_instruction_set", [](int set) { use_instruction_set(InstructionSet(set)); });

    bind_edges(module);
    bind_gradients(module);
    bind_stumps(module);
    bind_tracks<float>(module);
    bind_tracks<double>(module);
}
