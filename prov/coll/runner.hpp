#pragma once

#include "prov/coll/schedule.hpp"
#include "prov/psm/engine.hpp"

#include <map>

namespace softhfi::coll {

using psm::collective_context;

// The members of a collective. Every member lists them in the same order.
struct Group {
    struct Member {
        Address address;
        uint32_t failures; // Peer::failures, as it stood at the join
    };

    std::vector<Member> members;
    size_t rank = 0;
    uint64_t next_tag = 0;
};

// Runs one endpoint's collectives as tagged messages in a receive context of their own. Members
// must join groups, and call each group's collectives, in the same order.
//
// A member that has met an error still goes through its schedule, so that nobody waits for it. Its
// messages are then empty and have CQ data, which passes the failure on. A connection that fails
// may take any collective's message with it, so the group never again waits for that member.
class Runner {
public:
    // Reports the end of a collective. False means that it must be tried again later.
    using Done = std::function<bool(int error)>;

    // The group's first tag is a hash of its members and of how often they have been joined, so
    // every member computes the same tag without sending a message. The join ends with a barrier.
    // If either of these throws, nothing has happened, so the caller may try again.
    Group join(psm::Engine &engine, const std::vector<Address> &members, size_t rank, Done done);
    void start(Group &group, const Call &call, Done done);

    [[nodiscard]] bool busy() const noexcept { return !jobs_.empty(); }
    bool progress(psm::Engine &engine) noexcept;

private:
    struct Job final : psm::CompletionHandler {
        Job(const Group &group, const Call &call, Done when_done)
            : members(group.members), tag(group.next_tag),
              schedule(call, group.rank, members.size()), done(std::move(when_done)) {}

        void count(psm::Request &ended) noexcept override {
            --pending;
            if (error == 0)
                error =
                    (ended.entry.flags & psm::flag::remote_data) != 0 ? ECONNABORTED : ended.error;
        }
        bool issue(psm::Engine &engine, const Schedule::Transfer &transfer) noexcept;
        bool advance(psm::Engine &engine) noexcept;

        std::vector<Group::Member> members;
        uint64_t tag;
        Schedule schedule;
        Done done;
        psm::Sink sink{nullptr, this};
        size_t round = 0;
        size_t issued = 0; // how many of this round's transfers have started
        size_t pending = 0;
        int error = 0;
    };

    std::list<Job> jobs_;
    std::map<std::vector<Address>, uint64_t> joins_;
};

} // namespace softhfi::coll
