// Working memory that starts on a cache line and is not initialised.
#pragma once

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
