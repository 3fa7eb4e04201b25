// Multi-receive buffers, source addresses and message prefixes.

#include "tests/support/scenario.hpp"

#include <algorithm>

namespace softhfi::test {
namespace {

const Options multi{.caps = FI_MSG | FI_TAGGED | FI_MULTI_RECV};

void set_least_room(const Endpoint &endpoint, size_t size) {
    ok(fi_setopt(endpoint.id(), FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, &size, sizeof size));
    size_t back = 0;
    size_t length = sizeof back;
    ok(fi_getopt(endpoint.id(), FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, &back, &length));
    require_eq(back, size);
}

Operation &post_multi(const Endpoint &endpoint, size_t size, uint64_t flags = FI_COMPLETION) {
    Operation &buffer =
        endpoint.receive({.size = size, .flags = flags | FI_MULTI_RECV, .kind = FI_MSG});
    buffer.repeats = true;
    return buffer;
}

// Waits for the buffer's release, and gives the completions of its messages in the order placed.
std::vector<Completion> released(const Operation &buffer) {
    wait_until(
        [&] { return buffer.done() && (buffer.completions.back().flags & FI_MULTI_RECV) != 0; },
        "the release");
    std::vector<Completion> messages;
    for (const Completion &completion : buffer.completions) {
        require(&completion == &buffer.completions.back() ||
                    (completion.flags & FI_MULTI_RECV) == 0,
                "the release is last");
        if ((completion.flags & FI_RECV) != 0)
            messages.push_back(completion);
    }
    std::ranges::sort(messages, {}, &Completion::buf);
    buffer.buffer.require_holds(buffer.buffer.contents()); // and no more
    return messages;
}

Message nth_packed(uint64_t serial) {
    return {.size = protocol_sizes.at((serial * 7 + serial / 4) % 4) + serial,
            .serial = serial,
            .data = serial,
            .kind = FI_MSG};
}

SCENARIO(multi_receive, packs_messages_in_order_and_releases_each_buffer_last, every_wire) {
    constexpr size_t least = rendezvous_size + 100, size = mib;
    for (const bool early : {true, false}) {
        const Endpoint alice, bob(multi);
        set_least_room(bob, least);
        std::vector<const Operation *> buffers;
        if (early)
            buffers = {&post_multi(bob, size), &post_multi(bob, size)};
        for (uint64_t serial = 0; serial < 40; ++serial)
            alice.send(bob, nth_packed(serial));
        flush(alice, bob);
        if (!early)
            buffers = {&post_multi(bob, size), &post_multi(bob, size)};

        uint64_t serial = 0;
        for (const Operation *buffer : buffers) {
            const uint8_t *end = buffer->buffer.data();
            for (const Completion &completion : released(*buffer)) {
                const auto *start = static_cast<const uint8_t *>(completion.buf);
                ok(completion.err);
                require(start >= end && start < end + 64, "messages are packed");
                require_eq(completion.data, serial);
                require_same({start, completion.len}, nth_packed(serial++).payload());
                end = start + completion.len;
            }
            require_le(buffer->buffer.data() + size - end, least + 64);
        }
        bob.expect(nth_packed(serial));
    }
}

SCENARIO(multi_receive, a_message_that_overruns_the_buffer_is_truncated, every_wire) {
    const Endpoint alice, bob(multi);
    set_least_room(bob, 8);
    for (const size_t size : {short_size, eager_size, rendezvous_size}) {
        const Operation &buffer = post_multi(bob, 512);
        alice.send(bob, {.size = size, .kind = FI_MSG});
        require_eq(buffer.fails_with(FI_ETRUNC).olen, size - 512);
        require_eq(released(buffer).size(), 1);
    }
}

SCENARIO(multi_receive, the_release_is_reported_even_if_messages_are_not, every_wire) {
    const Endpoint alice, bob({.caps = multi.caps, .selective = true});
    set_least_room(bob, 64);
    const Operation &buffer = post_multi(bob, 256, 0);
    for (int count = 0; count < 4; ++count)
        alice.send(bob, {.size = 64, .kind = FI_MSG});
    released(buffer);
    require_eq(buffer.completions.size(), 1);
}

SCENARIO(multi_receive, a_partly_filled_buffer_can_be_cancelled, every_wire) {
    const Endpoint alice, bob(multi);
    set_least_room(bob, 64);
    Operation &buffer = post_multi(bob, 4096);
    alice.send(bob, {.kind = FI_MSG});
    buffer.succeeds();
    ok(fi_cancel(bob.id(), &buffer));
    wait_until([&] { return buffer.completions.size() == 2; }, "the cancellation");
    require_eq(buffer.completions.back().err, FI_ECANCELED);
    transfer(alice, bob, {.serial = 1, .kind = FI_MSG});
    buffer.buffer.require_holds(Message{}.payload());
}

SCENARIO(sources, a_completion_names_its_sender_if_that_is_in_the_vector, every_wire) {
    const Endpoint alice, bob({.caps = FI_MSG | FI_TAGGED | FI_SOURCE}), carol;
    const auto source_of = [&](const Endpoint &sender, size_t size) {
        sender.send(bob, {.size = size});
        return bob.receive({.size = size}).succeeds().source;
    };
    require_eq(source_of(alice, 8), FI_ADDR_NOTAVAIL);
    const fi_addr_t of_carol = bob.address_of(carol), of_alice = bob.address_of(alice);
    for (const size_t size : protocol_sizes) {
        require_eq(source_of(alice, size), of_alice);
        require_eq(source_of(carol, size), of_carol);
    }
    bob.domain().remove(alice);
    require_eq(source_of(alice, 8), FI_ADDR_NOTAVAIL);
}

SCENARIO(prefix, is_left_to_the_provider_at_both_ends, every_wire) {
    const Options prefixed{.mode = FI_MSG_PREFIX};
    const Endpoint alice(prefixed), bob(prefixed);
    const fi_info &info = *alice.domain().info;
    const size_t prefix = info.ep_attr->msg_prefix_size;
    require_eq(info.mode, FI_MSG_PREFIX);
    require_eq(prefix % 8, 0);
    for (const size_t size : protocol_sizes) {
        const Message message{.size = prefix + size};
        const Operation &received = bob.receive_for(message);
        alice.send(bob, message);
        require_eq(received.succeeds().len, message.size);
        const Bytes bytes = message.payload();
        require_same({received.buffer.data() + prefix, size}, std::span(bytes).subspan(prefix));
    }
}

} // namespace
} // namespace softhfi::test
