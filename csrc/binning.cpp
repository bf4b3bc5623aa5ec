#include "binning.h"

#include <algorithm>
#include <cstring>

namespace facemil {
namespace {

constexpr Index values_per_task = 1 << 17;

// An integer that sorts as the float does. Integers compare faster, and the result adds without a branch.
inline uint32_t sort_key(float value) {
    uint32_t bits;
    value += 0.f;  // minus zero becomes zero
    std::memcpy(&bits, &value, sizeof bits);
    return bits ^ (uint32_t(int32_t(bits) >> 31) | 0x80000000);
}

// The edges as a search tree in which node i has the children 2i and 2i + 1.
void plant_tree(const float* edges, uint32_t* tree) {
    for (Index first = 1, step = bin_count; first < bin_count; first *= 2, step /= 2)
        for (Index i = 0; i < first; ++i) tree[first + i] = sort_key(edges[i * step + step / 2 - 1]);
}

// Several searches go down together, since each step waits for the one before it.
template <int together>
inline void descend(const uint32_t* tree, const uint32_t* keys, Index stride, uint8_t* codes) {
    uint64_t nodes[together];
    std::fill_n(nodes, together, 1);
    for (int level = 0; level < 8; ++level)
        for (int i = 0; i < together; ++i) nodes[i] = 2 * nodes[i] + (tree[nodes[i]] < keys[i * stride]);
    for (int i = 0; i < together; ++i) codes[i] = nodes[i] - bin_count;
}

}  // namespace

void assign_bins(Matrix<const float> values, const float* edges, uint8_t* codes, Index stride,
                 Workers& workers) {
    constexpr Index band = 16, strip = 128, together = 4;
    const Index height = values_per_task / band, blocks = ceil_div(values.rows, height);
    const Index bands = ceil_div(values.columns, band);
    workers.run(blocks * bands, [&](Index task, Index) {
        const Index left = task % bands * band, width = std::min(band, values.columns - left);
        const Index first = task / bands * height, stop = std::min(first + height, values.rows);
        uint32_t trees[band][bin_count], keys[strip][band];
        for (Index j = 0; j < width; ++j) plant_tree(edges + (left + j) * bin_count, trees[j]);
        for (Index top = first; top < stop; top += strip) {
            const Index rows = std::min(strip, stop - top);
            for (Index i = 0; i < rows; ++i)
                for (Index j = 0; j < width; ++j) keys[i][j] = sort_key(values(top + i, left + j));
            for (Index j = 0; j < width; ++j) {
                uint8_t* column = codes + (left + j) * stride + top;
                Index i = 0;
                for (; i + together <= rows; i += together)
                    descend<together>(trees[j], &keys[i][j], band, column + i);
                for (; i < rows; ++i) descend<1>(trees[j], &keys[i][j], band, column + i);
            }
        }
    });
}

void count_bins(const uint8_t* codes, Index features, Index rows, int64_t* at_most, Workers& workers) {
    const Index step = ceil_div(8 * values_per_task, rows + bin_count);
    workers.run(ceil_div(features, step), [=](Index task, Index) {
        for (Index feature = task * step; feature < std::min((task + 1) * step, features); ++feature) {
            const uint8_t* column = codes + feature * rows;
            int64_t counts[4][bin_count] = {}, total = 0;  // four, so that a run of one bin does not stall
            Index i = 0;
            for (; i + 4 <= rows; i += 4)
                for (int k = 0; k < 4; ++k) ++counts[k][column[i + k]];
            for (; i < rows; ++i) ++counts[0][column[i]];
            for (Index bin = 0; bin < bin_count; ++bin) {
                for (const auto& part : counts) total += part[bin];
                at_most[feature * bin_count + bin] = total;
            }
        }
    });
}

}  // namespace facemil
