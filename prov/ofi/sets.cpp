#include "prov/ofi/sets.hpp"

#include <algorithm>

namespace softhfi::ofi {
namespace {

constinit fi_ops_wait wait_ops{.size = sizeof(fi_ops_wait), .wait = [](fid_wait *set, int timeout) {
                                   return guarded(
                                       [&] { return owner<WaitSet>(set).wait_for_any(timeout); });
                               }};

constinit fi_ops_poll poll_ops{
    .size = sizeof(fi_ops_poll),
    .poll =
        [](fid_poll *set, void **contexts, int count) {
            return guarded([&] { return owner<PollSet>(set).poll(contexts, count); });
        },
    .poll_add = [](fid_poll *set, fid *member,
                   uint64_t) { return guarded([&] { owner<PollSet>(set).add(*member); }); },
    .poll_del = [](fid_poll *set, fid *member,
                   uint64_t) { return guarded([&] { owner<PollSet>(set).remove(*member); }); },
};

} // namespace

WaitSet::WaitSet(Fabric &fabric, const fi_wait_attr *attributes)
    : Waitable(fabric.host), handle(*this, FI_CLASS_WAIT, nullptr), fabric_(fabric) {
    handle.fid.ops = &wait_ops;
    const fi_wait_obj kind = attributes != nullptr ? attributes->wait_obj : FI_WAIT_UNSPEC;
    require(kind != FI_WAIT_NONE && kind != FI_WAIT_SET, FI_EINVAL,
            "a wait set needs a wait object of its own");
    open_wait_object(kind, nullptr);
}

Waitable::State WaitSet::check(bool to_sleep) {
    const std::lock_guard lock(mutex_);
    State state = State::idle;
    for (Waitable *member : members_)
        state = std::min(state, member->check(to_sleep));
    return state;
}

int WaitSet::wait_for_any(int timeout_ms) {
    return wait(timeout_ms, [&](bool to_sleep) { return check(to_sleep); }) ? 0 : -FI_ETIMEDOUT;
}

PollSet::PollSet(Object &domain) : handle(*this, FI_CLASS_POLL, nullptr), domain_(domain) {
    handle.fid.ops = &poll_ops;
}

void PollSet::add(fid &member) {
    auto *waitable = as<Waitable>(&member);
    require(waitable != nullptr && member.fclass != FI_CLASS_WAIT, FI_EINVAL,
            "only this provider's queues and counters can be polled");
    const std::lock_guard lock(mutex_);
    if (std::ranges::count(members_, &member, &Member::id) == 0)
        members_.push_back({Held(*waitable), &member});
}

void PollSet::remove(fid &member) {
    const std::lock_guard lock(mutex_);
    require(std::erase_if(members_, [&](const Member &each) { return each.id == &member; }) > 0,
            FI_EINVAL, "that is not in the poll set");
}

int PollSet::poll(void **contexts, int count) {
    const std::lock_guard lock(mutex_);
    int found = 0;
    for (const Member &member : members_)
        if (found < count && member.waitable->poll())
            contexts[found++] = member.id->context;
    return found;
}

} // namespace softhfi::ofi
