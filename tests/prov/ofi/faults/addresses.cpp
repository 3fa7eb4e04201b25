// Which address an endpoint takes, and how it fares with IPv6 or with no address at all.

#include "tests/prov/ofi/faults/exercise.hpp"
#include "tests/support/network.hpp"

#include <cstdlib>
#include <cstring>

namespace softhfi::test {
namespace {

std::string host_of(const Name &name) {
    const std::string text = name.text();
    return text.substr(0, text.rfind(':'));
}

SCENARIO(interfaces, may_be_given_by_name_by_subnet_or_in_a_list, auto_wire) {
    need_own_network();
    shell("ip link add one type veth peer name two && ip link set one up && ip link set two up && "
          "ip address add 10.1.2.3/24 dev one && ip address add fd00:1::3/64 dev one nodad && "
          "ip address add 10.200.0.9/24 dev two");
    for (const auto &[list, host] : {std::pair{"one", "10.1.2.3"},
                                     {"10.128.0.0/9", "10.200.0.9"},
                                     {"10.0.0.0/9", "10.1.2.3"},
                                     {"10.200.0.9", "10.200.0.9"},
                                     {"ib0,192.0.2.0/24, two,one", "10.200.0.9"},
                                     {"fd00::/8", "[fd00:1::3]"},
                                     {"::1", "[::1]"}}) {
        const Trace trace(list);
        set_variable("FI_SOFTHFI_IFACE", list);
        require_eq(host_of(Endpoint().name()), host);
    }
}

SCENARIO(interfaces, are_not_needed_within_a_host, auto_wire) {
    need_own_network();
    shell("ip address flush dev lo && ip link set lo down");
    unsetenv("FI_SOFTHFI_IFACE");
    exercise_with_child();
}

SCENARIO(ipv6, carries_every_protocol_and_names_a_dead_peer, every_wire) {
    set_variable("FI_SOFTHFI_IFACE", "::1");
    Process peer([](Link &parent) {
        const Endpoint self;
        exercise(self, parent.exchange(self));
        sleep_forever();
    });
    const Endpoint self;
    require_eq(self.domain().info->addr_format, FI_SOCKADDR_IN6);
    const Name name = peer.exchange(self);
    exercise(self, name);
    const Operation &received = self.receive({.from = name});
    peer.kill();
    require_contains(received.fails_with(FI_ECONNRESET).explanation, name.text());
}

SCENARIO(ipv6, is_chosen_between_hosts_that_have_nothing_else, auto_wire) {
    const auto rank = [](const Link &other, const std::string &address) {
        shell("ip -4 address flush dev wire0 && ip address add " + address + "/64 dev wire0 nodad");
        Endpoint self;
        require_eq(host_of(self), "[" + address + "]");
        exercise(self, other.exchange(self));
        require_ge(self.close()["datagrams_sent"], 1);
        require_contains(shell("grep Ip6FragCreates /proc/net/snmp6"), "\t0");
    };
    for (const int mtu : {1280, 1500})
        in_a_child([&] {
            need_own_network();
            Process second([&](Link &parent) {
                become_host(parent);
                rank(parent, "fd00:9::2");
            });
            connect_hosts(second, mtu);
            rank(second, "fd00:9::1");
            second.join();
        });
}

SCENARIO(ipv6, is_taken_when_the_hints_or_the_destination_ask_for_it, auto_wire) {
    const Info hints = hints_for({});
    Info to_peer, mixed;
    ok(fi_getinfo(api_version, "::1", "4000", 0, hints, to_peer.out()));
    require_eq(to_peer->addr_format, FI_SOCKADDR_IN6);
    require_eq(to_peer->src_addrlen, sizeof(sockaddr_in6));
    hints->addr_format = FI_SOCKADDR_IN6;
    require_eq(find_info(hints)->src_addrlen, sizeof(sockaddr_in6));
    require_error(fi_getinfo(api_version, "127.0.0.1", "4000", 0, hints, mixed.out()), FI_ENODATA);
    require_eq(Endpoint({.name = Name::of("::1", 4000)}).name().text(), "[::1]:4000");
}

SCENARIO(ipv6, an_address_vector_takes_arrays_ranges_and_its_own_text, auto_wire) {
    const Domain domain({.name = Name::of("::1", 0)});
    const auto text_at = [&](fi_addr_t index) {
        Name name{.size = sizeof(sockaddr_in6)};
        ok(fi_av_lookup(domain.av, index, name.bytes.data(), &name.size));
        std::array<char, 80> text{};
        size_t size = text.size();
        return std::string(fi_av_straddr(domain.av, name.bytes.data(), text.data(), &size));
    };
    std::array<sockaddr_in6, 3> names{};
    std::memcpy(&names.front(), Name::of("fd00::1", 1).bytes.data(), sizeof(sockaddr_in6));
    std::memcpy(&names.back(), Name::of("fd00::2", 2).bytes.data(), sizeof(sockaddr_in6));
    std::array<fi_addr_t, 3> indexes{};
    require_eq(fi_av_insert(domain.av, names.data(), names.size(), indexes.data(), 0, nullptr), 2);
    require_eq(text_at(indexes[2]), "fi_sockaddr_in6://[fd00::2]:2");
    require_eq(fi_av_insertsym(domain.av, "fd00::ff", 2, "7", 1, indexes.data(), 0, nullptr), 2);
    require_eq(text_at(indexes[1]), "fi_sockaddr_in6://[fd00::100]:7");
    const std::string uri = text_at(indexes[0]);
    require_eq(fi_av_insertsvc(domain.av, uri.c_str(), nullptr, indexes.data(), 0, nullptr), 1);
    require_eq(text_at(indexes[0]), uri);
}

SCENARIO(ipv6, an_ipv4_peer_on_another_host_is_named_as_unreachable, udp_wire) {
    const Endpoint self({.name = Name::of("::1", 0)}), other;
    require_contains(self.send(other, {}).fails_with(FI_EHOSTUNREACH).explanation,
                     other.name().text());
}

} // namespace
} // namespace softhfi::test
