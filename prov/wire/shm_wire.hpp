#pragma once

#include "prov/wire/shm_link.hpp"

#include <map>
#include <memory>
#include <optional>
#include <vector>

namespace softhfi::wire {

struct ShmSetup {
    std::string realm;   // only endpoints of the same realm find each other
    Descriptor listener; // at socket_name(realm, name)
    Time listening_since{};
    const Topology *topology = nullptr;
};

// Makes and ends the links between an endpoint and the others on its host.
//
//   A                                      B
//   connect, Hello + memfds   -------->    accept; check user, version and job key
//   write to the fastbox at once              map; read the fastbox
//   map; read the fastbox        <--------    Hello + memfds
//
// If both connect at once, each takes the other's Hello, and the socket that the lower address
// made is the one kept. A link ends when its socket or its pidfd says that the peer is gone.
//
// A process that has no descriptors for a new link waits a little for some to come free, and then
// refuses the link, so that its peer gets an error.
class ShmWire {
public:
    using Link = std::shared_ptr<ShmLink>;

    class Listener {
    public:
        virtual void greeted(const Link &link) = 0;
        // `error` is 0 after an orderly close. The link's fastboxes are still mapped.
        virtual void ended(ShmLink &link, int error) = 0;

    protected:
        ~Listener() = default;
    };

    ShmWire(Address name, ShmSetup setup, const JobKey &key, const Clock &clock);
    ShmWire(const ShmWire &) = delete;
    ShmWire &operator=(const ShmWire &) = delete;
    ~ShmWire(); // an orderly close

    [[nodiscard]] Port &port() const noexcept {
        return *reinterpret_cast<Port *>(port_pages_.data());
    }
    [[nodiscard]] int fd() const noexcept {
        return events_.get();
    } // readable when full_progress() is due
    // True if a step has failed for now, and no event will say when to try it again.
    [[nodiscard]] bool retry_due() const noexcept { return retry_due_; }
    // True if some peer has not yet had our Hello, or not yet answered it.
    [[nodiscard]] bool handshaking() const noexcept;
    // Whether more processes than CPUs share the CPUs that we run on.
    [[nodiscard]] bool crowded() const noexcept { return crowded_; }

    [[nodiscard]] Time listening_since() const noexcept { return listening_since_; }

    [[nodiscard]] Link find(Address peer) const;
    // Null if no endpoint of that name is on this host. Throws on other failures.
    Link connect(Address peer);
    // Ends a link from our side. The link is released() once the peer has noticed.
    void abandon(ShmLink &link) noexcept;
    bool full_progress(Listener &listener) noexcept;

    // Asks that the next peer to ring also makes fd() readable.
    void prepare_to_sleep() const noexcept;

private:
    Link make_link(Address peer);
    void watch(int fd, ShmLink *link);
    void drop(Descriptor &descriptor) noexcept;
    void adopt(ShmLink &link, Descriptor socket, pid_t pid);
    bool connect_socket(ShmLink &link);
    void send_own_hello(ShmLink &link);
    [[nodiscard]] bool acceptable(const Hello &hello) const noexcept;
    void accept_hello(const Link &link, const ShmMessage &message, Listener &listener);
    void admit_all(Listener &listener);
    void admit(Descriptor socket, const ShmMessage &message, Listener &listener);
    int read_socket(const Link &link, Listener &listener);
    void service(const Link &link, Listener &listener) noexcept;
    void end(const Link &link, int error, Listener &listener);
    void update_crowded() noexcept;
    bool shortage_has_lasted() noexcept;
    void refuse_backlog();

    Address name_;
    std::string realm_;
    Time listening_since_;
    const JobKey &key_;
    const Clock &clock_;
    const Topology &topology_;
    Descriptor port_memory_;
    Mapping port_pages_;
    Mapping cookie_page_;
    Descriptor events_;
    Descriptor listener_;
    Descriptor reserve_; // closed to make room for accepting a caller that must be refused
    std::optional<Time> short_since_; // when we began to lack descriptors
    std::vector<Descriptor> pending_; // accepted, and yet to say Hello
    std::vector<Link> links_;         // by bell; those not yet released
    std::map<Address, Link> live_;
    bool retry_due_ = false;
    bool crowded_ = false;
};

} // namespace softhfi::wire
