// FI_EP_MSG and its connection management, and FI_EP_DGRAM.

#include "tests/support/events.hpp"
#include "tests/support/one_sided.hpp"
#include "tests/support/scenario.hpp"

namespace softhfi::test {
namespace {

const Options connected{
    .caps = FI_MSG | FI_TAGGED | FI_RMA | FI_ATOMIC, .type = FI_EP_MSG, .enable = false};

// One side's objects, short of its endpoint.
struct Side {
    Domain domain{connected};
    EventQueue events{domain, {.wait_obj = FI_WAIT_FD}};
    Queue queue{domain};
    std::deque<Endpoint> endpoints;

    Endpoint &open(fi_info *info = nullptr) {
        Endpoint &endpoint = endpoints.emplace_back(domain, queue, info);
        ok(fi_ep_bind(endpoint.ep(), events.id(), 0));
        ok(fi_enable(endpoint.ep()));
        return endpoint;
    }
};

struct Client : Side {
    Endpoint &self = open();

    explicit Client(const Name &server, const Bytes &data = {}) {
        ok(fi_connect(self.ep(), server.bytes.data(), data.data(), data.size()));
    }
    Event connects() const { return events.expect(FI_CONNECTED, self.id()); }
};

struct Server : Side {
    Owned<fid_pep> listener;
    Name name;

    Server() {
        ok(fi_passive_ep(domain.fabric, domain.info, listener.out(), nullptr));
        ok(fi_pep_bind(listener, events.id(), 0));
        ok(fi_listen(listener));
        name = Name::of(listener.id());
    }

