#include "prov/coll/runner.hpp"

namespace softhfi::coll {

Group Runner::join(psm::Engine &engine, const std::vector<Address> &members, size_t rank,
                   Done done) {
    uint64_t &joins = joins_[members];
    Group group{.rank = rank, .next_tag = joins + 1};
    for (const Address member : members) {
        group.next_tag = Nonces(group.next_tag ^ member.hash()).next();
        // A failure that has yet to be reported may have taken the member's part of this very join.
        const psm::Peer *peer = engine.peers.find(member);
        const bool unreported = peer != nullptr && (peer->gap || peer->failure.unreported != 0);
        group.members.push_back(
            {member, peer != nullptr ? peer->failures - (unreported ? 1 : 0) : 0});
    }
    start(group, {}, std::move(done));
    ++joins;
    return group;
}

void Runner::start(Group &group, const Call &call, Done done) {
    jobs_.emplace_back(group, call, std::move(done));
    ++group.next_tag;
}

bool Runner::progress(psm::Engine &engine) noexcept {
    bool moved = false;
    for (auto job = jobs_.begin(); job != jobs_.end();) {
        moved |= job->advance(engine);
        if (job->pending > 0 || job->round < job->schedule.rounds.size() ||
            !job->done(job->error)) {
            ++job;
            continue;
        }
        job = jobs_.erase(job);
        moved = true;
    }
    return moved;
}

// Starts one transfer. Returns false if there is no room or no memory for it yet.
bool Runner::Job::issue(psm::Engine &engine, const Schedule::Transfer &transfer) noexcept {
    const size_t with_this = ++pending; // it may end before the call that starts it returns
    const psm::Completion entry{.context = this,
                                .size = transfer.bytes.size(),
                                .buffer = transfer.bytes.data(),
                                .tag = tag};
    bool started = false;
    try {
        psm::Peer &peer = engine.peer(members[transfer.member].address);
        if (peer.failures != members[transfer.member].failures) {
            error = error != 0 ? error : ECONNRESET;
            peer.mark_reported();
            if (!transfer.sends) {
                --pending;
                return true;
            }
        }
        if (transfer.sends) {
            const uint32_t options = psm::option::tagged | (error != 0 ? psm::option::has_data : 0);
            started = engine.send(peer, {entry, &sink, options, collective_context},
                                  {entry.buffer, error != 0 ? 0 : entry.size}) == 0;
        } else {
            psm::Matcher &matcher = engine.receiver.matcher(collective_context);
            psm::Request &request = engine.pool.requests.make(entry, &sink, psm::option::tagged);
            request.peer = peer.key;
            request.ignore = 0;
            matcher.post(request);
            started = true;
            if (pending == with_this) {
                peer.departed = false; // a new endpoint may have that address now
                engine.expect(peer);
            }
        }
    } catch (const std::bad_alloc &) {
        started = false;
    }
    pending -= started ? 0 : 1;
    return started;
}

bool Runner::Job::advance(psm::Engine &engine) noexcept {
    bool moved = false;
    for (; round < schedule.rounds.size(); ++round, issued = 0, moved = true) {
        const Schedule::Round &now = schedule.rounds[round];
        for (; issued < now.transfers.size() && issue(engine, now.transfers[issued]); ++issued)
            moved = true;
        if (issued < now.transfers.size() || pending > 0)
            break;
        for (const Schedule::Step &step : now.steps)
            if (error == 0)
                schedule.perform(step);
    }
    return moved;
}

} // namespace softhfi::coll
