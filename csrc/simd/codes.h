// Faces rounded to small integers, with a bound on what the rounding moved them by.
//
// A face is its piece's centre plus a residual, and each is rounded on a scale of its own. The error then
// shrinks with the spread within the track, which is what a screen has to tell apart.
#pragma once

#include "simd/distances.h"
#include "simd/vector.h"

namespace facemil::FACEMIL_TARGET {
namespace {

#ifdef __AVX2__
// The instructions take one side unsigned, so columns are packed with 128 added to each digit.
using Digit = int8_t;
constexpr int32_t digit_bias = 128, word_bias = int32_t(0x80808080);
#else
using Digit = int16_t;
constexpr int32_t digit_bias = 0, word_bias = 0;
#endif
constexpr Index digits = 4 / sizeof(Digit);

#if defined(__AVX2__) && !defined(__AVX512VNNI__)
// Without VNNI, each half of a word has a sum of its own, in 16 bits. Such a sum may wrap on the way, but is
// right at the end of a lap if the true one fits. It does, by Cauchy-Schwarz, since the digits that it takes
// from a code have a norm of at most 181. One instruction adds two products, and would saturate on large
// ones.
constexpr bool half_sums = true;
constexpr int lap = 32;
constexpr float largest_digit = 79;  // 2 x (128 + 79) x 79 < 2^15
#else
constexpr bool half_sums = false;
constexpr int lap = 512;
constexpr float largest_digit = (1 << (8 * sizeof(Digit) - 1)) - 1;
#endif
constexpr float largest_half_norm = 176.9f;  // rounding the 64 digits of half a lap adds up to 4
constexpr float largest_norm = 40000;        // so that no product of two codes overflows
constexpr float unit_roundoff = 0x1p-24;

struct CodeProduct {
    using Word = int32_t;
    using Sum = int32_t;
    using Words = Vector<int32_t>;
    static constexpr int rows = vector_registers == 32 ? 8
                                : half_sums            ? 6
                                                       : 5,
                         vectors = vector_registers == 32 ? 3 : 2;
    static constexpr int words = 1, stretch = 512, lap = FACEMIL_TARGET::lap;
    static int32_t start(const int32_t* code, Index length, Index first) {
        return code[length + field_count + size_t(first) / lap];
    }

    FACEMIL_INLINE static Words finish(Words sum) {
#if defined(__AVX2__) && !defined(__AVX512VNNI__)
        return Words(_mm256_madd_epi16(__m256i(sum), _mm256_set1_epi16(1)));
#else
        return sum;
#endif
    }

