#include "prov/coll/runner.hpp"

namespace softhfi::coll {

Group Runner::join(std::vector<Address> members, size_t rank) {
    uint64_t tag = ++joins_[members];
    for (const Address member : members)
        tag = Nonces(tag ^ member.key()).next();
    return {std::move(members), rank, tag};
}

void Runner::start(Group &group, const Call &call, Done done) {
    jobs_.emplace_back(group, call, std::move(done));
}

bool Runner::progress(psm::Engine &engine) {
    bool moved = false;
    for (auto job = jobs_.begin(); job != jobs_.end();) {
        moved |= job->advance(engine);
        if (job->pending > 0 || job->round < job->schedule.rounds.size()) {
            ++job;
            continue;
        }
        job->done(job->error);
        job = jobs_.erase(job);
        moved = true;
    }
    return moved;
}

// Starts one transfer. Returns false if there is no room for it yet.
bool Runner::Job::issue(psm::Engine &engine, const Schedule::Transfer &transfer) {
    psm::Peer &peer = engine.peer(members[transfer.member]);
    const psm::Completion entry{.context = this,
                                .size = transfer.bytes.size(),
                                .buffer = transfer.bytes.data(),
                                .tag = tag};
    ++pending;
    if (transfer.sends) {
        const uint32_t options = psm::option::tagged | (error != 0 ? psm::option::has_data : 0);
        const bool taken = engine.sender.send(peer, {entry, &sink, options, collective_context},
                                              {entry.buffer, error != 0 ? 0 : entry.size}) == 0;
        pending -= taken ? 0 : 1;
        return taken;
    }
    psm::Request &request = engine.stock.requests.make(entry, &sink, psm::option::tagged);
    request.peer = peer.key;
    request.ignore = 0;
    const size_t with_this = pending;
    engine.receiver.inbox(collective_context).post(request);
    if (pending == with_this) {
        peer.departed = false; // a new endpoint may have that address now
        engine.expect(peer);
    }
    return true;
}

bool Runner::Job::advance(psm::Engine &engine) {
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
