// The cost of a search is one addition to a histogram for each row and feature. A histogram's cell has a
// lane for each class, so one addition serves them all. A coarse scan keeps 4 bits of each bin number and
// fills the joint histogram of two or three features, so one addition serves those too.
#include "simd/stumps.h"

#include "simd/vector.h"

namespace facemil::FACEMIL_TARGET {
namespace {

template <int classes_per_cell>
struct CellOf {
    using type = Vector<float, classes_per_cell>;
};
template <>
struct CellOf<1> {
    using type = float;
};

template <int width, int joined>
struct Scanner {
    using Cell = typename CellOf<width>::type;
    static constexpr int bits = joined == 1 ? 8 : 4, levels = 1 << bits, cells = 1 << bits * joined;
    // The histograms of one pass share the first-level cache, and a block's gradients the second.
    static constexpr int tables = cells * sizeof(Cell) > 8192 ? 2 : 4;
    static constexpr Index block = width == 1 ? 32768 : 8192, strip = 512;
    static constexpr Index per_pass = tables * joined;

    static Scan scan() {
        return {rate, per_pass, (block + tables * cells + per_pass * levels) * width, levels * width};
    }

    // Copies the gradients of `width` classes into cells. Spare lanes take whatever follows.
    static const Cell* pack(const float* from, const float* end, Index rows, Index classes, Cell* to) {
        if constexpr (width == 1) return from;
        for (Index i = 0; i < rows; ++i, from += classes) {
            if (end - from >= width) {
                __builtin_memcpy(to + i, from, sizeof(Cell));
            } else {
                to[i] = Cell{};
                __builtin_memcpy(to + i, from, (end - from) * sizeof *from);
            }
        }
        return to;
    }

    // Each row's cell, counted in floats, which an address can scale for free.
    FACEMIL_INLINE static void locate(const uint8_t* const* columns, Index first, Index rows,
                                      uint16_t* __restrict places) {
        for (Index i = 0; i < rows; ++i) {
            uint16_t cell = 0;
            for (int j = 0; j < joined; ++j) cell |= columns[j][first + i] >> (8 - bits) << bits * j;
            places[i] = cell * width;
        }
    }

    static void fill(const uint8_t* const* columns, const Cell* gradients, Index rows, Cell* histograms) {
        alignas(64) uint16_t places[tables][strip];
        float* origin = reinterpret_cast<float*>(histograms);
        for (Index first = 0; first < rows; first += strip, gradients += strip) {
            const Index count = min(strip, rows - first);
            for (int t = 0; t < tables; ++t) locate(columns + t * joined, first, count, places[t]);
            for (int j = 0; j < per_pass; ++j)
                for (Index i = first + strip; i < min(first + 2 * strip, rows); i += 64)
                    __builtin_prefetch(columns[j] + i);
            const auto add = [&](Index i) {
                const Cell gradient = gradients[i];
                for (int t = 0; t < tables; ++t)
                    *reinterpret_cast<Cell*>(origin + t * cells * width + places[t][i]) += gradient;
            };
            // Neighbouring rows are often alike, and an addition to the cell just written has to wait.
            const Index quarter = count / 4;
            for (Index i = 0; i < quarter; ++i)
                for (int part = 0; part < 4; ++part) add(i + part * quarter);
            for (Index i = 4 * quarter; i < count; ++i) add(i);
        }
    }

    // Adds a joint histogram's margins to its features' own histograms, and empties it.
    template <int features = joined>
    static void drain(Cell* __restrict joint, Cell* __restrict margins) {
        if constexpr (features == 1) {
            for (int i = 0; i < levels; ++i) margins[i] += joint[i];
            __builtin_memset(joint, 0, levels * sizeof(Cell));
        } else {
            constexpr int slice = 1 << bits * (features - 1);
            Cell rest[slice] = {};
            for (int level = 0; level < levels; ++level, joint += slice) {
                Cell sums[levels] = {};
                for (int i = 0; i < slice; i += levels)
                    for (int k = 0; k < levels; ++k) sums[k] += joint[i + k];
                for (int half = levels / 2; half; half /= 2)
                    for (int k = 0; k < half; ++k) sums[k] += sums[k + half];
                margins[(features - 1) * levels + level] += sums[0];
                for (int i = 0; i < slice; ++i) rest[i] += joint[i], joint[i] = Cell{};
            }
            drain<features - 1>(rest, margins);
        }
    }

    static Cell merit(const Cell* histogram, const int64_t* at_most, Index rows) {
        Cell total{}, below{}, best{};
        for (int i = 0; i < levels; ++i) total += histogram[i];
        const Cell mean = total / float(rows);
        for (int i = 0; i < levels - 1; ++i) {
            below += histogram[i];
            const Index left = at_most[(i + 1) * (bin_count / levels) - 1];
            if (left <= 0 || left >= rows) continue;
            const Cell excess = below - mean * float(left);
            const float scale = __builtin_sqrtf(float(rows) / (float(left) * float(rows - left)));
            best = max(best, max(excess, -excess) * scale);
        }
        return best;
    }

    static void rate(const Bins& bins, const int64_t* columns, Index count, const float* gradients,
                     Index classes, float* merits, float* scratch) {
        Cell *histograms = reinterpret_cast<Cell*>(scratch), *margins = histograms + tables * cells;
        Cell* packed = margins + round_up(count, per_pass) * levels;
        const float* end = gradients + bins.rows * classes;
        for (Index lowest = 0; lowest < classes; lowest += width) {
            __builtin_memset(histograms, 0, (packed - histograms) * sizeof(Cell));
            for (Index top = 0; top < bins.rows; top += block) {
                const Index rows = min(block, bins.rows - top);
                const Cell* cells_of_rows =
                    pack(gradients + top * classes + lowest, end, rows, classes, packed);
                for (Index first = 0; first < count; first += per_pass) {
                    const uint8_t* codes[per_pass];
                    for (int j = 0; j < per_pass; ++j)  // the last column fills up the last pass
                        codes[j] = bins.codes + columns[min(first + j, count - 1)] * bins.rows + top;
                    fill(codes, cells_of_rows, rows, histograms);
                    for (int t = 0; t < tables; ++t)
                        drain(histograms + t * cells, margins + (first + t * joined) * levels);
                }
            }
            for (Index j = 0; j < count; ++j) {
                const Cell best =
                    merit(margins + j * levels, bins.at_most + columns[j] * bin_count, bins.rows);
                const Index used = min<Index>(width, classes - lowest);
                __builtin_memcpy(merits + j * classes + lowest, &best, used * sizeof *merits);
            }
        }
    }
};

template <int width>
Scan scan_of_width(bool coarse) {
    return coarse ? Scanner < width, width == 1 ? 3 : 2 > ::scan() : Scanner<width, 1>::scan();
}

Scan scan(Index classes, bool coarse) {
    constexpr int widest = lanes<float>;
    if (classes == 1) return scan_of_width<1>(coarse);
    if (classes <= 4) return scan_of_width<4>(coarse);
    if (classes <= 8) return scan_of_width<(widest < 8 ? widest : 8)>(coarse);
    return scan_of_width<widest>(coarse);
}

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

const StumpLoops stump_loops = {scan, sum_by_bin, add_stumps<uint8_t>, add_stumps<float>};

}  // namespace facemil::FACEMIL_TARGET
