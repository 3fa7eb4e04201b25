#pragma once

#include "prov/ofi/host.hpp"
#include "tests/prov/psm/shortage.hpp"
#include "tests/prov/psm/sim_wire.hpp"

#include <iostream>
#include <random>
#include <rdma/fi_endpoint.h>

namespace softhfi::test {

// What the processes of a simulation share.
struct World {
    VirtualClock clock;
    wire::SimNetwork network{clock};
    std::function<void()> tick; // lets the other processes run, and moves the clock on

    // With SOFTHFI_TRACE set, this prints the time and its arguments on a line.
    void trace(const auto &...words) const {
        static const bool wanted = std::getenv("SOFTHFI_TRACE") != nullptr;
        if (wanted)
            ((std::cerr << clock.now().count() << " ns:") << ... << words) << '\n';
    }
};

// A process with one endpoint of the whole provider, in virtual time. It reaches the processes of
// its own machine over the real shm wire, and the others over the simulated network.
class SimulatedProcess final : ofi::Host {
public:
    // While this lives, allocations and new sockets are the process's. Null stands for the test.
    class Running {
    public:
        explicit Running(SimulatedProcess *process) noexcept;
        Running(const Running &) = delete;
        Running &operator=(const Running &) = delete;
        ~Running();

    private:
        SimulatedProcess *before_;
    };

    static constexpr uint64_t region_key = 7;

    // Peers can write to `region`.
    SimulatedProcess(World &world, Address at, const Parameters &parameters, uint64_t seed,
                     MutableBytes region);
    SimulatedProcess(const SimulatedProcess &) = delete;
    SimulatedProcess &operator=(const SimulatedProcess &) = delete;
    ~SimulatedProcess() override;

    // Makes a call of libfabric as this process.
    auto call(auto &&step) {
        const Running running(this);
        return step();
    }
    void add_peer(Address peer); // under the next index

    // These do what the service thread would.
    bool full_progress() {
        return call([&] { return gate_->client().full_progress(); });
    }
    bool progress_exit() {
        return call([&] { return gate_->client().progress_exit(); });
    }
    [[nodiscard]] Time next_deadline() const { return gate_->client().next_deadline(); }

    // Returns the result of fi_close. The endpoint is gone if that is 0.
    int close();
    // Closes its sockets and its port, as SIGKILL would, and leaves its memory as it is.
    void kill();

    const Address address;
    Shortage own_shortage;
    fid_ep *ep = nullptr;
    fid_cq *cq = nullptr;

private:
    class Port;

    static void switch_to(SimulatedProcess *process) noexcept;

    [[nodiscard]] Time now() const noexcept override { return world_.clock.now(); }
    uint64_t random() override { return random_(); }
    void wait_until(Time time) noexcept override;
    void wait_until(const ofi::Deadline & /*deadline*/, ofi::WaitObject & /*object*/,
                    uint64_t /*wakes_seen*/) noexcept override {
        wait_until(now());
    }
    void yield() noexcept override {}
    std::unique_ptr<Waker> serve(Gate &gate) override;
    Descriptor listen_for_report_requests() override { return {}; }
    std::shared_ptr<const Topology> topology() override;
    std::unique_ptr<ofi::Reservation> reserve(Address wanted, int family,
                                              const Parameters &parameters) override;

    World &world_;
    std::mt19937_64 random_;
    Gate *gate_ = nullptr;
    fid_fabric *fabric_ = nullptr;
    fid_domain *domain_ = nullptr;
    fid_av *av_ = nullptr;
    fid_mr *mr_ = nullptr;
};

} // namespace softhfi::test
