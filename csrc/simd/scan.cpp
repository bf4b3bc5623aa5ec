// A search costs one addition to a histogram for each row and feature, and a core makes about one a cycle.
// A cell has a lane for each class, so that one addition serves them all. The coarse scan keeps four bits of
// each bin number and fills the joint histogram of two features, so that it serves both of those too.
#include "simd/scan.h"

#include "simd/vector.h"

namespace facemil::FACEMIL_TARGET {
namespace {

// Adding a wider vector to memory takes more than twice as long.
constexpr int cell_bytes = vector_bytes < 32 ? vector_bytes : 32;
constexpr int coarse_levels = 16;

// From 0 to 1, and evenly spread over any run of rows. Added before rounding down, it leaves no bias.
FACEMIL_INLINE float dither(Index row) { return float(int32_t(uint32_t(row) * 2654435769u >> 24)) / 256; }

// Spare lanes take whatever follows in memory, up to `end`.
template <class Sum>
FACEMIL_INLINE void read_row(const float* row, const float* end, Sum& into) {
    if (end - row >= Index(sizeof into / sizeof *row)) {
        __builtin_memcpy(&into, row, sizeof into);
    } else {
        Sum part{};
        __builtin_memcpy(&part, row, (end - row) * sizeof *row);
        into = part;
    }
}

// `sums` are those of the gradients in each of `levels` equal ranges of bins.
template <int levels, class Sum>
void find_merit(const Sum* sums, const Bins& bins, Index feature, float* merits) {
    const int64_t* at_most = bins.at_most + feature * bin_count;
    const Index rows = bins.rows;
    Sum total{}, below{}, best{};
    for (int i = 0; i < levels; ++i) total += sums[i];
    const Sum mean = total / float(rows);
    for (int i = 0; i < levels - 1; ++i) {
        below += sums[i];
        const Index left = at_most[(i + 1) * (bin_count / levels) - 1];
        if (left <= 0 || left >= rows) continue;
        const float scale =
            square_root(1 / (left + bins.l2_regularization) + 1 / (rows - left + bins.l2_regularization));
        const Sum merit = (below - mean * float(left)) * scale;
        best = max(best, max(merit, -merit));
    }
    __builtin_memcpy(merits, &best, sizeof best);
}

// Histograms of 256 cells of T, each of `joined` features.
template <class T, int joined>
struct Histograms {
    static constexpr int group = cell_bytes / sizeof(T), bits = 8 / joined, levels = 1 << bits;
    static constexpr int tables = 4, per_pass = tables * joined;  // they share the first-level cache
    static constexpr int parts = group > lanes<float> ? 2 : 1, part = group / parts;
    using Cell = Vector<T, group>;
    using Sum = Vector<float, part>;

    static void pack(Matrix<const float> gradients, const float* end, void* packed, float* units) {
        for (int first = 0; first < group; first += part) {
            T* cells = static_cast<T*>(packed) + first;
            if (first < gradients.columns) {
                pack_part({gradients.data + first, gradients.rows, part, gradients.row_stride, 1}, end, cells,
                          units + first);
            } else {
                for (Index i = 0; i < gradients.rows; ++i) store(cells + i * group, Vector<T, part>{});
                store(units + first, Sum{});
            }
        }
    }

    static void pack_part(Matrix<const float> gradients, const float* end, T* cells, float* units) {
        Sum row, rising{}, falling{};
        if constexpr (joined == 1) {
            for (Index i = 0; i < gradients.rows; ++i) {
                read_row(gradients.row(i), end, row);
                store(cells + i * group, row);
            }
            store(units, Sum{} + 1);
        } else {
            for (Index i = 0; i < gradients.rows; ++i) {
                read_row(gradients.row(i), end, row);
                rising += max(row, Sum{}), falling -= min(row, Sum{});
            }
            // With this unit no sum of the block's rows leaves 16 bits, however each is rounded.
            const Sum unit = (max(rising, falling) + 1e-30f) / float(32700 - gradients.rows),
                      scale = 1 / unit;
            for (Index i = 0; i < gradients.rows; ++i) {
                read_row(gradients.row(i), end, row);
                const auto raised =
                    __builtin_convertvector(row * scale + (32768 + dither(i)), Vector<int32_t, part>);
                store(cells + i * group, __builtin_convertvector(raised - 32768, Vector<T, part>));
            }
            store(units, unit);
        }
    }

