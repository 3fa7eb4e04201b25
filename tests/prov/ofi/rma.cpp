// Remote reads and writes, and the memory regions that guard them.

#include "tests/support/events.hpp"
#include "tests/support/one_sided.hpp"
#include "tests/support/scenario.hpp"

namespace softhfi::test {
namespace {

const Options rma{.caps = one_sided_caps};

constexpr std::array<size_t, 10> rma_sizes{0, 1, 8, 9, 129, 1000, 8193, 16'000, 300'001, 3 * mib};

SCENARIO(rma, a_write_changes_its_range_and_no_more, every_wire) {
    const Endpoint alice(rma), bob(rma);
    for (const size_t size : rma_sizes) {
        const Trace trace("size", size);
        const RegisteredBuffer exposed(bob, size + 20);
        const Message message{.size = size, .flags = delivered};
        require_eq(write_to(alice, exposed.at(13), message).succeeds().flags, FI_RMA | FI_WRITE);
        exposed.buffer.require_holds(message.payload(), 13);
    }
}

SCENARIO(rma, a_read_brings_its_range_and_no_more, every_wire) {
    const Endpoint alice(rma), bob(rma);
    for (const size_t size : rma_sizes) {
        const Trace trace("size", size);
        RegisteredBuffer exposed(bob, size + 13);
        const Bytes bytes = pattern(size + 13, size);
        exposed.buffer.fill(bytes);
        const Operation &read = read_from(alice, exposed.at(13), size);
        require_eq(read.succeeds().flags, FI_RMA | FI_READ);
        read.buffer.require_holds(std::span(bytes).subspan(13));
    }
}

SCENARIO(rma, works_between_processes_and_on_oneself, every_wire) {
    const auto run = [](Link &other) {
        const Endpoint self(rma);
        const RegisteredBuffer mine(self, 4 * mib);
        other.put(mine.start);
        for (const Place &place : {other.get<Place>(), mine.start}) {
            for (const size_t size : rma_sizes) {
                const Message message{.size = size, .flags = delivered};
                write_to(self, place, message).succeeds();
                const Operation &read = read_from(self, place, size);
                read.succeeds();
                read.buffer.require_holds(message.payload());
            }
            other.notify();
            other.await();
        }
    };
    Process child(run);
    run(child);
    child.join();
}

SCENARIO(rma, every_call_reaches_the_window, every_wire) {
    const Endpoint alice(rma), bob(rma);
    bob.queue().anonymous.repeats = true;
    const RegisteredBuffer exposed(bob, 500);
    const Bytes bytes = pattern(500, 1);
    fid_ep *const ep = alice.ep();
    const fi_addr_t to = alice.address_of(bob);
    const uint64_t key = exposed.start.key;
    Operation &all = alice.queue().new_operation();
    all.repeats = true;

    const iovec second{const_cast<uint8_t *>(&bytes[100]), 100};
    Bytes injected = bytes;
    post([&] { return fi_write(ep, bytes.data(), 100, nullptr, to, 0, key, &all); });
    post([&] { return fi_writev(ep, &second, nullptr, 1, to, 100, key, &all); });
    post([&] { return fi_writedata(ep, &bytes[200], 100, nullptr, 1, to, 200, key, &all); });
    post([&] { return fi_inject_write(ep, &injected[300], 100, to, 300, key); });
    post([&] { return fi_inject_writedata(ep, &injected[400], 100, 2, to, 400, key); });
    injected.assign(500, 0);
    wait_until([&] { return exposed.buffer.contents() == bytes; }, "the writes");

    const Buffer back(500, 2);
    const size_t first = back.iov()->iov_len;
    post([&] { return fi_read(ep, back.data(), first, nullptr, to, 0, key, &all); });
    post([&] { return fi_readv(ep, &back.iov()[1], nullptr, 1, to, first, key, &all); });
    wait_until([&] { return all.completions.size() >= 5; }, "the completions");
    back.require_holds(bytes);
    flush(alice, bob);
    require_eq(all.completions.size(), 5);
    require_eq(bob.queue().anonymous.completions.size(), 2);
}

SCENARIO(rma, local_pieces_meet_a_region_in_pieces, every_wire) {
    const Endpoint alice(rma), bob(rma);
    const size_t pieces = std::min<size_t>(bob.domain().info->domain_attr->mr_iov_limit, 4);
    for (const size_t size : protocol_sizes) {
        const Trace trace("size", size);
        const RegisteredBuffer exposed(bob, size + 3, remote_access, pieces);
        const Message message{.size = size, .flags = delivered, .pieces = 8};
        write_to(alice, exposed.at(2), message).succeeds();
        exposed.buffer.require_holds(message.payload(), 2);
        const Operation &read = read_from(alice, exposed.at(2), size, 5);
        read.succeeds();
        read.buffer.require_holds(message.payload());
    }
}

SCENARIO(rma, one_call_reaches_as_many_regions_as_is_stated, every_wire) {
    const Endpoint alice(rma), bob(rma);
    const size_t count = alice.domain().info->tx_attr->rma_iov_limit;
    for (const size_t each : protocol_sizes) {
        std::deque<RegisteredBuffer> windows;
        std::vector<fi_rma_iov> remote;
        for (size_t index = 0; index <= count; ++index)
            remote.push_back({0, each, windows.emplace_back(bob, each).start.key});
        const Message message{.size = each * count};
        const Bytes bytes = message.payload();

        Operation &written = alice.prepare(message);
        fi_msg_rma msg{written.buffer.iov(), nullptr,   1,       alice.address_of(bob),
                       remote.data(),        count + 1, &written};
        require_refused(fi_writemsg(alice.ep(), &msg, delivered));
        msg.rma_iov_count = count;
        post([&] { return fi_writemsg(alice.ep(), &msg, delivered); });
        written.succeeds();
        for (size_t index = 0; index < count; ++index)
            windows[index].buffer.require_holds({&bytes[index * each], each});

        Operation &read = alice.queue().new_operation(message.size);
        msg.msg_iov = read.buffer.iov();
        msg.context = &read;
        post([&] { return fi_readmsg(alice.ep(), &msg, FI_COMPLETION); });
        read.succeeds();
        read.buffer.require_holds(bytes);
    }
}

SCENARIO(rma, remote_cq_data_follows_the_bytes_and_uses_no_receive, every_wire) {
    const Endpoint alice(rma), bob(rma);
    const Operation &posted = bob.receive({.kind = FI_MSG});
    Operation &notices = bob.queue().anonymous;
    notices.repeats = true;
    for (const size_t size : rma_sizes) {
        const RegisteredBuffer exposed(bob, size + 1);
        const Message message{.size = size, .data = ~size};
        const Operation &written = write_to(alice, exposed.start, message);
        const Completion &notice = notices.succeeds();
        exposed.buffer.require_holds(message.payload());
        require_eq(notice.flags, FI_RMA | FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA);
        require_eq(notice.data, ~size);
        written.succeeds();
        require_eq(std::exchange(notices.completions, {}).size(), 1);
    }
    require(!posted.done(), "the receive is still posted");
}

SCENARIO(rma, a_fenced_operation_waits_for_those_before_it, every_wire) {
    const Options fencing{.caps = one_sided_caps | FI_FENCE};
    const Endpoint alice(fencing), bob(fencing);
    const RegisteredBuffer exposed(bob, 3 * mib);
    const Message large{.size = 3 * mib};
    write_to(alice, exposed.start, large);
    alice.send(bob, {.flags = FI_COMPLETION | FI_FENCE});
    bob.expect({});
    exposed.buffer.require_holds(large.payload());

    const Operation &read = read_from(alice, exposed.start, large.size);
    write_to(alice, exposed.at(large.size - 8), {.flags = delivered | FI_FENCE}).succeeds();
    read.succeeds();
    read.buffer.require_holds(large.payload());
}

SCENARIO(rma, the_orders_that_are_advertised_hold, every_wire) {
    constexpr uint64_t orders = FI_ORDER_RAW | FI_ORDER_WAR | FI_ORDER_WAW | FI_ORDER_SAW;
    const Endpoint alice({.caps = one_sided_caps, .order = orders}), bob(rma);
    const fi_info &info = *alice.domain().info;
    require_eq(info.tx_attr->msg_order & orders, orders);
    require_ge(std::min({info.ep_attr->max_order_raw_size, info.ep_attr->max_order_war_size,
                         info.ep_attr->max_order_waw_size}),
               rma_sizes.back());
    for (const size_t size : rma_sizes) {
        const Trace trace("size", size);
        const RegisteredBuffer exposed(bob, size);
        const Message first{.size = size, .serial = 1, .flags = delivered};
        const Message last{.size = std::min<size_t>(size, 8), .serial = 2, .flags = delivered};
        const Place end = exposed.at(size - last.size);

        write_to(alice, exposed.start, first);
        const Operation &read = read_from(alice, exposed.start, size);
        write_to(alice, end, last).succeeds();
        read.succeeds();
        read.buffer.require_holds(first.payload());

        write_to(alice, exposed.start, first);
        alice.send(bob, {});
        bob.expect({});
        exposed.buffer.require_holds(first.payload());

        const Operation &again = write_to(alice, exposed.start, first);
        write_to(alice, end, last).succeeds();
        again.succeeds();
        require_same({exposed.buffer.data() + end.offset, last.size}, last.payload());
    }
}

SCENARIO(rma, hundreds_of_operations_are_in_flight_both_ways, every_wire) {
    constexpr size_t count = 300, each = 20'000;
    const Endpoint alice(rma), bob(rma);
    const RegisteredBuffer at_bob(bob, count * each);
    RegisteredBuffer at_alice(alice, count * each);
    const Bytes bytes = pattern(count * each, 1);
    at_alice.buffer.fill(bytes);
    std::vector<const Operation *> writes, reads;
    for (size_t index = 0; index < count; ++index) {
        writes.push_back(
            &write_to(alice, at_bob.at(index * each), {each, index, 0, {}, delivered}));
        reads.push_back(&read_from(bob, at_alice.at(index * each), each));
    }
    for (size_t index = 0; index < count; ++index) {
        writes[index]->succeeds();
        require_same({at_bob.buffer.data() + index * each, each}, Message{each, index}.payload());
        reads[index]->succeeds();
        reads[index]->buffer.require_holds({&bytes[index * each], each});
    }
}

void require_denied(const Operation &operation, Where where = Where()) {
    operation.fails_with(FI_EACCES, where);
}

SCENARIO(protection, a_wrong_key_range_or_permission_moves_no_byte, every_wire) {
    const Endpoint alice(rma), bob(rma);
    for (const size_t size : protocol_sizes) {
        const Trace trace("size", size);
        RegisteredBuffer open(bob, size), read_only(bob, size, FI_REMOTE_READ);
        RegisteredBuffer write_only(bob, size, FI_REMOTE_WRITE),
            local(bob, size, FI_SEND | FI_RECV);
        const Bytes secret = pattern(size, 1);
        for (RegisteredBuffer *exposed : {&open, &read_only, &write_only, &local})
            exposed->buffer.fill(secret);
        const auto bad_places = [&](const RegisteredBuffer &forbidden) {
            return std::array{forbidden.start,
                              local.start,
                              open.at(1),
                              open.at(size),
                              open.at(uint64_t{1} << 32),
                              open.at(~uint64_t{0} - 3),
                              Place{bob, open.start.key + 1},
                              Place{bob, open.start.key ^ (uint64_t{1} << 63)}};
        };

        for (const Place &place : bad_places(read_only))
            for (const uint64_t flags : {uint64_t{FI_COMPLETION}, delivered})
                require_denied(write_to(alice, place, {.size = size, .flags = flags}));
        for (const Place &place : bad_places(write_only)) {
            const Operation &read = read_from(alice, place, size);
            require_denied(read);
            read.buffer.require_untouched();
        }
        for (const RegisteredBuffer *exposed : {&open, &read_only, &write_only, &local})
            exposed->buffer.require_holds(secret);
        write_to(alice, write_only.start, {.size = size, .flags = delivered}).succeeds();
        read_from(alice, read_only.start, size).succeeds();
    }
}

SCENARIO(protection, a_refused_write_gives_the_target_no_cq_data, every_wire) {
    const Endpoint alice(rma), bob(rma);
    require_denied(write_to(alice, {bob, 77}, {.data = 1, .flags = delivered}));
    flush(alice, bob); // which an entry without a context would fail
}

SCENARIO(protection, a_closed_region_is_never_touched_again, every_wire) {
    constexpr size_t size = 8 * mib;
    Process writer([](Link &parent) {
        const Endpoint self(rma);
        for (int round = 0; round < 4; ++round) {
            const auto place = parent.get<Place>();
            const Operation &written = write_to(self, place, {.size = size, .flags = delivered});
            const Operation &read = read_from(self, place, size);
            parent.notify();
            spin_until([&] { return written.done() && read.done(); }, "both to end");
            parent.await();
            require_denied(write_to(self, place, {.flags = delivered}));
            parent.notify();
            self.queue().forget_operations();
        }
    });
    const Endpoint self(rma);
    for (int round = 0; round < 4; ++round) {
        RegisteredBuffer exposed(self, size);
        writer.put(exposed.start);
        writer.await();
        linger(round);
        wait_until([&] { return exposed.mr.close() == 0; }, "the region to close");
        exposed.buffer.wipe();
        writer.notify();
        writer.await();
        exposed.buffer.require_untouched();
    }
    writer.join();
}

SCENARIO(regions, a_key_has_one_owner_at_a_time, auto_wire) {
    const Endpoint self(rma);
    RegisteredBuffer first(self, 8);
    Buffer other(8);
    Owned<fid_mr> second;
    const auto take_the_key = [&] {
        return fi_mr_reg(self.domain().domain, other.data(), 8, remote_access, 0, first.start.key,
                         0, second.out(), nullptr);
    };
    require_error(take_the_key(), FI_ENOKEY);
    require_error(self.domain().domain.close(), FI_EBUSY);
    ok(first.mr.close());
    ok(take_the_key());
    write_to(self, first.start, {.flags = delivered}).succeeds();
    other.require_holds(Message{}.payload());
    first.buffer.require_untouched();
}

// This is how MPICH registers a dynamic window.
SCENARIO(rma, a_few_bytes_take_one_block_if_the_key_or_the_address_is_narrow, every_wire) {
    for (const uint64_t key : {uint64_t{UINT32_MAX}, uint64_t{1} << 32}) {
        Endpoint alice(rma), bob(rma);
        {
            Owned<fid_mr> everything;
            ok(fi_mr_reg(bob.domain().domain, nullptr, SIZE_MAX, remote_access, 0, key, 0,
                         everything.out(), nullptr));
            for (size_t size = 0; size <= 9; ++size) {
                const Trace trace("size", size);
                const RegisteredBuffer near(bob, size);
                const Buffer far(size);
                const Message message{.size = size, .flags = delivered};
                for (const Place &place :
                     {near.start, Place{bob, key, reinterpret_cast<uint64_t>(far.data())}}) {
                    write_to(alice, place, message).succeeds();
                    const Operation &read = read_from(alice, place, size);
                    read.succeeds();
                    read.buffer.require_holds(message.payload());
                }
                near.buffer.require_holds(message.payload());
                far.require_holds(message.payload());
            }
        }
        // Of 40 requests, the 4 of 9 bytes need a payload, and so do those whose key and offset are
        // both wide.
        if (running_on(shm_wires))
            require_eq(alice.close()["inline_payloads"], key > UINT32_MAX ? 22 : 4);
    }
}

SCENARIO(regions, the_old_modes_address_as_they_define, every_wire) {
    for (const int mode : {FI_MR_BASIC, FI_MR_SCALABLE}) {
        const Endpoint alice(rma), bob({.caps = one_sided_caps, .mr_mode = mode});
        require_eq(bob.domain().info->domain_attr->mr_mode, mode);
        const Buffer target(8);
        Owned<fid_mr> mr;
        ok(fi_mr_reg(bob.domain().domain, target.data(), 8, remote_access, 0, 77, 0, mr.out(),
                     nullptr));
        const Place by_offset{bob, fi_mr_key(mr)};
        const Place by_address{bob, fi_mr_key(mr), reinterpret_cast<uint64_t>(target.data())};
        require_denied(write_to(alice, mode == FI_MR_BASIC ? by_offset : by_address, {}));
        write_to(alice, mode == FI_MR_BASIC ? by_address : by_offset, {}).succeeds();
        target.require_holds(Message{}.payload());
    }
}

SCENARIO(regions, one_made_by_attributes_is_announced_and_has_a_raw_key, every_wire) {
    Domain domain(rma);
    const EventQueue events(domain);
    const Endpoint alice(rma);
    Endpoint bob(domain);
    ok(fi_domain_bind(domain.domain, events.id(), FI_REG_MR));
    const Buffer target(8);
    const fi_mr_attr attr{.mr_iov = target.iov(),
                          .iov_count = 1,
                          .access = remote_access,
                          .requested_key = 77,
                          .context = &domain};
    Owned<fid_mr> mr;
    ok(fi_mr_regattr(domain.domain, &attr, 0, mr.out()));
    require(events.expect(FI_MR_COMPLETE, mr.id()).context == &domain, "it has the context");

    std::array<uint8_t, 16> raw{};
    uint64_t base = 1, key = 0;
    size_t size = 0;
    require_error(fi_mr_raw_attr(mr, &base, raw.data(), &size, 0), FI_ETOOSMALL);
    ok(fi_mr_raw_attr(mr, &base, raw.data(), &size, 0));
    ok(fi_mr_map_raw(alice.domain().domain, base, raw.data(), size, &key, 0));
    write_to(alice, {bob, key, base}, {}).succeeds();
    target.require_holds(Message{}.payload());
    ok(fi_mr_unmap_key(alice.domain().domain, key));
    ok(mr.close());
    bob.close();
    ok(bob.queue().cq.close());
    ok(domain.av.close());
    ok(domain.domain.close()); // before the event queue, which it holds
}

SCENARIO(regions, one_may_cover_all_of_memory, every_wire) {
    const Endpoint alice(rma), bob(rma);
    const Owned<fid_mr> everything = expose(bob, nullptr, UINTPTR_MAX);
    for (const size_t size : protocol_sizes) {
        const Buffer target(size);
        const Place place{bob, fi_mr_key(everything), reinterpret_cast<uint64_t>(target.data())};
        write_to(alice, place, {.size = size, .flags = delivered}).succeeds();
        target.require_holds(Message{.size = size}.payload());
    }
}

SCENARIO(regions, one_with_an_auth_key_serves_only_peers_that_have_it, every_wire) {
    const Endpoint alice({.caps = one_sided_caps, .auth_key = "ours"});
    const Endpoint bob({.caps = one_sided_caps, .auth_key = "ours"});
    const Buffer target(rendezvous_size);
    const auto register_under = [&](std::string auth_key, Owned<fid_mr> &mr) {
        const fi_mr_attr attributes{.mr_iov = target.iov(),
                                    .iov_count = 1,
                                    .access = remote_access,
                                    .requested_key = auth_key.size(),
                                    .auth_key_size = auth_key.size(),
                                    .auth_key = reinterpret_cast<uint8_t *>(auth_key.data())};
        return fi_mr_regattr(bob.domain().domain, &attributes, 0, mr.out());
    };
    Owned<fid_mr> ours, theirs, too_long;
    ok(register_under("ours", ours));
    ok(register_under("theirs", theirs));
    require_error(register_under(std::string(257, 'k'), too_long), FI_EINVAL);

    const Place forbidden{bob, fi_mr_key(theirs)};
    for (const size_t size : protocol_sizes) {
        require_denied(write_to(alice, forbidden, {.size = size}));
        require_denied(read_from(alice, forbidden, size));
    }
    require_denied(fetch_add(alice, forbidden, 1));
    target.require_untouched();
    write_to(alice, {bob, fi_mr_key(ours)}, {}).succeeds();
    target.require_holds(Message{}.payload());
}

SCENARIO(regions, one_without_an_auth_key_has_its_domains, auto_wire) {
    Domain keyed(rma);
    const Info hints = hints_for(rma);
    hints->domain_attr->auth_key = reinterpret_cast<uint8_t *>(strdup("domain"));
    hints->domain_attr->auth_key_size = 6;
    ok(keyed.av.close());
    ok(keyed.domain.close());
    ok(fi_domain(keyed.fabric, find_info(hints), keyed.domain.out(), nullptr));
    ok(fi_av_open(keyed.domain, &keyed.options.av, keyed.av.out(), nullptr));

    const Options other_key{.caps = one_sided_caps, .auth_key = "other"};
    Queue queue(keyed);
    const Endpoint plain(keyed, queue), rekeyed(keyed, queue, find_info(hints_for(other_key)));
    const Endpoint member({.caps = one_sided_caps, .auth_key = "domain"}), outsider(other_key);
    const RegisteredBuffer exposed(plain, 8);
    require_denied(write_to(outsider, {rekeyed, exposed.start.key}, {}));
    exposed.buffer.require_untouched();
    write_to(member, exposed.start, {}).succeeds();
}

SCENARIO(regions, one_serves_every_endpoint_of_its_domain_and_no_other, every_wire) {
    const Endpoint alice(rma), bob(rma), sibling(bob.domain()), foreigner(rma);
    const RegisteredBuffer exposed(bob, 8);
    require_denied(write_to(alice, {foreigner, exposed.start.key}, {.flags = delivered}));
    exposed.buffer.require_untouched();
    write_to(alice, {sibling, exposed.start.key}, {.flags = delivered}).succeeds();
    exposed.buffer.require_holds(Message{}.payload());
}

SCENARIO(regions, more_pieces_than_is_stated_are_refused, auto_wire) {
    const Domain domain(rma);
    const Buffer buffer(1000, domain.info->domain_attr->mr_iov_limit + 1);
    Owned<fid_mr> mr;
    require_refused(fi_mr_regv(domain.domain, buffer.iov(), buffer.pieces(), remote_access, 0, 1, 0,
                               mr.out(), nullptr));
}

SCENARIO(rma, operations_on_a_killed_target_fail, every_wire) {
    Process target([](Link &parent) {
        const Endpoint self(rma);
        const RegisteredBuffer exposed(self, 4 * mib);
        parent.put(exposed.start);
        parent.await();
    });
    const Endpoint self(rma);
    const auto place = target.get<Place>();
    read_from(self, place, 8).succeeds();
    target.stop();
    const std::array pending{&write_to(self, place, {.flags = delivered}),
                             &write_to(self, place, {.size = 4 * mib}), &read_from(self, place, 8),
                             &read_from(self, place, 4 * mib)};
    target.kill();
    for (const Operation *operation : pending)
        operation->fails_with(FI_ECONNRESET);
}

} // namespace
} // namespace softhfi::test
