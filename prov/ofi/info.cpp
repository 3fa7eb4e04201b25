#include "prov/ofi/info.hpp"

#include "prov/base/interfaces.hpp"
#include "prov/ofi/domain.hpp"
#include "prov/ofi/limits.hpp"
#include "prov/ofi/naming.hpp"
#include "prov/ofi/provider.hpp"

#include <rdma/providers/fi_prov.h>
#include <strings.h>

namespace softhfi::ofi {
namespace {

// libfabric sets this when one of its own layers asks, and nothing should layer over us.
constexpr uint64_t core_provider_only = uint64_t{1} << 59;
constexpr uint32_t protocol = 1U << 31 | 0x4846; // the top bit marks a provider's own
constexpr uint64_t known_modes =
    FI_CONTEXT | FI_CONTEXT2 | FI_MSG_PREFIX | FI_ASYNC_IOV | FI_RX_CQ_DATA | FI_LOCAL_MR;

// Fills in an fi_info from hints. It remembers the first field that asks for more than there is.
class Negotiation {
public:
    Negotiation(const fi_info *hints, fi_ep_type type, uint32_t version)
        : hints_(duplicate(hints)), info_(duplicate(nullptr)), version_(version) {
        supply_missing_parts();
        capabilities(type);
        transmit(*hints_->tx_attr, *info_->tx_attr);
        receive(*hints_->rx_attr, *info_->rx_attr);
        endpoint(*hints_->ep_attr, *info_->ep_attr, type);
        domain(*hints_->domain_attr, *info_->domain_attr);
        fabric(*hints_->fabric_attr, *info_->fabric_attr);
    }

    Info take_result() { return unmet_.empty() ? std::move(info_) : nullptr; }
    // Why there is no result.
    [[nodiscard]] std::string refusal() const { return "the provider cannot meet " + unmet_; }

private:
    void need(bool condition, const char *field) {
        if (!condition && unmet_.empty())
            unmet_ = std::string(part_) + field;
    }

    // Gives our limit, which must reach what was asked.
    size_t up_to(size_t ours, size_t asked, const char *field) {
        need(asked <= ours, field);
        return ours;
    }

    // Gives the bits that were asked for, all of which must be ours.
    uint64_t among(uint64_t ours, uint64_t asked, const char *field) {
        need((asked & ~ours) == 0, field);
        return asked;
    }

    char *name(const char *asked) {
        need(asked == nullptr || std::string_view(asked) == provider_name, "name");
        return allocated(strdup(provider_name));
    }

    template <class T> static T *allocated(T *pointer) {
        if (pointer == nullptr)
            throw std::bad_alloc();
        return pointer;
    }

    void supply_missing_parts() {
        const auto supply = []<class T>(T *&part) {
            if (part == nullptr)
                part = allocated(static_cast<T *>(std::calloc(1, sizeof(T))));
        };
        supply(hints_->tx_attr);
        supply(hints_->rx_attr);
        supply(hints_->ep_attr);
        supply(hints_->domain_attr);
        supply(hints_->fabric_attr);
    }

    template <class Attributes> void copy_key(const Attributes &asked, Attributes &given) {
        need(asked.auth_key_size <= max_job_key_bytes, "auth_key_size");
        if (asked.auth_key == nullptr || asked.auth_key_size == 0 || !unmet_.empty())
            return;
        given.auth_key_size = asked.auth_key_size;
        given.auth_key = allocated(static_cast<uint8_t *>(std::malloc(asked.auth_key_size)));
        std::memcpy(given.auth_key, asked.auth_key, asked.auth_key_size);
    }

    void capabilities(fi_ep_type type) {
        offered_ =
            (tx_caps | rx_caps | domain_caps) & ~(type == FI_EP_MSG ? connectionless_caps : 0);
        uint64_t caps = among(offered_, hints_->caps == 0 ? offered_ : hints_->caps, "caps");
        // Applications copy all their caps to each side, so a side ignores the bits of the other.
        constexpr uint64_t not_for_tx = domain_caps | (rx_caps & ~tx_caps);
        constexpr uint64_t not_for_rx = domain_caps | (tx_caps & ~rx_caps);
        caps |= among(offered_, hints_->tx_attr->caps & ~not_for_tx, "tx_attr->caps");
        caps |= among(offered_, hints_->rx_attr->caps & ~not_for_rx, "rx_attr->caps");
        if ((caps & interface_caps) == 0)
            caps |= offered_ & interface_caps;
        if ((caps & (FI_MSG | FI_TAGGED | FI_COLLECTIVE)) != 0 && (caps & (FI_SEND | FI_RECV)) == 0)
            caps |= FI_SEND | FI_RECV;
        constexpr uint64_t rma_modifiers = FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE;
        if ((caps & (FI_RMA | FI_ATOMIC)) != 0 && (caps & rma_modifiers) == 0)
            caps |= rma_modifiers;
        info_->caps = caps | FI_LOCAL_COMM | FI_REMOTE_COMM;
        // We need no prefix. An application that offers FI_MSG_PREFIX, and not just every mode bit,
        // gets a prefix of size 0.
        info_->mode = (hints_->mode & ~known_modes) == 0 ? hints_->mode & FI_MSG_PREFIX : 0;
        need(hints_->addr_format == FI_FORMAT_UNSPEC || hints_->addr_format == FI_SOCKADDR ||
                 family_of(hints_->addr_format) != AF_UNSPEC,
             "addr_format");
        info_->addr_format = hints_->addr_format; // get_info() settles one that is unspecified
        info_->handle = hints_->handle;
    }

