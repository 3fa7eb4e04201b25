#pragma once

#include "prov/cxl/host/page_guard.hpp"
#include "prov/cxl/link/driver.hpp"

#include <list>

namespace softhfi::cxl {

// The parts of a region that hosts hold: ranges that an application has acquired, and pages on
// which it has just faulted. A hold delays new requests from devices at once. It is granted when
// the devices have given back their conflicting lines.
class Holds final : public Processors {
public:
    using HostId = uint64_t;
    static constexpr HostId this_host = 0;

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
        HostId host = this_host;
        uint64_t call = 0; // which that host is making
        // Until this ticket is confirmed, the hold has no effect. Otherwise a host that spins on a
        // page would always take it back before the others had given it up, and starve the device.
        uint64_t queued_behind = 0;
    };

    // The hosts that have attached the region.
    class OtherHosts : public PageGuard::Followers {
    public:
        // Has them guard the pages. Returns the ticket that they will confirm, or 0 if there are
        // none.
        virtual uint64_t expose(Lines pages, Access access) noexcept = 0;
        virtual void poison_cleared(Lines lines) noexcept = 0;
        virtual void grant(const Hold &hold) noexcept = 0;

    protected:
        ~OtherHosts() = default;
    };

    // With no guard, the host touches only what it has acquired.
    explicit Holds(std::unique_ptr<PageGuard> guard) noexcept : guard_(std::move(guard)) {}
    virtual ~Holds() = default;

    Admission admit(uint64_t line, Access access) override;
    void poison_cleared(const HomeAgent &home, Lines lines) noexcept override;

    Hold &acquire(Lines wanted, Access access, HostId host = this_host);
    // Ends a granted hold that was acquired with the same arguments. False if there is none.
    bool release(HomeAgent &home, Lines wanted, Access access, HostId host = this_host);
    void take_faults(const HomeAgent &home);

    void share_with(OtherHosts &others) noexcept { others_ = &others; }
    void take_fault(const HomeAgent &home, PageGuard::Fault fault, HostId host);
    void resumed(uint64_t offset, HostId host) noexcept; // the thread that faulted there runs again
    void confirm(HomeAgent &home, uint64_t ticket);      // all hosts have got that far
    void forget(HomeAgent &home, HostId host);
    [[nodiscard]] bool awaits_hosts() const noexcept { return !unconfirmed_.empty(); }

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

    // Pages that devices may have once the other hosts have guarded them too.
    struct Exposure {
        Lines pages;
        uint64_t ticket;
    };

    [[nodiscard]] uint64_t ticket_for(Lines lines) const noexcept; // the last unconfirmed, or 0
    Hold &add(Hold hold);
    void begin(Hold &hold) const noexcept;
    [[nodiscard]] bool is_held(uint64_t line, Access against) const noexcept;
    bool expose(uint64_t line, Access access) noexcept;
    bool advance(HomeAgent &home, Hold &hold);

    std::unique_ptr<PageGuard> guard_;
    OtherHosts *others_ = nullptr;
    std::list<Hold> holds_;
    std::list<Exposure> unconfirmed_; // oldest first
    unsigned unfinished_ = 0;         // holds that progress() has work on
    PageRun exposing_;
    PageRun faulting_;
    uint64_t faults_ = 0;
    bool warned_ = false;
};

} // namespace softhfi::cxl
