#include "prov/coll/runner.hpp"
#include "prov/coll/triggers.hpp"
#include "tests/prov/psm/rig.hpp"

#include <criterion/criterion.h>

using namespace softhfi;
using namespace softhfi::test;
using coll::Kind;

namespace {

constexpr size_t elements = 3;

uint64_t contribution(size_t rank, size_t index) {
    return 1000 * (rank + 1) + index;
}

// What the collective leaves at this index of this member's result; 0 where it leaves nothing.
uint64_t expected_result(Kind kind, size_t members, size_t root, size_t rank, size_t index) {
    const size_t part = index / elements;
    const size_t offset = index % elements;
    const auto sum = [&](size_t at) { return 1000 * members * (members + 1) / 2 + members * at; };
    switch (kind) {
    case Kind::broadcast:
        return part == 0 ? contribution(root, index) : 0;
    case Kind::alltoall:
        return contribution(part, rank * elements + offset);
    case Kind::allreduce:
        return part == 0 ? sum(index) : 0;
    case Kind::allgather:
        return contribution(part, offset);
    case Kind::reduce_scatter:
        return part == 0 ? sum(rank * elements + offset) : 0;
    case Kind::reduce:
        return part == 0 && rank == root ? sum(index) : 0;
    case Kind::scatter:
        return part == 0 ? contribution(root, rank * elements + offset) : 0;
    case Kind::gather:
        return rank == root ? contribution(part, offset) : 0;
    default:
        return 0;
    }
}

struct Communicator {
    struct Member {
        Node *node;
        coll::Runner runner;
        coll::Group group;
        std::vector<uint64_t> data;
        std::vector<uint64_t> result;
        std::optional<int> ended;

        coll::Runner::Done report() {
            return [this](int error) {
                ended = error;
                return true;
            };
        }
    };

    explicit Communicator(size_t size) : members(size) {
        for (Member &member : members)
            member.node = &rig.add({.parameters = {.faults = {.drop = 0.02}}});
        join();
    }

    void join() {
        const size_t size = members.size();
        std::vector<Address> addresses;
        for (Member &member : members) {
            addresses.push_back(member.node->address);
            member.ended.reset();
        }
        for (size_t rank = 0; rank < size; ++rank)
            members[rank].group = members[rank].runner.join(*members[rank].node->engine, addresses,
                                                            rank, members[rank].report());
        cr_assert(run(size));
        for (Member &member : members)
            cr_assert(std::exchange(member.ended, std::nullopt) == 0);
    }

    void start(size_t rank, Kind kind, size_t root) {
        Member &member = members[rank];
        member.ended.reset();
        member.data.clear();
        for (size_t i = 0; i < elements * members.size(); ++i)
            member.data.push_back(contribution(rank, i));
        member.result.assign(member.data.size(), 0);
        if (kind == Kind::broadcast && rank == root)
            std::copy_n(member.data.begin(), elements, member.result.begin());
        member.runner.start(member.group,
                            {kind, member.data.data(), member.result.data(), elements,
                             psm::Datatype::uint64, psm::AtomicOp::sum, root},
                            member.report());
    }

    // Until this many have ended.
    bool run(size_t count, Time limit = 5s) {
        return rig.run_until(
            [&] {
                for (Member &member : members)
                    if (member.runner.busy())
                        member.runner.progress(*member.node->engine);
                return static_cast<size_t>(std::ranges::count_if(members, [](const Member &member) {
                           return member.ended.has_value();
                       })) >= count;
            },
            limit);
    }

    std::deque<Member> members;
    Rig rig;
};

} // namespace

Test(collectives, each_gives_the_right_result_for_any_size_and_root, .timeout = 240) {
    for (size_t size = 1; size <= 9; ++size) {
        Communicator world(size);
        for (size_t call = 0; call < 9 * size; ++call) {
            const auto kind = static_cast<Kind>(call % 9);
            const size_t root = call / 9;
            for (size_t rank = 0; rank < size; ++rank)
                world.start(rank, kind, root);
            cr_assert(world.run(size));
            for (size_t rank = 0; rank < size; ++rank) {
                bool right = world.members[rank].ended == 0;
                for (size_t i = 0; i < elements * size; ++i)
                    right = right && world.members[rank].result[i] ==
                                         expected_result(kind, size, root, rank, i);
                cr_assert(right, "collective %zu of %zu members with root %zu, at rank %zu",
                          call % 9, size, root, rank);
            }
        }
    }
}

Test(collectives, nobody_leaves_a_barrier_before_all_have_come) {
    Communicator world(6);
    for (size_t rank = 0; rank < 5; ++rank)
        world.start(rank, Kind::barrier, 0);
    cr_expect_not(world.run(1, 100ms));
    world.start(5, Kind::barrier, 0);
    cr_expect(world.run(6));
}

Test(collectives, a_dead_member_fails_even_those_who_wait_for_it_at_second_hand) {
    Communicator world(4);
    world.rig.kill(*world.members[3].node);
    for (size_t rank = 0; rank < 3; ++rank)
        world.start(rank, Kind::allreduce, 0);
    cr_assert(world.run(3));
    cr_expect(world.members[0].ended != 0 && world.members[1].ended != 0);
}

Test(collectives, none_waits_for_a_message_that_a_failed_connection_took) {
    Communicator world(2);
    world.rig.network.rejecting = true;
    for (int call = 0; call < 2; ++call) { // the root runs ahead, and its messages are lost
        world.start(0, Kind::broadcast, 0);
        cr_assert(world.run(1));
    }
    world.rig.run_for(3s);
    world.rig.network.rejecting = false;
    for (int call = 0; call < 2; ++call) {
        world.start(1, Kind::broadcast, 0);
        cr_assert(world.run(2));
        cr_expect(world.members[1].ended != 0);
    }
}

Test(collectives, a_group_that_is_joined_again_after_an_outage_works) {
    Communicator world(2);
    const auto reduce = [&] {
        world.start(0, Kind::allreduce, 0);
        world.start(1, Kind::allreduce, 0);
        cr_assert(world.run(2));
        return world.members[0].ended == 0 && world.members[1].ended == 0;
    };
    world.rig.network.rejecting = true;
    cr_assert_not(reduce());
    world.rig.network.rejecting = false;
    world.join();
    cr_expect(reduce());
}

Test(runner, triggered_work_that_must_wait_holds_up_only_its_own_owner) {
    coll::Triggers triggers;
    std::string started;
    bool room = false;
    const std::array<int, 2> owners{};
    for (const char name : {'a', 'b', 'c'})
        triggers.add(&triggers, 1,
                     {&owners.at(name == 'c' ? 1 : 0), nullptr, [&, name](int /*error*/) {
                          const bool can = name != 'a' || room;
                          started.append(can ? 1 : 0, name);
                          return can;
                      }});
    triggers.reached(&triggers, 1);
    triggers.run();
    room = true;
    triggers.run();
    cr_expect_str_eq(started.c_str(), "cab");
}