    template <class Attributes>
    void either_way(const Attributes &asked, Attributes &given, uint64_t caps, uint64_t op_flags) {
        given.caps = info_->caps & caps;
        given.mode = info_->mode;
        given.op_flags = among(tx_op_flags | rx_op_flags, asked.op_flags, "op_flags") & op_flags;
        among(free_orders | orders_after_read | orders_after_write, asked.msg_order, "msg_order");
        given.msg_order = free_orders | hints_->tx_attr->msg_order | hints_->rx_attr->msg_order;
        given.comp_order = among(0, asked.comp_order, "comp_order");
        given.iov_limit = up_to(IoList::max_pieces, asked.iov_limit, "iov_limit");
    }

    void transmit(const fi_tx_attr &asked, fi_tx_attr &given) {
        part_ = "tx_attr->";
        either_way(asked, given, tx_caps, tx_op_flags);
        given.inject_size = up_to(psm::inject_bytes, asked.inject_size, "inject_size");
        given.size = up_to(psm::Sender::most_backlog, asked.size, "size");
        given.rma_iov_limit = up_to(psm::max_targets, asked.rma_iov_limit, "rma_iov_limit");
        given.tclass = asked.tclass;
    }

    void receive(const fi_rx_attr &asked, fi_rx_attr &given) {
        part_ = "rx_attr->";
        either_way(asked, given, rx_caps, rx_op_flags);
        given.size = std::max(asked.size, psm::Sender::most_backlog); // there is no limit
        given.total_buffered_recv = psm::Receiver::Limits{}.most_unexpected_bytes;
    }

    size_t contexts(size_t asked, fi_ep_type type, const char *field) {
        need(asked == FI_SHARED_CONTEXT || asked <= (type == FI_EP_MSG ? 1 : max_contexts), field);
        return std::max<size_t>(asked, 1);
    }

    void endpoint(const fi_ep_attr &asked, fi_ep_attr &given, fi_ep_type type) {
        part_ = "ep_attr->";
        need(asked.type == FI_EP_UNSPEC || asked.type == type, "type");
        need(asked.protocol == FI_PROTO_UNSPEC || asked.protocol == protocol, "protocol");
        given.type = type;
        given.protocol = protocol;
        given.protocol_version = static_cast<uint32_t>(
            up_to(transport::protocol_version, asked.protocol_version, "protocol_version"));
        given.max_msg_size = up_to(max_message_bytes, asked.max_msg_size, "max_msg_size");
        given.max_order_raw_size =
            up_to(max_message_bytes, asked.max_order_raw_size, "max_order_raw_size");
        given.max_order_war_size =
            up_to(max_message_bytes, asked.max_order_war_size, "max_order_war_size");
        given.max_order_waw_size =
            up_to(max_message_bytes, asked.max_order_waw_size, "max_order_waw_size");
        // Any of the 64 bits may be ignored, so any division of them into fields will do.
        given.mem_tag_format =
            asked.mem_tag_format != 0 ? asked.mem_tag_format : 0xAAAAAAAAAAAAAAAA;
        given.tx_ctx_cnt = contexts(asked.tx_ctx_cnt, type, "tx_ctx_cnt");
        given.rx_ctx_cnt = contexts(asked.rx_ctx_cnt, type, "rx_ctx_cnt");
        copy_key(asked, given);
    }

    template <class Choice>
    Choice choose(const char *field, Choice asked, Choice highest, Choice otherwise) {
        need(asked <= highest, field);
        return asked != Choice{} ? asked : otherwise;
    }

