// Many endpoints in one domain, where those that are idle are not polled.

#include "tests/support/scenario.hpp"

namespace softhfi::test {
namespace {

constexpr int long_enough_to_rest_ms = 30;

struct Crowd {
    explicit Crowd(const Options &options = {}) : domain(options) {
        while (endpoints.size() < 8)
            endpoints.emplace_back(domain, queue);
    }

    Domain domain;
    Queue queue{domain};
    std::deque<Endpoint> endpoints;
};

SCENARIO(resting, endpoints_wake_to_send_and_to_receive, every_wire) {
    const Crowd crowd;
    Endpoint outsider;
    for (const size_t size : protocol_sizes) {
        linger(long_enough_to_rest_ms);
        transfer(outsider, crowd.endpoints[0], {.size = size});
        transfer(crowd.endpoints[1], outsider, {.size = size});
        transfer(crowd.endpoints[2], crowd.endpoints[3], {.size = size});

        const Operation &early = outsider.send(crowd.endpoints[4], {.size = size});
        linger(long_enough_to_rest_ms);
        crowd.endpoints[4].expect({.size = size});
        early.succeeds();
    }
    if (running_on(shm_wires))
        require_ge(outsider.close()["wakeups"], 1);
}

// Within a host a message is there once its send returns, so a few reads of the queue must find it.
SCENARIO(resting, an_endpoint_wakes_for_its_own_message, shm_wire) {
    const Crowd crowd;
    const Endpoint &self = crowd.endpoints[0];
    transfer(self, self);
    const Operation &received = self.receive({.size = 0});
    linger(long_enough_to_rest_ms);
    ok(fi_tinject(self.ep(), nullptr, 0, self.address_of(self), 0));
    for (int reads = 0; reads < 4; ++reads)
        Polled::poll_all();
    require(received.done(), "it has come");
}

SCENARIO(resting, endpoints_wake_a_reader_that_sleeps, plain_wires) {
    const Crowd crowd({.cq = {.format = FI_CQ_FORMAT_TAGGED, .wait_obj = FI_WAIT_UNSPEC}});
    Process sender([](Link &parent) {
        const Endpoint self;
        const auto to = parent.get<Name>();
        sleep_ms(long_enough_to_rest_ms);
        self.deliver(to, {.size = rendezvous_size});
    });
    const Operation &received = crowd.endpoints[5].receive({.size = rendezvous_size});
    linger(long_enough_to_rest_ms);
    sender.put(crowd.endpoints[5].name());
    fi_cq_tagged_entry entry{};
    require_eq(fi_cq_sread(crowd.queue.cq, &entry, 1, nullptr, patience_ms), 1);
    require(entry.op_context == &received, "it is the receive that ends");
    sender.join();
}

SCENARIO(resting, an_endpoint_notices_a_death, plain_wires) {
    const Crowd crowd;
    Process peer([](Link &parent) {
        const Endpoint self;
        self.deliver(parent.exchange(self), {});
        sleep_forever();
    });
    const Name name = peer.exchange(crowd.endpoints[0]);
    crowd.endpoints[0].expect({});
    linger(1000);
    const Operation &received = crowd.endpoints[0].receive({.from = name});
    linger(long_enough_to_rest_ms);
    peer.kill();
    received.fails_with(FI_ECONNRESET);
}

SCENARIO(resting, the_last_endpoint_works_after_the_others_have_closed, plain_wires) {
    Crowd crowd;
    linger(long_enough_to_rest_ms);
    while (crowd.endpoints.size() > 1)
        crowd.endpoints.pop_back();
    transfer(Endpoint(), crowd.endpoints[0], {.size = rendezvous_size});
}

} // namespace
} // namespace softhfi::test
