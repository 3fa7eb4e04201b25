#pragma once

#include "prov/cxl/device/cache.hpp"
#include "prov/cxl/host/counter_set.hpp"
#include "prov/cxl/host/holds.hpp"

namespace softhfi::cxl {

struct SimulatorShape {
    unsigned devices = 1;
    uint64_t lines = 64;
    CacheShape cache;
    LinkSettings link;
    Rules rules;
    uint64_t seed = 1;
};

// A host and its devices in one thread, joined by real links. Nothing moves until it is told to,
// so every run can be repeated. It keeps no time.
class Simulator final {
public:
    explicit Simulator(const SimulatorShape &shape);
    ~Simulator();

    Cache &cache(unsigned device) noexcept;
    Link &host_link(unsigned device) noexcept;
    HomeAgent &home() noexcept { return home_; }
    Rng &rng() noexcept { return rng_; }
    std::byte *memory() noexcept { return memory_.data(); }

    // The host's access to part of a line. Call it until it returns true, with no other between.
    bool host_access(Piece piece, bool store, void *bytes);

    void settle();  // every link runs until it is quiet
    void shuffle(); // one end of one link sends or receives a little, as the seed chooses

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
};

} // namespace softhfi::cxl
