#pragma once

#include "../edges.h"
#include "bindings/common.h"

namespace facemil::bindings {

inline void bind_edges(py::module_& module) {
    module.def("edge_change_ratio", [](const Strided<uint8_t>& previous, const Strided<uint8_t>& current,
                                       Index radius, Index threads) {
        const auto before = matrix(previous), after = matrix(current);
        require(before.rows == after.rows && before.columns == after.columns,
                "previous and current must have the same shape");
        require(radius >= 0, "radius must not be negative");
        double ratio = 0;
        without_gil(threads,
                    [&](Workers& workers) { ratio = edge_change_ratio(before, after, radius, workers); });
        return ratio;
    });
}

}  // namespace facemil::bindings
