#pragma once

#include "prov/base/error.hpp"

#include <infiniband/verbs.h>
#include <memory>

namespace softhfi::wire {

struct VerbsRelease {
    void operator()(ibv_device **list) const noexcept { ibv_free_device_list(list); }
    void operator()(ibv_context *context) const noexcept { ibv_close_device(context); }
    void operator()(ibv_pd *domain) const noexcept { ibv_dealloc_pd(domain); }
    void operator()(ibv_mr *mr) const noexcept { ibv_dereg_mr(mr); }
    void operator()(ibv_comp_channel *channel) const noexcept { ibv_destroy_comp_channel(channel); }
    void operator()(ibv_cq *queue) const noexcept { ibv_destroy_cq(queue); }
    void operator()(ibv_qp *pair) const noexcept { ibv_destroy_qp(pair); }
    void operator()(ibv_ah *handle) const noexcept { ibv_destroy_ah(handle); }
};

template <class T> using Owned = std::unique_ptr<T, VerbsRelease>;

// These throw for a verbs call that failed with this errno value. The second is for what lies in
// locked memory, as queues and memory regions do, and names the limit if it may be that.
[[noreturn]] void fail_verb(int error, const std::string &what);
[[noreturn]] void fail_to_lock(int error, const std::string &what);

template <class T> Owned<T> own(T *made, const char *what) {
    constexpr bool locked = std::is_same_v<T, ibv_mr> || std::is_same_v<T, ibv_cq>;
    if (made == nullptr)
        (locked ? fail_to_lock : fail_verb)(errno, what);
    return Owned<T>(made);
}

} // namespace softhfi::wire
