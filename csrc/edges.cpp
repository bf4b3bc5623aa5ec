#include "edges.h"

#include <algorithm>
#include <vector>

#include "buffer.h"
#include "simd/edges.h"

namespace facemil {
namespace {

constexpr Index pixels_per_task = 1 << 22;  // fewer do not pay for a thread

struct Change {
    EdgeCount leaving, entering;
};

double share(EdgeCount count) { return count.edges ? double(count.unmatched) / double(count.edges) : 0; }

// Counts within rows `top` to `bottom`, looking `radius` rows beyond them.
Change count_band(const EdgeLoops& loops, Matrix<const uint8_t> previous, Matrix<const uint8_t> current,
                  Index top, Index bottom, Index radius) {
    const Index first = std::max<Index>(top - radius, 0);
    const Index rows = std::min(bottom + radius, current.rows) - first;
    const Index strips = ceil_div(current.columns, 64), words = strips * rows;
    const Buffer<uint64_t> memory(4 * words);
    uint64_t *before = &memory[0], *after = &memory[words], *dilated = &memory[2 * words];
    const auto pack = [&](Matrix<const uint8_t> map, uint64_t* packed) {
        loops.pack({map.row(first), rows, map.columns, map.row_stride, map.column_stride}, packed);
    };
    const auto compare = [&](const uint64_t* edges, const uint64_t* others) {
        std::copy_n(others, words, dilated);
        loops.dilate(dilated, dilated + words, strips, rows, radius);
        EdgeCount count{};
        for (Index start = top - first; start < words; start += rows)
            loops.count(edges + start, dilated + start, bottom - top, count);
        return count;
    };
    pack(previous, before);
    pack(current, after);
    return {compare(before, after), compare(after, before)};
}

}  // namespace

double edge_change_ratio(Matrix<const uint8_t> previous, Matrix<const uint8_t> current, Index radius,
                         Workers& workers) {
    if (current.rows == 0 || current.columns == 0) return 0;
    const EdgeLoops& loops = edge_loops();
    radius = std::min(radius, std::max(current.rows, current.columns));
    const Index height = std::max(ceil_div(pixels_per_task, current.columns), 4 * radius);
    std::vector<Change> bands(ceil_div(current.rows, height));
    workers.run(bands.size(), [&](Index band, Index) {
        const Index top = band * height;
        bands[band] = count_band(loops, previous, current, top, std::min(top + height, current.rows), radius);
    });
    Change total{};
    for (const Change& band : bands) {
        total.leaving.edges += band.leaving.edges;
        total.leaving.unmatched += band.leaving.unmatched;
        total.entering.edges += band.entering.edges;
        total.entering.unmatched += band.entering.unmatched;
    }
    return std::max(share(total.leaving), share(total.entering));
}

}  // namespace facemil
