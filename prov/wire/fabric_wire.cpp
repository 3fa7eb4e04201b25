#include "prov/wire/fabric_wire.hpp"

#include "prov/base/error.hpp"
#include "prov/base/launcher.hpp"
#include "prov/base/log.hpp"
#include "prov/wire/fabric_socket.hpp"

#include <sys/socket.h>

namespace softhfi::wire {

FabricWire::FabricWire(const std::string &fabric, Address address,
                       const std::string &virtual_fabric, packet::TrafficClass traffic_class)
    : socket_(connect_to_fabric(fabric)), incoming_(packet::max_fabric_message) {
    // The model places ranks on its hosts in order, as a launcher would.
    const packet::Attach request{{},
                                 launcher_rank().value_or(packet::Attach::no_rank),
                                 address.host.ipv4(),
                                 address.port,
                                 traffic_class};
    if (const int error =
            send_locally(socket_, bytes_of(request), std::as_bytes(std::span(virtual_fabric))))
        throw Error(error, "attaching to the fabric model: " + describe_errno(error));
    Descriptor memory;
    mtu_ = await_fabric_answer(socket_, &memory);
    pkeys_ = await_pkeys(socket_);
    clock_ = Mapping(memory, sizeof(packet::FabricClock));
    clock_.protect_from(0);
    outgoing_.reserve(packet::max_fabric_message);
}

// What is sent to a dead model is lost, and receive() reports the death.
size_t FabricWire::send(const Path &path, Frames frames) noexcept {
    const packet::Envelope envelope =
        packet::Envelope::of(packet::Envelope::Kind::packets, path.to);
    for (Frames rest = frames; !rest.empty();) {
        const Frames datagram = first_datagram(rest, mtu_);
        outgoing_.clear();
        for (const packet::Frame &frame : datagram)
            frame.append_to(outgoing_);
        if (send_locally(socket_, bytes_of(envelope), outgoing_) == EAGAIN)
            return frames.size() - rest.size();
        rest = rest.subspan(datagram.size());
    }
    return frames.size();
}

bool FabricWire::receive(Listener &listener) noexcept {
    constexpr unsigned most_datagrams = 16;
    unsigned count = 0;
    for (; count < most_datagrams && !died_; ++count) {
        const ssize_t size = recv(socket_.get(), incoming_.data(), incoming_.size(), MSG_DONTWAIT);
        if (size < 0 && (errno == EAGAIN || errno == EINTR))
            break;
        Bytes message = Bytes(incoming_).first(static_cast<size_t>(std::max<ssize_t>(size, 0)));
        if (packet::Envelope envelope; !take(message, envelope)) {
            complain("the fabric model has ended");
            died_ = SteadyClock().now();
            listener.wire_failed();
        } else if (envelope.kind == packet::Envelope::Kind::gone) {
            listener.gone(envelope.peer());
        } else {
            listener.datagram(envelope.peer(), message);
        }
    }
    return count > 0;
}

Time FabricWire::now() const noexcept {
    const Time modelled(clock().now_ns.load(std::memory_order_relaxed));
    return died_ ? modelled + (SteadyClock().now() - *died_) : modelled;
}

Time FabricWire::scale_timeout(Time wall) const noexcept {
    constexpr Time least = std::chrono::milliseconds(10);
    return std::max(least, std::chrono::ceil<Time>(wall / clock().slowdown));
}

} // namespace softhfi::wire
