// Completion queues: formats, growth, errors and blocking reads.

#include "tests/support/scenario.hpp"

#include <cstring>

namespace softhfi::test {
namespace {

// Reads a queue of any format into the start of the widest entry.
fi_cq_tagged_entry read_one(const Endpoint &endpoint, size_t entry_size) {
    const Buffer room(sizeof(fi_cq_tagged_entry));
    require_eq(retry([&] { return fi_cq_read(endpoint.cq(), room.data(), 1); }), 1);
    room.require_holds({room.data(), entry_size}); // and not a byte more
    fi_cq_tagged_entry entry{};
    std::memcpy(&entry, room.data(), entry_size);
    return entry;
}

SCENARIO(completions, each_format_has_its_own_fields_and_size, every_wire) {
    for (const fi_threading threading : {FI_THREAD_DOMAIN, FI_THREAD_SAFE})
        for (const auto &[format, size] : {std::pair{FI_CQ_FORMAT_CONTEXT, sizeof(fi_cq_entry)},
                                           {FI_CQ_FORMAT_MSG, sizeof(fi_cq_msg_entry)},
                                           {FI_CQ_FORMAT_DATA, sizeof(fi_cq_data_entry)},
                                           {FI_CQ_FORMAT_TAGGED, sizeof(fi_cq_tagged_entry)}}) {
            const Trace trace("format", format);
            const Endpoint alice, bob({.threading = threading, .cq = {.format = format}});
            bob.queue().set_polled(false);
            const Message message{.size = 33, .tag = 44, .data = 55};
            const Operation &received = bob.receive_for(message);
            alice.send(bob, message);

            const fi_cq_tagged_entry entry = read_one(bob, size);
            require(entry.op_context == &received, "the entry has the receive's context");
            require_eq(entry.len, format >= FI_CQ_FORMAT_MSG ? 33 : 0);
            require_eq(entry.flags & FI_RECV, format >= FI_CQ_FORMAT_MSG ? FI_RECV : 0);
            require_eq(entry.data, format >= FI_CQ_FORMAT_DATA ? 55 : 0);
            require_eq(entry.tag, format >= FI_CQ_FORMAT_TAGGED ? 44 : 0);

            const Operation &sent = bob.send(alice, message);
            require(read_one(bob, size).op_context == &sent, "the entry has the send's context");
        }
}

SCENARIO(completions, a_batch_of_narrow_entries_is_packed_and_bounded, every_wire) {
    const Endpoint alice, bob({.cq = {.format = FI_CQ_FORMAT_CONTEXT}});
    std::vector<const Operation *> expected;
    for (int count = 0; count < 10; ++count) {
        expected.push_back(&bob.receive({}));
        alice.send(bob, {});
    }
    for (size_t seen = 0; seen < expected.size();) {
        std::array<fi_cq_entry, 4> entries{};
        const ssize_t count = retry([&] { return fi_cq_read(bob.cq(), entries.data(), 3); });
        require(count >= 1 && count <= 3 && entries[3].op_context == nullptr, "1 to 3 are read");
        for (const fi_cq_entry &entry : std::span(entries.data(), static_cast<size_t>(count)))
            require(entry.op_context == expected.at(seen++), "entries come in order");
    }
}

SCENARIO(completions, a_small_queue_loses_nothing, every_wire) {
    constexpr uint64_t count = 5000;
    const Options small{.cq = {.size = 4, .format = FI_CQ_FORMAT_TAGGED}};
    const Endpoint alice(small), bob(small);
    bob.queue().set_polled(false);
    std::vector<const Operation *> receives;
    for (uint64_t serial = 0; serial < count; ++serial)
        receives.push_back(&bob.receive({.size = serial % 7 == 0 ? 4U : 8U}));
    const Operation *last = nullptr;
    for (uint64_t serial = 0; serial < count; ++serial)
        last = &alice.send(bob, {.serial = serial});
    // A read of no entries makes progress and takes nothing.
    wait_until([&] { return fi_cq_read(bob.cq(), nullptr, 0) <= 0 && last->done(); }, "the sends");

    bob.queue().set_polled(true);
    for (uint64_t serial = 0; serial < count; ++serial)
        receives[serial]->receives({.serial = serial});
}

SCENARIO(completions, an_error_stays_until_it_is_read_as_one, auto_wire) {
    const Endpoint self;
    fi_cq_tagged_entry entry{};
    fi_cq_err_entry error{};
    require_error(fi_cq_read(self.cq(), &entry, 1), FI_EAGAIN);
    require_error(fi_cq_readerr(self.cq(), &error, 0), FI_EAGAIN);

    Operation &cancelled = self.receive({});
    ok(fi_cancel(self.id(), &cancelled));
    require_error(fi_cq_read(self.cq(), &entry, 1), FI_EAVAIL);
    require_error(fi_cq_read(self.cq(), &entry, 1), FI_EAVAIL);

    // Error data must keep within the room that the caller offers.
    const Buffer room(3);
    error = {.err_data = room.data(), .err_data_size = room.size()};
    require_eq(fi_cq_readerr(self.cq(), &error, 0), 1);
    require(error.op_context == &cancelled && error.err == FI_ECANCELED, "it is the cancellation");
    room.require_holds({room.data(), error.err_data_size});
    require_error(fi_cq_read(self.cq(), &entry, 1), FI_EAGAIN);
}

SCENARIO(completions, an_explanation_keeps_within_its_buffer, auto_wire) {
    const Endpoint self;
    const Buffer room(4);
    auto *const text = reinterpret_cast<char *>(room.data());
    require(fi_cq_strerror(self.cq(), FI_ETRUNC, nullptr, text, room.size()) != nullptr &&
                fi_cq_strerror(self.cq(), FI_ETRUNC, nullptr, nullptr, 0) != nullptr,
            "there is an explanation");
    room.require_holds({room.data(), std::strlen(text) + 1});
}

SCENARIO(completions, sends_and_receives_may_have_a_queue_each, every_wire) {
    Domain domain;
    Queue sends(domain), receives(domain);
    Owned<fid_ep> ep;
    ok(fi_endpoint(domain.domain, domain.info, ep.out(), nullptr));
    ok(fi_ep_bind(ep, domain.av.id(), 0));
    ok(fi_ep_bind(ep, sends.cq.id(), FI_TRANSMIT));
    ok(fi_ep_bind(ep, receives.cq.id(), FI_RECV));
    ok(fi_enable(ep));

    // Reading either queue moves the whole endpoint.
    const Message message{.size = rendezvous_size};
    receives.set_polled(false);
    const Operation &received = Messenger(domain, receives, ep).receive_for(message);
    Messenger(domain, sends, ep).deliver(Name::of(ep.id()), message);
    linger();
    require(!received.done(), "the receive is not on the queue of sends");
    receives.set_polled(true);
    received.receives(message);
}

SCENARIO(completions, a_blocking_read_times_out, auto_wire) {
    for (const fi_wait_obj wait : {FI_WAIT_UNSPEC, FI_WAIT_YIELD}) {
        const Endpoint self({.cq = {.format = FI_CQ_FORMAT_TAGGED, .wait_obj = wait}});
        fi_cq_tagged_entry entry{};
        require_error(fi_cq_sread(self.cq(), &entry, 1, nullptr, 0), FI_EAGAIN);
        const double start = now_seconds();
        require_error(fi_cq_sread(self.cq(), &entry, 1, nullptr, 30), FI_EAGAIN);
        require(now_seconds() - start >= 0.029, "it waited as long as it was told");
    }
}

SCENARIO(completions, a_blocking_read_moves_every_protocol, every_wire) {
    const auto exchange = [](Link &other) {
        const Endpoint self({.cq = {.format = FI_CQ_FORMAT_CONTEXT, .wait_obj = FI_WAIT_UNSPEC}});
        const Name peer = other.exchange(self);
        for (const size_t size : {tiny_size, short_size, eager_size, rendezvous_size, 5 * mib}) {
            const Operation &received = self.receive({.size = size});
            self.send(peer, {.size = size});
            fi_cq_entry entry{};
            require_eq(fi_cq_sread(self.cq(), &entry, 1, nullptr, patience_ms), 1);
            require_eq(fi_cq_sread(self.cq(), &entry, 1, nullptr, patience_ms), 1);
            received.buffer.require_holds(Message{.size = size}.payload());
        }
    };
    Process child(exchange);
    exchange(child);
    child.join();
}

// The second text is longer than the first, since its peer's port has more digits.
SCENARIO(completions, an_error_entry_may_be_reused_as_it_was_filled, plain_wires) {
    const Endpoint self;
    self.queue().set_polled(false);
    fi_cq_err_entry error{};
    for (const Name &nobody : {Name::of("127.0.0.1", 9), Name::of("127.0.0.1", 19'999)}) {
        self.send(nobody, {});
        fi_cq_tagged_entry entry{};
        require_error(retry([&] { return fi_cq_read(self.cq(), &entry, 1); }), FI_EAVAIL);
        require_eq(fi_cq_readerr(self.cq(), &error, 0), 1);
        const std::string text = static_cast<const char *>(error.err_data);
        require_contains(text, "(peer " + nobody.text() + ")");
        require_eq(error.err_data_size, text.size() + 1);
    }
}

} // namespace
} // namespace softhfi::test
