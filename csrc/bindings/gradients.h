#pragma once

#include "../gradients.h"
#include "bindings/common.h"
#include "bindings/stumps.h"

#include <pybind11/stl.h>

#include <optional>

namespace facemil::bindings {

inline void bind_gradients(py::module_& module) {
    module.def("bag_gradients", [](const Dense<float>& scores, const std::optional<Dense<int64_t>>& members,
                                   const Dense<int64_t>& offsets, const Dense<float>& targets,
                                   const Dense<float>& weights, int posterior, Dense<float>& gradients,
                                   Index threads) {
        require(scores.ndim() == 2 && scores.shape(1) > 0, "scores must have a column for each class");
        const Index instances = scores.shape(0), classes = scores.shape(1), bags = offsets.size() - 1;
        require(has_shape(targets, {bags, classes}) && has_shape(weights, {bags, classes}),
                "targets and weights must have a row for each bag and a column for each class");
        require(has_shape(gradients, {instances, classes}), "gradients must have the shape of scores");
        require(posterior >= 0 && posterior <= int(Posterior::max), "there is no such posterior");
        const BagTable table{members ? members->data() : nullptr,
                             offsets.data(),
                             targets.data(),
                             weights.data(),
                             bags,
                             classes};
        const Index listed = members ? members->size() : instances;
        Dense<double> losses(classes);
        float* gradient_data = gradients.mutable_data();
        double* loss_data = losses.mutable_data();
        without_gil(threads, [&](Workers& workers) {
            require(cuts_into_groups(table.offsets, bags, listed),
                    "offsets must rise at each step, from 0 to the number of members");
            require(!members || all_below(table.members, listed, instances),
                    "members must be rows of scores");
            bag_gradients(scores.data(), instances, table, Posterior(posterior), gradient_data, loss_data,
                          workers);
        });
        return losses;
    });
}

}  // namespace facemil::bindings
