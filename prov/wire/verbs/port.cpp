#include "prov/wire/verbs/port.hpp"

#include "prov/wire/verbs/verbs.hpp"

#include <algorithm>
#include <arpa/inet.h>
#include <map>

namespace softhfi::wire {
namespace {

in6_addr address_of(const ibv_gid &gid) noexcept {
    return std::bit_cast<in6_addr>(gid);
}

// In Gb/s, roughly. Verbs gives each factor as one bit.
unsigned speed_of(const ibv_port_attr &port) noexcept {
    constexpr std::array lanes{1U, 4U, 8U, 12U, 2U, 0U, 0U, 0U, 0U};
    constexpr std::array each{2U, 4U, 8U, 10U, 14U, 25U, 50U, 100U, 0U};
    return lanes[static_cast<size_t>(std::countr_zero(port.active_width))] *
           each[static_cast<size_t>(std::countr_zero(port.active_speed))];
}

auto merit(const RdmaPort &port, uint32_t host) noexcept {
    return std::tuple(speed_of(port.attributes), port.kind(),
                      port.kind() == RdmaPort::Kind::roce_v2_ipv4 &&
                          ntohl(address_of(port.gid.gid).s6_addr32[3]) == host);
}

// Each port once for each of its GIDs. One that is down may have none, and is listed all the same.
void list_ports(ibv_context *context, std::vector<RdmaPort> &into) {
    ibv_device_attr device{};
    if (ibv_query_device(context, &device) != 0)
        return;
    for (unsigned number = 1; number <= device.phys_port_cnt; ++number) {
        RdmaPort port{ibv_get_device_name(context->device), static_cast<uint8_t>(number)};
        if (ibv_query_port(context, port.number, &port.attributes) != 0)
            continue;
        if (port.attributes.state != IBV_PORT_ACTIVE) {
            into.push_back(port);
            continue;
        }
        for (int index = 0; index < port.attributes.gid_tbl_len; ++index)
            if (ibv_query_gid_ex(context, number, static_cast<uint32_t>(index), &port.gid, 0) == 0)
                into.push_back(port);
    }
}

} // namespace

const char *RdmaPort::name_of(Kind kind) noexcept {
    constexpr std::array names{"RoCE v1", "RoCE v2 over IPv6", "RoCE v2 over IPv4", "InfiniBand"};
    const auto index = static_cast<size_t>(kind);
    return index < names.size() ? names[index] : "an unknown kind of link";
}

RdmaPort::Kind RdmaPort::kind() const noexcept {
    const in6_addr address = address_of(gid.gid);
    return !ethernet()                            ? Kind::infiniband
           : gid.gid_type != IBV_GID_TYPE_ROCE_V2 ? Kind::roce_v1
           : IN6_IS_ADDR_V4MAPPED(&address)       ? Kind::roce_v2_ipv4
                                                  : Kind::roce_v2_ipv6;
}

std::string RdmaPort::name() const {
    return device + " port " + std::to_string(number);
}

std::string RdmaPort::text() const {
    std::array<char, INET6_ADDRSTRLEN> address{};
    inet_ntop(AF_INET6, &gid.gid, address.data(), address.size());
    return name() + ", " + name_of(kind()) + ", GID " + std::to_string(gid.gid_index) + " (" +
           address.data() + "), MTU " + std::to_string(mtu());
}

RdmaPort choose_port(const std::vector<RdmaPort> &ports, const VerbsChoice &choice, uint32_t host) {
    std::vector<RdmaPort> left = ports;
    const auto keep = [&](auto fits, const std::string &otherwise) {
        std::vector<std::string> names;
        for (const RdmaPort &port : left)
            if (std::ranges::count(names, port.name()) == 0)
                names.push_back(port.name());
        std::erase_if(left, [&](const RdmaPort &port) { return !fits(port); });
        if (!left.empty())
            return;
        std::string among;
        for (const std::string &name : names)
            among += (among.empty() ? ", among " : ", ") + name;
        throw Error(ENODEV, otherwise + among);
    };
    keep([](auto &) { return true; }, "this host has no RDMA device");
    keep([&](auto &port) { return choice.device.empty() || port.device == choice.device; },
         "FI_SOFTHFI_VERBS_DEVICE=" + choice.device + ": there is no such RDMA device");
    keep([&](auto &port) { return choice.port.value_or(port.number) == port.number; },
         "FI_SOFTHFI_VERBS_PORT=" + std::to_string(choice.port.value_or(0)) +
             ": there is no such port");
    keep([](auto &port) { return port.attributes.state == IBV_PORT_ACTIVE; },
         "no RDMA port is active");
    keep([](auto &port) { return port.mtu() >= least_route_mtu; },
         "no RDMA port has an MTU of " + std::to_string(least_route_mtu) + " or more");
    keep([&](auto &port) { return choice.gid.value_or(port.gid.gid_index) == port.gid.gid_index; },
         "FI_SOFTHFI_VERBS_GID=" + std::to_string(choice.gid.value_or(0)) +
             ": there is no GID at that index");
    return *std::ranges::max_element(left, {}, [&](auto &port) { return merit(port, host); });
}

RdmaDevice::RdmaDevice(const VerbsChoice &choice, uint32_t host) {
    // Older kernels let a fork take the queues from under the device. Newer ones make this a no-op.
    ibv_fork_init();
    int count = 0;
    const Owned<ibv_device *> list(ibv_get_device_list(&count)); // null if the kernel has no RDMA
    std::map<std::string, Owned<ibv_context>> opened;
    std::vector<RdmaPort> ports;
    std::optional<Error> refusal;
    for (ibv_device *device : std::span(list.get(), list ? static_cast<size_t>(count) : 0)) {
        const std::string name = ibv_get_device_name(device);
        try {
            if (device->transport_type != IBV_TRANSPORT_IB) // as RoCE's is; iWARP's is not
                throw Error(ENODEV, "the RDMA device " + name + " has no UD queue pairs");
            const std::string what = "opening the RDMA device " + name;
            opened[name] = own(ibv_open_device(device), what.c_str());
            list_ports(opened[name].get(), ports);
        } catch (const Error &error) {
            if (name == choice.device)
                throw;
            refusal = error;
        }
    }
    if (ports.empty() && refusal)
        throw Error(*refusal);
    port = choose_port(ports, choice, host);
    context = std::move(opened[port.device]);
}

std::string describe_verbs_port(const VerbsChoice &choice, uint32_t host) {
    return RdmaDevice(choice, host).port.text();
}

} // namespace softhfi::wire