    // Each row's cell, counted in 8 bytes, by which an address can scale for free.
    FACEMIL_INLINE static void locate(const uint8_t* const* codes, Index first, Index rows,
                                      uint16_t* __restrict places) {
        for (Index i = 0; i < rows; ++i) {
            uint8_t cell = codes[0][first + i];
            if (joined == 2) cell = (cell & 0xf0) | codes[1][first + i] >> 4;
            places[i] = cell * (cell_bytes / 8);
        }
    }

    static void fill(const uint8_t* const* codes, const Cell* gradients, Index rows,
                     Cell (*histograms)[256]) {
        constexpr Index strip = 512, runs = 4, run = strip / runs;
        alignas(64) uint16_t places[tables][strip];
        for (Index first = 0; first < rows; first += strip, gradients += strip) {
            const Index count = min(strip, rows - first);
            for (int t = 0; t < tables; ++t) locate(codes + t * joined, first, count, places[t]);
            const auto add = [&](Index i) {
                const Cell gradient = gradients[i];
                FACEMIL_UNROLL
                for (int t = 0; t < tables; ++t)
                    *reinterpret_cast<Cell*>(reinterpret_cast<char*>(histograms[t]) +
                                             8 * Index{places[t][i]}) += gradient;
            };
            if (count < strip) {
                for (Index i = 0; i < count; ++i) add(i);
                return;
            }
            // Neighbouring rows are often alike, and an addition to the cell just written has to wait.
            for (Index i = 0; i < run; ++i) {
                __builtin_prefetch(codes[i % per_pass] + first + strip + i / per_pass * 64 % strip);
                FACEMIL_UNROLL
                for (Index j = 0; j < runs; ++j) add(i + j * run);
            }
        }
    }

    FACEMIL_INLINE static void add_to(Sum* sums, const Cell& cell, const Sum* units) {
        for (int p = 0; p < parts; ++p) {
            Vector<T, part> values;
            __builtin_memcpy(&values, reinterpret_cast<const T*>(&cell) + p * part, sizeof values);
            if constexpr (joined == 1)
                sums[p * levels] += values;
            else
                sums[p * levels] +=
                    units[p] *
                    __builtin_convertvector(__builtin_convertvector(values, Vector<int32_t, part>), Sum);
        }
    }

    // Adds a histogram to the sums of its first `features` features, and empties it.
    static void drain(Cell* histogram, const Sum* units, Index features, Sum* sums) {
        if constexpr (joined == 1) {
            for (int i = 0; features > 0 && i < levels; ++i) add_to(sums + i, histogram[i], units);
        } else {
            for (Index feature = 0; feature < features; ++feature, sums += parts * levels) {
                const int along = feature ? levels : 1, across = feature ? 1 : levels;
                for (int level = 0; level < levels; ++level) {
                    Cell margin{};
                    for (int i = 0; i < levels; ++i) margin += histogram[level * across + i * along];
                    add_to(sums + level, margin, units);
                }
            }
        }
        __builtin_memset(histogram, 0, 256 * sizeof(Cell));
    }

    static void rate(const Bins& bins, const int64_t* columns, Index count, const void* packed,
                     const float* units, float* room, float* merits) {
        Cell histograms[tables][256] = {};
        Sum* sums = reinterpret_cast<Sum*>(room);  // (count, parts, levels)
        __builtin_memset(sums, 0, count * parts * levels * sizeof(Sum));
        for (Index top = 0; top < bins.rows; top += scan_block, units += group) {
            for (Index first = 0; first < count; first += per_pass) {
                const uint8_t* codes[per_pass];
                for (int j = 0; j < per_pass; ++j)  // the last column fills up the last pass
                    codes[j] = bins.codes + columns[min(first + j, count - 1)] * bins.rows + top;
                fill(codes, static_cast<const Cell*>(packed) + top, min(scan_block, bins.rows - top),
                     histograms);
                for (Index t = 0, column = first; t < tables; ++t, column += joined)
                    drain(histograms[t], reinterpret_cast<const Sum*>(units),
                          min<Index>(joined, count - column), sums + column * parts * levels);
            }
        }
        for (Index j = 0; j < count * parts; ++j)
            find_merit<levels>(sums + j * levels, bins, columns[j / parts], merits + j * part);
    }

