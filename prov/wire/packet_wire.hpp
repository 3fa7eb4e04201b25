#pragma once

#include "prov/base/address.hpp"
#include "prov/base/clock.hpp"
#include "prov/base/error.hpp"
#include "prov/packet/frame.hpp"

#include <memory>

namespace softhfi::wire {

using Frames = std::span<const packet::Frame>;

constexpr size_t max_locator_bytes = 64;
constexpr uint32_t least_route_mtu = 1024; // every link of a located route takes this

struct Path {
    Address to;
    uint32_t mtu = 0;   // the largest datagram that gets there whole
    uint32_t route = 0; // from PacketWire::locate(); 0 sends by the address alone

    bool operator==(const Path &) const = default;
};

// Finds out why a peer does not answer.
class StopProbe {
public:
    virtual ~StopProbe() = default;

    // True while the peer's host is known to answer, and its process not to run.
    virtual bool is_stopped() noexcept = 0;
    // True if the peer's endpoint was there, running or not, when the probe was made.
    virtual bool found_endpoint() noexcept = 0;
};

// Moves datagrams, each of one or more whole packets. It may lose, repeat, reorder or damage them.
class PacketWire {
public:
    class Listener {
    public:
        virtual void datagram(Address from, Bytes bytes) noexcept = 0;
        // The network has rejected a datagram to `to`, because the port is closed or a firewall
        // says so. `quote` is the start of that datagram, and may be empty.
        virtual void unreachable(Address to, Bytes quote) noexcept = 0;
        virtual void gone(Address to) noexcept = 0; // it is certain that no endpoint is there
        virtual void wire_failed() noexcept = 0;    // nobody can be reached any more

    protected:
        ~Listener() = default;
    };

    virtual ~PacketWire() = default;

    [[nodiscard]] virtual const char *name() const noexcept { return "simulated"; } // for reports

    // Returns how many of the frames it took. The rest may be offered again.
    virtual size_t send(const Path &path, Frames frames) noexcept = 0;
    // Hands over a bounded number of datagrams. False if there were none.
    virtual bool receive(Listener &listener) noexcept = 0;

    // The largest datagram that the first hop takes, or 0 if there is no route.
    [[nodiscard]] virtual uint32_t mtu(Address to) const noexcept = 0;
    // How many bytes can wait for receive() without loss.
    [[nodiscard]] virtual size_t capacity() const noexcept = 0;
    // True for Omni-Path's own links, whose credits lose nothing until one fails. The protocols are
    // then the hardware's: nothing is probed, held back or started slowly, and timeouts are long.
    [[nodiscard]] virtual bool has_credits() const noexcept { return false; }
    // Readable when receive() is due; negative if there is no such descriptor.
    [[nodiscard]] virtual int fd() const noexcept { return -1; }
    // Call this before each wait on fd(). False if receive() is due already.
    virtual bool arm() noexcept { return true; }

    // Whether an endpoint is on this host and belongs to this user. Throws if that cannot be found
    // out now. The default suits a wire that nobody else can join.
    [[nodiscard]] virtual bool is_own_user(Address /*peer*/) const { return true; }

    // Null if the wire cannot tell, or not now. The probe stops vouching for a host that has been
    // silent for `patience`.
    [[nodiscard]] virtual std::unique_ptr<StopProbe>
    probe_for_stop(Address /*peer*/, Time /*patience*/) const noexcept {
        return nullptr;
    }

    // A wire may need more than an address to reach a peer. Greetings then carry this.
    [[nodiscard]] virtual Bytes locator() const noexcept { return {}; }
    // The path to a peer with that locator: a route, with the MTU of its ends, or else just the
    // address. Throws if there is none.
    virtual Path locate(Address peer, Bytes locator) {
        if (!locator.empty())
            throw Error(EHOSTUNREACH, "it uses the verbs wire");
        return {peer};
    }
};

// The frames at the front that fit one datagram: at least one.
inline Frames first_datagram(Frames frames, size_t mtu) noexcept {
    size_t count = 1;
    for (size_t size = frames[0].size(); count < frames.size(); ++count) {
        size += frames[count].size();
        if (size > mtu)
            break;
    }
    return frames.first(count);
}

} // namespace softhfi::wire
