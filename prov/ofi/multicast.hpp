#pragma once

#include "prov/ofi/address_set.hpp"
#include "prov/ofi/calls.hpp"

namespace softhfi::ofi {

// A collective group that an endpoint has joined. Its fi_addr_t is a pointer to this object.
class Multicast final : public Object {
public:
    Multicast(Endpoint &member, const AddressSet &set, void *context);
    ~Multicast() override;

    Handle<fid_mc> handle;
    const Held<Endpoint> endpoint;
    const std::vector<fi_addr_t> indexes;
    std::optional<coll::Group> group; // nothing if the endpoint is not in the set

private:
    Held<EventQueue> events_;
    EventQueue::Slot join_event_;
    std::shared_ptr<bool> open_ = std::make_shared<bool>(true); // for a join that ends later
};

} // namespace softhfi::ofi
