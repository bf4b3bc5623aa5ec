#include "distances.h"

#include <algorithm>
#include <array>
#include <limits>
#include <mutex>
#include <type_traits>
#include <vector>

#include "buffer.h"
#include "simd/distances.h"

namespace facemil {
namespace {

constexpr Index rows_per_task = 4096;
constexpr Index columns_per_task = 24 * widest_panel;
constexpr Index most_screened_dimensions = 1 << 15;  // sums of digits fit 32 bits

// Tracks cut into pieces and sorted by size, so that the pieces of a panel are nearly equal.
template <class T>
class Pieces {
public:
    explicit Pieces(Tracks<T> tracks) : features_(tracks.features) {
        for (Index track = 0; track < tracks.count; ++track) {
            Index first = tracks.offsets[track];
            const Index last = tracks.offsets[track + 1];
            for (Index parts = ceil_div(last - first, most_piece_size); parts; --parts) {
                const Index size = (last - first) / parts;
                pieces_.push_back({track, first, size, 0});
                first += size;
            }
        }
        std::stable_sort(pieces_.begin(), pieces_.end(), [](Piece a, Piece b) { return a.size > b.size; });
        Index code = 0;
        for (Piece& piece : pieces_) {
            piece.code = code;
            code += piece.size + 1;
        }
    }

    Index count() const { return pieces_.size(); }
    Index faces() const { return features_.rows; }
    Block<T> block(Index first, Index last) const {
        return {&pieces_[first], last - first, features_, codes_};
    }

    // Where a run of pieces from `first` ends that has at most `rows` rows, counting `extra` for each piece.
    // It takes pieces `step` at a time, each as large as the step's first, and takes at least one step.
    Index run_end(Index first, Index rows, Index extra, Index step = 1) const {
        Index last = first;
        do {
            rows -= (pieces_[last].size + extra) * step;
            last += step;
        } while (last < count() && (pieces_[last].size + extra) * step <= rows);
        return std::min(last, count());
    }

    void encode(const ScreenLoops<T>& loops, const T* origin, Workers& workers) {
        constexpr Index pieces_per_task = 32;
        const Index words = ceil_div(features_.columns, loops.digits), rows = faces() + count();
        const Index stride = words + field_count + ceil_div(words, loops.lap);
        memory_ = Buffer<int32_t>(rows * stride);
        codes_ = {memory_.data(), rows, words, stride, 1};
        workers.run(ceil_div(count(), pieces_per_task), [&](Index task, Index) {
            const Buffer<float> scratch(2 * words * loops.digits);
            const Block<T> some =
                block(task * pieces_per_task, std::min((task + 1) * pieces_per_task, count()));
            for (Index i = 0; i < some.count; ++i) loops.encode(some, some.pieces[i], origin, scratch.data());
        });
    }

private:
    Matrix<const T> features_;
    std::vector<Piece> pieces_;
    Buffer<int32_t> memory_;
    Matrix<int32_t> codes_{};
};

// Any origin gives the right answer. One amid the faces leaves the codes the most digits.
template <class T>
std::vector<T> sample_mean(Matrix<const T> features) {
    const Index samples = std::min<Index>(features.rows, 256);
    std::vector<T> mean(features.columns);
    for (Index i = 0; i < samples; ++i) {
        const T* row = features.row(i * features.rows / samples);
        for (Index k = 0; k < features.columns; ++k) mean[k] += row[k];
    }
    for (T& value : mean) value /= T(samples);
    return mean;
}

// Lowers `out`, which starts infinite, to the least squared distances. Where `rows` and `columns` are one
// and the same, each pair of pieces lands on one side of the diagonal or the other.
template <class T>
class Search {
public:
    Search(Pieces<T>& rows, Pieces<T>& columns, Matrix<T> out, Workers& workers)
        : rows_(rows), columns_(columns), out_(out), workers_(workers) {}

    void run() {
        screened_ = screening_pays();
        if (screened_) {
            const std::vector<T> origin = sample_mean(features_);
            rows_.encode(screen_, origin.data(), workers_);
            if (!symmetric()) columns_.encode(screen_, origin.data(), workers_);
        }
        std::vector<Task> tasks;
        for (Index left = 0, right; left < columns_.count(); left = right) {
            right = columns_.run_end(left, columns_per_task, screened_, widest_panel);
            const Index end = symmetric() ? right : rows_.count();
            for (Index top = 0; top < end; top = tasks.back().bottom)
                tasks.push_back({top, std::min(rows_.run_end(top, rows_per_task, 0), end), left, right});
        }
        // Tasks with the same rows follow one another, so that those rows stay in cache.
        std::stable_sort(tasks.begin(), tasks.end(), [](Task a, Task b) { return a.top < b.top; });
        workers_.run(tasks.size(), [&](Index index, Index worker) {
            Task task = tasks[index];
            if (screened_) task.top = sweep<int32_t>(screen_, task, worker);
            if (task.top < task.bottom) sweep<T>(direct_, task, worker);
        });
    }

private:
    struct Task {
        Index top, bottom, left, right;  // in pieces
    };

    bool symmetric() const { return &rows_ == &columns_; }

    // Costs are in cycles, as measured, and only their ratios matter.
    double direct_cost() const { return double(features_.columns + 4) / double(2 * direct_.lanes); }
    double recheck_cost() const { return 40 + 9 * direct_cost(); }

