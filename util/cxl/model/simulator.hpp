#pragma once

#include "prov/cxl/device/cache.hpp"
#include "prov/cxl/host/counter_set.hpp"
#include "prov/cxl/host/holds.hpp"
#include "prov/cxl/host/trace.hpp"

#include <cmath>

namespace softhfi::cxl {

struct Latencies {
    double port_ns = 21;    // of one port, out and in again; a link has two
    double wire_ns = 15;    // there and back
    double memory_ns = 110; // from a request's arrival until the home agent acts on it
};

struct SimulatorShape {
    unsigned devices = 1;
    uint64_t lines = 64;
    CacheShape cache;
    LinkSettings link;
    Latencies latencies;
    Rules rules;
    uint64_t seed = 1;
};

// A host and its devices in one thread, joined by real links. Nothing moves until it is told to,
// either in modelled time or in an order drawn from the seed, so every run can be repeated.
class Simulator final : public Clock {
public:
    explicit Simulator(const SimulatorShape &shape);
    ~Simulator() override;

    Cache &cache(unsigned device) noexcept;
    Link &host_link(unsigned device) noexcept;
    HomeAgent &home() noexcept { return home_; }
    Rng &rng() noexcept { return rng_; }
    std::byte *memory() noexcept { return memory_.data(); }

    // The host's access to part of a line. Call it until it returns true, with no other between.
    bool host_access(Piece piece, bool store, void *bytes);

    void tick();    // one flit's time on every link
    void shuffle(); // one end of one link sends or receives a little, with no regard to time

    [[nodiscard]] double now_ns() const noexcept { return now_ns_; }
    [[nodiscard]] Time now() const noexcept override { return Time(std::llround(now_ns_)); }
    [[nodiscard]] CounterSet count() const;

private:
    struct Attachment;

    SimulatorShape shape_;
    std::vector<std::byte> memory_;
    Holds holds_{nullptr};
    HomeAgent home_;
    std::vector<std::unique_ptr<Attachment>> devices_;
    Holds::Hold *hold_ = nullptr;
    Rng rng_;
    double now_ns_ = 0;
};

} // namespace softhfi::cxl
