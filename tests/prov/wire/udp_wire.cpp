#include "prov/wire/udp_wire.hpp"
#include "tests/prov/psm/rig.hpp"

#include <criterion/criterion.h>
#include <poll.h>

using namespace softhfi;
using namespace softhfi::wire;
using test::Buffer;

namespace {

const Address any_loopback_port{INADDR_LOOPBACK, 0};

struct Socket final : PacketWire::Listener {
    explicit Socket(bool offload) : wire(port, counters, offload) {}

    void datagram(Address /*from*/, Bytes bytes) noexcept override {
        received.insert(received.end(), bytes.begin(), bytes.end());
        largest = std::max(largest, bytes.size());
    }
    void gone(Address) noexcept override {}
    void unreachable(Address to, Bytes quote) noexcept override {
        closed = to;
        received.assign(quote.begin(), quote.end());
    }
    void wire_failed() noexcept override {}

    void receive(size_t size) {
        for (pollfd ready{wire.fd(), POLLIN, 0};
             received.size() < size && poll(&ready, 1, 20000) > 0;)
            wire.receive(*this);
    }

    Counters counters;
    BoundPort port{any_loopback_port, {}};
    UdpWire wire;
    Buffer received;
    size_t largest = 0;
    Address closed;
};

} // namespace

Test(udp_wire, packets_come_whole_with_or_without_offload_at_either_end) {
    std::vector<Buffer> packets;
    std::vector<packet::Frame> frames;
    Buffer all;
    for (size_t i = 0; i < 70; ++i)
        packets.push_back(test::sealed({}, test::patterned(i < 50 ? 1408 : i * 3, i)));
    for (const Bytes bytes : packets)
        frames.emplace_back(packet::Frame{{bytes.first(10), bytes.subspan(10)}}).append_to(all);

    for (const unsigned offloads : {0U, 1U, 2U, 3U}) {
        Socket sender((offloads & 1) != 0);
        Socket receiver((offloads & 2) != 0);
        cr_assert_eq(sender.wire.send({receiver.port.address, 1472}, frames), frames.size());
        receiver.receive(all.size());
        cr_expect(receiver.received == all);
        cr_expect_lt(sender.counters.datagrams_sent, 56U, "small packets share datagrams");
        cr_expect(offloads == 3 || receiver.largest <= 1472);
    }
}

Test(udp_wire, a_closed_port_is_reported_with_what_was_sent_to_it) {
    Socket sender(true);
    const Address gone = BoundPort(any_loopback_port, {}).address;
    const Buffer bytes = test::sealed({{1, 2, 3}});
    const packet::Frame frame{{bytes}};
    sender.wire.send({gone, 1472}, {&frame, 1});
    sender.receive(bytes.size());
    cr_expect(sender.closed == gone);
    cr_expect(sender.received == bytes);
}

Test(udp_wire, a_full_range_of_ports_is_refused) {
    const BoundPort taken(any_loopback_port, {});
    const PortRange only{taken.address.port, taken.address.port};
    cr_expect_any_throw(BoundPort(any_loopback_port, only));
}
