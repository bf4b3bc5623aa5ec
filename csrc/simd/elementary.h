// Exponentials and logarithms of float vectors, good to a few units in the last place.
// The series are grouped in pairs of terms, which do not wait for one another.
#pragma once

#include "simd/vector.h"

namespace facemil::FACEMIL_TARGET {
namespace {

using Floats = Vector<float>;
using Integers = Vector<int32_t>;

// min(|x|, limit). The bits of positive floats sort as the floats do, and integers compare sooner.
FACEMIL_INLINE Floats size_up_to(Floats x, float limit) {
    return Floats(min(Integers(x) & 0x7fffffff, Integers(broadcast(limit))));
}

struct Decay {
    Floats left, gone;  // exp(-x) and 1 - exp(-x), each to full relative precision
};

// For x from 0 to 80.
FACEMIL_INLINE Decay decay(Floats x) {
    constexpr float rounder = 0x1.8p23f + 127;  // a sum with this holds an exponent in its lowest bits
    const Floats rounded = rounder - x * 1.44269504f, exponent = rounded - rounder;
    const Floats r = (exponent * -0.693359375f - x) + exponent * 2.12194440e-4f;
    const Floats square = r * r;
    const Floats series =
        (0.5f + r * (1.f / 6)) + square * (1.f / 24 + r * (1.f / 120) + square * (1.f / 720));
    const Floats power = Floats(Vector<uint32_t>(rounded) << 23), rest = power * (r + square * series);
    return {power + rest, (1.f - power) - rest};
}

// log((1 + s) / (1 - s)), for |s| up to a third.
FACEMIL_INLINE Floats log_ratio(Floats s) {
    const Floats t = s * s + 1e-12f, square = t * t;  // the floor keeps slow subnormal numbers out
    return s * ((2.f + t * (2.f / 3)) + square * ((2.f / 5 + t * (2.f / 7)) + square * (2.f / 9 + t * 0.2f)));
}

// log(1 + x), for x from 0 to 1.
FACEMIL_INLINE Floats log_one_plus(Floats x) { return log_ratio(x / (2.f + x)); }

// For positive, normal x.
FACEMIL_INLINE Floats logarithm(Floats x) {
    constexpr int32_t root_of_half = 0x3f3504f3;
    const Integers exponent = (Integers(x) - root_of_half) >> 23;
    const Floats mantissa = Floats(Integers(x) - exponent * (1 << 23));
    const Floats whole = __builtin_convertvector(exponent, Floats);
    return whole * 0.693147181f + log_ratio((mantissa - 1.f) / (mantissa + 1.f));
}

}  // namespace
}  // namespace facemil::FACEMIL_TARGET
