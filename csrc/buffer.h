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
        void* memory = nullptr;
        if (count < 0 || count > PTRDIFF_MAX / Index{sizeof(T)} ||
            posix_memalign(&memory, 64, (count ? count : 1) * sizeof(T)))
            throw std::bad_alloc();
        memory_.reset(static_cast<T*>(memory));
#ifdef MADV_HUGEPAGE
        // As NumPy does: the first touch of small pages costs as much as a pass of a kernel.
        constexpr uintptr_t page = 4096;
        const uintptr_t start = (uintptr_t(memory) + page - 1) / page * page, bytes = count * sizeof(T);
        if (bytes >= 4 << 20) madvise(reinterpret_cast<void*>(start), bytes - page, MADV_HUGEPAGE);
#endif
    }

    T* data() const { return memory_.get(); }
    T& operator[](Index i) const { return data()[i]; }

private:
    struct Free {
        void operator()(T* memory) const { std::free(memory); }
    };
    std::unique_ptr<T, Free> memory_;
};

}  // namespace facemil
