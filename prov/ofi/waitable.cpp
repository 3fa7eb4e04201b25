#include "prov/ofi/waitable.hpp"

#include "prov/ofi/sets.hpp"

namespace softhfi::ofi {

void Waitable::open_wait_object(fi_wait_obj kind, fid_wait *set) {
    if (kind != FI_WAIT_SET) {
        wait_object_ = kind == FI_WAIT_NONE ? nullptr : std::make_shared<WaitObject>(kind);
        return;
    }
    set_ = set == nullptr ? nullptr : as<WaitSet>(&set->fid);
    require(set_ != nullptr, FI_EINVAL, "FI_WAIT_SET needs one of this provider's wait sets");
    const std::lock_guard lock(set_->mutex_);
    wait_object_ = set_->wait_object_;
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
    require(wait_object_ != nullptr, FI_EINVAL, "fi_trywait needs objects that have a wait object");
    if (set_ != nullptr)
        return set_->may_sleep(); // the set owns the wait object
    wait_object_->reset();
    State state = State::progressing;
    while (state == State::progressing)
        state = check(true);
    return state == State::idle;
}

void Waitable::control(int command, void *argument) {
    if (command != FI_GETWAIT && command != FI_GETWAITOBJ)
        refuse();
    require(argument != nullptr, FI_EINVAL, "there is no place for the wait object");
    if (command == FI_GETWAITOBJ) {
        const fi_wait_obj kind = wait_object_ ? wait_object_->kind() : FI_WAIT_NONE;
        *static_cast<fi_wait_obj *>(argument) = kind == FI_WAIT_UNSPEC ? FI_WAIT_FD : kind;
        return;
    }
    require(wait_object_ != nullptr, FI_ENODATA, "");
    wait_object_->describe(argument);
}

} // namespace softhfi::ofi
