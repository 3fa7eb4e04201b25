#include "prov/ofi/waitable.hpp"

#include "prov/ofi/sets.hpp"

namespace softhfi::ofi {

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

} // namespace softhfi::ofi