    void domain(const fi_domain_attr &asked, fi_domain_attr &given) {
        part_ = "domain_attr->";
        need(asked.domain == nullptr || as<Domain>(&asked.domain->fid) != nullptr, "domain");
        given.domain = asked.domain;
        given.name = name(asked.name);
        given.threading = choose("threading", asked.threading, FI_THREAD_ENDPOINT, FI_THREAD_SAFE);
        given.control_progress =
            choose("control_progress", asked.control_progress,
                   static_cast<fi_progress>(FI_PROGRESS_MANUAL + 1), FI_PROGRESS_AUTO);
        given.data_progress =
            choose("data_progress", asked.data_progress, FI_PROGRESS_MANUAL, FI_PROGRESS_MANUAL);
        given.resource_mgmt =
            choose("resource_mgmt", asked.resource_mgmt, FI_RM_ENABLED, FI_RM_ENABLED);
        given.av_type =
            choose("av_type", asked.av_type, FI_AV_TABLE, FI_AV_UNSPEC); // either will do
        const bool old_modes = asked.mr_mode == FI_MR_BASIC || asked.mr_mode == FI_MR_SCALABLE;
        given.mr_mode = old_modes                                      ? asked.mr_mode
                        : version_ != 0 && version_ < FI_VERSION(1, 5) ? FI_MR_SCALABLE
                                                                       : 0;
        given.mr_key_size = up_to(sizeof(uint64_t), asked.mr_key_size, "mr_key_size");
        given.cq_data_size = up_to(sizeof(uint64_t), asked.cq_data_size, "cq_data_size");
        given.cq_cnt = up_to(max_objects, asked.cq_cnt, "cq_cnt");
        given.ep_cnt = up_to(max_objects, asked.ep_cnt, "ep_cnt");
        given.tx_ctx_cnt = up_to(max_objects, asked.tx_ctx_cnt, "tx_ctx_cnt");
        given.rx_ctx_cnt = up_to(max_objects, asked.rx_ctx_cnt, "rx_ctx_cnt");
        given.max_ep_stx_ctx = up_to(max_objects, asked.max_ep_stx_ctx, "max_ep_stx_ctx");
        given.max_ep_srx_ctx = up_to(max_objects, asked.max_ep_srx_ctx, "max_ep_srx_ctx");
        given.cntr_cnt = up_to(max_objects, asked.cntr_cnt, "cntr_cnt");
        const size_t per_endpoint = info_->ep_attr->type == FI_EP_MSG ? 1 : max_contexts;
        given.max_ep_tx_ctx = up_to(per_endpoint, asked.max_ep_tx_ctx, "max_ep_tx_ctx");
        given.max_ep_rx_ctx = up_to(per_endpoint, asked.max_ep_rx_ctx, "max_ep_rx_ctx");
        given.mr_iov_limit = up_to(1, asked.mr_iov_limit, "mr_iov_limit");
        given.mr_cnt = std::max(asked.mr_cnt, max_objects); // there is no limit
        given.max_err_data = up_to(max_cm_data_bytes, asked.max_err_data, "max_err_data");
        given.caps =
            (info_->caps & domain_caps) | among(offered_ & domain_caps, asked.caps, "caps");
        given.tclass = asked.tclass;
        copy_key(asked, given);
    }

    void fabric(const fi_fabric_attr &asked, fi_fabric_attr &given) {
        part_ = "fabric_attr->";
        need(asked.fabric == nullptr || as<Fabric>(&asked.fabric->fid) != nullptr, "fabric");
        given.fabric = asked.fabric;
        given.name = name(asked.name);
    }

