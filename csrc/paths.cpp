#include "paths.h"

#include <algorithm>
#include <atomic>
#include <stdexcept>
#include <thread>
#include <utility>
#include <vector>

#include "buffer.h"
#include "simd/paths.h"

namespace facemil {
namespace {

constexpr Index tile_area = tile_side * tile_side;
constexpr Index tiles_per_task = 2;
constexpr Index tiles_per_thread = 14;  // fewer do not pay for starting one

// The matrix as tiles. If it is symmetric, those below the diagonal are left out, which halves the work.
template <class T>
class Paths {
public:
    Paths(Matrix<const T> distances, Workers& workers)
        : distances_(distances), workers_(workers), side_(ceil_div(distances.rows, tile_side)) {
        if (!read(true)) read(false);
    }

    // Each pivot has three phases: its own tile, the arms in its row and column, and the rest. They are too
    // short to start threads for, so all are one run, in which a task waits for the phases before its own.
    void shorten() {
        const Index arms = ceil_div(side_, tiles_per_task), rest = ceil_div(places_.size(), tiles_per_task);
        std::atomic<Index> done{0};
        const auto work = [&](Index task, Index worker) {
            const Index pivot = task / (1 + arms + rest), step = task % (1 + arms + rest);
            const Index batch = step == 0 ? 0 : step <= arms ? step - 1 : step - 1 - arms;
            while (done < task - batch) {
                workers_.checkpoint(worker);
                std::this_thread::yield();
            }
            if (step == 0)
                loops_.close(tile(pivot, pivot));
            else if (step <= arms)
                in_batch(batch, side_, [&](Index other) { relax_arms(pivot, other); });
            else
                in_batch(batch, places_.size(), [&](Index place) { relax_rest(pivot, place); });
            ++done;
        };
        workers_.run(side_ * (1 + arms + rest), work, most_threads());
    }

    void write(T* out) {
        const Index nodes = distances_.rows;
        for_each_place([&](Index place) {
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
        if (other == pivot) return;
        T *centre = tile(pivot, pivot), *across = arm(pivot, other, other), *down = arm(other, pivot, other);
        if (!symmetric_ || other > pivot) loops_.relax(across, centre, across);
        if (!symmetric_ || other < pivot) loops_.relax(down, down, centre);
        if (symmetric_) other > pivot ? mirror(across, down) : mirror(down, across);
    }

    void relax_rest(Index pivot, Index place) const {
        const auto [i, j] = places_[place];
        if (i != pivot && j != pivot) loops_.relax(tile(i, j), arm(i, pivot, i), arm(pivot, j, j));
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
        for_each_place([&](Index place) {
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

    Index most_threads() const { return places_.size() / tiles_per_thread; }

    template <class Work>
    static void in_batch(Index batch, Index count, Work work) {
        for (Index i = batch * tiles_per_task; i < std::min((batch + 1) * tiles_per_task, count); ++i)
            work(i);
    }

    template <class Work>
    void for_each_place(Work work) {
        const Index count = places_.size();
        workers_.run(
            ceil_div(count, tiles_per_task), [&](Index task, Index) { in_batch(task, count, work); },
            most_threads());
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
