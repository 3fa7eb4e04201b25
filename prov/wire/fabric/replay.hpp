#pragma once

#include "prov/base/clock.hpp"
#include "prov/packet/fabric_messages.hpp"

#include <span>
#include <unordered_map>

namespace softhfi::wire {

// Gives back the computing that a rank recorded, for the same program on another fabric.
//
// The program makes the same calls of MPI, except that it polls and reads the clock more or less
// often. So the recording is cut at each other call. Within such a stretch, the nth visit to a site
// takes what the nth visit took, and a visit beyond those recorded takes nothing.
// Visits that are not made take nothing if they were a loop that only polled. If they had work
// between them, that is taken to be still to do, and is added to the call that closes the stretch.
class Replay {
public:
    Replay() = default;
    explicit Replay(std::span<const packet::ComputeEntry> entries) : rest_(entries) { cut(); }

    // The time before this visit. Empty if the stretch should have closed at another site.
    std::optional<Time> next(uint32_t site, bool closes);
    [[nodiscard]] bool has_carried_work() const noexcept { return carried_; }

private:
    void cut();
    Time unvisited_work();

    std::span<const packet::ComputeEntry> rest_;
    std::span<const packet::ComputeEntry> stretch_;
    std::unordered_map<uint32_t, size_t> searched_; // how much of the stretch, for each site
    bool carried_ = false;
};

} // namespace softhfi::wire
