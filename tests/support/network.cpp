#include "tests/support/network.hpp"

#include "tests/support/host.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <netinet/udp.h>
#include <sys/socket.h>
#include <unistd.h>

namespace softhfi::test {
namespace {

void send_datagram(int socket, const Name &to, const Bytes &bytes) {
    const sockaddr_in address = to.socket_address();
    sys(sendto(socket, bytes.data(), bytes.size(), 0, reinterpret_cast<const sockaddr *>(&address),
               sizeof address));
}

void configure_wire(int host, int mtu) {
    shell("ip address add 10.9.0." + std::to_string(host) +
          "/24 dev wire0 && ip link set wire0 up mtu " + std::to_string(mtu));
}

void await_carrier() {
    wait_until(
        [] {
            const std::string link = shell("ip -brief link show wire0");
            // A tunnel's state stays unknown.
            return link.find(" UP ") != std::string::npos ||
                   (link.find(" UNKNOWN ") != std::string::npos &&
                    link.find("POINTOPOINT") != std::string::npos);
        },
        "the link");
}

} // namespace

void need_own_network() {
    need_root();
    need_program("ip");
    if (!enter_private_network())
        skip("needs a network namespace");
}

void become_host(const Link &parent) {
    need_own_network();
    unsetenv("FI_SOFTHFI_IFACE");
    set_variable("FI_SOFTHFI_JOB_KEY", "two hosts");
    parent.notify();
    configure_wire(2, parent.get<int>());
    await_carrier();
    parent.notify();
}

void connect_hosts(const Process &other, int mtu) {
    other.await();
    shell("ip link add wire0 type veth peer name wire0 netns " + std::to_string(other.pid()));
    raise_wire(other, mtu);
}

void raise_wire(const Process &other, int mtu) {
    unsetenv("FI_SOFTHFI_IFACE");
    set_variable("FI_SOFTHFI_JOB_KEY", "two hosts");
    configure_wire(1, mtu);
    other.put(mtu);
    other.await();
    await_carrier();
}

Datagrams::Datagrams(uint16_t port) : socket_(sys(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0))) {
    const sockaddr_in address = Name::of("127.0.0.1", port).socket_address();
    sys(bind(socket_, reinterpret_cast<const sockaddr *>(&address), sizeof address));
}

Datagrams::~Datagrams() {
    close(socket_);
}

Name Datagrams::name() const {
    sockaddr_in address{};
    socklen_t size = sizeof address;
    sys(getsockname(socket_, reinterpret_cast<sockaddr *>(&address), &size));
    return Name::of("127.0.0.1", ntohs(address.sin_port));
}

void Datagrams::send(const Name &to, const Bytes &bytes) const {
    send_datagram(socket_, to, bytes);
}

Tap::Tap() : socket_(sys(socket(AF_INET, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, IPPROTO_UDP))) {
    const int room = 16 * mib;
    sys(setsockopt(socket_, SOL_SOCKET, SO_RCVBUFFORCE, &room, sizeof room));
}

Tap::~Tap() {
    close(socket_);
}

bool Tap::poll() {
    Bytes packet(64 * kib);
    for (ssize_t size = 0; (size = recv(socket_, packet.data(), packet.size(), 0)) > 0;) {
        const auto udp = packet.begin() + 4 * (packet[0] & 0xf);
        udphdr header{};
        std::memcpy(&header, &*udp, sizeof header);
        seen.push_back({ntohs(header.source),
                        ntohs(header.dest),
                        {udp + sizeof header, packet.begin() + size}});
    }
    return false;
}

void Tap::forge(const Seen &datagram) {
    Bytes packet(sizeof(udphdr));
    packet.insert(packet.end(), datagram.payload.begin(), datagram.payload.end());
    udphdr header{}; // with no checksum, which IPv4 allows
    header.source = htons(datagram.from);
    header.dest = htons(datagram.to);
    header.len = htons(static_cast<uint16_t>(packet.size()));
    std::memcpy(packet.data(), &header, sizeof header);
    const int raw = sys(socket(AF_INET, SOCK_RAW | SOCK_CLOEXEC, IPPROTO_UDP));
    send_datagram(raw, Name::of("127.0.0.1", 0), packet);
    close(raw);
}

uint64_t network_counter(std::string_view protocol, std::string_view name) {
    std::vector<std::vector<std::string>> rows; // the names, then the values
    for (const std::string &line : split(read_file("/proc/net/snmp"), '\n'))
        if (line.starts_with(std::string(protocol) + ":"))
            rows.push_back(split(line, ' '));
    return std::stoull(rows.at(1).at(std::ranges::find(rows[0], name) - rows[0].begin()));
}

} // namespace softhfi::test
