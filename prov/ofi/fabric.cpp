#include "prov/ofi/fabric.hpp"

#include "prov/ofi/event_queue.hpp"
#include "prov/ofi/passive_endpoint.hpp"
#include "prov/ofi/sets.hpp"

namespace softhfi::ofi {
namespace {

int open_domain(fid_fabric *fabric, fi_info *info, fid_domain **domain, uint64_t flags,
                void *context) noexcept {
    return flags != 0 ? -FI_EBADFLAGS : open<Domain>(domain, owner<Fabric>(fabric), info, context);
}

int try_wait(fid_fabric * /*fabric*/, fid **fids, int count) noexcept {
    return guarded([&] {
        for (const fid *each : std::span(fids, static_cast<size_t>(std::max(count, 0)))) {
            auto *waitable = as<Waitable>(each);
            require(waitable != nullptr, FI_EINVAL,
                    "fi_trywait needs this provider's queues, counters or wait sets");
            if (!waitable->may_sleep())
                return -FI_EAGAIN;
        }
        return 0;
    });
}

constinit fi_ops_fabric fabric_ops{
    .size = sizeof(fi_ops_fabric),
    .domain = [](fid_fabric *fabric, fi_info *info, fid_domain **domain,
                 void *context) { return open_domain(fabric, info, domain, 0, context); },
    .passive_ep =
        [](fid_fabric *fabric, fi_info *info, fid_pep **endpoint, void *context) {
            return open<PassiveEndpoint>(endpoint, owner<Fabric>(fabric), info, context);
        },
    .eq_open =
        [](fid_fabric *fabric, fi_eq_attr *attributes, fid_eq **queue, void *context) {
            return open<EventQueue>(queue, owner<Fabric>(fabric), attributes, context);
        },
    .wait_open =
        [](fid_fabric *fabric, fi_wait_attr *attributes, fid_wait **set) {
            return open<WaitSet>(set, owner<Fabric>(fabric), attributes);
        },
    .trywait = try_wait,
    .domain2 = open_domain,
};

} // namespace

Fabric::Fabric(const fi_fabric_attr &attributes, Host &on, Parameters with, void *context)
    : handle(*this, FI_CLASS_FABRIC, context), version(attributes.api_version), host(on),
      parameters(std::move(with)) {
    handle.fid.ops = &fabric_ops;
}

void Fabric::list_handle(const fid &listed) {
    const std::lock_guard lock(mutex_);
    handles_.insert(&listed);
}

void Fabric::unlist_handle(const fid &listed) noexcept {
    const std::lock_guard lock(mutex_);
    handles_.erase(&listed);
}

bool Fabric::lists_handle(const fid *listed) {
    const std::lock_guard lock(mutex_);
    return handles_.contains(listed);
}

} // namespace softhfi::ofi
