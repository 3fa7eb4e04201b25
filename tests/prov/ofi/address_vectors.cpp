// Address vectors and the names of endpoints.

#include "tests/support/scenario.hpp"

#include <cstring>

namespace softhfi::test {
namespace {

// Names that are only ever looked up. Nothing is sent to them.
std::vector<sockaddr_in> loopback_names(uint16_t count) {
    std::vector<sockaddr_in> names;
    for (uint16_t port = 1; port <= count; ++port)
        names.push_back(Name::of("127.0.0.1", port).socket_address());
    return names;
}

Name look_up(fid_av *av, fi_addr_t address) {
    Name name;
    name.size = name.bytes.size();
    ok(fi_av_lookup(av, address, name.bytes.data(), &name.size));
    return name;
}

SCENARIO(address_vectors, a_table_counts_from_zero_and_outgrows_its_hint, auto_wire) {
    constexpr uint16_t count = 20'000;
    const Domain domain({.av = {.type = FI_AV_TABLE, .count = 2}});
    const std::vector<sockaddr_in> names = loopback_names(count);
    std::vector<fi_addr_t> addresses(count);
    require_eq(fi_av_insert(domain.av, names.data(), 10, nullptr, 0, nullptr), 10);
    require_eq(fi_av_insert(domain.av, &names[10], count - 10, &addresses[10], 0, nullptr),
               count - 10);
    for (uint16_t index = 0; index < count; ++index) {
        require(index < 10 || addresses[index] == index, "addresses are indices");
        require_eq(look_up(domain.av, index).port(), index + 1);
    }
}

SCENARIO(address_vectors, every_type_carries_messages, every_wire) {
    for (const fi_av_type type : {FI_AV_MAP, FI_AV_TABLE, FI_AV_UNSPEC}) {
        const Endpoint alice({.av = {.type = type}}), bob;
        require(alice.domain().options.av.type != FI_AV_UNSPEC, "the type chosen is given back");
        transfer(alice, bob);
        require(look_up(alice.domain().av, alice.address_of(bob)) == bob.name(),
                "it holds the name");
    }
}

SCENARIO(address_vectors, a_bad_name_fails_alone, auto_wire) {
    const Domain domain;
    std::vector<sockaddr_in> names = loopback_names(4);
    names[1] = {};
    names[2].sin_family = AF_UNIX;
    std::array<fi_addr_t, 4> addresses{};
    std::array<int, 4> errors{-1, -1, -1, -1};
    require_eq(fi_av_insert(domain.av, names.data(), 4, addresses.data(), FI_SYNC_ERR, &errors), 2);
    require(errors[0] == 0 && errors[1] != 0 && errors[2] != 0 && errors[3] == 0,
            "two have errors");
    require_eq(addresses[1], FI_ADDR_NOTAVAIL);
    require_eq(addresses[2], FI_ADDR_NOTAVAIL);
    require_eq(look_up(domain.av, addresses[0]).port(), 1);
    require_eq(look_up(domain.av, addresses[3]).port(), 4);
}

SCENARIO(address_vectors, a_name_may_be_unaligned, auto_wire) {
    const Endpoint self;
    const Buffer odd(self.name().size);
    std::memcpy(odd.data(), self.name().bytes.data(), odd.size());
    fi_addr_t address = FI_ADDR_NOTAVAIL;
    require_eq(fi_av_insert(self.domain().av, odd.data(), 1, &address, 0, nullptr), 1);
    self.send(address, {});
    self.expect({});
}

SCENARIO(address_vectors, a_name_inserted_twice_is_one_peer, every_wire) {
    const Endpoint alice, bob;
    const fi_addr_t first = alice.address_of(bob);
    fi_addr_t second = FI_ADDR_NOTAVAIL;
    require_eq(fi_av_insert(alice.domain().av, bob.name().bytes.data(), 1, &second, 0, nullptr), 1);
    for (uint64_t serial = 0; serial < 600; ++serial)
        alice.send(serial % 2 == 0 ? first : second, {.serial = serial});
    for (uint64_t serial = 0; serial < 600; ++serial)
        bob.expect({.serial = serial});
}

SCENARIO(address_vectors, a_removed_address_is_refused_until_it_is_inserted_again, every_wire) {
    const Endpoint alice, bob;
    transfer(alice, bob);
    const fi_addr_t removed = alice.address_of(bob);
    alice.domain().remove(bob);
    require_refused(alice.try_send(alice.prepare({}), removed, {}));
    Name name{.size = sizeof(sockaddr_in)};
    require_refused(fi_av_lookup(alice.domain().av, removed, name.bytes.data(), &name.size));

    transfer(bob, alice); // it can still be heard
    for (const size_t size : protocol_sizes)
        transfer(alice, bob, {.size = size});
}

SCENARIO(address_vectors, a_freed_index_leads_to_its_new_owner, every_wire) {
    const Endpoint alice, bob, carol;
    transfer(alice, bob);
    const fi_addr_t index = alice.address_of(bob);
    alice.domain().remove(bob);
    require_eq(alice.address_of(carol), index); // fi_av(3): the first unused index
    transfer(alice, carol);

    const Operation &directed = alice.receive({.from = carol});
    bob.send(alice, {.serial = 1});
    flush(bob, alice);
    carol.send(alice, {.serial = 2});
    directed.receives({.serial = 2});
}

SCENARIO(address_vectors, an_unknown_address_cannot_be_removed, auto_wire) {
    const Domain domain;
    for (fi_addr_t unknown : {fi_addr_t{0}, fi_addr_t{1} << 40})
        require_refused(fi_av_remove(domain.av, &unknown, 1, 0));
}

SCENARIO(address_vectors, names_come_from_nodes_and_services, auto_wire) {
    const Domain domain;
    std::array<fi_addr_t, 4> addresses{};
    require_eq(fi_av_insertsvc(domain.av, "127.0.0.1", "4000", addresses.data(), 0, nullptr), 1);
    require_eq(look_up(domain.av, addresses[0]).text(), "127.0.0.1:4000");

    require_eq(fi_av_insertsym(domain.av, "127.0.0.2", 2, "5000", 2, addresses.data(), 0, nullptr),
               4);
    require_eq(look_up(domain.av, addresses[1]).text(), "127.0.0.2:5001");
    require_eq(look_up(domain.av, addresses[2]).text(), "127.0.0.3:5000");

    require_le(fi_av_insertsvc(domain.av, "127.0.0.1", "no such", addresses.data(), 0, nullptr), 0);
}

SCENARIO(names, a_short_buffer_learns_the_size_needed, auto_wire) {
    const Endpoint self;
    const Bytes name(self.name().bytes.begin(), self.name().bytes.begin() + 4);
    size_t size = 0;
    require_error(fi_getname(self.id(), nullptr, &size), FI_ETOOSMALL);
    require_eq(size, sizeof(sockaddr_in));

    const Buffer room(size = 4);
    require_error(fi_getname(self.id(), room.data(), &size), FI_ETOOSMALL);
    room.require_holds({room.data(), 4});
    size = 4;
    ok(fi_av_lookup(self.domain().av, self.address_of(self), room.data(), &size));
    require_eq(size, sizeof(sockaddr_in));
    room.require_holds(name);
}

SCENARIO(names, print_as_address_and_port, auto_wire) {
    const Endpoint self;
    std::array<char, 100> text{};
    size_t size = text.size();
    require_contains(fi_av_straddr(self.domain().av, self.name().bytes.data(), text.data(), &size),
                     self.name().text());
    require_eq(size, std::strlen(text.data()) + 1);

    const Buffer room(5);
    size_t cut = room.size();
    fi_av_straddr(self.domain().av, self.name().bytes.data(), reinterpret_cast<char *>(room.data()),
                  &cut);
    require_eq(cut, size);
    room.require_holds({room.data(), room.size()});
}

SCENARIO(names, one_that_is_taken_is_refused, every_wire) {
    const Endpoint owner;
    Domain domain({.name = owner});
    Queue queue(domain);
    Owned<fid_ep> ep;
    int result = fi_endpoint(domain.domain, domain.info, ep.out(), nullptr);
    if (result == 0) {
        ok(fi_ep_bind(ep, domain.av.id(), 0));
        ok(fi_ep_bind(ep, queue.cq.id(), FI_TRANSMIT | FI_RECV));
        result = fi_enable(ep);
    }
    require_error(result, FI_EADDRINUSE);
    transfer(Endpoint(), owner);
}

SCENARIO(names, one_can_be_set_before_enabling, every_wire) {
    Name wanted = Endpoint().name();
    Endpoint alice({.enable = false});
    ok(fi_setname(alice.id(), wanted.bytes.data(), wanted.size));
    alice.enable();
    require_eq(alice.name().text(), wanted.text());
    transfer(Endpoint(), alice);
}

} // namespace
} // namespace softhfi::test