    static constexpr Scan scan = {group, cell_bytes, per_pass, pack, rate, group * levels};
};

#ifdef __AVX512VNNI__
// One class would fill one lane. Here a lane is a row instead, and no histogram is needed: the gradients'
// dot products with ramps that stop at each level have, as second differences, their sums at each level.
struct OneClass {
    static void pack(Matrix<const float> gradients, const float*, void* packed, float* unit) {
        const float* values = gradients.data;
        Vector<float> largest = broadcast(1e-30f);
        for (Index i = 0; i < gradients.rows; i += 16) {
            const Vector<float> some =
                _mm512_maskz_loadu_ps(_bzhi_u32(~0u, min<Index>(gradients.rows - i, 16)), values + i);
            largest = max(largest, max(some, -some));
        }
        for (int lane = 1; lane < 16; ++lane) largest[0] = max(largest[0], largest[lane]);
        *unit = largest[0] / 126;
        const float scale = 1 / *unit;
        int8_t* __restrict bytes = static_cast<int8_t*>(packed);
        for (int32_t i = 0, rows = gradients.rows; i < rows; ++i)
            bytes[i] = int32_t(values[i] * scale + (128 + dither(i))) - 128;
    }

    static void add_block(const uint8_t* codes, const int8_t* gradients, Index rows, float unit,
                          float* sums) {
        Vector<int32_t> products[coarse_levels] = {};  // products[k] is with min(level, k) + 1
        for (Index i = 0; i < rows; i += 64) {
            const __mmask64 present = _bzhi_u64(~uint64_t{0}, min<Index>(rows - i, 64));
            const __m512i gradient = _mm512_maskz_loadu_epi8(present, gradients + i);
            const auto height = (Vector<uint8_t>(_mm512_maskz_loadu_epi8(present, codes + i)) >> 4) + 1;
            __builtin_prefetch(codes + i + 2048);
            FACEMIL_UNROLL
            for (int k = 0; k < coarse_levels; ++k) {
                const __m512i ramp = _mm512_min_epu8(__m512i(height), _mm512_set1_epi8(k + 1));
                // GCC 12 surrounds the intrinsic with copies.
                asm("vpdpbusd %2, %1, %0" : "+v"(products[k]) : "v"(ramp), "v"(gradient));
            }
        }
        int32_t totals[coarse_levels + 2] = {};
        FACEMIL_UNROLL
        for (int k = 0; k < coarse_levels; ++k) totals[k + 1] = add_lanes(products[k]);
        totals[coarse_levels + 1] = totals[coarse_levels];
        for (int k = 0; k < coarse_levels; ++k)
            sums[k] += unit * (2 * totals[k + 1] - totals[k] - totals[k + 2]);
    }

    static void rate(const Bins& bins, const int64_t* columns, Index count, const void* packed,
                     const float* units, float*, float* merits) {
        for (Index j = 0; j < count; ++j) {
            float sums[coarse_levels] = {};
            for (Index top = 0; top < bins.rows; top += scan_block)
                add_block(bins.codes + columns[j] * bins.rows + top, static_cast<const int8_t*>(packed) + top,
                          min(scan_block, bins.rows - top), units[top / scan_block], sums);
            find_merit<coarse_levels>(sums, bins, columns[j], merits + j);
        }
    }

    static constexpr Scan scan = {1, 1, 1, pack, rate, 0};
};
#else
using OneClass = Histograms<int16_t, 2>;
#endif

}  // namespace

const ScanLoops scan_loops = {Histograms<float, 1>::scan, Histograms<int16_t, 2>::scan, OneClass::scan};

}  // namespace facemil::FACEMIL_TARGET
