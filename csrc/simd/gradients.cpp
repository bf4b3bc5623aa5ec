// Exponentials run over a tile's values end to end, so they waste no lane whatever the number of classes.
// Only pooling and spreading know the bags: they give each class a lane, or, if there is one class, each
// member. Their stores run over into the next bag's place, which is written afterwards.
#include "simd/gradients.h"

#include "simd/elementary.h"

namespace facemil::FACEMIL_TARGET {
namespace {

constexpr int width = lanes<float>;
// No instance is surer than e^40 to 1, which keeps every probability and reciprocal a normal float.
constexpr float surest = 40;
constexpr float largest_logit = 1e9f;

FACEMIL_INLINE auto first_lanes(Index count) {
    static constexpr int32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return load(numbers) < int32_t(min<Index>(count, width));
}

// Calls `work(i, read)` for each vector of `count` values. `read(array)` stays within the array's end.
template <class Work>
FACEMIL_INLINE void for_vectors(Index count, Work work) {
    Index i = 0;
    for (; i + width <= count; i += width) work(i, [i](const float* from) { return load(from + i); });
    if (i == count) return;
    work(i, [i, count](const float* from) {
        float part[width] = {};
        __builtin_memcpy(part, from + i, (count - i) * sizeof *from);
        return load(part);
    });
}

struct Sum {
    static constexpr float neutral = 0;
    template <class V>
    FACEMIL_INLINE static V join(V a, V b) {
        return a + b;
    }
};

struct Largest {
    static constexpr float neutral = -largest_logit;
    template <class V>
    FACEMIL_INLINE static V join(V a, V b) {
        return max(a, b);
    }
};

template <class Pool, int count = width>
FACEMIL_INLINE float join_lanes(Vector<float, count> vector) {
    if constexpr (count == 4) {
        vector = Pool::join(vector, Vector<float, 4>{vector[2], vector[3], vector[2], vector[3]});
        return Pool::join(vector, Vector<float, 4>{vector[1], vector[1], vector[3], vector[3]})[0];
    } else {
        Vector<float, count / 2> halves[2];
        __builtin_memcpy(halves, &vector, sizeof vector);
        return join_lanes<Pool, count / 2>(Pool::join(halves[0], halves[1]));
    }
}

// Pools `rows` rows of `classes` values into one row.
template <class Pool>
FACEMIL_INLINE void pool_rows(const float* values, Index rows, Index classes, float* pooled) {
    const Floats neutral = broadcast(Pool::neutral);
    if (classes == 1) {
        Floats total = first_lanes(rows) ? load(values) : neutral;
        Index i = width;
        do {  // once even for a short bag, which costs less than guessing wrongly whether it is short
            total = Pool::join(total, first_lanes(rows - i) ? load(values + i) : neutral);
        } while ((i += width) < rows);
        *pooled = join_lanes<Pool>(total);
        return;
    }
    for (Index c = 0; c < classes; c += width) {
        Floats total = load(values + c);
        for (Index i = 1; i < rows; ++i) total = Pool::join(total, load(values + i * classes + c));
        store(pooled + c, total);
    }
}

// Calls `work(bag_start, member_start, size, classes)` for each bag, in a loop of its own for one class.
template <class Work>
FACEMIL_INLINE void for_bags(const BagTile& tile, Work work) {
    const int64_t *offsets = tile.offsets, origin = offsets[0];
    const Index bags = tile.bags, classes = tile.classes;
    if (classes == 1)
        for (Index b = 0; b < bags; ++b) work(b, offsets[b] - origin, offsets[b + 1] - offsets[b], 1);
    else
        for (Index b = 0; b < bags; ++b)
            work(b * classes, (offsets[b] - origin) * classes, offsets[b + 1] - offsets[b], classes);
}

FACEMIL_INLINE void fill_row(float* row, Index classes, float value) {
    if (classes == 1)
        *row = value;
    else
        for (Index c = 0; c < classes; c += width) store(row + c, broadcast(value));
}

// Gives each member its bag's values.
void spread(const BagTile& tile, const float* of_bags, float* of_members) {
    for_bags(tile, [=](Index bag, Index start, Index size, Index classes) {
        if (classes == 1) {
            const Floats value = broadcast(of_bags[bag]);
            store(of_members + start, value);
            Index i = width;
            do store(of_members + start + i, value);
            while ((i += width) < size);
            return;
        }
        for (float* row = of_members + start; size--; row += classes)
            for (Index c = 0; c < classes; c += width) store(row + c, load(of_bags + bag + c));
    });
}

struct Odds {
    Floats p, q;         // Eq. 7, and 1 - p
    Floats minus_log_q;  // never zero
    Floats minus_log_p;
};

// The smaller of p and q over the larger.
FACEMIL_INLINE Floats odds_ratio(Floats logit) { return decay(size_up_to(logit, surest)).left; }

FACEMIL_INLINE Odds odds(Floats logit, Floats ratio) {
    const Floats zero{};
    const Floats larger = 1.f / (1.f + ratio), smaller = ratio * larger, excess = log_one_plus(ratio);
    return {logit > 0 ? larger : smaller, logit > 0 ? smaller : larger, max(logit, zero) + excess,
            max(-logit, zero) + excess};
}

// One bag's part of the loss, and the factor that turns its members' slopes into their gradients.
struct Verdict {
    Floats loss, factor;
};

// A posterior turns each member's logit and odds ratio into two terms, pools those, and judges the bag by the
// two pools and its size.
struct Mean {  // Eq. 12
    FACEMIL_INLINE static void terms(float* first, float* second) {
        const Odds member = odds(load(first), load(second));
        store(first, member.p);
        store(second, member.q);
    }
    FACEMIL_INLINE static Floats slope(Floats p, Floats q) { return p * q; }
    FACEMIL_INLINE static Verdict judge(Floats p, Floats q, Floats, Floats target) {
        // The logarithm of the larger share comes from the smaller, which has not lost its digits.
        const Floats smaller = min(p, q), excess = log_one_plus(smaller / max(p, q));
        const Floats doubt = logarithm(max(p, q) / smaller) * (p < q ? target : 1.f - target);
        return {excess + doubt, target / p - (1.f - target) / q};
    }
};

template <bool geometric>
struct Product {  // Eqs. 10 and 11
    FACEMIL_INLINE static void terms(float* first, float* second) {
        const Odds member = odds(load(first), load(second));
        store(first, member.minus_log_q);
        store(second, member.p);
    }
    FACEMIL_INLINE static Floats slope(Floats, Floats p) { return p; }
    FACEMIL_INLINE static Verdict judge(Floats sum, Floats, Floats size, Floats target) {
        const Floats share = geometric ? 1.f / size : broadcast(1.f), minus_log_q = sum * share;
        const Decay bag = decay(size_up_to(minus_log_q, surest));
        const Floats against = bag.left / bag.gone;
        const Floats minus_log_p = against < 1 ? log_one_plus(against) : -logarithm(bag.gone);
        return {target * minus_log_p + (1.f - target) * minus_log_q,
                (target * against - (1.f - target)) * share};
    }
};

struct Maximum {  // Eq. 13; the terms are the logit, and whether it ties for the top
    FACEMIL_INLINE static Floats slope(Floats, Floats on_top) { return on_top; }
    FACEMIL_INLINE static Verdict judge(Floats top, Floats ties, Floats, Floats target) {
        const Odds bag = odds(top, odds_ratio(top));
        return {target * bag.minus_log_p + (1.f - target) * bag.minus_log_q,
                (target * bag.q - (1.f - target) * bag.p) / ties};
    }
};

template <class Rule, Posterior posterior>
bool run_tile(const BagTile& tile) {
    const Index values = (tile.offsets[tile.bags] - tile.offsets[0]) * tile.classes;
    const Index pitch = round_up(values + 2 * width, 16);
    float *first = tile.scratch, *second = first + pitch;
    float *first_pool = second + pitch, *second_pool = first_pool + pitch, *sizes = second_pool + pitch;

    const float *scores = tile.scores, *targets = tile.targets, *weights = tile.weights;
    float* gradients = tile.gradients;
    Integers missing{};
    for_vectors(values, [=, &missing](Index i, auto read) {
        const Floats logit = 2.f * read(scores), limit = broadcast(largest_logit);
        // The next tile's scores and the place for these gradients arrive while the exponentials run.
        __builtin_prefetch(scores + values + i, 0, 2);
        __builtin_prefetch(gradients + i, 1, 2);
        missing |= logit != logit;
        store(first + i, posterior == Posterior::mean ? logit : max(min(logit, limit), -limit));
        if (posterior != Posterior::max) store(second + i, odds_ratio(logit));
    });

    if constexpr (posterior == Posterior::max) {
        for_bags(tile, [=](Index bag, Index start, Index size, Index classes) {
            pool_rows<Largest>(first + start, size, classes, first_pool + bag);
        });
        spread(tile, first_pool, second);
        for (Index i = 0; i < values; i += width)
            store(second + i, load(first + i) == load(second + i) ? broadcast(1.f) : Floats{});
    } else {
        // A loop of its own: the processor overlaps more turns of two short loops than of one long one.
        for (Index i = 0; i < values; i += width) Rule::terms(first + i, second + i);
    }
    for_bags(tile, [=](Index bag, Index start, Index size, Index classes) {
        if (posterior != Posterior::max) pool_rows<Sum>(first + start, size, classes, first_pool + bag);
        if (posterior == Posterior::max || posterior == Posterior::mean)
            pool_rows<Sum>(second + start, size, classes, second_pool + bag);
        if (posterior == Posterior::geometric) fill_row(sizes + bag, classes, size);
    });

    // Spare lanes get a harmless bag, since what lay there might be a slow subnormal number.
    const Index bag_values = tile.bags * tile.classes;
    for (float* pool = first_pool; pool <= sizes; pool += pitch) store(pool + bag_values, broadcast(1.f));
    for_vectors(bag_values, [=](Index i, auto read) {
        const Verdict bag =
            Rule::judge(load(first_pool + i), load(second_pool + i), load(sizes + i), read(targets));
        store(first_pool + i, 2.f * read(weights) * bag.factor);
        store(second_pool + i, read(weights) * bag.loss);
    });
    pool_rows<Sum>(second_pool, tile.bags, tile.classes, tile.losses);

    float* factors = sizes;
    spread(tile, first_pool, factors);
    const auto gradient = [=](Index i) {
        return Rule::slope(load(first + i), load(second + i)) * load(factors + i);
    };
    const Index whole = values & -width;
    for (Index i = 0; i < whole; i += width) store(gradients + i, gradient(i));
    store(first, gradient(whole));
    __builtin_memcpy(gradients + whole, first, (values - whole) * sizeof *first);
    return nonzero_bits(Vector<uint8_t>(missing)) == 0;
}

}  // namespace

const GradientLoops gradient_loops = {{
    run_tile<Mean, Posterior::mean>,
    run_tile<Product<true>, Posterior::geometric>,
    run_tile<Product<false>, Posterior::noisy_or>,
    run_tile<Maximum, Posterior::max>,
}};

}  // namespace facemil::FACEMIL_TARGET