    FACEMIL_INLINE static Words fold(Words sum, Words row, Words column) {
#if defined(__AVX512VNNI__)
        // GCC 12 surrounds the intrinsic with copies.
        asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(column), "v"(row));
        return sum;
#elif defined(__AVX2__)
        // With intrinsics, GCC 12 runs out of registers.
        Words pairs;
        asm("vpmaddubsw %3, %2, %1\n\tvpaddw %1, %0, %0" : "+x"(sum), "=&x"(pairs) : "x"(column), "x"(row));
        return sum;
#elif defined(__x86_64__)
        return sum + Words(_mm_madd_epi16(__m128i(row), __m128i(column)));
#else
        const auto low = [](Words words) { return Words(Vector<uint32_t>(words) << 16) >> 16; };
        return sum + low(row) * low(column) + (row >> 16) * (column >> 16);
#endif
    }
};

template <class T>
FACEMIL_INLINE T squared_distance(const T* a, const T* b, Index dimensions) {
    Vector<T> sums[4] = {};
    Index k = 0;
    const auto add = [&](Vector<T>& sum) {
        const Vector<T> difference = load(a + k) - load(b + k);
        sum += difference * difference;
        k += lanes<T>;
    };
    while (k + 4 * lanes<T> <= dimensions) add(sums[0]), add(sums[1]), add(sums[2]), add(sums[3]);
    while (k + lanes<T> <= dimensions) add(sums[0]);
    T sum = add_lanes((sums[0] + sums[1]) + (sums[2] + sums[3]));
    for (; k < dimensions; ++k) sum += (a[k] - b[k]) * (a[k] - b[k]);
    return sum;
}

// Digits are written into words.
typedef Digit __attribute__((may_alias)) StoredDigit;

struct Size {
    float largest, norm;  // the norm is rounded up
};

inline Size measure(const float* values, Index count) {
    Vector<float> largest{}, squares{};
    Index i = 0;
    for (; i + lanes<float> <= count; i += lanes<float>) {
        const Vector<float> some = load(values + i);
        largest = max(largest, max(some, -some));
        squares += some * some;
    }
    float most = 0, sum = add_lanes(squares);
    for (int lane = 0; lane < lanes<float>; ++lane) most = max(most, largest[lane]);
    for (; i < count; ++i) most = max(most, __builtin_fabsf(values[i])), sum += values[i] * values[i];
    return {most, square_root(sum) * (1 + float(count + 8) * unit_roundoff)};
}

// The largest norm of the values that one sum of 16 bits takes in a lap.
inline float measure_halves(const float* values, Index count) {
    float most = 0;
    for (Index first = 0; first < count; first += lap * digits) {
        float squares[4] = {};
        for (Index i = first; i < min(first + lap * digits, count); i += 4)
            for (int k = 0; k < 4; ++k) squares[k] += values[i + k] * values[i + k];
        most = max(most, max(squares[0] + squares[1], squares[2] + squares[3]));
    }
    return square_root(most);
}

// Rounds `values` to `code`, leaves in them what the rounding missed, and returns the scale.
inline float round_off(float* __restrict values, Index count, StoredDigit* __restrict code) {
    const Size size = measure(values, count);
    float scale = max(max(size.largest / largest_digit, size.norm / largest_norm), 1e-18f);
    if constexpr (half_sums) scale = max(scale, measure_halves(values, count) / largest_half_norm);
    const float inverse = 1 / scale;
    for (Index i = 0; i < count; ++i) {
        const int32_t digit = int32_t(values[i] * inverse + __builtin_copysignf(0.5f, values[i]));
        code[i] = Digit(digit);
        values[i] -= scale * float(digit);
    }
    return scale;
}

// Exact sums over a code, and its product with its centre's.
struct Sums {
    int32_t squares, with_centre;
};

inline Sums add_up(const StoredDigit* code, const StoredDigit* centre, Index count) {
    int32_t squares = 0, with_centre = 0;
    for (Index i = 0; i < count; ++i) squares += code[i] * code[i], with_centre += code[i] * centre[i];
    return {squares, with_centre};
}

// Each lap of a product starts from minus what the bias of the columns will add to it.
inline void write_starts(int32_t* row, Index words) {
    const auto code = reinterpret_cast<const StoredDigit*>(row);
    for (Index first = 0; first < words; first += lap) {
        int32_t low = 0, high = 0;  // the sums of the digits in each half of the words
        for (Index i = first * digits; digit_bias && i < min(first + lap, words) * digits; i += digits)
            low += code[i] + code[i + 1], high += code[i + 2] + code[i + 3];
        const uint32_t halves = uint16_t(-digit_bias * low) | uint32_t(-digit_bias * high) << 16;
        row[words + field_count + first / lap] = half_sums ? int32_t(halves) : -digit_bias * (low + high);
    }
}

inline void write_fields(int32_t* row, Index words, float scale, float norm, float error, float drift) {
    write_starts(row, words);
    int32_t* fields = row + words;
    store(fields + field_scale, scale);
    store(fields + field_norm, norm);
    store(fields + field_error, error);
    store(fields + field_drift, drift);
}

FACEMIL_INLINE float read_field(const int32_t* field) {
    float value;
    __builtin_memcpy(&value, field, sizeof value);
    return value;
}

template <class T>
void encode(Block<T> block, Piece piece, const T* __restrict origin, float* scratch) {
    const Index dimensions = block.features.columns, words = block.codes.columns, padded = words * digits;
    float* __restrict centre = scratch, * __restrict residual = scratch + padded;
    for (Index k = 0; k < padded; ++k) centre[k] = residual[k] = 0;
    for (Index i = 0; i < piece.size; ++i) {
        const T* face = block.features.row(piece.first + i);
        for (Index k = 0; k < dimensions; ++k) centre[k] += float(face[k] - origin[k]);
    }
    for (Index k = 0; k < dimensions; ++k) centre[k] /= float(piece.size);
    const auto centre_code = reinterpret_cast<StoredDigit*>(block.codes.row(piece.code));
    const double centre_scale = round_off(centre, padded, centre_code);
    const Sums centre_sums = add_up(centre_code, centre_code, padded);
    const double centre_square = centre_scale * centre_scale * centre_sums.squares;
    for (Index k = 0; k < dimensions; ++k) centre[k] = float(centre_scale) * centre_code[k];

    float most_reach = 0, most_error = 0, most_drift = 0;
    for (Index i = 0; i < piece.size; ++i) {
        const T* face = block.features.row(piece.first + i);
        int32_t* row = block.codes.row(piece.code + 1 + i);
        const auto code = reinterpret_cast<StoredDigit*>(row);
        for (Index k = 0; k < dimensions; ++k) residual[k] = float(face[k] - origin[k]) - centre[k];
        const double scale = round_off(residual, padded, code);
        const Sums sums = add_up(code, centre_code, padded);
        const double square = scale * scale * sums.squares;
        const float reach = float(square_root(centre_square) + square_root(square));
        const float missed = measure(residual, padded).norm;
        const float error =
            missed + 8 * unit_roundoff * (reach + missed);  // the floats above were rounded too
        const double norm = centre_square + 2 * centre_scale * scale * sums.with_centre + square;
        const T moved = square_root(squared_distance(face, block.features.row(piece.first), dimensions));
        const float drift = moved > 0 ? max(float(moved), 1e-37f) : 0;  // a double's must not underflow
        write_fields(row, words, float(scale), float(norm), error, drift);
        most_drift = max(most_drift, drift);
        most_reach = max(most_reach, reach);
        most_error = max(most_error, error);
    }
    write_fields(block.codes.row(piece.code), words, float(centre_scale), most_reach, most_error, most_drift);
}

}  // namespace
}  // namespace facemil::FACEMIL_TARGET
