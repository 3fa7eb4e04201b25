#pragma once

#include "prov/cxl/host/host_channel.hpp"
#include "prov/cxl/host/region.hpp"

namespace softhfi::cxl {

// The home's side of the hosts that attach its region (host_channel.hpp draws the exchanges). Every
// method needs the region's lock.
class AttachedHosts final : private Holds::OtherHosts {
public:
    static constexpr size_t most_hosts = 512;

    AttachedHosts(Region &region, const Descriptor &memory, HomeAgent &home, Holds &holds);
    AttachedHosts(const AttachedHosts &) = delete;
    AttachedHosts &operator=(const AttachedHosts &) = delete;
    virtual ~AttachedHosts();

    // From now on the home agent and its holds refer to this object.
    void start() noexcept;
    // Returns whether any host is attached.
    bool stop_admitting() noexcept;

    [[nodiscard]] const std::string &handle() const noexcept { return handle_; }
    [[nodiscard]] size_t count() const noexcept;
    [[nodiscard]] int descriptor() const noexcept { return events_.get(); }
    void handle_events() noexcept;

    // Each order to change pages has a ticket, which every host confirms once it has obeyed.
    [[nodiscard]] uint64_t last_ticket() const noexcept { return last_ticket_; }
    [[nodiscard]] bool confirmed(uint64_t ticket) const noexcept { return ticket <= confirmed_; }
    // Once the ticket that this returns is confirmed, every host's system calls can use the pages
    // that have been restored so far.
    uint64_t fence() noexcept;

private:
    class Proxy;
    struct Host;
    // An answer that waits for a ticket.
    struct Promise {
        uint64_t ticket;
        Holds::HostId host;
        uint64_t call;
    };

    void restore(Lines pages) noexcept override;
    uint64_t expose(Lines pages, Access access) noexcept override;
    void poison_cleared(Lines lines) noexcept override;
    void grant(const Holds::Hold &hold) noexcept override;

    void admit_all();
    void admit(Descriptor socket);
    void remove(Holds::HostId id);
    bool tell_all(const HostMessage &message); // false if there is nobody to tell
    uint64_t order_all(HostMessage message);   // returns its ticket, or 0
    void settle_tickets();

    void take(Host &host, const HostMessage &message, std::string_view text);
    void take_call(Host &host, const HostMessage &call, std::string_view text);
    void join(Host &host, bool handles_kernel_faults);
    [[nodiscard]] std::string poisoned_from(uint64_t first) const;

    Region &region_;
    const Descriptor &memory_;
    HomeAgent &home_;
    Holds &holds_;
    std::string handle_;
    Descriptor filter_memory_;
    Mapping filter_;
    Descriptor events_;
    Descriptor listener_;
    Descriptor spare_; // given up to turn a host away when there are no descriptors left
    std::map<Holds::HostId, std::unique_ptr<Host>> hosts_;
    Holds::HostId last_host_ = Holds::this_host;
    uint64_t last_ticket_ = 0;
    uint64_t confirmed_ = 0;
    uint64_t last_fence_ = 0;
    bool needs_fences_ = false; // a host has joined that does not handle the kernel's faults
    bool restored_since_fence_ = false;
    std::deque<Promise> promises_;
    std::set<uint64_t> offline_; // the pages that some host has taken offline, by their first lines
};

} // namespace softhfi::cxl
