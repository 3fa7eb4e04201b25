// fi_getinfo offers what works, and nothing that was not asked for.

#include "tests/support/scenario.hpp"

#include <cstring>

namespace softhfi::test {
namespace {

int ask(const fi_info *hints, uint32_t version = api_version) {
    Info found;
    return fi_getinfo(version, nullptr, nullptr, 0, hints, found.out());
}

Name as_name(const void *address, size_t size) {
    require(address != nullptr && size == sizeof(sockaddr_in), "there is an IPv4 address");
    Name name{.size = size};
    std::memcpy(name.bytes.data(), address, size);
    return name;
}

SCENARIO(getinfo, the_first_entry_is_a_reliable_endpoint_without_conditions, auto_wire) {
    const Info info = find_info(nullptr);
    constexpr uint64_t promised =
        FI_MSG | FI_TAGGED | FI_SEND | FI_RECV | FI_DIRECTED_RECV | FI_LOCAL_COMM | FI_REMOTE_COMM;
    require_eq(info->ep_attr->type, FI_EP_RDM);
    require_eq(info->caps & promised, promised);
    require_eq(info->mode | info->tx_attr->mode | info->rx_attr->mode, 0);
    require_eq(info->domain_attr->mr_mode, 0);
    require_eq(info->domain_attr->threading, FI_THREAD_SAFE);
    require_eq(info->domain_attr->resource_mgmt, FI_RM_ENABLED);
    require_eq(info->tx_attr->msg_order & info->rx_attr->msg_order & FI_ORDER_SAS, FI_ORDER_SAS);
    require_eq(info->ep_attr->mem_tag_format >> 63, 1);
    require_eq(info->addr_format, FI_SOCKADDR_IN);
    require_eq(as_name(info->src_addr, info->src_addrlen).text(), "127.0.0.1:0");
    require_eq(info->fabric_attr->name, "softhfi");
    require_eq(info->domain_attr->name, "softhfi");
}

SCENARIO(getinfo, no_utility_provider_is_layered_on_top, auto_wire) {
    const Info list = find_info(bare_hints());
    for (const fi_info *entry = list; entry != nullptr; entry = entry->next)
        require_eq(entry->fabric_attr->prov_name, "softhfi");
}

SCENARIO(getinfo, every_entry_is_accepted_as_hints_and_opens, auto_wire) {
    const Info list = find_info(nullptr);
    for (fi_info *entry = list; entry != nullptr; entry = entry->next) {
        const Info again = find_info(Info(fi_dupinfo(entry)));
        require_eq(again->caps, entry->caps);
        require_eq(again->ep_attr->type, entry->ep_attr->type);
        Owned<fid_fabric> fabric;
        Owned<fid_domain> domain;
        Owned<fid_ep> ep;
        ok(fi_fabric(again->fabric_attr, fabric.out(), nullptr));
        ok(fi_domain(fabric, again, domain.out(), nullptr));
        ok(fi_endpoint(domain, again, ep.out(), nullptr));
    }
}

SCENARIO(getinfo, primary_capabilities_come_only_on_request, auto_wire) {
    constexpr uint64_t primary = FI_MSG | FI_TAGGED | FI_RMA | FI_ATOMIC | FI_DIRECTED_RECV |
                                 FI_COLLECTIVE | FI_NAMED_RX_CTX | FI_HMEM | FI_SEND | FI_RECV;
    for (const auto &[asked, implied] : {std::pair{FI_MSG, FI_SEND | FI_RECV},
                                         {FI_TAGGED, FI_SEND | FI_RECV},
                                         {FI_TAGGED | FI_DIRECTED_RECV, FI_SEND | FI_RECV},
                                         {FI_TAGGED | FI_SEND, 0},
                                         {FI_MSG | FI_RECV, 0}}) {
        const Trace trace("caps", asked);
        const Info info = find_info(hints_for({.caps = asked}));
        require_eq(info->caps & primary, asked | implied);
        require_eq((info->tx_attr->caps | info->rx_attr->caps) & ~info->caps, 0);
        require_eq((info->tx_attr->caps & FI_RECV) | (info->rx_attr->caps & FI_SEND), 0);
    }
}

SCENARIO(getinfo, choices_are_echoed_and_modes_are_waived, auto_wire) {
    for (const fi_threading threading : {FI_THREAD_DOMAIN, FI_THREAD_SAFE})
        for (const fi_av_type type : {FI_AV_MAP, FI_AV_TABLE}) {
            const Info hints = hints_for({.mode = FI_CONTEXT | FI_CONTEXT2 | FI_ASYNC_IOV,
                                          .threading = threading,
                                          .op_flags = FI_COMPLETION | FI_DELIVERY_COMPLETE});
            hints->domain_attr->av_type = type;
            hints->domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_ALLOCATED | FI_MR_ENDPOINT;
            hints->ep_attr->mem_tag_format = 0x00fffff0ffffffff;
            const Info info = find_info(hints);
            require_eq(info->domain_attr->threading, threading);
            require_eq(info->domain_attr->av_type, type);
            require_eq(info->domain_attr->data_progress, FI_PROGRESS_MANUAL);
            require_eq(info->tx_attr->op_flags, FI_COMPLETION | FI_DELIVERY_COMPLETE);
            require_eq(info->rx_attr->op_flags, FI_COMPLETION);
            require_eq(info->mode, 0);
            require_eq(info->domain_attr->mr_mode, 0);
        }
}

SCENARIO(getinfo, the_versions_that_mpis_and_fabtests_ask_for_are_served, auto_wire) {
    for (const uint32_t version :
         std::array<uint32_t, 3>{FI_VERSION(1, 5), FI_VERSION(1, 9), fi_version()})
        ok(ask(hints_for({}), version));
}

SCENARIO(getinfo, what_the_provider_lacks_finds_nothing, auto_wire) {
    using Change = void (*)(fi_info &);
    constexpr std::array<Change, 13> changes{
        [](auto &hints) { hints.caps |= FI_HMEM; },
        [](auto &hints) { hints.caps |= FI_RMA_PMEM; },
        [](auto &hints) { hints.caps |= FI_VARIABLE_MSG; },
        [](auto &hints) { hints.caps |= uint64_t{1} << 45; }, // has a meaning only in 2.x
        [](auto &hints) { hints.tx_attr->caps = FI_MSG | FI_HMEM; },
        [](auto &hints) { hints.rx_attr->caps = FI_MSG | FI_HMEM; },
        [](auto &hints) { hints.addr_format = FI_SOCKADDR_IB; },
        [](auto &hints) { hints.addr_format = FI_ADDR_PSMX2; },
        [](auto &hints) { hints.ep_attr->type = FI_EP_SOCK_STREAM; },
        [](auto &hints) { hints.ep_attr->protocol = FI_PROTO_IWARP; },
        [](auto &hints) { hints.tx_attr->comp_order = FI_ORDER_STRICT; },
        [](auto &hints) { hints.domain_attr->name = strdup("another"); },
        [](auto &hints) { hints.fabric_attr->name = strdup("another"); },
    };
    for (size_t index = 0; index < changes.size(); ++index) {
        const Trace trace("change", index);
        const Info hints = hints_for({});
        changes.at(index)(*hints);
        require_error(ask(hints), FI_ENODATA);
    }
}

SCENARIO(getinfo, each_limit_is_granted_and_one_more_is_not, auto_wire) {
    using Limit = size_t &(*)(const fi_info &);
    constexpr std::array<Limit, 12> limits{
        [](auto &info) -> auto & { return info.tx_attr->inject_size; },
        [](auto &info) -> auto & { return info.tx_attr->iov_limit; },
        [](auto &info) -> auto & { return info.tx_attr->rma_iov_limit; },
        [](auto &info) -> auto & { return info.rx_attr->iov_limit; },
        [](auto &info) -> auto & { return info.ep_attr->max_msg_size; },
        [](auto &info) -> auto & { return info.domain_attr->cq_data_size; },
        [](auto &info) -> auto & { return info.domain_attr->mr_key_size; },
        [](auto &info) -> auto & { return info.domain_attr->mr_iov_limit; },
        [](auto &info) -> auto & { return info.domain_attr->max_ep_tx_ctx; },
        [](auto &info) -> auto & { return info.domain_attr->max_ep_rx_ctx; },
        [](auto &info) -> auto & { return info.domain_attr->ep_cnt; },
        [](auto &info) -> auto & { return info.domain_attr->cq_cnt; },
    };
    const Info offered = find_info(hints_for({}));
    for (size_t index = 0; index < limits.size(); ++index) {
        const Trace trace("limit", index);
        const Limit limit = limits.at(index);
        const Info hints = hints_for({});
        limit(*hints) = limit(*offered);
        require_ge(limit(*find_info(hints)), limit(*offered));
        if (++limit(*hints) != 0)
            require_error(ask(hints), FI_ENODATA);
    }
}

SCENARIO(getinfo, node_and_service_name_the_source_or_the_destination, auto_wire) {
    const Info hints = hints_for({});
    Info source, destination, none;
    ok(fi_getinfo(api_version, "127.0.0.1", "4321", FI_SOURCE, hints, source.out()));
    require_eq(as_name(source->src_addr, source->src_addrlen).text(), "127.0.0.1:4321");
    require(source->dest_addr == nullptr, "there is no destination");

    ok(fi_getinfo(api_version, "localhost", "4321", 0, hints, destination.out()));
    require_eq(as_name(destination->dest_addr, destination->dest_addrlen).text(), "127.0.0.1:4321");
    require_eq(as_name(destination->src_addr, destination->src_addrlen).port(), 0);

    require_error(fi_getinfo(api_version, "not a number", "1", FI_NUMERICHOST, hints, none.out()),
                  FI_ENODATA);
}

SCENARIO(getinfo, hints_may_leave_out_whole_structures, auto_wire) {
    const fi_info hints{.caps = FI_TAGGED};
    require_eq(find_info(&hints)->caps & FI_TAGGED, FI_TAGGED);
}

SCENARIO(getinfo, an_endpoint_refuses_an_entry_that_was_tampered_with, auto_wire) {
    const Domain domain;
    const Info greedy(fi_dupinfo(domain.info));
    greedy->caps |= FI_HMEM;
    Owned<fid_ep> ep;
    require_refused(fi_endpoint(domain.domain, greedy, ep.out(), nullptr));
}

SCENARIO(getinfo, only_those_who_name_the_provider_find_it, auto_wire) {
    for (const char *others : {"", "tcp,shm", "^tcp", "^tcp,softhfi", "softhfi2"}) {
        const Trace trace(others);
        set_variable("FI_PROVIDER", others);
        require_error(ask(nullptr), FI_ENODATA);
        require_error(ask(bare_hints("^tcp")), FI_ENODATA);
        ok(ask(bare_hints()));
    }
    for (const char *ours : {"softhfi", "tcp,SoftHFI,shm"}) {
        set_variable("FI_PROVIDER", ours);
        ok(ask(nullptr));
    }
}

SCENARIO(getinfo, each_side_ignores_the_capabilities_of_the_other, auto_wire) {
    Domain domain;
    const Info copied(fi_dupinfo(domain.info));
    copied->tx_attr->caps = copied->rx_attr->caps = copied->caps;
    const Info found = find_info(copied);
    require_eq(found->tx_attr->caps, domain.info->tx_attr->caps);
    require_eq(found->rx_attr->caps, domain.info->rx_attr->caps);
    Queue queue(domain);
    const Endpoint self(domain, queue, copied);
    transfer(self, self);
}

} // namespace
} // namespace softhfi::test
