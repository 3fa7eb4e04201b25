#include "tests/prov/cxl/fixture.hpp"

#include <cmath>

using namespace softhfi;
using namespace softhfi::cxl;

namespace {

struct Sent {
    uint32_t head;
    uint64_t line;
    Line bytes;
    uint64_t enables;
    bool operator==(const Sent &) const = default;
};
using Log = std::array<std::vector<Sent>, channel_count>;

struct LinkEnd final : Receiver, IoReceiver {
    LinkEnd(Direction direction, const LinkSettings &settings, FlitRing &out, FlitRing &in)
        : sends(direction), outbox(direction), link(direction, settings, outbox, out, in) {}
    virtual ~LinkEnd() = default;

    void receive(Message message) override { receive(message, {Line{}.data(), 0}); }
    void receive(Message message, Data data) override {
        Sent &entry = received[static_cast<size_t>(message.channel())].emplace_back(
            Sent{message.head, message.line, {}, data.enables});
        data.write_to(entry.bytes.data());
        order += "rdmMq"[static_cast<size_t>(message.channel())];
    }
    void receive(const IoPacket & /*packet*/) override { order += 'i'; }
    uint32_t take(uint32_t flits = FlitRing::capacity) { return link.receive(flits, *this, *this); }

    void push(Channel channel, Rng &rng, bool whole = true) {
        const auto index = static_cast<size_t>(channel);
        const uint64_t line = packed_sizes(sends)[index] == addressed_size ? rng.next() >> 18 : 0;
        const Message message = Message::make(channel, rng.below(32), rng.below(4096), 0, line);
        Payload payload{};
        if (carries_data(channel)) {
            const Piece piece = whole ? Piece{} : Piece::first_of(rng.below(64), rng.below(64));
            payload = Payload::of(piece, noise(line_bytes, rng.next()).data());
            outbox.push(message, payload);
        } else {
            outbox.push(message);
        }
        const Fifo<Message> &queue = outbox.messages(channel);
        sent[index].push_back({queue[queue.size() - 1].head, line, payload.bytes, payload.enables});
    }

    Direction sends;
    Outbox outbox;
    Link link;
    Log sent;
    Log received;
    std::string order;
};

struct LinkPair {
    explicit LinkPair(const LinkSettings &settings = {})
        : host(Direction::h2d, settings, (*rings)[0], (*rings)[1]),
          device(Direction::d2h, settings, (*rings)[1], (*rings)[0]) {}

    void settle() {
        while (host.link.transmit(64) + device.take() + device.link.transmit(64) + host.take() !=
               0) {
        }
    }

    std::unique_ptr<std::array<FlitRing, 2>> rings = std::make_unique<std::array<FlitRing, 2>>();
    LinkEnd host;
    LinkEnd device;
    Rng rng{1};
};

} // namespace

TestSuite(link, .timeout = 120);

Test(link, every_channel_arrives_whole_and_in_order_whatever_the_errors_and_credits) {
    for (uint64_t seed = 0; seed < 12; ++seed) {
        const double error_rate = std::array{0.0, 0.01, 0.25}[seed % 3];
        LinkPair pair({.credits = std::array{1U, 5U, 1024U, 64U}[seed % 4],
                       .error_rate = error_rate,
                       .seed = seed});
        Rng rng(seed);
        for (unsigned step = 0; step < 3000; ++step) {
            LinkEnd &end = rng.chance(0.5) ? pair.host : pair.device;
            const auto channel = static_cast<Channel>(rng.below(channel_count));
            for (uint64_t burst = rng.below(step % 50 == 0 ? 40 : 3); burst > 0; --burst)
                end.push(channel, rng, rng.chance(0.8));
            end.link.transmit(rng.below(8));
            end.take(rng.below(8));
        }
        pair.settle();
        cr_assert(pair.device.received == pair.host.sent, "seed %lu", seed);
        cr_assert(pair.host.received == pair.device.sent, "seed %lu", seed);
        cr_expect_eq(pair.device.link.crc_errors() != 0, error_rate != 0);
        cr_expect_eq(pair.host.link.replays() != 0, error_rate != 0);
    }
}

Test(link, a_stream_of_data_fills_sixteen_slots_in_seventeen) {
    LinkPair pair;
    for (unsigned line = 0; line < 1024; ++line)
        pair.host.push(Channel::data, pair.rng);
    cr_expect_eq(pair.host.link.transmit(FlitRing::capacity), 1024 * 17 / 16);
    pair.settle();
    cr_expect(pair.device.received == pair.host.sent);
}