    Info hints_;
    Info info_;
    uint32_t version_;
    uint64_t offered_ = 0;
    const char *part_ = ""; // the structure whose fields are being checked
    std::string unmet_;
};

// The endpoint type that an fi_info asks for. One that we lack is left for Negotiation to refuse.
fi_ep_type type_in(const fi_info *info) noexcept {
    const fi_ep_type type =
        info != nullptr && info->ep_attr != nullptr ? info->ep_attr->type : FI_EP_UNSPEC;
    return type == FI_EP_MSG || type == FI_EP_DGRAM ? type : FI_EP_RDM;
}

// Whether a list of provider names, in libfabric's syntax, includes ours.
bool lists_provider(const char *names) {
    if (names == nullptr || *names == '^') // such a list says what to leave out
        return false;
    for (std::string_view rest = names; !rest.empty();) {
        const std::string name(rest.substr(0, rest.find_first_of(",;")));
        if (strcasecmp(name.c_str(), provider_name) == 0)
            return true;
        rest.remove_prefix(std::min(rest.size(), name.size() + 1));
    }
    return false;
}

// An application takes the first provider that answers, so we answer only those who ask for us.
// Otherwise merely installing SoftHFI would move every MPI job to it.
bool is_asked_for(const fi_info *hints) {
    const fi_fabric_attr *fabric = hints != nullptr ? hints->fabric_attr : nullptr;
    const fi_domain_attr *domain = hints != nullptr ? hints->domain_attr : nullptr;
    char *selected = nullptr;
    return (fabric != nullptr &&
            (lists_provider(fabric->prov_name) || lists_provider(fabric->name))) ||
           (domain != nullptr && lists_provider(domain->name)) ||
           (fi_param_get(nullptr, "provider", static_cast<void *>(&selected)) == 0 &&
            lists_provider(selected));
}

struct Route {
    Address source;
    std::optional<Address> destination;
};

Address must_be_address(const std::optional<Address> &address) {
    require(address.has_value(), FI_ENODATA, "");
    return *address;
}

// The ends of the route, as far as the caller has named them.
Route named_route(const char *node, const char *service, uint64_t flags, const fi_info *hints,
                  int preferred_family) {
    Route route;
    const bool named = node != nullptr || service != nullptr;
    const bool names_source = (flags & FI_SOURCE) != 0;
    const auto resolved = [&] {
        return must_be_address(
            resolve(node, service, (flags & FI_NUMERICHOST) != 0, preferred_family));
    };
    if (named && names_source)
        route.source = resolved();
    else if (hints != nullptr && hints->src_addr != nullptr)
        route.source = must_be_address(address_from(hints->src_addr, hints->src_addrlen));
    if (named && !names_source)
        route.destination = resolved();
    else if (hints != nullptr && hints->dest_addr != nullptr)
        route.destination = must_be_address(address_from(hints->dest_addr, hints->dest_addrlen));
    return route;
}

Route find_route(const char *node, const char *service, uint64_t flags, const fi_info *hints,
                 const Parameters &parameters) {
    const int asked = hints != nullptr ? family_of(hints->addr_format) : AF_UNSPEC;
    const bool listed = !parameters.interface.empty();
    Route route = named_route(node, service, flags, hints,
                              listed ? own_address(parameters, asked).family() : asked);
    IpAddress &source = route.source.host;
    const bool has_target = route.destination && !route.destination->host.is_wildcard();
    if (source.is_wildcard() && has_target && !listed)
        source = source_address_for(route.destination->host).value_or(source);
    if (source.is_wildcard())
        source = own_address(parameters, has_target         ? route.destination->host.family()
                                         : source.is_ipv4() ? asked
                                                            : AF_INET6);
    if (route.destination && !has_target)
        route.destination->host = source;
    require((asked == AF_UNSPEC || source.family() == asked) &&
                (!has_target || route.destination->host.family() == source.family()),
            FI_ENODATA, "the addresses and addr_format mix IPv4 and IPv6");
    return route;
}

} // namespace

Info duplicate(const fi_info *info) {
    Info copy(fi_dupinfo(info));
    if (!copy)
        throw std::bad_alloc();
    return copy;
}

int get_info(uint32_t version, const char *node, const char *service, uint64_t flags,
             const fi_info *hints, fi_info **result) noexcept {
    if ((flags & core_provider_only) != 0)
        return -FI_ENODATA;
    const int status = guarded([&] {
        require(is_asked_for(hints), FI_ENODATA, "");
        const Parameters parameters = read_parameters();
        std::vector<Info> entries;
        for (const fi_ep_type type : {FI_EP_RDM, FI_EP_MSG, FI_EP_DGRAM})
            if (Info entry = Negotiation(hints, type, version).take_result())
                entries.push_back(std::move(entry));
        if (entries.empty())
            throw Error(FI_ENODATA, Negotiation(hints, type_in(hints), version).refusal());

        const Route route = find_route(node, service, flags, hints, parameters);
        Info list;
        for (; !entries.empty(); entries.pop_back()) {
            fi_info &info = *entries.back();
            if (info.addr_format == FI_FORMAT_UNSPEC)
                info.addr_format = route.source.host.is_ipv4() ? FI_SOCKADDR_IN : FI_SOCKADDR_IN6;
            set_address(info.src_addr, info.src_addrlen, route.source);
            if (route.destination)
                set_address(info.dest_addr, info.dest_addrlen, *route.destination);
            info.next = list.release();
            list = std::move(entries.back());
        }
        *result = list.release();
    });
    return status == 0 || status == -FI_ENOMEM ? status : -FI_ENODATA;
}

Info accept_info(const fi_info *info, uint32_t version) {
    require(info != nullptr, FI_EINVAL, "there is no fi_info");
    Negotiation negotiation(info, type_in(info), version);
    if (Info accepted = negotiation.take_result())
        return accepted;
    throw Error(FI_EINVAL, negotiation.refusal());
}

} // namespace softhfi::ofi
