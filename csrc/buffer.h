// Working memory that starts on a cache line and is not initialised.
#pragma once

#include <sys/mman.h>

#include <cstdlib>
#include <memory>
#include <new>

#include "matrix.h"

namespace facemil {

template <class T>
class Buffer {
public:
    explicit Buffer(Index count = 0) {
        if (count < 0 || count > (PTRDIFF_MAX - line) / Index{sizeof(T)}) throw std::bad_alloc();
        // Not posix_memalign: glibc before 2.38 does not reuse its freed blocks, and the heap grows.
        const Index bytes = count * sizeof(T);
        memory_.reset(static_cast<char*>(std::malloc(bytes + line - 1)));
        if (!memory_) throw std::bad_alloc();
#ifdef MADV_HUGEPAGE
        // As NumPy does: the first touch of small pages costs as much as a pass of a kernel.
        constexpr Index page = 4096;
        if (bytes >= 4 << 20) madvise(aligned(page), bytes - page, MADV_HUGEPAGE);
#endif
    }

    T* data() const { return reinterpret_cast<T*>(aligned(line)); }
    T& operator[](Index i) const { return data()[i]; }

private:
    static constexpr Index line = 64;

    char* aligned(uintptr_t step) const { return memory_.get() + (-uintptr_t(memory_.get()) & (step - 1)); }

    struct Free {
        void operator()(char* memory) const { std::free(memory); }
    };
    std::unique_ptr<char, Free> memory_;
};

}  // namespace facemil
