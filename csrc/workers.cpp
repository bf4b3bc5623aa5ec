#include "workers.h"

#include <algorithm>
#include <exception>
#include <thread>
#include <vector>

namespace facemil {

using Clock = std::chrono::steady_clock;

Workers::Workers(Index threads, std::function<bool()> interrupted)
    : threads_(threads < 1 ? 1 : threads), interrupted_(std::move(interrupted)), asked_(Clock::now()) {}

void Workers::checkpoint(Index worker) {
    if (failed_) throw Interrupted();
    // Asking may wait for the interpreter's lock, so it is rare.
    if (worker != 0 || Clock::now() - asked_ < std::chrono::milliseconds(100)) return;
    if (interrupted_()) throw Interrupted();
    asked_ = Clock::now();
}

void Workers::run(Index tasks, const std::function<void(Index, Index)>& work, Index most_threads) {
    std::atomic<Index> next{0};
    std::exception_ptr failure;
    const auto serve = [&](Index worker) {
        try {
            for (Index task; (task = next++) < tasks;) {
                work(task, worker);
                checkpoint(worker);
            }
        } catch (...) {
            if (!failed_.exchange(true)) failure = std::current_exception();
        }
    };
    std::vector<std::thread> threads;
    try {
        for (Index worker = 1; worker < count(std::min(tasks, most_threads)); ++worker)
            threads.emplace_back(serve, worker);
    } catch (const std::exception&) {
        // The system gives no more threads: those that it gave share the work.
    }
    serve(0);
    for (std::thread& thread : threads) thread.join();
    if (failure) std::rethrow_exception(failure);
}

}  // namespace facemil
