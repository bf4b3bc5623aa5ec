// The kernels that compare tracks: by their closest faces, by their subspaces, and along paths.
#pragma once

#include <optional>
#include <vector>

#include "bindings/common.h"
#include "distances.h"
#include "indices.h"
#include "paths.h"
#include "subspaces.h"

namespace facemil::bindings {

// Offsets are copied, so that no other thread can change them once they are checked.
template <class T>
Tracks<T> checked_tracks(const Strided<T>& features, const Dense<int64_t>& offsets,
                         std::vector<int64_t>& copy) {
    const Matrix<const T> rows = matrix(features);
    require(rows.columns > 0 && rows.column_stride == 1, "features must have dense rows");
    copy.assign(offsets.data(), offsets.data() + offsets.size());
    require(!copy.empty() && cuts_into_groups(copy.data(), copy.size() - 1, rows.rows),
            "offsets must rise from 0 to the number of rows");
    return {rows, copy.data(), Index(copy.size()) - 1};
}

template <class T>
Dense<T> bound_min_min(const Strided<T>& features, const Dense<int64_t>& offsets,
                       const py::object& other_features, const py::object& other_offsets, Index threads) {
    std::vector<int64_t> copy, other_copy;
    const Tracks<T> tracks = checked_tracks(features, offsets, copy);
    const Strided<T> other_rows = other_features.is_none() ? features : Strided<T>(other_features);
    std::optional<Tracks<T>> others;
    if (!other_features.is_none())
        others = checked_tracks(other_rows, Dense<int64_t>(other_offsets), other_copy);
    require(other_rows.shape(1) == features.shape(1), "the two sets of features must be equally long");
    Dense<T> distances({tracks.count, others.value_or(tracks).count});
    T* out = distances.mutable_data();
    without_gil(threads, [&](Workers& workers) {
        min_min_distances(tracks, others ? &*others : nullptr, out, workers);
    });
    return distances;
}

template <class T>
Dense<T> bound_floyd_warshall(const Strided<T>& distances, Index threads) {
    const Matrix<const T> edges = matrix(distances);
    require(edges.rows == edges.columns, "distances must be square");
    Dense<T> paths({edges.rows, edges.rows});
    T* out = paths.mutable_data();
    without_gil(threads, [&](Workers& workers) { floyd_warshall(edges, out, workers); });
    return paths;
}

template <class T>
Dense<T> bound_similarities(const Strided<T>& array, Index top, Index threads) {
    require(array.ndim() == 3 && element_stride(array, 2) == 1, "bases must be 3-D, with dense rows");
    const Index count = array.shape(0), rank = array.shape(1), dimensions = array.shape(2);
    require(1 <= top && top <= rank && rank <= most_rank && dimensions > 0,
            "top or the rank is out of range");
    const Bases<T> bases{
        {array.data(), rank, dimensions, element_stride(array, 1), 1}, count, element_stride(array, 0)};
    Dense<T> similarities({count, count});
    T* out = similarities.mutable_data();
    without_gil(threads, [&](Workers& workers) { canonical_similarities(bases, top, out, workers); });
    return similarities;
}

template <class T>
void bind_tracks(py::module_& module) {
    module.def("min_min_distances", bound_min_min<T>);
    module.def("floyd_warshall", bound_floyd_warshall<T>);
    module.def("canonical_similarities", bound_similarities<T>);
    module.attr("MOST_RANK") = most_rank;
}

}  // namespace facemil::bindings
