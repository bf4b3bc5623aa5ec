#include "stumps.h"

#include <algorithm>
#include <vector>

#include "buffer.h"

namespace facemil {
namespace {

constexpr Index least_task = 1 << 19, largest_task = 1 << 25;  // in rows times columns
constexpr Index most_columns_per_task = 128;

// (classes, columns)
std::vector<float> rate_columns(const Scan& scan, const Bins& bins, const StumpSearch& search,
                                Workers& workers) {
    const Index rows = bins.rows, classes = search.classes, work = rows * search.count;
    const Index groups = ceil_div(classes, scan.group), blocks = ceil_div(rows, scan_block);
    const Index group_bytes = round_up(rows * scan.row_bytes, 64);
    const Buffer<char> packed(groups * group_bytes);
    const Buffer<float> units(groups * blocks * scan.group);
    const Index blocks_per_task = ceil_div(least_task / 4, scan_block * classes);
    workers.run(ceil_div(blocks, blocks_per_task), [&](Index task, Index) {
        for (Index block = task * blocks_per_task; block < std::min((task + 1) * blocks_per_task, blocks);
             ++block) {
            for (Index g = 0, top = block * scan_block; g < groups; ++g) {
                const Matrix<const float> gradients{
                    search.gradients + top * classes + g * scan.group, std::min(scan_block, rows - top),
                    std::min(scan.group, classes - g * scan.group), classes, 1};
                scan.pack(gradients, search.gradients + rows * classes,
                          &packed[g * group_bytes + top * scan.row_bytes],
                          &units[(g * blocks + block) * scan.group]);
            }
        }
    });

    // A column's merits are the same in any task, so the tasks may be cut to suit the threads.
    const Index threads = workers.count(ceil_div(work * groups, least_task));
    const Index needed =
        std::max(ceil_div(work * groups, largest_task), ceil_div(search.count, most_columns_per_task));
    const Index step = round_up(ceil_div(search.count, round_up(needed, threads)), scan.columns_per_pass);
    std::vector<float> merits(classes * search.count);
    workers.run(ceil_div(search.count, step), [&](Index task, Index) {
        const Index first = task * step, count = std::min(step, search.count - first);
        const Buffer<float> sums(count * scan.sums_per_column), found(count * scan.group);
        for (Index g = 0; g < groups; ++g) {
            scan.rate(bins, search.columns + first, count, &packed[g * group_bytes],
                      &units[g * blocks * scan.group], sums.data(), found.data());
            for (Index lane = 0, c = g * scan.group; lane < scan.group && c < classes; ++lane, ++c)
                for (Index j = 0; j < count; ++j)
                    merits[c * search.count + first + j] = found[j * scan.group + lane];
        }
    });
    return merits;
}

// (classes, length): the features that deserve the closer look, the most promising first.
std::vector<int64_t> make_shortlists(const Bins& bins, const StumpSearch& search, Index length,
                                     Workers& workers) {
    const ScanLoops& scans = scan_loops();
    const Scan& coarse = search.classes == 1 ? scans.coarse_for_one_class : scans.coarse;
    std::vector<float> merits =
        length < search.count
            ? rate_columns(search.shortlist > 0 ? coarse : scans.exact, bins, search, workers)
            : std::vector<float>(search.classes * search.count);
    std::vector<int64_t> shortlists;
    for (auto row = merits.begin(); row != merits.end(); row += search.count) {
        for (Index place = 0; place < length; ++place) {
            const auto best = std::max_element(row, row + search.count);
            shortlists.push_back(search.columns[best - row]);
            *best = -1;
        }
    }
    return shortlists;
}

// (classes, length, bin_count, 2). Floats hold the sums of a block of rows, and doubles those of all.
std::vector<double> sum_by_bin(const Shortlists& lists, Workers& workers) {
    const auto add_rows = stump_loops().sum_by_bin;
    const Index blocks = ceil_div(lists.rows, 1 << 14);
    const Index size = lists.classes * lists.length * bin_count * 2;
    const Buffer<float> partial(blocks * size);
    workers.run(blocks, [&](Index task, Index) {
        std::fill_n(&partial[task * size], size, 0.f);
        add_rows(lists, task * lists.rows / blocks, (task + 1) * lists.rows / blocks, &partial[task * size]);
    });
    std::vector<double> sums(&partial[0], &partial[size]);
    for (Index task = 1; task < blocks; ++task)
        for (Index i = 0; i < size; ++i) sums[i] += partial[task * size + i];
    return sums;
}

struct Cut {
    Index bin = bin_count - 1;
    double gain = -1;
};

Cut best_cut(const double* sums, const Bins& bins, Index feature) {
    const int64_t* at_most = bins.at_most + feature * bin_count;
    const Index rows = bins.rows;
    double total = 0, below = 0;
    for (Index bin = 0; bin < bin_count; ++bin) total += sums[2 * bin];
    const double mean = total / rows;
    Cut best;
    for (Index bin = 0; bin < bin_count - 1; ++bin) {
        below += sums[2 * bin];
        const double left = at_most[bin], excess = below - mean * left;
        if (left <= 0 || left >= rows) continue;
        const double gain =
            excess * excess *
            (1 / (left + bins.l2_regularization) + 1 / (rows - left + bins.l2_regularization));
        if (gain > best.gain) best = {bin, gain};
    }
    return best;
}

template <class T, class Loop>
void add_in_blocks(Loop loop, const StumpTable<T>& table, const float* before, float* after,
                   Workers& workers) {
    const Index block = round_up(ceil_div(1 << 16, table.classes * (1 + table.rounds / 16)), 256);
    workers.run(ceil_div(table.rows, block), [&](Index task, Index) {
        loop(table, task * block, std::min((task + 1) * block, table.rows), before, after);
    });
}

}  // namespace

void best_stumps(const Bins& bins, const StumpSearch& search, const FoundStumps& found, Workers& workers) {
    const Index length = std::clamp<Index>(search.shortlist, 1, search.count);
    const std::vector<int64_t> shortlists = make_shortlists(bins, search, length, workers);
    const std::vector<double> sums = sum_by_bin(
        {bins.codes, search.gradients, shortlists.data(), bins.rows, search.classes, length}, workers);
    for (Index c = 0; c < search.classes; ++c) {
        Index winner = c * length;
        Cut best;
        for (Index e = winner; e < (c + 1) * length; ++e) {
            const Cut cut = best_cut(&sums[e * bin_count * 2], bins, shortlists[e]);
            if (cut.gain > best.gain) best = cut, winner = e;
        }
        found.features[c] = shortlists[winner];
        found.cuts[c] = best.bin;
        found.gains[c] = std::max(best.gain, 0.);
        const double* pairs = &sums[winner * bin_count * 2];
        for (int side = 0; side < 2; ++side) {
            double signed_sum = 0, size_sum = 0;
            for (Index bin = side ? best.bin + 1 : 0; bin < (side ? bin_count : best.bin + 1); ++bin)
                signed_sum += pairs[2 * bin], size_sum += pairs[2 * bin + 1];
            found.sums[4 * c + side] = signed_sum;
            found.sums[4 * c + 2 + side] = size_sum;
        }
    }
}

void add_stumps(const StumpTable<uint8_t>& table, const float* before, float* after, Workers& workers) {
    add_in_blocks(stump_loops().add_binned, table, before, after, workers);
}

void add_stumps(const StumpTable<float>& table, const float* before, float* after, Workers& workers) {
    add_in_blocks(stump_loops().add_raw, table, before, after, workers);
}

}  // namespace facemil
