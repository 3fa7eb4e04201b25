// Collective operations, and the sets of addresses that they run over.

#include "tests/support/events.hpp"
#include "tests/support/scenario.hpp"

#include <rdma/fi_collective.h>
#include <rdma/fi_trigger.h>

namespace softhfi::test {
namespace {

using Numbers = std::vector<int64_t>;

struct Rank {
    Domain domain{{.caps = FI_MSG | FI_TAGGED | FI_COLLECTIVE | FI_TRIGGER, .enable = false}};
    EventQueue events{domain};
    Endpoint self{domain};

    Rank() {
        ok(fi_ep_bind(self.ep(), events.id(), 0));
        self.enable();
    }

    [[nodiscard]] Owned<fid_av_set> set_of(fi_addr_t first, fi_addr_t last,
                                           uint64_t stride = 1) const {
        fi_av_set_attr attr{.start_addr = first, .end_addr = last, .stride = stride};
        Owned<fid_av_set> set;
        ok(fi_av_set(domain.av, &attr, set.out(), nullptr));
        return set;
    }
};

// Ranks in one process, each with the same table of addresses.
struct World : std::deque<Rank> {
    explicit World(size_t size) : std::deque<Rank>(size) {
        for (Rank &rank : *this)
            for (const Rank &peer : *this)
                rank.domain.address_of(peer.self);
    }
};

struct Member {
    const Rank &rank;
    int64_t place; // in the group
    Owned<fid_av_set> set;
    Owned<fid_mc> membership{};
    Numbers in{}, out{};

    [[nodiscard]] fid_ep *ep() const { return rank.self.ep(); }
    [[nodiscard]] fi_addr_t group() const { return fi_mc_addr(membership); }
};

// Some ranks that have joined, each by the set that `make_set(rank)` gives.
struct Group : std::deque<Member> {
    Group(const World &world, const std::vector<size_t> &ranks, const auto &make_set) {
        for (const size_t index : ranks) {
            Member &member =
                emplace_back(Member{world[index], std::ssize(*this), make_set(world[index])});
            fi_addr_t address = FI_ADDR_NOTAVAIL;
            ok(fi_av_set_addr(member.set, &address));
            ok(fi_join_collective(member.ep(), address, member.set, 0, member.membership.out(),
                                  &member));
        }
        for (const Member &member : *this)
            require(member.rank.events.expect(FI_JOIN_COMPLETE, member.membership.id()).context ==
                        &member,
                    "the event has the join's context");
    }

    // Member m gives element i the value 1000 m + i. Waits until all have completed.
    void run(size_t in_count, size_t out_count, const auto &call) {
        std::vector<const Operation *> pending;
        for (Member &member : *this) {
            member.in = numbers(in_count, [&](int64_t i) { return 1000 * member.place + i; });
            member.out.assign(out_count, -1);
            Operation &context = member.rank.self.queue().new_operation();
            post([&] { return call(member, &context); });
            pending.push_back(&context);
        }
        for (const Operation *operation : pending)
            require_eq(operation->succeeds().flags & FI_COLLECTIVE, FI_COLLECTIVE);
    }

