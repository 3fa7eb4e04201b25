#include "prov/ofi/multicast.hpp"

namespace softhfi::ofi {

Multicast::Multicast(Endpoint &member, const AddressSet &set, void *context)
    : handle(*this, FI_CLASS_MC, context), endpoint(member), indexes(set.members) {
    const ControlLock lock(member.domain->gate);
    events_ = member.events ? member.events : member.domain->events;
    require(member.sinks[Endpoint::send] != nullptr, FI_EOPBADSTATE, "the endpoint is not enabled");
    require(member.core->vector() == set.vector.get(), FI_EINVAL,
            "the set is not of the endpoint's address vector");
    require(bool(events_), FI_ENOEQ, "joining needs an event queue");
    std::vector<Address> members;
    members.reserve(indexes.size());
    for (const fi_addr_t index : indexes)
        members.push_back(member.core->peer(index).address());
    handle.fid.fi_addr = reinterpret_cast<uintptr_t>(this);

    const auto report_join = [this, open = open_](int error) {
        if (!*open)
            return true;
        const fi_eq_entry entry{&handle.fid.fid, handle.fid.fid.context};
        if (error == 0)
            events_->post(FI_JOIN_COMPLETE, entry, std::move(join_event_));
        else
            events_->post_error(entry, error, {}, std::move(join_event_));
        return true;
    };
    const auto rank =
        static_cast<size_t>(std::ranges::find(members, member.core->address()) - members.begin());
    member.groups.reserve(member.groups.size() + 1); // nothing may fail once the join has begun
    if (rank == members.size())
        report_join(0);
    else
        group = member.core->collectives.join(*member.engine, members, rank, report_join);
    member.groups.push_back(this);
    if (!group)
        return;
    member.domain->mark_work_pending();
    member.domain->enable_auto_progress(); // since the application may only read its event queue
}

Multicast::~Multicast() {
    const ControlLock lock(endpoint->domain->gate);
    *open_ = false;
    std::erase(endpoint->groups, this);
    events_->forget(handle.fid.fid);
}

int join_group(fid_ep *ep, const void *address, uint64_t flags, fid_mc **group,
               void *context) noexcept {
    if ((flags & FI_COLLECTIVE) == 0)
        return -FI_ENOSYS; // there is no multicast
    const auto *wanted = static_cast<const fi_collective_addr *>(address);
    const AddressSet *set =
        wanted != nullptr && wanted->set != nullptr ? as<AddressSet>(&wanted->set->fid) : nullptr;
    return set == nullptr ? -FI_EINVAL : open<Multicast>(group, owner<Endpoint>(ep), *set, context);
}

} // namespace softhfi::ofi
