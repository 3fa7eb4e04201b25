#include "prov/ofi/passive_endpoint.hpp"

#include "prov/ofi/limits.hpp"
#include "prov/ofi/naming.hpp"

#include <rdma/fi_cm.h>

namespace softhfi::ofi {
namespace {

// A listener's private domain is always locked, since FI_THREAD_DOMAIN covers only the domains that
// the application opened.
Info thread_safe(const Fabric &fabric, const fi_info *info) {
    Info accepted = accept_info(info, fabric.version);
    accepted->domain_attr->threading = FI_THREAD_SAFE;
    return accepted;
}

int get_listener_option(fid * /*listener*/, int level, int name, void *value,
                        size_t *size) noexcept {
    if (level != FI_OPT_ENDPOINT || name != FI_OPT_CM_DATA_SIZE)
        return -FI_ENOPROTOOPT;
    return guarded([&] { give_size(max_cm_data_bytes, value, size); });
}

constinit fi_ops_ep listener_ops{
    sizeof(fi_ops_ep),   unsupported,
    get_listener_option, [](fid *, int, int, const void *, size_t) { return -FI_ENOPROTOOPT; },
    unsupported,         unsupported,
    unsupported,         unsupported};

constinit fi_ops_cm listener_cm_ops{
    .size = sizeof(fi_ops_cm),
    .setname =
        [](fid *listener, void *raw, size_t size) {
            const std::optional<Address> address = address_from(raw, size);
            return address ? guarded([&] { owner<PassiveEndpoint>(listener).rename(*address); })
                           : -FI_EINVAL;
        },
    .getname =
        [](fid *listener, void *buffer, size_t *size) {
            return give_address(owner<PassiveEndpoint>(listener).address(), buffer, size);
        },
    .getpeer = unsupported,
    .connect = unsupported,
    .listen =
        [](fid_pep *listener) {
            return guarded([&] { owner<PassiveEndpoint>(listener).listen(); });
        },
    .accept = unsupported,
    .reject =
        [](fid_pep *listener, fid *request, const void *data, size_t size) {
            return guarded([&] {
                owner<PassiveEndpoint>(listener).reject(request, connection_data(data, size));
            });
        },
    .shutdown = unsupported,
    .join = unsupported,
};

} // namespace

ConnectionRequest::ConnectionRequest(PassiveEndpoint &at, Address from, uint64_t with)
    : listener(at), client(from), token(with) {
    ++holders;
    listener.fabric().list_handle(handle.fid.fid);
}

ConnectionRequest::~ConnectionRequest() {
    listener.fabric().unlist_handle(handle.fid.fid);
}

PassiveEndpoint::PassiveEndpoint(Fabric &fabric, const fi_info *info, void *context)
    : handle(*this, FI_CLASS_PEP, context),
      domain_(fabric, thread_safe(fabric, info).get(), nullptr), info_(duplicate(info)),
      core_(domain_, *domain_.attributes,
            address_from(info->src_addr, info->src_addrlen).value_or(Address{})),
      name_(core_.address()) {
    require(domain_.attributes->ep_attr->type == FI_EP_MSG, FI_EINVAL,
            "a passive endpoint is for FI_EP_MSG");
    handle.fid.ops = &listener_ops;
    handle.fid.cm = &listener_cm_ops;
    fabric.list_handle(handle.fid.fid);
}

PassiveEndpoint::~PassiveEndpoint() {
    const ControlLock lock(domain_.gate);
    fabric().unlist_handle(handle.fid.fid);
    core_.stop();
    if (events_)
        events_->forget(handle.fid.fid);
}

void PassiveEndpoint::close() {
    {
        const ControlLock lock(domain_.gate);
        if (psm::Engine *engine = core_.engine()) {
            engine->set_observer(nullptr); // later callers are refused
            for (const ConnectionRequest &request : std::exchange(requests_, {}))
                send_note(*engine, request.client,
                          {.kind = Note::Kind::reject, .token = request.token}, {}, silent_sink_);
        }
    }
    core_.drain_and_disconnect();
}

void PassiveEndpoint::bind(fid &other, uint64_t /*flags*/) {
    auto *queue = as<EventQueue>(&other);
    require(queue != nullptr, FI_EINVAL, "only an event queue can be bound to a passive endpoint");
    const ControlLock lock(domain_.gate);
    events_ = Held(*queue);
}

void PassiveEndpoint::control(int command, void * /*argument*/) {
    if (command != FI_BACKLOG) // there is no limit to set
        refuse();
}

void PassiveEndpoint::rename(Address wanted) {
    const ControlLock lock(domain_.gate);
    core_.rename(wanted);
    name_ = core_.address();
}

void PassiveEndpoint::give_address_to(EndpointCore &core) {
    const ControlLock lock(domain_.gate);
    require(core_.engine() == nullptr, FI_EOPBADSTATE,
            "a passive endpoint that listens keeps its address");
    core_.swap_addresses(core);
}

void PassiveEndpoint::listen() {
    const ControlLock lock(domain_.gate);
    require(bool(events_), FI_ENOEQ, "a passive endpoint needs an event queue");
    core_.enable();
    name_ = core_.address();
    core_.engine()->set_observer(this);
    domain_.enable_auto_progress();
}

void PassiveEndpoint::on_note(psm::Peer &from, Bytes text) noexcept try {
    Note note{};
    if (!take(text, note) || note.kind != Note::Kind::request)
        return;
    EventQueue::Slot slot;
    Info info = duplicate(info_.get());
    set_address(info->src_addr, info->src_addrlen, name_);
    set_address(info->dest_addr, info->dest_addrlen, from.address());
    info->handle = &requests_.emplace_back(*this, from.address(), note.token).handle.fid.fid;
    events_->post_connection(FI_CONNREQ, handle.fid.fid, std::move(info), text, std::move(slot));
} catch (const std::bad_alloc &) {
    core_.engine()->transport.out_of_memory(from); // the client's connection is then refused
}

void PassiveEndpoint::reject(const fid *request, Bytes data) {
    const ControlLock lock(domain_.gate);
    const auto found = std::ranges::find_if(
        requests_, [&](const ConnectionRequest &each) { return &each.handle.fid.fid == request; });
    require(found != requests_.end(), FI_EINVAL, "there is no such connection request");
    send_note(*core_.engine(), found->client, {.kind = Note::Kind::reject, .token = found->token},
              data, silent_sink_);
    requests_.erase(found);
}

void PassiveEndpoint::hand_over(const ConnectionRequest &request) {
    const ControlLock lock(domain_.gate);
    requests_.remove_if([&](const ConnectionRequest &each) { return &each == &request; });
}

} // namespace softhfi::ofi
