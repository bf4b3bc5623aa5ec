#include "paths.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <stdexcept>
#include <utility>
#include <vector>

#include "buffer.h"
#include "simd/paths.h"

namespace facemil {
namespace {

constexpr Index tile_area = tile_side * tile_side;
constexpr Index tiles_per_task = 4;

// The matrix as tiles. If it is symmetric, those below the diagonal are left out, which halves the work.
template <class T>
class Paths {
public:
    Paths(Matrix<const T> distances, Workers& workers)
        : distances_(distances), workers_(workers), side_(ceil_div(distances.rows, tile_side)) {
        if (!read(true)) read(false);
    }

    void shorten() {
        for (Index pivot = 0; pivot < side_; ++pivot) {
            loops_.close(tile(pivot, pivot));
            in_batches(side_, [&](Index other) {
                if (other != pivot) relax_arms(pivot, other);
            });
            in_batches(places_.size(), [&](Index place) {
                const auto [i, j] = places_[place];
                if (i != pivot && j != pivot) loops_.relax(tile(i, j), arm(i, pivot, i), arm(pivot, j, j));
            });
        }
    }

    void write(T* out) {
        const Index nodes = distances_.rows;
        in_batches(places_.size(), [&](Index place) {
            const auto [i, j] = places_[place];
            const Matrix<const T> from{tile(i, j), extent(i), extent(j), tile_side, 1};
            for (Index row = 0; row < from.rows; ++row)
                std::copy_n(from.row(row), from.columns, out + (i * tile_side + row) * nodes + j * tile_side);
            if (symmetric_ && i != j) loops_.transpose(from, out + (j * nodes + i) * tile_side, nodes);
        });
    }

private:
    Index extent(Index i) const { return std::min(tile_side, distances_.rows - i * tile_side); }
    T* tile(Index i, Index j) const {
        return &tiles_[(i * side_ + j - (symmetric_ ? i * (i + 1) / 2 : 0)) * tile_area];
    }
    T* spare(Index i) const { return &tiles_[(places_.size() + i) * tile_area]; }

    // A tile in the pivot's row or column. One that is left out has its stand-in among the spare tiles.
    T* arm(Index i, Index j, Index other) const { return symmetric_ && i > j ? spare(other) : tile(i, j); }

    void mirror(const T* from, T* to) const {
        loops_.transpose({from, tile_side, tile_side, tile_side, 1}, to, tile_side);
    }

    void relax_arms(Index pivot, Index other) const {
        T *centre = tile(pivot, pivot), *across = arm(pivot, other, other), *down = arm(other, pivot, other);
        if (!symmetric_ || other > pivot) loops_.relax(across, centre, across);
        if (!symmetric_ || other < pivot) loops_.relax(down, down, centre);
        if (symmetric_) other > pivot ? mirror(across, down) : mirror(down, across);
    }

    void fill(Index i, Index j, T* to) const {
        const Matrix<const T> from{&distances_(i * tile_side, j * tile_side), extent(i), extent(j),
                                   distances_.row_stride, distances_.column_stride};
        if (!loops_.fill(from, to))
            throw std::invalid_argument("distances must not be negative or NaN; use inf for a missing edge");
        if (i == j)
            for (Index k = 0; k < tile_side; ++k) to[k * tile_side + k] = 0;
    }

    // Returns false, early, if the matrix was taken for symmetric and is not.
    bool read(bool symmetric) {
        symmetric_ = symmetric;
        places_.clear();
        for (Index i = 0; i < side_; ++i)
            for (Index j = symmetric ? i : 0; j < side_; ++j) places_.emplace_back(i, j);
        tiles_ = Buffer<T>((places_.size() + side_) * tile_area);
        std::atomic<bool> holds{true};
        in_batches(places_.size(), [&](Index place) {
            if (!holds) return;
            const auto [i, j] = places_[place];
            T* kept = tile(i, j);
            if (symmetric) {
                alignas(64) T opposite[tile_area];
                fill(j, i, kept);
                mirror(kept, opposite);
                fill(i, j, kept);
                if (__builtin_memcmp(kept, opposite, sizeof opposite)) holds = false;
            } else {
                fill(i, j, kept);
            }
        });
        return holds;
    }

    template <class Work>
    void in_batches(Index count, Work work) {
        const auto batch = [&](Index task, Index) {
            for (Index i = task * tiles_per_task; i < std::min((task + 1) * tiles_per_task, count); ++i)
                work(i);
        };
        // Starting a thread takes as long as a few tiles, and this many threads balance the two.
        workers_.run(ceil_div(count, tiles_per_task), batch, Index(std::sqrt(count) / 2));
    }

    const PathLoops<T>& loops_ = path_loops<T>();
    Matrix<const T> distances_;
    Workers& workers_;
    Index side_;  // in tiles
    bool symmetric_;
    std::vector<std::pair<Index, Index>> places_;  // each tile's row and column, in the order of memory
    Buffer<T> tiles_;
};

}  // namespace

template <class T>
void floyd_warshall(Matrix<const T> distances, T* out, Workers& workers) {
    Paths<T> paths(distances, workers);
    paths.shorten();
    paths.write(out);
}

template void floyd_warshall(Matrix<const float>, float*, Workers&);
template void floyd_warshall(Matrix<const double>, double*, Workers&);

}  // namespace facemil
