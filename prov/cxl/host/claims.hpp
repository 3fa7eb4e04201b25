#pragma once

#include "prov/cxl/host/page_guard.hpp"
#include "prov/cxl/link/driver.hpp"

#include <list>

namespace softhfi::cxl {

// The host's hold on parts of a region: what the application has acquired, and the pages on which
// it has lately faulted. A claim shuts out new requests at once, and is granted when devices have
// given back what they had.
class Claims final : public Processors {
public:
    struct Claim {
        Lines wanted;
        Access access = Access::write;
        Lines lines;                     // what it covers: whole pages, if pages are guarded
        Access recalled = Access::write; // what it shuts out and snoops for, until it is granted
        uint64_t cursor = 0;
        bool granted = false;
        std::optional<PageGuard::Fault> fault;
        Time expiry = never;
        bool seen = false; // by the thread that acquired it, so that another may release it
    };

    // With no guard, the host touches only what it has acquired.
    explicit Claims(std::unique_ptr<PageGuard> guard) noexcept : guard_(std::move(guard)) {}
    virtual ~Claims() = default;

    Admission admit(uint64_t line, Access access) override;

    Claim &acquire(Lines wanted, Access access);
    // Of a granted acquire with the same arguments. False if there is none.
    bool release(HomeAgent &home, Lines wanted, Access access);
    void take_faults(const HomeAgent &home);

    bool progress(HomeAgent &home); // true if a claim got further
    [[nodiscard]] Time deadline() const noexcept;

    [[nodiscard]] int descriptor() const noexcept { return guard_ ? guard_->descriptor() : -1; }
    [[nodiscard]] uint64_t faults() const noexcept { return faults_; }

private:
    // Changing a page's protection costs far more than moving its lines, so a run of consecutive
    // pages is changed in steps that double.
    class Streak {
    public:
        Lines extend(Lines page, uint64_t limit, auto &&joins);

    private:
        uint64_t end_ = UINT64_MAX;
        uint64_t pages_ = 1;
    };

    [[nodiscard]] bool claimed(uint64_t line, Access against) const noexcept;
    bool expose(uint64_t line, Access access) noexcept;
    bool advance(HomeAgent &home, Claim &claim);

    std::unique_ptr<PageGuard> guard_;
    std::list<Claim> claims_;
    unsigned unfinished_ = 0; // claims that progress() has work on
    Streak exposing_;
    Streak faulting_;
    uint64_t faults_ = 0;
    bool warned_ = false;
};

} // namespace softhfi::cxl
