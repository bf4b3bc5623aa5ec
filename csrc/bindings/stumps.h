#pragma once

#include "../stumps.h"

#include <algorithm>

#include "bindings/common.h"
#include "binning.h"
#include "extremes.h"
#include "indices.h"

namespace facemil::bindings {

inline bool has_shape(const py::array& array, std::initializer_list<Index> shape) {
    return std::equal(shape.begin(), shape.end(), array.shape(), array.shape() + array.ndim());
}

template <class T>
void add_stumps(const Dense<T>& columns, const Dense<int64_t>& features, const Dense<T>& thresholds,
                const Dense<float>& values, const Dense<float>& before, Dense<float>& after, Index threads) {
    require(columns.ndim() == 2 && features.ndim() == 2 && features.size() > 0,
            "columns and features must be matrices");
    const Index rows = columns.shape(1), rounds = features.shape(0), classes = features.shape(1);
    require(has_shape(thresholds, {rounds, classes}) && has_shape(values, {rounds, classes, 2}),
            "each stump must have one threshold and two values");
    require(has_shape(before, {rows, classes}) && has_shape(after, {rows, classes}),
            "scores must have a row for each instance and a column for each class");
    require(all_below(features.data(), features.size(), columns.shape(0)),
            "a stump's feature does not exist");
    const StumpTable<T> table{columns.data(), rows,   features.data(), thresholds.data(),
                              values.data(),  rounds, classes};
    float* sums = after.mutable_data();
    without_gil(threads, [&](Workers& workers) { facemil::add_stumps(table, before.data(), sums, workers); });
}

inline void bind_stumps(py::module_& module) {
    module.def("assign_bins", [](const Strided<float>& rows, const Dense<float>& edges, Dense<uint8_t>& codes,
                                 Index first, Index threads) {
        const auto values = matrix(rows);
        require(has_shape(edges, {values.columns, bin_count}), "each feature must have an edge for each bin");
        require(codes.ndim() == 2 && codes.shape(0) == values.columns && first >= 0 &&
                    first <= codes.shape(1) - values.rows,
                "codes must have room for the rows");
        uint8_t* start = codes.mutable_data() + first;
        const Index stride = codes.shape(1);
        without_gil(threads,
                    [&](Workers& workers) { assign_bins(values, edges.data(), start, stride, workers); });
    });

    module.def("widen_extremes", [](const Dense<float>& rows, const Dense<int64_t>& owners,
                                    Dense<float>& extremes) {
        const auto values = matrix(rows), bags = matrix(extremes);
        const Index greatest = bags.columns - values.columns;
        require(greatest >= 0 && greatest <= values.columns, "extremes must be up to twice as wide as rows");
        require(owners.size() == values.rows && all_below(owners.data(), values.rows, bags.rows),
                "each row must have an owner among the rows of extremes");
        float* data = extremes.mutable_data();
        without_gil(1, [&](Workers&) { widen_extremes(values, owners.data(), greatest, data); });
    });

    module.def("count_bins", [](const Dense<uint8_t>& codes, Index threads) {
        const auto columns = matrix(codes);
        Dense<int64_t> at_most({columns.rows, bin_count});
        int64_t* counts = at_most.mutable_data();
        without_gil(threads, [&](Workers& workers) {
            count_bins(columns.data, columns.rows, columns.columns, counts, workers);
        });
        return at_most;
    });

    module.def("best_stumps", [](const Dense<uint8_t>& codes, const Dense<int64_t>& at_most,
                                 const Dense<int64_t>& columns, const Dense<float>& gradients,
                                 Index shortlist, float l2_regularization, Index threads) {
        require(codes.ndim() == 2 && codes.size() > 0 && has_shape(at_most, {codes.shape(0), bin_count}),
                "features must have a row and a column, and a count for each bin");
        const Bins bins{codes.data(), at_most.data(), codes.shape(0), codes.shape(1), l2_regularization};
        require(gradients.ndim() == 2 && gradients.shape(0) == bins.rows && gradients.shape(1) > 0,
                "gradients must have a row for each row of features, and a column for each class");
        require(columns.size() > 0 && all_below(columns.data(), columns.size(), bins.features),
                "columns must name at least one feature, and only features that exist");
        const Index classes = gradients.shape(1);
        const StumpSearch search{columns.data(), columns.size(), gradients.data(), classes, shortlist};
        Dense<int64_t> features(classes);
        Dense<uint8_t> cuts(classes);
        Dense<double> gains(classes), sums({classes, Index{2}, Index{2}});
        const FoundStumps found{features.mutable_data(), cuts.mutable_data(), gains.mutable_data(),
                                sums.mutable_data()};
        without_gil(threads, [&](Workers& workers) { best_stumps(bins, search, found, workers); });
        return py::make_tuple(features, cuts, gains, sums);
    });

    module.def("add_binned_stumps", &add_stumps<uint8_t>);
    module.def("add_stumps", &add_stumps<float>);
}

}  // namespace facemil::bindings
