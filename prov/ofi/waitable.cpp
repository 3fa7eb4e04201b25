#include "ofi/waitable.hpp"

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

void Waitable::open_bell(fi_wait_obj kind, fid_wait *set) {
    if (kind != FI_WAIT_SET) {
        bell_ = kind == FI_WAIT_NONE ? nullptr : std::make_shared<Bell>(kind);
        return;
    }
    set_ = set == nullptr ? nullptr : as<WaitSet>(&set->fid);
    require(set_ != nullptr, FI_EINVAL, "FI_WAIT_SET needs one of this provider's wait sets");
    const std::lock_guard lock(set_->mutex_);
    bell_ = set_->bell_;
    set_->members_.push_back(this);
    ++set_->holders;
}

void Waitable::leave_set() noexcept {
    if (set_ == nullptr)
        return;
    {
        const std::lock_guard lock(set_->mutex_);
        std::erase(set_->members_, this);
    }
    --std::exchange(set_, nullptr)->holders;
}

bool Waitable::may_sleep() {
    require(bell_ != nullptr, FI_EINVAL, "fi_trywait needs objects that have a wait object");
    if (set_ != nullptr)
        return set_->may_sleep(); // the bell is theirs too
    bell_->reset();
    State state = State::moving;
    while (state == State::moving)
        state = look(true);
    return state == State::still;
}

void Waitable::control(int command, void *argument) {
    if (command != FI_GETWAIT && command != FI_GETWAITOBJ)
        refuse();
    require(argument != nullptr, FI_EINVAL, "there is no place for the wait object");
    if (command == FI_GETWAITOBJ) {
        const fi_wait_obj kind = bell_ ? bell_->kind() : FI_WAIT_NONE;
        *static_cast<fi_wait_obj *>(argument) = kind == FI_WAIT_UNSPEC ? FI_WAIT_FD : kind;
        return;
    }
    require(bell_ != nullptr, FI_ENODATA, "");
    bell_->describe(argument);
}

WaitSet::WaitSet(Object &fabric, const fi_wait_attr *attributes)
    : handle(*this, FI_CLASS_WAIT, nullptr), fabric_(fabric) {
    handle.fid.ops = &wait_ops;
    const fi_wait_obj kind = attributes != nullptr ? attributes->wait_obj : FI_WAIT_UNSPEC;
    require(kind != FI_WAIT_NONE && kind != FI_WAIT_SET, FI_EINVAL,
            "a wait set needs a wait object of its own");
    open_bell(kind, nullptr);
}

Waitable::State WaitSet::look(bool to_sleep) {
    const std::lock_guard lock(mutex_);
    State state = State::still;
    for (Waitable *member : members_)
        state = std::min(state, member->look(to_sleep));
    return state;
}

int WaitSet::wait_for_any(int timeout_ms) {
    return wait(timeout_ms, [&](bool to_sleep) { return look(to_sleep); }) ? 0 : -FI_ETIMEDOUT;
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
