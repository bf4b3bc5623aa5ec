// Threads for one call. None outlives `run`, so a forked child inherits no pool and no held lock.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>

#include "matrix.h"

namespace facemil {

struct Interrupted {};

class Workers {
public:
    // `interrupted` is asked between tasks, on the calling thread, a few times a second.
    Workers(Index threads, std::function<bool()> interrupted);

    // How many workers `run` uses for this many tasks: the number of scratch areas to make.
    Index count(Index tasks) const { return tasks < threads_ ? tasks : threads_; }

    // Calls `work(task, worker)` for each task from 0 up to `tasks`, starting them in that order.
    // Throws Interrupted, or what a task threw. Keep a task under about 50 ms, and let neither its
    // bounds nor the order of any sum depend on the number of threads.
    // `most_threads` is for runs so short that starting every thread would cost more than it saves.
    void run(Index tasks, const std::function<void(Index task, Index worker)>& work,
             Index most_threads = PTRDIFF_MAX);

    // For a longer task to call now and then. Throws if the run is to stop.
    void checkpoint(Index worker);

private:
    Index threads_;
    std::atomic<bool> failed_{false};
    std::function<bool()> interrupted_;
    std::chrono::steady_clock::time_point asked_;
};

}  // namespace facemil
