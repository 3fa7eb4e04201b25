// The functions for channels, events, ids and connections.
#include "prov/clients/rdmacm/entry.hpp"

namespace softhfi::rdmacm {
namespace {

// A synchronous id waits for the event that ends its operation, and keeps it.
int complete(rdma_cm_id *handle, bool waits) {
    if (!waits)
        return 0;
    call_id(handle, [](Id &id) { id.release_event(); });
    if (rdma_get_cm_event(handle->channel, &handle->event) != 0)
        return -1;
    const rdma_cm_event &event = *handle->event;
    if (event.status == 0)
        return 0;
    errno = event.status < 0 ? -event.status : ECONNREFUSED;
    return -1;
}

// The step says whether an event will follow. If the id has a channel, another thread may destroy
// it as soon as that event is raised.
int operate(rdma_cm_id *handle, auto &&step) {
    bool waits = false;
    if (call_id(handle, [&](Id &id) { waits = step(id) && id.is_synchronous(); }) != 0)
        return -1;
    return complete(handle, waits);
}

// Programs such as rping destroy a channel and exit while a thread is on its way to wait there.
// That thread would report a failure, so it is held back for longer than an exit takes.
int refuse_destroyed_channel() {
    verbs::explain("the channel has been destroyed, or is the parent's");
    sleep(2);
    errno = EBADF;
    return -1;
}

} // namespace

bool is_hidden_from(const void *caller) noexcept {
    if (!verbs::is_in(caller, "libfabric.so"))
        return false;
    errno = ENODEV;
    return true;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

EXPORTED ibv_context **rdma_get_devices(int *count) {
    ibv_context **list = nullptr;
    if (!is_hidden_from(__builtin_return_address(0)))
        call_manager([&](Manager &manager) {
            list = new ibv_context *[2]{manager.device.context.get(), nullptr};
        });
    if (count != nullptr)
        *count = list != nullptr ? 1 : 0;
    return list;
}

EXPORTED void rdma_free_devices(ibv_context **list) {
    delete[] list;
}

EXPORTED rdma_event_channel *rdma_create_event_channel() {
    rdma_event_channel *channel = nullptr;
    if (!is_hidden_from(__builtin_return_address(0)))
        call_manager([&](Manager &manager) { channel = manager.make_channel().get(); });
    return channel;
}

EXPORTED void rdma_destroy_event_channel(rdma_event_channel *channel) {
    if (Manager::exists())
        call_manager([&](Manager &manager) { manager.forget(channel); });
}

// A thread that waits keeps the channel, so it goes on waiting if another destroys that.
EXPORTED int rdma_get_cm_event(rdma_event_channel *handle, rdma_cm_event **event) {
    for (std::shared_ptr<Channel> channel;;) {
        Event *taken = nullptr;
        if (call_manager([&](Manager &manager) {
                verbs::require(handle != nullptr && event != nullptr, EINVAL,
                               "there is no channel, or no place for the event");
                if (!channel)
                    channel = manager.find(handle);
                if (channel && (taken = Id::take_event(*channel)) != nullptr)
                    channel.reset();
            }) != 0)
            return -1;
        if (taken != nullptr) {
            *event = taken;
            return 0;
        }
        if (!channel)
            return refuse_destroyed_channel();
        if (!channel->events.wait())
            return -1;
    }
}

EXPORTED int rdma_ack_cm_event(rdma_cm_event *event) {
    return call_id(event != nullptr ? static_cast<Event *>(event)->owner : nullptr,
                   [&](Id &) { Id::acknowledge(event); });
}

EXPORTED int rdma_create_id(rdma_event_channel *channel, rdma_cm_id **handle, void *context,
                            rdma_port_space space) {
    if (is_hidden_from(__builtin_return_address(0)))
        return -1;
    return call_manager([&](Manager &manager) {
        verbs::require(handle != nullptr, EINVAL, "there is no place for the id");
        auto id = std::make_unique<Id>(manager, space);
        id->context = context;
        id->move_to(channel);
        *handle = id.release();
    });
}

EXPORTED int rdma_destroy_id(rdma_cm_id *handle) {
    if (handle != nullptr && Id::of(handle).manager.belongs_to_parent())
        return 0;
    return call_id(handle, [](Id &id) {
        id.quiesce();
        delete &id;
    });
}

EXPORTED int rdma_migrate_id(rdma_cm_id *handle, rdma_event_channel *channel) {
    return call_id(handle, [&](Id &id) { id.move_to(channel); });
}

EXPORTED int rdma_set_option(rdma_cm_id *handle, int level, int name, void *value, size_t size) {
    return call_id(handle, [&](Id &id) {
        id.set_option(level, name, {static_cast<const std::byte *>(value), size});
    });
}

EXPORTED int rdma_bind_addr(rdma_cm_id *handle, sockaddr *address) {
    return call_id(handle, [&](Id &id) { id.bind(name_of(address)); });
}

EXPORTED int rdma_listen(rdma_cm_id *handle, int /*backlog*/) {
    return call_id(handle, [](Id &id) { id.listen(); });
}

EXPORTED int rdma_resolve_addr(rdma_cm_id *handle, sockaddr *source, sockaddr *destination,
                               int /*timeout_ms*/) {
    return operate(handle, [&](Id &id) {
        id.resolve_address(source != nullptr ? std::optional(name_of(source)) : std::nullopt,
                           name_of(destination));
        return true;
    });
}

EXPORTED int rdma_resolve_route(rdma_cm_id *handle, int /*timeout_ms*/) {
    return operate(handle, [](Id &id) {
        id.resolve_route();
        return true;
    });
}

EXPORTED int rdma_connect(rdma_cm_id *handle, rdma_conn_param *parameters) {
    return operate(handle, [&](Id &id) {
        id.connect(parameters);
        return true;
    });
}

EXPORTED int rdma_accept(rdma_cm_id *handle, rdma_conn_param *parameters) {
    return operate(handle, [&](Id &id) {
        id.accept(parameters);
        if (id.is_synchronous())
            id.release_event();
        return id.qp_type != IBV_QPT_UD;
    });
}

EXPORTED int rdma_reject(rdma_cm_id *handle, const void *data, uint8_t size) {
    return call_id(handle, [&](Id &id) { id.reject(data, size); });
}

EXPORTED int rdma_establish(rdma_cm_id *handle) {
    return call_id(handle, [](Id &id) {
        verbs::require(id.qp == nullptr, EINVAL, "an id with a queue pair establishes itself");
        id.establish();
    });
}

EXPORTED int rdma_notify(rdma_cm_id *handle, ibv_event_type type) {
    return call_id(handle, [&](Id &id) { id.notify(type); });
}

EXPORTED int rdma_disconnect(rdma_cm_id *handle) {
    return operate(handle, [](Id &id) { return id.disconnect(); });
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)

} // namespace softhfi::rdmacm
