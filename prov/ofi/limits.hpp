#pragma once

#include "prov/base/error.hpp"
#include "prov/coll/runner.hpp"

#include <rdma/fabric.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_errno.h>

// What the provider offers, as fi_getinfo tells it and the other calls enforce it.
namespace softhfi::ofi {

constexpr size_t max_message_bytes = size_t{1} << 46;
constexpr size_t max_contexts = coll::collective_context; // of a scalable endpoint, each way
constexpr size_t max_objects = 65535;
constexpr size_t max_addresses = size_t{1} << 22;
constexpr size_t max_cm_data_bytes = 256;

constexpr uint64_t tx_modifiers = FI_SEND | FI_READ | FI_WRITE;
constexpr uint64_t rx_modifiers = FI_RECV | FI_REMOTE_READ | FI_REMOTE_WRITE;
constexpr uint64_t interface_caps = FI_MSG | FI_TAGGED | FI_RMA | FI_ATOMIC | FI_COLLECTIVE;
constexpr uint64_t tx_caps =
    interface_caps | tx_modifiers | FI_NAMED_RX_CTX | FI_TRIGGER | FI_FENCE;
constexpr uint64_t rx_caps = interface_caps | rx_modifiers | FI_DIRECTED_RECV | FI_MULTI_RECV |
                             FI_SOURCE | FI_RMA_EVENT | FI_TRIGGER;
constexpr uint64_t domain_caps = FI_LOCAL_COMM | FI_REMOTE_COMM | FI_SHARED_AV;
constexpr uint64_t connectionless_caps =
    FI_COLLECTIVE | FI_NAMED_RX_CTX | FI_DIRECTED_RECV | FI_SOURCE | FI_SHARED_AV;

constexpr uint64_t completion_levels =
    FI_INJECT_COMPLETE | FI_TRANSMIT_COMPLETE | FI_DELIVERY_COMPLETE | FI_MATCH_COMPLETE;
constexpr uint64_t tx_op_flags = FI_COMPLETION | FI_INJECT | FI_TRIGGER | completion_levels;
constexpr uint64_t rx_op_flags = FI_COMPLETION | FI_MULTI_RECV | FI_TRIGGER;

// Operations are handled in order, but a long read or write moves its data later, so a later
// operation can overtake it. The orders that forbid this are kept only on request, by waiting for
// each long transfer to end.
constexpr uint64_t free_orders = FI_ORDER_SAS | FI_ORDER_RAS | FI_ORDER_WAS | FI_ORDER_ATOMIC_RAR |
                                 FI_ORDER_ATOMIC_RAW | FI_ORDER_ATOMIC_WAR | FI_ORDER_ATOMIC_WAW;
constexpr uint64_t orders_after_read =
    FI_ORDER_RAR | FI_ORDER_WAR | FI_ORDER_SAR | FI_ORDER_RMA_RAR | FI_ORDER_RMA_WAR;
constexpr uint64_t orders_after_write =
    FI_ORDER_RAW | FI_ORDER_WAW | FI_ORDER_SAW | FI_ORDER_RMA_RAW | FI_ORDER_RMA_WAW;

// The layers below know libfabric's numbers without its headers.
static_assert(psm::flag::rma == FI_RMA && psm::flag::atomic == FI_ATOMIC &&
              psm::flag::receive == FI_RECV && psm::flag::remote_read == FI_REMOTE_READ &&
              psm::flag::remote_write == FI_REMOTE_WRITE &&
              psm::flag::multi_recv == FI_MULTI_RECV &&
              psm::flag::remote_data == FI_REMOTE_CQ_DATA);
static_assert(psm::error_truncated == FI_ETRUNC && error_bad_state == FI_EOPBADSTATE);
static_assert(static_cast<int>(psm::Datatype::uint128) == FI_UINT128 &&
              static_cast<int>(psm::AtomicOp::mswap) == FI_MSWAP &&
              static_cast<int>(coll::Kind::gather) == FI_GATHER);

} // namespace softhfi::ofi
