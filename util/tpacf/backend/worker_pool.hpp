#pragma once

#include "util/tpacf/backend/plan.hpp"
#include "util/tpacf/estimate/counts.hpp"

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

namespace softhfi::tpacf {

// Some slices of the pairs between the sets that are loaded in two roles, or within one.
struct Piece {
    Role a = data;
    Role b = data;
    bool angles = false;
    unsigned first_slice = 0;
    unsigned slices = 0;
};

struct Outcome {
    enum class Status : uint8_t {
        done,
        lost,    // the worker died, and a new one has taken its place
        retired, // it died, and is not to be used again
    };
    size_t worker = 0;
    Status status = Status::done;
    Counts counts;
};

struct Worker {
    std::string name;
    unsigned threads = 1;
    bool is_reference = false; // the reference engine slices the work differently from the others
};

// Workers that each count one piece at a time.
class WorkerPool {
public:
    virtual ~WorkerPool() = default;

    [[nodiscard]] virtual const std::vector<Worker> &workers() const noexcept = 0;
    virtual void start(size_t worker, const Piece &piece) = 0;
    // Never waits. Throws if a piece fails in a way that doing it again would not mend.
    virtual std::optional<Outcome> poll() = 0;
};

// Sleeps between polls, for a small share of the time waited so far. Spinning would take a core
// from the accelerators.
class Backoff {
public:
    void wait() const {
        using std::chrono::microseconds;
        std::this_thread::sleep_for(
            std::clamp<std::chrono::nanoseconds>((std::chrono::steady_clock::now() - since_) / 64,
                                                 microseconds(50), microseconds(2000)));
    }

private:
    std::chrono::steady_clock::time_point since_ = std::chrono::steady_clock::now();
};

} // namespace softhfi::tpacf
