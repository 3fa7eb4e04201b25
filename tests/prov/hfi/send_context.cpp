#include "prov/hfi/header_queue.hpp"
#include "tests/prov/psm/rig.hpp"

#include <criterion/criterion.h>

using namespace softhfi;
using namespace softhfi::hfi;
using test::Buffer;

namespace {

struct Sender {
    std::unique_ptr<wire::Port> port = std::make_unique<wire::Port>();
    EagerPool pool{*port};
    Counters counters;
};

// Both ends of a fastbox.
struct FastboxEnds {
    explicit FastboxEnds(Sender &sender) {
        pio.attach(*fastbox, sender.pool, sender.counters);
        queue.attach(*fastbox, *sender.port);
    }

    bool put(const Buffer &payload) {
        packet::Header header{};
        header.set_payload_size(payload.size());
        return pio.put(packet::pbc::of(payload.size()), header, payload, packet::rhf::eager,
                       in_dialogue) > 0;
    }

    std::optional<Buffer> get() {
        Packet packet{};
        const uint64_t rhf = queue.peek();
        if (rhf == 0 || !queue.pop(rhf, packet, scratch.data()))
            return std::nullopt;
        Buffer payload(packet.payload.begin(), packet.payload.end());
        if (queue.credits_due(rhf))
            queue.return_credits();
        return payload;
    }

    std::unique_ptr<wire::Fastbox> fastbox = std::make_unique<wire::Fastbox>();
    bool in_dialogue = false;
    SendContext pio;
    HeaderQueue queue;
    Buffer scratch = Buffer(packet::max_payload_bytes + inline_block_bytes);
};

} // namespace

Test(send_context, payloads_of_every_size_come_through_many_laps) {
    Sender sender;
    FastboxEnds ends(sender);
    for (const bool in_dialogue : {false, true}) {
        ends.in_dialogue = in_dialogue;
        for (size_t size = 0, next = 0; next <= packet::max_payload_bytes; ++next) {
            while (size <= packet::max_payload_bytes && ends.put(test::patterned(size, size)))
                ++size;
            cr_assert(ends.queue.sane());
            cr_assert(ends.get() == test::patterned(next, next), "at %zu bytes", next);
        }
        cr_expect_not(ends.get().has_value());
    }
}

Test(send_context, small_payloads_that_are_read_at_once_touch_one_page) {
    Sender sender;
    FastboxEnds ends(sender);
    for (size_t count = 0; count < 1000; ++count) {
        const Buffer payload = test::patterned(300, count);
        cr_assert(ends.put(payload) && ends.get() == payload);
    }
    size_t pages = 0;
    for (const auto &buffer : sender.port->eager)
        for (size_t at = 0; at < buffer.size(); at += 4096)
            pages += std::ranges::count(Bytes(buffer).subspan(at, 4096), std::byte{}) < 4096;
    cr_expect_eq(pages, 1U);
}

Test(send_context, credits_come_back_a_third_of_the_ring_at_a_time) {
    Sender sender;
    FastboxEnds ends(sender);
    for (unsigned i = 0; i < wire::fastbox_blocks; ++i)
        cr_assert(ends.put({}));
    for (unsigned i = 0; i < wire::fastbox_blocks / 3; ++i) {
        cr_assert_not(ends.put({}));
        cr_assert(ends.get().has_value());
    }
    cr_expect(ends.put({}));
    cr_expect_eq(ends.pio.credits(), wire::fastbox_blocks / 3 - 1);
}

Test(send_context, payloads_go_through_the_queue_when_stalled_peers_hold_the_pool) {
    Sender sender;
    const Buffer payload = test::patterned(packet::max_payload_bytes, 1);
    std::list<FastboxEnds> stalled;
    while (sender.pool.free_count() > 0)
        for (FastboxEnds &ends = stalled.emplace_back(sender); ends.put(payload);)
            continue;
    cr_expect_gt(stalled.size(), 16U);

    FastboxEnds lively(sender);
    for (unsigned i = 1; i <= 20; ++i) {
        cr_assert(lively.put(payload));
        cr_assert(lively.get() == payload);
        cr_assert_eq(sender.counters.inline_payloads, i);
    }
    while (stalled.front().get() == payload)
        continue;
    cr_assert(lively.put(payload));
    cr_expect_eq(sender.counters.inline_payloads, 20U, "a peer that catches up frees its buffers");
}

Test(send_context, a_credit_word_that_makes_no_sense_halts_it) {
    for (const uint64_t word : {uint64_t{2}, uint64_t{credit_modulus - 1}, ~uint64_t{0}}) {
        Sender sender;
        FastboxEnds ends(sender);
        cr_assert(ends.put({}));
        ends.fastbox->credit = word;
        ends.pio.refresh();
        cr_expect(ends.pio.halted());
        cr_expect_eq(ends.pio.credits(), wire::fastbox_blocks - 1);
    }
}

Test(header_queue, an_entry_that_points_outside_the_buffers_is_refused) {
    namespace rhf = packet::rhf;
    for (const uint64_t damage :
         {rhf::EagerIndex::of(wire::eager_buffer_count),
          rhf::EagerOffset::of(wire::eager_buffer_bytes / 64 - 1), rhf::Length::of(0x800)}) {
        Sender sender;
        FastboxEnds ends(sender);
        cr_assert(ends.put(Buffer(1000)));
        ends.fastbox->blocks[0].rhf |= damage;
        cr_expect_not(ends.get().has_value());
    }
}

Test(header_queue, a_sequence_number_that_no_sender_writes_is_noticed) {
    Sender sender;
    FastboxEnds ends(sender);
    cr_expect(ends.queue.sane());
    ends.fastbox->blocks[1].rhf = packet::rhf::Sequence::of(15);
    cr_expect_not(ends.queue.sane());
}
