#include "prov/base/log.hpp"
#include "prov/wire/verbs/queue_pair.hpp"
#include "prov/wire/verbs/verbs.hpp"

#include <map>
#include <sys/epoll.h>
#include <unordered_map>

namespace softhfi::wire {
namespace {

using namespace std::chrono_literals;

constexpr Time socket_interval = 100us;
constexpr uint8_t most_hops = 64;

// How to reach a queue pair. Greetings carry it.
struct Locator {
    std::array<uint8_t, 16> gid;
    uint32_t queue_pair;
    uint16_t lid;
    uint16_t mtu;
    RdmaPort::Kind kind;
    uint8_t global; // it takes only packets with a global route header
    uint16_t unused;
};
static_assert(sizeof(Locator) == 28 && sizeof(Locator) <= max_locator_bytes);

// The sender's UDP port, before the packets. Its IPv4 address is the immediate data. Four bytes is
// what whole blocks of payload leave of any MTU.
using Prefix = uint32_t;

// Packets in UD sends, to peers whose greetings have brought their locators. Other peers are
// reached through the endpoint's UDP port, whose socket is therefore read too, but seldom.
class VerbsWire final : public PacketWire {
public:
    VerbsWire(const BoundPort &port, const VerbsChoice &choice, Counters &counters)
        : counters_(counters), address_(port.address), socket_(port, counters),
          device_(choice, port.address.host.ipv4()), pair_(device_, counters),
          locator_{.gid = std::to_array(device_.port.gid.gid.raw),
                   .queue_pair = pair_.number(),
                   .lid = device_.port.attributes.lid,
                   .mtu = static_cast<uint16_t>(device_.port.mtu()),
                   .kind = device_.port.kind(),
                   .global = device_.port.ethernet() ||
                             (device_.port.attributes.flags & IBV_QPF_GRH_REQUIRED) != 0},
          events_(checked(epoll_create1(EPOLL_CLOEXEC), "epoll_create1")) {
        for (const int fd : {socket_.fd(), pair_.fds()[0], pair_.fds()[1]}) {
            epoll_event event{.events = EPOLLIN, .data = {.fd = fd}};
            checked(epoll_ctl(events_.get(), EPOLL_CTL_ADD, fd, &event), "epoll_ctl");
        }
    }

    [[nodiscard]] const char *name() const noexcept override { return "verbs"; }
    size_t send(const Path &path, Frames frames) noexcept override;
    bool receive(Listener &listener) noexcept override;
    [[nodiscard]] uint32_t mtu(Address to) const noexcept override { return socket_.mtu(to); }
    [[nodiscard]] size_t capacity() const noexcept override { return pair_.receive_bytes(); }
    [[nodiscard]] int fd() const noexcept override { return events_.get(); }
    [[nodiscard]] bool is_own_user(Address peer) const override {
        return socket_.is_own_user(peer);
    }
    [[nodiscard]] std::unique_ptr<StopProbe> probe_for_stop(Address peer,
                                                            Time patience) const noexcept override {
        return socket_.probe_for_stop(peer, patience);
    }
    bool arm() noexcept override { return pair_.arm(); }
    [[nodiscard]] Bytes locator() const noexcept override { return bytes_of(locator_); }
    Path locate(Address peer, Bytes locator) override;

private:
    bool read_descriptors(Listener &listener) noexcept;
    ibv_ah *handle_for(const Locator &theirs);