Test(link, a_channel_without_credit_waits_and_the_others_go_on) {
    LinkPair pair({.credits = 2});
    for (unsigned count = 0; count < 5; ++count)
        pair.device.push(Channel::request, pair.rng);
    pair.device.push(Channel::response, pair.rng);
    pair.device.link.transmit(64);
    pair.host.take();
    cr_expect_eq(std::ranges::count(pair.host.order, 'q'), 2);
    cr_expect_eq(std::ranges::count(pair.host.order, 'r'), 1);
    pair.settle();
    cr_expect_eq(std::ranges::count(pair.host.order, 'q'), 5);
}

Test(link, a_snoop_stays_behind_a_go_that_waits_for_credit) {
    LinkPair pair({.credits = 1});
    for (const Channel channel : {Channel::response, Channel::response, Channel::request})
        pair.host.push(channel, pair.rng);
    pair.settle();
    cr_expect_eq(pair.device.order, "rrq");
}

Test(link, both_ends_share_the_wire_by_the_hosts_weights) {
    LinkPair pair;
    pair.host.link.manage({.weights = {1, 3}});
    pair.settle();
    for (LinkEnd *end : {&pair.host, &pair.device}) {
        for (unsigned count = 0; count < 400; ++count) {
            end->push(Channel::data, pair.rng);
            end->link.send({IoPacket::Kind::doorbell});
        }
        cr_assert_eq(end->link.transmit(400), 400);
        cr_expect_eq(end->link.packing().sent.io_flits, 100);
    }
    pair.settle();
    cr_expect(pair.device.received == pair.host.sent);
}

Test(link, the_wire_sleeps_only_as_deeply_as_both_layers_allow) {
    LinkPair pair;
    const auto power_after = [&](Power io, Power cachemem) {
        pair.host.link.manage({.requests = {io, cachemem}});
        pair.settle();
        cr_expect_eq(pair.device.link.arbiter().power(), pair.host.link.arbiter().power());
        return pair.host.link.arbiter().power();
    };
    cr_expect_eq(power_after(Power::l2, Power::active), Power::active);
    cr_expect_eq(power_after(Power::l2, Power::l1), Power::l1);
    cr_expect_eq(power_after(Power::l2, Power::l2), Power::l2);
    pair.device.push(Channel::request, pair.rng);
    pair.settle();
    cr_expect_eq(pair.host.link.arbiter().power(), Power::active);
    cr_expect_eq(pair.host.link.arbiter().power_ups, 1);
}

Test(link, random_flits_end_in_a_protocol_error_and_nothing_worse) {
    for (uint64_t seed = 0; seed < 200; ++seed) {
        LinkPair pair;
        FlitRing &ring = (*pair.rings)[1];
        for (unsigned flit = 0; flit < 64; ++flit) {
            std::ranges::copy(noise(sizeof(Slots), 64 * seed + flit),
                              ring.slots[flit].bytes.begin());
            std::fill_n(ring.slots[flit].bytes.begin(), seed % 2 * 4, std::byte{0}); // no credits
            ring.trailers[flit].protocol = Protocol::cachemem;
        }
        ring.written = 64;
        cr_assert_eq(thrown_by([&] { pair.host.take(); }), EPROTO, "seed %lu", seed);
    }
}

Test(link, a_pcie_port_takes_no_request_that_would_cache_a_line) {
    for (const Request request : {Request::rd_curr, Request::wr_inv, Request::rd_shared}) {
        LinkPair pair({.pcie = 1});
        pair.device.outbox.push(Message::make(Channel::request, request, 0));
        cr_expect_eq(thrown_by([&] { pair.settle(); }), request == Request::rd_shared ? EPROTO : 0);
    }
}

Test(link, impossible_settings_are_refused) {
    for (const LinkSettings &settings : std::initializer_list<LinkSettings>{{.lanes = 3},
                                                                            {.lanes = 32},
                                                                            {.rate_gts = 64},
                                                                            {.credits = 1025},
                                                                            {.error_rate = -1},
                                                                            {.error_rate = NAN}})
        cr_expect_eq(thrown_by([&] { settings.validate(); }), EINVAL);
}
