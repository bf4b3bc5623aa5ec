#include "dispatch.h"

#include <atomic>
#include <stdexcept>

namespace facemil {
namespace {

std::atomic<InstructionSet> in_use{widest_instruction_set()};

}  // namespace

// The features are those that setup.py compiles for.
InstructionSet widest_instruction_set() {
#ifdef __x86_64__
    __builtin_cpu_init();
    const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                      __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2") &&
                      __builtin_cpu_supports("popcnt");
    const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") &&
                        __builtin_cpu_supports("avx512vnni");
    if (avx2) return avx512 ? InstructionSet::avx512 : InstructionSet::avx2;
#endif
    return InstructionSet::baseline;
}

InstructionSet instruction_set() { return in_use; }

void use_instruction_set(InstructionSet set) {
    if (set < InstructionSet::baseline || set > widest_instruction_set())
        throw std::invalid_argument("this CPU does not run that instruction set");
    in_use = set;
}

}  // namespace facemil