    Info next_request(const Bytes &expected = {}) const {
        const Event request = events.expect(FI_CONNREQ, listener.id());
        require_same(request.data, expected);
        return Info(static_cast<fi_info *>(request.context));
    }
    Endpoint &accept(const Info &request, const Bytes &data = {}) {
        Endpoint &endpoint = open(request);
        ok(fi_accept(endpoint.ep(), data.data(), data.size()));
        events.expect(FI_CONNECTED, endpoint.id());
        return endpoint;
    }
};

// A connected endpoint ignores addresses, so these tests give it none.
constexpr Name its_peer{};

SCENARIO(connections, a_request_wakes_the_descriptor_of_an_event_queue, every_wire) {
    Server server;
    fid *queue = server.events.id();
    ok(fi_trywait(server.domain.fabric, &queue, 1));
    require(!becomes_readable(wait_descriptor(queue), 10), "it is quiet");
    const Client client(server.name);
    require(becomes_readable(wait_descriptor(queue), patience_ms), "the request wakes it");
    server.accept(server.next_request());
    client.connects();
}

SCENARIO(connections, a_client_may_take_the_address_of_a_passive_endpoint, every_wire) {
    Server server;
    Side client;
    Owned<fid_pep> placeholder;
    ok(fi_passive_ep(client.domain.fabric, client.domain.info, placeholder.out(), nullptr));
    const Name reserved = Name::of(placeholder.id());
    client.domain.info->handle = placeholder.id();
    const Endpoint &self = client.open(client.domain.info);
    client.domain.info->handle = nullptr;
    ok(placeholder.close());
    require_eq(Name::of(self.id()).text(), reserved.text());
    ok(fi_connect(self.ep(), server.name.bytes.data(), nullptr, 0));
    const Endpoint &accepted = server.accept(server.next_request());
    client.events.expect(FI_CONNECTED, self.id());
    transfer(self, accepted);
}

SCENARIO(connections, carry_messages_rma_and_atomics_both_ways, every_wire) {
    Server server;
    const Client client(server.name);
    const Operation &early = client.self.receive({.kind = FI_MSG});
    const Endpoint &accepted = server.accept(server.next_request());
    client.connects();
    accepted.send(its_peer, {.kind = FI_MSG});
    early.receives({.kind = FI_MSG});

    for (const size_t size : protocol_sizes) {
        transfer(client.self, accepted, {.size = size, .data = 1, .kind = FI_MSG});
        transfer(accepted, client.self, {.size = size, .tag = 2});
        const RegisteredBuffer exposed(accepted, size);
        write_to(client.self, exposed.start, {.size = size, .flags = delivered}).succeeds();
        exposed.buffer.require_holds(Message{.size = size}.payload());
    }
    uint64_t word = 5;
    const Owned<fid_mr> mr = expose(client.self, &word, 8);
    require_eq(fetched(fetch_add(accepted, {its_peer, fi_mr_key(mr)}, 1)), 5);

    Name peer{.size = sizeof(sockaddr_in)};
    ok(fi_getpeer(accepted.ep(), peer.bytes.data(), &peer.size));
    require_eq(peer.text(), Name::of(client.self.id()).text());
}

SCENARIO(connections, requests_acceptances_and_rejections_carry_data, every_wire) {
    Server server;
    size_t most = 0;
    size_t length = sizeof most;
    ok(fi_getopt(server.listener.id(), FI_OPT_ENDPOINT, FI_OPT_CM_DATA_SIZE, &most, &length));
    require_ge(most, 16);

    const Client welcome(server.name, pattern(most, 1));
    server.accept(server.next_request(pattern(most, 1)), pattern(most, 2));
    require_same(welcome.connects().data, pattern(most, 2));

    const Client unwelcome(server.name, pattern(3, 3));
    ok(fi_reject(server.listener, server.next_request(pattern(3, 3))->handle,
                 pattern(most, 4).data(), most));
    const Event refusal = unwelcome.events.next();
    require_eq(refusal.error, FI_ECONNREFUSED);
    require_same(refusal.data, pattern(most, 4));
}

SCENARIO(connections, an_error_entry_may_be_reused_for_a_longer_rejection, auto_wire) {
    Server server;
    Side client;
    fi_eq_err_entry error{};
    for (const Bytes &reason : {pattern(3, 1), pattern(200, 2)}) {
        ok(fi_connect(client.open().ep(), server.name.bytes.data(), nullptr, 0));
        ok(fi_reject(server.listener, server.next_request()->handle, reason.data(), reason.size()));
        require_ge(retry([&] { return fi_eq_readerr(client.events, &error, 0); }), 1);
        require_same({static_cast<const uint8_t *>(error.err_data), error.err_data_size}, reason);
    }
}

SCENARIO(connections, closing_an_endpoint_before_accepting_refuses_its_client, every_wire) {
    Server server;
    const Client client(server.name);
    Owned<fid_ep> unaccepted;
    ok(fi_endpoint(server.domain.domain, server.next_request(), unaccepted.out(), nullptr));
    ok(unaccepted.close());
    require_eq(client.events.next().error, FI_ECONNREFUSED);
}

SCENARIO(connections, several_to_one_listener_are_kept_apart, every_wire) {
    Server server;
    std::deque<Client> clients;
    for (uint64_t index = 0; index < 4; ++index) {
        clients.emplace_back(server.name);
        server.accept(server.next_request());
        clients.back().connects();
        clients.back().self.send(its_peer, {.serial = index});
    }
    ok(server.listener.close());
    for (uint64_t index = 4; index-- > 0;) {
        server.endpoints[index].expect({.serial = index});
        transfer(server.endpoints[index], clients[index].self, {.size = rendezvous_size});
    }
}

SCENARIO(connections, nobody_listening_is_an_error_event, every_wire) {
    const Name gone = Server().name;
    const Client client(gone);
    require_eq(client.events.next().error, FI_ECONNREFUSED);
    require_refused(client.self.try_send(client.self.prepare({}), 0, {}));
}

SCENARIO(connections, a_shutdown_follows_the_last_message, every_wire) {
    Server server;
    const Client client(server.name);
    const Endpoint &accepted = server.accept(server.next_request());
    client.connects();
    const Operation &last = accepted.receive({.size = eager_size});
    client.self.deliver(its_peer, {.size = eager_size});
    ok(fi_shutdown(client.self.ep(), 0));
    server.events.expect(FI_SHUTDOWN, accepted.id());
    last.receives({.size = eager_size});
    require_refused(client.self.try_send(client.self.prepare({}), 0, {}));
}

SCENARIO(connections, a_killed_peer_is_a_shutdown, every_wire) {
    Process victim([](Link &parent) {
        const Client client(parent.get<Name>());
        client.connects();
        parent.notify();
        parent.await();
    });
    Server server;
    victim.put(server.name);
    const Endpoint &accepted = server.accept(server.next_request());
    victim.await();
    victim.kill();
    server.events.expect(FI_SHUTDOWN, accepted.id());
}

SCENARIO(connections, a_shutdown_gives_back_posted_receives, every_wire) {
    Server server;
    const Client client(server.name);
    server.accept(server.next_request());
    client.connects();
    Operation &posted = client.self.receive({});
    ok(fi_shutdown(client.self.ep(), 0));
    require_error(fi_cancel(client.self.id(), &posted), FI_ENOENT);
}

SCENARIO(connections, a_request_ends_with_its_listener, auto_wire) {
    Server server;
    const Client client(server.name);
    const Info request = server.next_request();
    ok(server.listener.close());
    Owned<fid_ep> ep;
    require_error(fi_endpoint(server.domain.domain, request, ep.out(), nullptr), FI_EINVAL);
}

const Options datagrams{.caps = FI_MSG, .type = FI_EP_DGRAM};

SCENARIO(datagrams, arrive_whole_up_to_the_stated_size, every_wire) {
    const Endpoint alice(datagrams), bob(datagrams);
    const size_t largest = alice.domain().info->ep_attr->max_msg_size;
    require_ge(largest, 1024);
    for (const size_t size : {size_t{0}, tiny_size, short_size, std::min(largest, mib)}) {
        transfer(alice, bob, {.size = size, .kind = FI_MSG});
        transfer(bob, alice, {.size = size, .kind = FI_MSG});
    }
    if (largest < SIZE_MAX)
        require_refused(
            fi_send(alice.ep(), &largest, largest + 1, nullptr, alice.address_of(bob), nullptr));
}

} // namespace
} // namespace softhfi::test
