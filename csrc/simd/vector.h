// Vectors as wide as the instruction set for which the including file is being compiled.
//
// Each .cpp file here is compiled once for each set, with FACEMIL_TARGET as its name. Such a file keeps
// everything in an unnamed namespace but its table of loops, and uses no template or inline function of
// the standard library: the linker keeps one copy of those, and might give AVX-512 code to an older CPU.
#pragma once

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#include "matrix.h"

#define FACEMIL_INLINE [[gnu::always_inline]] inline
// An array of vectors stays in registers only if every loop over it is unrolled.
#define FACEMIL_UNROLL _Pragma("GCC unroll 64")

namespace facemil::FACEMIL_TARGET {
namespace {

#if defined(__AVX512F__)
constexpr int vector_bytes = 64;
#elif defined(__AVX2__)
constexpr int vector_bytes = 32;
#else
constexpr int vector_bytes = 16;
#endif

#if defined(__AVX512F__) || defined(__aarch64__)
constexpr int vector_registers = 32;
#else
constexpr int vector_registers = 16;
#endif

template <class T>
constexpr T infinity = T(__builtin_inff());

template <class T>
constexpr int lanes = vector_bytes / sizeof(T);

template <class T, int count>
struct VectorOf {
    typedef T type __attribute__((vector_size(count * sizeof(T))));
};
template <class T, int count = lanes<T>>
using Vector = typename VectorOf<T, count>::type;

// Neither needs an aligned address.
template <class T>
FACEMIL_INLINE Vector<T> load(const T* from) {
    Vector<T> vector;
    __builtin_memcpy(&vector, from, sizeof vector);
    return vector;
}

template <class T, class V>
FACEMIL_INLINE void store(T* to, V vector) {
    __builtin_memcpy(to, &vector, sizeof vector);
}

// Subtracting zero is exact for every value, so it compiles to nothing. Adding it is not.
template <class T>
FACEMIL_INLINE Vector<T> broadcast(T value) {
    return value - Vector<T>{};
}

// For scalars and vectors alike.
template <class V>
FACEMIL_INLINE V min(V a, V b) {
    return a < b ? a : b;
}

template <class V>
FACEMIL_INLINE V max(V a, V b) {
    return a > b ? a : b;
}

FACEMIL_INLINE float square_root(float value) { return __builtin_sqrtf(value); }
FACEMIL_INLINE double square_root(double value) { return __builtin_sqrt(value); }

template <class V>
FACEMIL_INLINE V square_root(V vector) {
    V roots;
    for (unsigned lane = 0; lane < sizeof vector / sizeof vector[0]; ++lane)
        roots[lane] = square_root(vector[lane]);
    return roots;
}

// The sum of a vector's lanes, by halves.
template <class V>
FACEMIL_INLINE auto add_lanes(V vector) {
    constexpr int count = sizeof vector / sizeof vector[0];
    if constexpr (count == 2) {
        return vector[0] + vector[1];
    } else {
        union {
            V whole;
            Vector<decltype(+vector[0]), count / 2> halves[2];
        } parts{vector};
        return add_lanes(parts.halves[0] + parts.halves[1]);
    }
}

// Bit i says whether lane i is other than zero.
FACEMIL_INLINE uint64_t nonzero_bits(Vector<uint8_t> bytes) {
#if defined(__AVX512F__)
    return _mm512_test_epi8_mask(__m512i(bytes), __m512i(bytes));
#elif defined(__AVX2__)
    return uint32_t(~_mm256_movemask_epi8(__m256i(bytes == 0)));
#elif defined(__x86_64__)
    return uint16_t(~_mm_movemask_epi8(__m128i(bytes == 0)));
#else
    // The product gathers the lowest bit of each byte in the highest byte.
    const auto halves = Vector<uint64_t>((bytes != 0) & 1) * 0x0102040810204080 >> 56;
    return halves[0] | halves[1] << 8;
#endif
}

}  // namespace
}  // namespace facemil::FACEMIL_TARGET
