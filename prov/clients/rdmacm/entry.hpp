// What the files that define librdmacm's functions share. Every id is ours, so nothing is passed
// on. rdma_event_str(), rdma_get_src_port() and rdma_get_dst_port() stay librdmacm's own.
#pragma once

#include "prov/clients/rdmacm/id.hpp"
#include "prov/clients/verbs/entry.hpp"

namespace softhfi::rdmacm {

// Returns 0, or -1 with errno set.
int call(auto &&step) {
    const verbs::Uncancellable uncancellable;
    try {
        step();
        return 0;
    } catch (const std::exception &failure) {
        verbs::errno_of(failure);
        return -1;
    }
}

// These run the step under the manager's lock.
int call_manager(auto &&step) {
    return call([&] {
        Manager &manager = Manager::of_process();
        const Manager::Lock held(manager);
        step(manager);
    });
}

int call_id(rdma_cm_id *handle, auto &&step) {
    return call([&] {
        verbs::require(handle != nullptr, EINVAL, "the id is null");
        Id &id = Id::of(handle);
        verbs::require(!id.manager.belongs_to_parent(), EIO, "a child cannot use its parent's ids");
        const Manager::Lock held(id.manager);
        step(id);
    });
}

// libfabric's other providers must not find the device that is built on libfabric. If the caller
// is one of those, this sets errno.
bool is_hidden_from(const void *caller) noexcept;

} // namespace softhfi::rdmacm
