#include "prov/clients/verbs/context.hpp"

namespace softhfi::verbs {

ibv_device &Context::listed_device() noexcept {
    // A vendor's library looks behind the public structure to learn whether the device is its own.
    static constinit struct {
        ibv_device device{.node_type = IBV_NODE_CA,
                          .transport_type = IBV_TRANSPORT_IB,
                          .name = "softhfi0",
                          .dev_name = "softhfi0"};
        std::array<void *, 16> private_part{};
    } listed;
    return listed.device;
}

Context::Context() : verbs_context{}, device_(Device::of_process()) {
    sz = sizeof(verbs_context);
    context.device = &listed_device();
    context.cmd_fd = -1;
    context.async_fd = events_.descriptor();
    context.num_comp_vectors = 1;
    context.abi_compat = __VERBS_ABI_IS_EXTENDED;
}

// An object is made after all those that it needs.
Context::~Context() {
    const std::lock_guard held(device_->lock);
    while (!objects_.empty())
        objects_.erase(std::prev(objects_.end()));
}

void Context::destroy(Object &object) {
    require(object.users == 0, EBUSY, "other objects still need this one");
    discard_events(object);
    objects_.erase(objects_.find(object.serial));
}

void Context::raise(Object &about, const ibv_async_event &event) {
    events_.push({&about, event});
    device_->has_woken_program = true;
}

void Context::discard_events(const Object &about) {
    events_.erase_if([&](const Event &event) { return event.about == &about; });
}

std::optional<ibv_async_event> Context::take_event() {
    const std::optional<Event> next = events_.pop();
    if (!next)
        return {};
    ++next->about->events_given;
    return next->event;
}

} // namespace softhfi::verbs
