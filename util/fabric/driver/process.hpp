#pragma once

#include "prov/packet/header.hpp"
#include "util/fabric/driver/connection.hpp"
#include "util/fabric/model/model.hpp"

#include <map>

namespace softhfi::fabric {

using WallClock = std::chrono::steady_clock;
using Stance = packet::Wait::Stance;

class HostEndpoint;

// A real process that has joined the fabric.
struct Process {
    enum class Phase : uint8_t { starting, program, finishing, ended };
    enum class State : uint8_t {
        running, // it has the turn
        waiting,
        absent, // it has the turn, but is stopped, and a live fabric goes on without it
    };

    [[nodiscard]] bool waits(Stance stance) const noexcept {
        return state == State::waiting && wait.stance == stance;
    }
    // Its program runs, or its peers' may still depend on it.
    [[nodiscard]] bool is_timed() const noexcept {
        return phase == Phase::program || phase == Phase::finishing;
    }

    Connection &connection;
    uint64_t serial; // in the order of joining, which differs between runs
    uint32_t rank;
    uint16_t job;
    pid_t pid; // 0 if it is in a PID namespace that we cannot see
    NodeId hfi;
    Descriptor bell;
    Phase phase;
    bool ranked; // by a launcher
    bool has_mpi = phase == Phase::starting;
    State state = State::running;
    Ticks clock{}; // it will stamp nothing earlier
    uint32_t turn = 1;
    std::map<uint32_t, std::shared_ptr<HostEndpoint>> endpoints;

    packet::Wait wait;          // its latest
    Ticks wake = never;         // when that ends, as far as is known
    Ticks soft = never;         // when it ends if time gets there
    Ticks first_waking = never; // among the arrivals that it has not been given
    packet::Resume why = packet::Resume::due;
    bool interrupted = false;
    uint64_t nudged_in = 0; // the count of happenings at its last nudge
    unsigned nudges = 0;    // since that count changed
    std::string report;

    // While it keeps the turn for long.
    WallClock::time_point ask_at;
    WallClock::duration patience{};
    std::optional<std::chrono::nanoseconds> cpu_at_first_ask;
    std::optional<std::chrono::nanoseconds> cpu_at_last_ask;
};

// Is told what happens in a job. It changes nothing.
class JobObserver {
public:
    struct Packet {
        uint32_t from; // ranks
        uint32_t to;
        Ticks time;
        const packet::Header &header;
    };

    virtual ~JobObserver() = default;

    virtual void started(const Process & /*process*/, Ticks /*time*/) {}
    virtual void sent(const Packet & /*packet*/) {}
    virtual void arrives(const Packet & /*packet*/) {}
    // Of the kinds end, caveat, failure, compute and span.
    virtual void noted(const Process & /*process*/, const packet::Record & /*record*/,
                       Bytes /*body*/) {}
    virtual void advanced(Ticks /*time*/) {}
    virtual void finished() {} // all the ranks of a job
    virtual void left(const Process & /*process*/) {}
    virtual void deadlocked(const std::vector<const Process *> & /*processes*/) {} // with reports
    // What a rank has computed in the run that is replayed.
    virtual std::span<const packet::ComputeEntry> recorded(uint32_t /*rank*/) { return {}; }
};

} // namespace softhfi::fabric
