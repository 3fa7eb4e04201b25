#pragma once

#include "util/tpacf/backend/cxl_domain.hpp"
#include "util/tpacf/backend/worker_pool.hpp"

#include <functional>
#include <span>

namespace softhfi::tpacf {

// Where a set's arrays lie in the region.
struct SetBuffers {
    std::span<std::byte> points, weights, patches;

    void fill(const Catalogue &catalogue) const;
};

// What one process's CXL links have carried.
struct LinkTraffic {
    uint64_t bytes_sent = 0; // to the accelerators, by the links' own counters
    size_t jobs = 0;
    double modelled_ns = 0; // the sum of the times that those jobs would take on real links
};

// This process's accelerators, and the CXL region that it shares with them. The region has the
// bins, a place for the set in each role, and a result for each accelerator.
class Accelerators final : public WorkerPool {
public:
    Accelerators(CxlDomain domain, const std::vector<AcceleratorChoice> &choices, unsigned threads,
                 const Plan &plan);

    // Replaces a role's set, while no piece is running. `fill` is given the region's memory.
    void load(Role role, SetSize size, const std::function<void(const SetBuffers &)> &fill);

    [[nodiscard]] const std::vector<Worker> &workers() const noexcept override { return workers_; }
    void start(size_t worker, const Piece &piece) override;
    std::optional<Outcome> poll() override;

    [[nodiscard]] LinkTraffic traffic() const;

private:
    struct Device {
        AcceleratorChoice choice;
        unsigned first_cpu = 0;
        std::span<std::byte> result;
        Open<softhfi_accel> handle;
        unsigned deaths = 0;
    };
    struct Place {
        SetBuffers room;
        SetBuffers used;
        uint64_t key = 0;
    };

    void lay_out();
    void open(Device &device);
    void access(std::span<std::byte> bytes, uint64_t kind, const std::function<void()> &step) const;
    Outcome replace(Device &device);

    CxlDomain domain_;
    Open<softhfi_region> region_;
    Plan plan_;
    std::span<std::byte> edges_, edges2_, box_;
    ByRole<Place> places_;
    uint64_t loads_ = 0;
    LinkTraffic traffic_;
    bool pinned_ = false;
    std::vector<Device> devices_;
    std::vector<Worker> workers_;
    std::vector<Device *> found_dead_; // when given a piece
};

unsigned usable_cpus();

} // namespace softhfi::tpacf
