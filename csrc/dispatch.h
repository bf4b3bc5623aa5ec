// The run-time choice among the builds of the loops in simd/.
#pragma once

namespace facemil {

enum class InstructionSet { baseline, avx2, avx512 };

// The widest that this CPU runs. It runs every narrower one too.
InstructionSet widest_instruction_set();
InstructionSet instruction_set();
void use_instruction_set(InstructionSet set);

}  // namespace facemil

#ifdef __x86_64__
#define FACEMIL_CHOOSE(table)                                    \
    (instruction_set() == InstructionSet::avx512 ? avx512::table \
     : instruction_set() == InstructionSet::avx2 ? avx2::table   \
                                                 : baseline::table)
#else
#define FACEMIL_CHOOSE(table) baseline::table
#endif

// Declares a table of loops that a file in simd/ defines, and `table()`, which gives the build in use.
// A kernel calls that once, so that a change of instruction set never reaches a call under way.
// clang-format off
#define FACEMIL_DECLARE_LOOPS(Loops, table)          \
    namespace baseline { extern const Loops table; } \
    namespace avx2 { extern const Loops table; }     \
    namespace avx512 { extern const Loops table; }   \
    inline const Loops& table() { return FACEMIL_CHOOSE(table); }
// clang-format on

// For tables of a template Loops<T>: declares `table_float`, `table_double` and `table<T>()`.
#define FACEMIL_DECLARE_FLOAT_LOOPS(Loops, table)        \
    FACEMIL_DECLARE_LOOPS(Loops<float>, table##_float)   \
    FACEMIL_DECLARE_LOOPS(Loops<double>, table##_double) \
    template <class T>                                   \
    const Loops<T>& table() {                            \
        if constexpr (sizeof(T) == sizeof(float))        \
            return table##_float();                      \
        else                                             \
            return table##_double();                     \
    }