    bool screening_pays() const {
        const double rows = rows_.faces() + rows_.count(), columns = columns_.faces() + columns_.count();
        const double speedup = screen_.digits * sizeof(T) / sizeof(int32_t);
        const double screening = rows * columns * (direct_cost() / speedup + 0.2) +
                                 double(rows_.count()) * double(columns_.count()) * recheck_cost() +
                                 (rows + columns) * double(features_.columns + 100);
        return features_.columns <= most_screened_dimensions &&
               screening < double(rows_.faces()) * double(columns_.faces()) * direct_cost();
    }

    // Does a task, a chunk of rows at a time. Returns the piece at which it stopped, which is short of the
    // end if ties or near ties let so many pairs through the screen that the direct way is quicker.
    template <class Word>
    Index sweep(const SearchLoops<T, Word>& loops, Task task, Index worker) {
        constexpr Index extra = std::is_integral_v<Word>;  // a piece's centre
        const Block<T> columns = columns_.block(task.left, task.right);
        Index width = 0;
        for (Index left = 0; left < columns.count; left += widest_panel)
            width += (columns.pieces[left].size + extra) * widest_panel;
        const Index stride = round_up(columns.count, widest_panel);
        const Buffer<Word> packed(width * (extra ? columns.codes.row_stride : features_.columns));
        const Buffer<Word> scratch(width * (most_chunk_rows + 8));
        const Buffer<T> least(stride * most_chunk_rows);
        loops.pack(columns, packed.data());
        double saved = 0;  // against the direct way, of whose cost the products take up to half
        for (const Index first = task.top; task.top < task.bottom && saved >= 0;) {
            // A short chunk loses little if the screen is no help, and little below the diagonal.
            const bool brief = extra ? task.top == first : symmetric() && task.top >= task.left;
            const Index height = brief ? most_chunk_rows / 8 : most_chunk_rows;
            const Index bottom = std::min(rows_.run_end(task.top, height, extra), task.bottom);
            const Block<T> rows = rows_.block(task.top, bottom);
            const Index skip =
                symmetric() ? std::max<Index>(task.top - task.left, 0) / widest_panel * widest_panel : 0;
            const Matrix<T> found{least.data(), rows.count, columns.count, stride, 1};
            const Index rechecked = loops.search(rows, columns, packed.data(), skip, scratch.data(), found);
            merge(rows, columns, skip, found);
            saved += double(rows.count * rows.pieces[0].size * width) * direct_cost() / 2 -
                     double(rechecked) * recheck_cost();
            task.top = bottom;
            workers_.checkpoint(worker);
        }
        return task.top;
    }

    void merge(Block<T> rows, Block<T> columns, Index skip, Matrix<T> found) {
        bool in_order = out_.column_stride == 1;
        for (Index j = 0; j < columns.count; ++j)
            in_order &= columns.pieces[j].track == columns.pieces[0].track + j;
        for (Index i = 0; i < rows.count; ++i) {
            // Another thread may have other pieces of these tracks. A minimum is the same in any order.
            const Index track = rows.pieces[i].track;
            const std::lock_guard lock(locks_[track % locks_.size()]);
            const T* from = found.row(i);
            if (in_order) {
                T* to = &out_(track, columns.pieces[0].track);
                for (Index j = skip; j < columns.count; ++j) to[j] = std::min(to[j], from[j]);
            } else {
                for (Index j = skip; j < columns.count; ++j) {
                    T& to = out_(track, columns.pieces[j].track);
                    to = std::min(to, from[j]);
                }
            }
        }
    }

    const DirectLoops<T>& direct_ = direct_loops<T>();
    const ScreenLoops<T>& screen_ = screen_loops<T>();
    Pieces<T>& rows_;
    Pieces<T>& columns_;
    Matrix<const T> features_ = rows_.block(0, 0).features;
    Matrix<T> out_;
    Workers& workers_;
    bool screened_ = false;
    std::array<std::mutex, 61> locks_;
};

}  // namespace

template <class T>
void min_min_distances(Tracks<T> tracks, const Tracks<T>* others, T* out, Workers& workers) {
    const Index height = tracks.count, width = others ? others->count : height;
    if (height == 0 || width == 0) return;
    const DirectLoops<T>& loops = direct_loops<T>();
    const auto in_stretches = [&](auto work) {
        constexpr Index stretch = 1 << 20;
        workers.run(ceil_div(height * width, stretch), [&](Index task, Index) {
            work(out + task * stretch, std::min(stretch, height * width - task * stretch));
        });
    };
    in_stretches(
        [](T* first, Index count) { std::fill_n(first, count, std::numeric_limits<T>::infinity()); });

    Pieces<T> pieces(tracks);
    if (others) {
        Pieces<T> other_pieces(*others);
        // The columns fill the lanes, which takes many pieces.
        if (other_pieces.count() < std::min(pieces.count(), 8 * widest_panel))
            Search<T>(other_pieces, pieces, {out, width, height, 1, width}, workers).run();
        else
            Search<T>(pieces, other_pieces, {out, height, width, width, 1}, workers).run();
        return in_stretches(loops.roots);
    }
    Search<T>(pieces, pieces, {out, height, width, width, 1}, workers).run();
    constexpr Index side = 64;
    workers.run(ceil_div(height, side), [&](Index task, Index) {
        const Index top = task * side;
        for (Index left = top; left < width; left += side)
            loops.join({out + top * width + left, std::min(side, height - top), std::min(side, width - left),
                        width, 1},
                       out + left * width + top);
    });
}

template void min_min_distances(Tracks<float>, const Tracks<float>*, float*, Workers&);
template void min_min_distances(Tracks<double>, const Tracks<double>*, double*, Workers&);

}  // namespace facemil
