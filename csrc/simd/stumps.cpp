#include "simd/stumps.h"

#include "simd/vector.h"

namespace facemil::FACEMIL_TARGET {
namespace {

// Rows that stay in the first-level cache while each class takes its turn. So many columns are read side by
// side that the processor does not foresee them, and the loops ask for the next strip themselves.
constexpr Index strip = 256;

template <class T>
FACEMIL_INLINE void prefetch_strip(const T* start) {
    FACEMIL_UNROLL
    for (Index i = 0; i < strip; i += 64 / sizeof(T)) __builtin_prefetch(start + i);
}

void sum_by_bin(const Shortlists& lists, Index first, Index stop, float* sums) {
    using Pair = Vector<float, 2>;
    const Index classes = lists.classes;
    for (; first < stop; first += strip) {
        const Index rows = min(strip, stop - first);
        for (Index c = 0; c < classes; ++c) {
            const float* gradients = lists.gradients + first * classes + c;
            prefetch_strip(lists.gradients + (first + strip) * classes + c * strip);
            // Two features a pass share the work of reading a gradient.
            for (Index entry = c * lists.length, end = entry + lists.length; entry < end; entry += 2) {
                const bool alone = entry + 1 == end;
                const uint8_t* codes = lists.codes + lists.features[entry] * lists.rows + first;
                const uint8_t* others = lists.codes + lists.features[entry + !alone] * lists.rows + first;
                prefetch_strip(codes + strip);
                prefetch_strip(others + strip);
                Pair* pairs = reinterpret_cast<Pair*>(sums) + entry * bin_count;
                for (Index i = 0; i < rows; ++i) {
                    const Pair pair{gradients[i * classes], __builtin_fabsf(gradients[i * classes])};
                    pairs[codes[i]] += pair;
                    if (!alone) pairs[bin_count + others[i]] += pair;
                }
            }
        }
    }
}

template <class T>
void add_stumps(const StumpTable<T>& table, Index first, Index stop, const float* before, float* after) {
    const Index classes = table.classes;
    for (; first < stop; first += strip) {
        const Index rows = min(strip, stop - first);
        for (Index c = 0; c < classes; ++c) {
            prefetch_strip(before + (first + strip) * classes + c * strip);
            prefetch_strip(after + (first + strip) * classes + c * strip);
            alignas(64) float sums[strip];
            for (Index stump = c; stump < table.rounds * classes; stump += classes) {
                const T* column = table.columns + table.features[stump] * table.rows + first;
                const T threshold = table.thresholds[stump];
                const float low = table.values[2 * stump], high = table.values[2 * stump + 1];
                if (table.rounds == 1) prefetch_strip(column + strip);
                for (Index i = 0; i < rows; ++i)
                    sums[i] = (stump == c ? 0 : sums[i]) + (column[i] > threshold ? high : low);
            }
            const Index start = first * classes + c;
#pragma GCC unroll 4
            for (Index i = 0; i < rows; ++i)
                after[start + i * classes] = before[start + i * classes] + sums[i];
        }
    }
}

}  // namespace

const StumpLoops stump_loops = {sum_by_bin, add_stumps<uint8_t>, add_stumps<float>};

}  // namespace facemil::FACEMIL_TARGET