    Counters &counters_;
    Address address_;
    UdpWire socket_;
    Time next_socket_read_{};
    bool failed_ = false;
    RdmaDevice device_;
    QueuePair pair_;
    Locator locator_;
    Descriptor events_;
    std::map<std::tuple<decltype(Locator::gid), uint16_t, uint8_t>, ibv_ah *> handles_; // by port
    std::unordered_map<Address, uint32_t, Address::Hash> routes_;
    std::vector<QueuePair::Destination> destinations_; // by route, from 1
};

size_t VerbsWire::send(const Path &path, Frames frames) noexcept {
    if (path.route == 0)
        return socket_.send(path, frames);
    const Prefix prefix = address_.port;
    Frames rest = frames;
    for (std::byte *buffer = nullptr; !rest.empty() && (buffer = pair_.next_buffer()) != nullptr;) {
        const Frames datagram = first_datagram(rest, path.mtu);
        rest = rest.subspan(datagram.size());
        if (datagram.front().size() > path.mtu)
            continue; // made for an earlier connection, by a wider path
        std::byte *end = std::ranges::copy(bytes_of(prefix), buffer).out;
        for (const packet::Frame &frame : datagram)
            for (const Bytes part : frame.parts)
                end = std::copy_n(part.data(), part.size(), end);
        pair_.stage(destinations_[path.route - 1], static_cast<size_t>(end - buffer),
                    htonl(address_.host.ipv4()));
        ++counters_.datagrams_sent;
    }
    pair_.post();
    return frames.size() - rest.size();
}

bool VerbsWire::receive(Listener &listener) noexcept {
    const std::span<const QueuePair::Arrival> arrivals = pair_.poll();
    for (auto [bytes, host] : arrivals)
        if (Prefix port = 0; take(bytes, port))
            listener.datagram({ntohl(host), static_cast<uint16_t>(port)}, bytes);
    if (pair_.failure() != nullptr && !std::exchange(failed_, true)) {
        complain("%s has failed: %s", device_.port.name().c_str(), pair_.failure());
        listener.wire_failed();
        return true;
    }
    // The socket waits while more may be queued here: what a peer sent before it went comes ahead
    // of the news that it has gone. A flood delays it, but only so long.
    const Time now = SteadyClock().now();
    if (now < next_socket_read_ + (arrivals.empty() ? 0us : 100 * socket_interval))
        return !arrivals.empty();
    if (read_descriptors(listener))
        return true;
    next_socket_read_ = now + socket_interval;
    return !arrivals.empty();
}

// An event whose arrival has been polled already still counts as news, so that we are armed again.
bool VerbsWire::read_descriptors(Listener &listener) noexcept {
    std::array<epoll_event, 3> ready{};
    const int count = epoll_wait(events_.get(), ready.data(), ready.size(), 0);
    bool news = false;
    for (const epoll_event &event :
         std::span(ready).first(static_cast<size_t>(std::max(count, 0)))) {
        if (event.data.fd == socket_.fd()) {
            news |= socket_.receive(listener);
        } else if (!failed_) {
            pair_.take_events();
            news = true;
        }
    }
    return news;
}

ibv_ah *VerbsWire::handle_for(const Locator &theirs) {
    ibv_ah *&handle = handles_[{theirs.gid, theirs.lid, theirs.global}];
    if (handle == nullptr)
        handle = pair_.new_handle(
            {.grh = {.dgid = std::bit_cast<ibv_gid>(theirs.gid),
                     .sgid_index = static_cast<uint8_t>(device_.port.gid.gid_index),
                     .hop_limit = most_hops},
             .dlid = theirs.lid,
             .is_global = static_cast<uint8_t>((locator_.global | theirs.global) != 0),
             .port_num = device_.port.number});
    return handle;
}

Path VerbsWire::locate(Address peer, Bytes locator) {
    Locator theirs{};
    if (!take(locator, theirs) || theirs.mtu < least_route_mtu)
        throw Error(EHOSTUNREACH, "it does not use the verbs wire");
    if (theirs.kind != locator_.kind)
        throw Error(EHOSTUNREACH, std::string("it is on ") + RdmaPort::name_of(theirs.kind) +
                                      ", and this endpoint on " + RdmaPort::name_of(locator_.kind));
    const QueuePair::Destination destination{handle_for(theirs), theirs.queue_pair};
    const uint32_t route = routes_.try_emplace(peer, routes_.size() + 1).first->second;
    destinations_.resize(routes_.size());
    destinations_[route - 1] = destination;
    return {peer, std::min(locator_.mtu, theirs.mtu) - uint32_t{sizeof(Prefix)}, route};
}

} // namespace

std::unique_ptr<PacketWire> open_verbs_wire(const BoundPort &port, const VerbsChoice &choice,
                                            Counters &counters) {
    return std::make_unique<VerbsWire>(port, choice, counters);
}

} // namespace softhfi::wire
