#include "simd/stumps.h"

#include "simd/vector.h"

namespace facemil::FACEMIL_TARGET {
namespace {

void sum_by_bin(const uint8_t* codes, const float* gradients, Index rows, Index stride, float* sums) {
    using Pair = Vector<float, 2>;
    for (Index i = 0; i < rows; ++i) {
        const float gradient = gradients[i * stride];
        reinterpret_cast<Pair*>(sums)[codes[i]] += Pair{gradient, __builtin_fabsf(gradient)};
    }
}

template <class T>
void add_stumps(const StumpTable<T>& table, Index first, Index stop, const float* before, float* after) {
    constexpr Index strip = 256;
    const Index classes = table.classes;
    for (; first < stop; first += strip) {
        const Index rows = min(strip, stop - first);
        for (Index c = 0; c < classes; ++c) {
            alignas(64) float sums[strip] = {};
            for (Index stump = c; stump < table.rounds * classes; stump += classes) {
                const T* column = table.columns + table.features[stump] * table.rows + first;
                const T threshold = table.thresholds[stump];
                const float low = table.values[2 * stump], high = table.values[2 * stump + 1];
                for (Index i = 0; i < rows; ++i) sums[i] += column[i] > threshold ? high : low;
            }
            const Index start = first * classes + c;
            for (Index i = 0; i < rows; ++i)
                after[start + i * classes] = before[start + i * classes] + sums[i];
        }
    }
}

}  // namespace

const StumpLoops stump_loops = {sum_by_bin, add_stumps<uint8_t>, add_stumps<float>};

}  // namespace facemil::FACEMIL_TARGET