    static Numbers numbers(size_t count, const auto &value) {
        Numbers all;
        while (all.size() < count)
            all.push_back(value(std::ssize(all)));
        return all;
    }
};

void require_numbers(const Numbers &actual, const auto &value, Where where = Where()) {
    for (int64_t i = 0; i < std::ssize(actual); ++i)
        require_eq(actual[i], value(i), where);
}

// Every collective on `n` elements a member. Counts are of what one member gives to one other.
void check_collectives(Group &group, int64_t n) {
    const int64_t size = std::ssize(group), root = size / 2;
    const fi_addr_t at_root = group[root].rank.self.address_of(group[root].rank.self);
    const auto sum = [&](int64_t i) { return 1000 * size * (size - 1) / 2 + size * i; };
    const auto gathered = [&](int64_t i) { return 1000 * (i / n) + i % n; };

    group.run(n, 0, [&](Member &m, void *context) {
        return fi_broadcast(m.ep(), m.in.data(), n, nullptr, m.group(), at_root, FI_INT64, 0,
                            context);
    });
    for (const Member &m : group)
        require_numbers(m.in, [&](int64_t i) { return 1000 * root + i; });

    group.run(n, n, [&](Member &m, void *context) {
        return fi_allreduce(m.ep(), m.in.data(), n, nullptr, m.out.data(), nullptr, m.group(),
                            FI_INT64, FI_SUM, 0, context);
    });
    for (const Member &m : group)
        require_numbers(m.out, sum);

    group.run(n, n, [&](Member &m, void *context) {
        return fi_reduce(m.ep(), m.in.data(), n, nullptr, m.out.data(), nullptr, m.group(), at_root,
                         FI_INT64, FI_MAX, 0, context);
    });
    require_numbers(group[root].out, [&](int64_t i) { return 1000 * (size - 1) + i; });

    group.run(n, n * size, [&](Member &m, void *context) {
        return fi_allgather(m.ep(), m.in.data(), n, nullptr, m.out.data(), nullptr, m.group(),
                            FI_INT64, 0, context);
    });
    for (const Member &m : group)
        require_numbers(m.out, gathered);

    group.run(n, n * size, [&](Member &m, void *context) {
        return fi_gather(m.ep(), m.in.data(), n, nullptr, m.out.data(), nullptr, m.group(), at_root,
                         FI_INT64, 0, context);
    });
    require_numbers(group[root].out, gathered);

    group.run(n * size, n, [&](Member &m, void *context) {
        return fi_scatter(m.ep(), m.in.data(), n, nullptr, m.out.data(), nullptr, m.group(),
                          at_root, FI_INT64, 0, context);
    });
    for (const Member &m : group)
        require_numbers(m.out, [&](int64_t i) { return 1000 * root + m.place * n + i; });

    group.run(n * size, n * size, [&](Member &m, void *context) {
        return fi_alltoall(m.ep(), m.in.data(), n, nullptr, m.out.data(), nullptr, m.group(),
                           FI_INT64, 0, context);
    });
    for (const Member &m : group)
        require_numbers(m.out, [&](int64_t i) { return gathered(i) + m.place * n; });

    group.run(n * size, n, [&](Member &m, void *context) {
        return fi_reduce_scatter(m.ep(), m.in.data(), n, nullptr, m.out.data(), nullptr, m.group(),
                                 FI_INT64, FI_SUM, 0, context);
    });
    for (const Member &m : group)
        require_numbers(m.out, [&](int64_t i) { return sum(m.place * n + i); });
}

Group everyone(const World &world) {
    std::vector<size_t> ranks;
    while (ranks.size() < world.size())
        ranks.push_back(ranks.size());
    return {world, ranks, [&](const Rank &rank) { return rank.set_of(0, world.size() - 1); }};
}

SCENARIO(collectives, each_gives_the_defined_result_for_any_number_of_ranks, every_wire) {
    for (const size_t size : {1, 2, 3, 4, 7}) {
        const Trace trace("ranks", size);
        const World world(size);
        Group group = everyone(world);
        check_collectives(group, 1);
        check_collectives(group, size == 3 ? 10'000 : 30);
    }
}

SCENARIO(collectives, a_barrier_waits_for_the_last_and_takes_no_message, every_wire) {
    const World world(5);
    const Group group = everyone(world);
    std::vector<const Operation *> barriers, wild;
    for (const Member &member : group) {
        linger(5);
        for (const Operation *earlier : barriers)
            require(!earlier->done(), "nobody leaves before all have come");
        wild.push_back(&member.rank.self.receive({.ignore = any_tag}));
        Operation &context = member.rank.self.queue().new_operation();
        post([&] { return fi_barrier(member.ep(), member.group(), &context); });
        barriers.push_back(&context);
    }
    for (const Operation *barrier : barriers)
        barrier->succeeds();
    for (const Operation *receive : wild)
        require(!receive->done(), "the application's receives see nothing of it");
}

SCENARIO(collectives, a_member_that_closes_fails_those_who_wait_for_it, every_wire) {
    for (const bool closes_first : {true, false}) {
        World world(2);
        Group group(world, {0, 1}, [](const Rank &rank) { return rank.set_of(0, 1); });
        const auto leave = [&] {
            ok(group[1].membership.close());
            ok(world[1].self.try_close());
            linger();
        };
        if (closes_first)
            leave();
        int64_t value = 0;
        Operation &context = world[0].self.queue().new_operation();
        ok(fi_broadcast(group[0].ep(), &value, 1, nullptr, group[0].group(), 1, FI_INT64, 0,
                        &context));
        if (!closes_first)
            leave();
        require(context.wait().err != 0, "the broadcast fails");
    }
}

SCENARIO(collectives, the_long_forms_work_over_a_set_of_everybody, every_wire) {
    const World world(3);
    Group group(world, {0, 1, 2}, [](const Rank &rank) {
        fi_av_set_attr attr{
            .start_addr = FI_ADDR_NOTAVAIL, .end_addr = FI_ADDR_NOTAVAIL, .flags = FI_UNIVERSE};
        Owned<fid_av_set> set;
        ok(fi_av_set(rank.domain.av, &attr, set.out(), nullptr));
        return set;
    });
    group.run(0, 0, [](Member &m, void *context) {
        return fi_barrier2(m.ep(), m.group(), FI_COMPLETION, context);
    });
    group.run(2, 2, [](Member &m, void *context) {
        const fi_ioc data{m.in.data(), 2};
        fi_ioc result{m.out.data(), 2};
        const fi_msg_collective msg{&data,        nullptr,  1,      m.group(), 0,
                                    FI_ALLREDUCE, FI_INT64, FI_SUM, context};
        return m.ep()->collective->msg(m.ep(), &msg, &result, nullptr, 1, FI_COMPLETION);
    });
    for (const Member &m : group)
        require_numbers(m.out, [](int64_t i) { return 3000 + 3 * i; });
}

SCENARIO(collectives, the_end_of_a_join_can_be_read_without_a_buffer, auto_wire) {
    const World world(1);
    const Rank &rank = world.front();
    const Owned<fid_av_set> set = rank.set_of(0, 0);
    Owned<fid_mc> membership;
    ok(fi_join_collective(rank.self.ep(), FI_ADDR_NOTAVAIL, set, 0, membership.out(), nullptr));
    uint32_t kind = 0;
    char too_little = 0;
    require_error(retry([&] { return fi_eq_read(rank.events, &kind, &too_little, 1, 0); }),
                  FI_ETOOSMALL);
    require_eq(fi_eq_read(rank.events, &kind, nullptr, 0, 0), 0);
    require_eq(kind, FI_JOIN_COMPLETE);
}

SCENARIO(collectives, sets_combine_into_groups_that_overlap, every_wire) {
    const World world(6);
    Group odd(world, {1, 3, 5}, [](const Rank &rank) { return rank.set_of(1, 5, 2); });
    Group chosen(world, {2, 4, 1, 0}, [](const Rank &rank) {
        Owned<fid_av_set> set = rank.set_of(0, 5);
        ok(fi_av_set_diff(set, rank.set_of(1, 5, 2)));   // 0 2 4
        ok(fi_av_set_intersect(set, rank.set_of(1, 5))); // 2 4
        ok(fi_av_set_union(set, rank.set_of(1, 3)));     // 2 4 1 3
        ok(fi_av_set_remove(set, 3));
        ok(fi_av_set_insert(set, 0));
        return set;
    });
    check_collectives(odd, 5);
    check_collectives(chosen, 5);
}

SCENARIO(collectives, the_query_tells_what_works, auto_wire) {
    const Rank rank;
    const auto query = [&](fi_collective_op collective, fi_op op, fi_datatype datatype) {
        fi_collective_attr attr{.op = op, .datatype = datatype};
        const int result = fi_query_collective(rank.domain.domain, collective, &attr, 0);
        require(result != 0 || attr.max_members >= 64, "groups may be large");
        return result;
    };
    ok(query(FI_BARRIER, FI_NOOP, FI_VOID));
    ok(query(FI_ALLREDUCE, FI_SUM, FI_DOUBLE));
    ok(query(FI_ALLGATHER, FI_NOOP, FI_UINT64));
    require_refused(query(FI_ALLREDUCE, FI_BXOR, FI_DOUBLE));
    require_refused(query(FI_ALLREDUCE, FI_CSWAP, FI_UINT64));
}

SCENARIO(collectives, a_null_buffer_is_refused, auto_wire) {
    const World world(1);
    Group group = everyone(world);
    const Member &member = group[0];
    int64_t number = 0;
    for (const auto &[in, out] :
         {std::pair<int64_t *, int64_t *>{nullptr, &number}, {&number, nullptr}})
        require_error(fi_allreduce(member.ep(), in, 1, nullptr, out, nullptr, member.group(),
                                   FI_INT64, FI_SUM, 0, nullptr),
                      FI_EINVAL);
    check_collectives(group, 1);
}

SCENARIO(collectives, one_may_wait_for_a_counter, auto_wire) {
    const World world(1);
    const Group group = everyone(world);
    const Member &member = group[0];
    const Counter counter(member.rank.domain);
    fi_triggered_context trigger{FI_TRIGGER_THRESHOLD, {.threshold = {counter, 1}}};
    int64_t in = 1, out = 0;
    ok(fi_allreduce(member.ep(), &in, 1, nullptr, &out, nullptr, member.group(), FI_INT64, FI_SUM,
                    FI_TRIGGER, &trigger));
    fi_cq_tagged_entry entry{};
    require_error(fi_cq_read(member.rank.self.cq(), &entry, 1), FI_EAGAIN);

    in = 2;
    member.rank.self.queue().set_polled(false);
    ok(fi_cntr_add(counter, 1));
    require_eq(retry([&] { return fi_cq_read(member.rank.self.cq(), &entry, 1); }), 1);
    require_eq(out, 2);
}

} // namespace
} // namespace softhfi::test
