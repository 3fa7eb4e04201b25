#pragma once

#include "prov/cxl/host/page_guard.hpp"
#include "prov/cxl/link/driver.hpp"

#include <list>

namespace softhfi::cxl {

// The parts of a region that the host holds: ranges that the application has acquired, and pages on
// which it has just faulted. A hold delays new requests from devices at once. It is granted when
// the devices have given back their conflicting lines.
class Holds final : public Processors {
public:
    struct Hold {
        Lines wanted;
        Access access = Access::write;
        Lines lines;                     // what it covers: whole pages, if pages are guarded
        Access recalled = Access::write; // what it shuts out and snoops for, until it is granted
        uint64_t cursor = 0;
        bool granted = false;
        std::optional<PageGuard::Fault> fault;
        Time expiry = never;
        bool seen = false; // acquire() has returned, so any thread may release it
    };

    // With no guard, the host touches only what it has acquired.
    explicit Holds(std::unique_ptr<PageGuard> guard) noexcept : guard_(std::move(guard)) {}
    virtual ~Holds() = default;

    Admission admit(uint64_t line, Access access) override;
    void poison_cleared(const HomeAgent &home, Lines lines) noexcept override {
        if (guard_)
            guard_->bring_online(lines, home);
    }

    Hold &acquire(Lines wanted, Access access);
    // Ends a granted hold that was acquired with the same arguments. False if there is none.
    bool release(HomeAgent &home, Lines wanted, Access access);
    void take_faults(const HomeAgent &home);

    bool progress(HomeAgent &home); // true if a hold got further
    [[nodiscard]] Time deadline() const noexcept;

    [[nodiscard]] PageGuard *guard() const noexcept { return guard_.get(); } // or null
    [[nodiscard]] uint64_t faults() const noexcept { return faults_; }

private:
    // Changing a page's protection costs far more than moving its lines, so a run of consecutive
    // pages is changed in steps that double.
    class PageRun {
    public:
        Lines extend(Lines page, uint64_t limit, auto &&joins);

    private:
        uint64_t end_ = UINT64_MAX;
        uint64_t pages_ = 1;
    };

    [[nodiscard]] bool is_held(uint64_t line, Access against) const noexcept;
    bool expose(uint64_t line, Access access) noexcept;
    bool advance(HomeAgent &home, Hold &hold);

    std::unique_ptr<PageGuard> guard_;
    std::list<Hold> holds_;
    unsigned unfinished_ = 0; // holds that progress() has work on
    PageRun exposing_;
    PageRun faulting_;
    uint64_t faults_ = 0;
    bool warned_ = false;
};

} // namespace softhfi::cxl
