#include "subspaces.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "buffer.h"

namespace facemil {

template <class T>
void canonical_similarities(Bases<T> bases, Index top, T* out, Workers& workers) {
    constexpr Index bases_per_task = 64 * bases_per_batch;
    const SubspaceLoops<T>& loops = subspace_loops<T>();
    const Index count = bases.count, rank = bases.first.rows, lanes = loops.lanes;

    std::vector<T> pair_sums(round_up(count, std::max(lanes, bases_per_batch)) * rank);
    for (Index i = 0; i < count * rank; ++i) {
        const T* row = bases.first.row(i % rank) + i / rank * bases.stride;
        T sum = 0;
        for (Index k = 1; k < bases.first.columns; k += 2) sum += row[k - 1] * row[k];
        pair_sums[i] = sum;
    }
    bases.pair_sums = pair_sums.data();

    // A task is a panel against a span of the bases before its end. The longest come first.
    std::vector<std::pair<Index, Index>> tasks;
    for (Index left = round_up(count, lanes) - lanes; left >= 0; left -= lanes)
        for (Index first = 0; first < std::min(left + lanes, count) - 1; first += bases_per_task)
            tasks.emplace_back(left, first);

    workers.run(tasks.size(), [&](Index task, Index worker) {
        const auto [left, first] = tasks[task];
        const Index right = std::min(left + lanes, count), last = std::min(first + bases_per_task, right - 1);
        const Buffer<T> panel(rank * bases.first.columns * lanes),
            scratch((bases_per_batch * rank + 4) * rank * lanes), similarities(bases_per_batch * lanes);
        loops.pack(bases, left, panel.data());
        for (Index start = first; start < last; start += bases_per_batch) {
            loops.compare(bases, start, left, panel.data(), top, scratch.data(), similarities.data());
            for (Index i = start; i < std::min(start + bases_per_batch, last); ++i)
                for (Index j = std::max(left, i + 1); j < right; ++j)
                    out[i * count + j] = out[j * count + i] = similarities[(i - start) * lanes + j - left];
            workers.checkpoint(worker);
        }
    });
}

template void canonical_similarities(Bases<float>, Index, float*, Workers&);
template void canonical_similarities(Bases<double>, Index, double*, Workers&);

}  // namespace facemil
