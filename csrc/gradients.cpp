#include "gradients.h"

#include <algorithm>
#include <stdexcept>
#include <vector>

#include "buffer.h"

namespace facemil {
namespace {

constexpr Index values_per_tile = 1 << 11, tiles_per_task = 32;

// The first bag of each tile, and then the number of bags.
std::vector<Index> cut_into_tiles(const BagTable& table) {
    const Index members = std::max<Index>(values_per_tile / table.classes, 1);
    std::vector<Index> starts{0};
    for (Index bag = 0; bag < table.bags; starts.push_back(bag)) {
        const int64_t *from = table.offsets + bag, *end = from + std::min(members, table.bags - bag) + 1;
        bag += std::max<Index>(std::upper_bound(from, end, *from + members) - from - 1, 1);
    }
    return starts;
}

void gather(const float* scores, const BagTable& table, Index first, Index stop, float* of_members) {
    for (Index i = first; i < stop; ++i)
        std::copy_n(scores + table.members[i] * table.classes, table.classes, of_members + i * table.classes);
}

// On one thread, so that each instance sums its bags in their order.
void scatter(const float* of_members, const BagTable& table, Index instances, float* gradients) {
    std::fill_n(gradients, instances * table.classes, 0.f);
    for (Index i = 0; i < table.offsets[table.bags]; ++i, of_members += table.classes) {
        float* row = gradients + table.members[i] * table.classes;
        for (Index c = 0; c < table.classes; ++c) row[c] += of_members[c];
    }
}

}  // namespace

void bag_gradients(const float* scores, Index instances, const BagTable& table, Posterior posterior,
                   float* gradients, double* losses, Workers& workers) {
    const auto run_tile = gradient_loops().tile[int(posterior)];
    const int64_t* offsets = table.offsets;
    const Index classes = table.classes;
    const std::vector<Index> starts = cut_into_tiles(table);
    const Index tiles = starts.size() - 1, tasks = ceil_div(tiles, tiles_per_task);
    const Buffer<float> gathered(table.members ? offsets[table.bags] * classes : 0);
    const float* from = table.members ? gathered.data() : scores;
    float* to = table.members ? gathered.data() : gradients;
    std::vector<double> task_losses(tasks * classes);

    workers.run(tasks, [&](Index task, Index) {
        const Index first = task * tiles_per_task, stop = std::min(first + tiles_per_task, tiles);
        Index longest = 0;
        for (Index t = first; t < stop; ++t)
            longest = std::max<Index>(longest, offsets[starts[t + 1]] - offsets[starts[t]]);
        const Index room = tile_arrays * (longest * classes + tile_slack);
        const Buffer<float> scratch(room + classes + tile_slack);
        std::fill_n(scratch.data(), room, 1.f);
        float* tile_losses = &scratch[room];
        std::vector<double> sums(classes);
        for (Index t = first; t < stop; ++t) {
            const Index bag = starts[t], start = offsets[bag] * classes;
            if (table.members) gather(scores, table, offsets[bag], offsets[starts[t + 1]], gathered.data());
            if (!run_tile({offsets + bag, table.targets + bag * classes, table.weights + bag * classes,
                           starts[t + 1] - bag, classes, from + start, to + start, tile_losses,
                           scratch.data()}))
                throw std::invalid_argument("scores must not hold NaN");
            for (Index c = 0; c < classes; ++c) sums[c] += tile_losses[c];
        }
        std::copy(sums.begin(), sums.end(), &task_losses[task * classes]);
    });

    std::fill_n(losses, classes, 0.);
    for (Index i = 0; i < tasks * classes; ++i) losses[i % classes] += task_losses[i];
    if (table.members) scatter(gathered.data(), table, instances, gradients);
}

}  // namespace facemil
