// Truncation, iovecs, and memory of unusual kinds.

#include "tests/support/scenario.hpp"

#include <cstring>
#include <sys/mman.h>

namespace softhfi::test {
namespace {

// Moves the message into `receive`: first with that posted early, then with it posted late.
void transfer_into(const Endpoint &from, const Endpoint &to, const Message &message,
                   const Receive &receive) {
    const Trace sending("sent size", message.size);
    const Trace receiving("buffer size", receive.size);
    for (const bool early : {true, false}) {
        const Trace order(early ? "expected" : "unexpected");
        Operation *received = early ? &to.receive(receive) : nullptr;
        const Operation &sent = from.send(to, message);
        if (!early) {
            flush(from, to);
            received = &to.receive(receive);
        }
        received->receives(message);
        sent.succeeds();
        from.queue().forget_operations();
        to.queue().forget_operations();
    }
}

SCENARIO(truncation, keeps_what_fits_and_reports_the_rest, every_wire) {
    const Endpoint alice, bob;
    for (const size_t size : protocol_sizes)
        for (const size_t room : {size_t{0}, size_t{1}, size / 2 + 1, size - 1}) {
            transfer_into(alice, bob, {.size = size, .tag = 3, .data = 4},
                          {.size = room, .tag = 3});
            transfer_into(alice, bob, {.size = size, .kind = FI_MSG},
                          {.size = room, .kind = FI_MSG});
        }
}

SCENARIO(truncation, a_larger_buffer_keeps_its_tail, every_wire) {
    const Endpoint alice, bob;
    for (const size_t size : protocol_sizes)
        for (const size_t shortfall : {1, 3, 8})
            transfer_into(alice, bob, {.size = size - shortfall}, {.size = size + 5000});
}

SCENARIO(iovecs, any_gather_fills_any_scatter, every_wire) {
    const Endpoint alice, bob;
    for (const size_t size : protocol_sizes)
        for (const size_t gather : {1, 2, 8})
            for (const size_t scatter : {1, 4, 8})
                transfer_into(alice, bob, {.size = size, .pieces = gather},
                              {.size = size + 9, .pieces = scatter});
}

SCENARIO(iovecs, pieces_span_many_windows, every_wire) {
    const Endpoint alice, bob;
    transfer_into(alice, bob, {.size = 5 * mib, .pieces = 7}, {.size = 6 * mib, .pieces = 8});
}

SCENARIO(iovecs, truncation_fills_every_piece, every_wire) {
    const Endpoint alice, bob;
    for (const size_t size : protocol_sizes)
        transfer_into(alice, bob, {.size = size, .pieces = 5}, {.size = size - 3, .pieces = 8});
}

SCENARIO(iovecs, the_list_may_change_once_the_call_returns, every_wire) {
    const Endpoint alice, bob;
    const Message message{.size = rendezvous_size, .pieces = 8};
    Operation &sent = alice.prepare(message);
    Operation &received = bob.queue().new_operation(message.size, 8);
    std::array<iovec, 8> list{};

    std::memcpy(list.data(), received.buffer.iov(), sizeof list);
    ok(fi_trecvv(bob.ep(), list.data(), nullptr, 8, FI_ADDR_UNSPEC, 0, 0, &received));
    std::memcpy(list.data(), sent.buffer.iov(), sizeof list);
    post([&] {
        return fi_tsendv(alice.ep(), list.data(), nullptr, 8, alice.address_of(bob), 0, &sent);
    });
    list = {};
    received.receives(message);
}

SCENARIO(iovecs, an_empty_message_needs_no_buffer, every_wire) {
    const Endpoint alice, bob;
    const fi_addr_t to = alice.address_of(bob);
    Operation &by_list = bob.queue().new_operation();
    Operation &by_pointer = bob.queue().new_operation();
    ok(fi_trecvv(bob.ep(), nullptr, nullptr, 0, FI_ADDR_UNSPEC, 0, 0, &by_list));
    ok(fi_trecv(bob.ep(), nullptr, 0, nullptr, FI_ADDR_UNSPEC, 0, 0, &by_pointer));
    post([&] { return fi_tinject(alice.ep(), nullptr, 0, to, 0); });
    Operation &sent = alice.queue().new_operation();
    post([&] { return fi_tsendv(alice.ep(), nullptr, nullptr, 0, to, 0, &sent); });
    by_list.receives({.size = 0});
    by_pointer.receives({.size = 0});
    sent.succeeds();
}

// Copying in whole words or cache lines would run into the inaccessible page behind.
SCENARIO(memory, a_read_only_buffer_may_end_where_its_mapping_does, every_wire) {
    constexpr size_t room = 512 * kib;
    const Endpoint alice, bob;
    void *pages = mmap(nullptr, 2 * room, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(pages != MAP_FAILED, "pages can be mapped");
    for (const size_t size : {1, 3, 7, 9, 57, 127, 1001, 16'001, 300'001}) {
        const Message message{.size = size};
        uint8_t *const start = static_cast<uint8_t *>(pages) + room - size;
        sys(mprotect(pages, room, PROT_READ | PROT_WRITE));
        std::memcpy(start, message.payload().data(), size);
        sys(mprotect(pages, room, PROT_READ));

        Operation &sent = alice.queue().new_operation();
        post([&] {
            return fi_tsend(alice.ep(), start, size, nullptr, alice.address_of(bob), 0, &sent);
        });
        bob.expect(message);
        sent.succeeds();
    }
}

SCENARIO(memory, local_buffers_may_be_registered, every_wire) {
    const Endpoint alice, bob;
    const Message message{.size = rendezvous_size};
    Operation &sent = alice.prepare(message);
    Owned<fid_mr> mr;
    ok(fi_mr_reg(alice.domain().domain, sent.buffer.data(), message.size, FI_SEND, 0, 42, 0,
                 mr.out(), nullptr));
    post([&] {
        return fi_tsend(alice.ep(), sent.buffer.data(), message.size, fi_mr_desc(mr),
                        alice.address_of(bob), 0, &sent);
    });
    bob.expect(message);
    sent.succeeds();
}

} // namespace
} // namespace softhfi::test
