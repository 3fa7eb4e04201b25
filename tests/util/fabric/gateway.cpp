#include "util/fabric/model/gateway.hpp"

#include "tests/util/fabric/harness.hpp"

#include <malloc.h>

namespace softhfi::fabric::test {
namespace {

const Address first{INADDR_LOOPBACK, 1};
const Address second{INADDR_LOOPBACK, 2};
constexpr const char *two_hosts = "topology = {kind = 'switch', hosts = 2}\n";

struct Listener final : Gateway::Client {
    void deliver(Address from, Bytes /*packet*/, Ticks /*waited*/) override {
        heard += "packet " + std::to_string(from.port) + ";";
    }
    void gone(Address peer) override { heard += "gone " + std::to_string(peer.port) + ";"; }

    std::string heard;
};

struct TwoHosts {
    void attach(Address address, Listener &listener) {
        gateway.attach(address, model.topology().hfis().at(address.port - 1), 0, listener);
    }
    void send(Address from, Address to) {
        const PacketRef packet = Packet::synthetic({}, 64);
        cr_assert(gateway.send(from, to, {packet->image().begin(), packet->image().end()}));
    }
    void wait(Ticks time = 300us) { model.run_until(model.now() + time); }

    Model model{plan_from(two_hosts)};
    Gateway gateway{model};
};

} // namespace

Test(gateway, the_last_packets_of_an_endpoint_come_before_the_news_that_it_has_gone) {
    for (const auto &[delay, wait] : {std::pair("10ns", 300us), {"100us", 10ms}}) {
        TwoHosts hosts{Model(plan_from(two_hosts + std::string("link.delay = '") + delay + "'"))};
        Listener leaves;
        Listener stays;
        hosts.attach(first, leaves);
        hosts.attach(second, stays);
        hosts.send(first, second);
        hosts.gateway.detach(first);
        hosts.wait(wait);
        cr_expect_str_eq(stays.heard.c_str(), "packet 1;gone 1;", "cables of %s", delay);
    }
}

Test(gateway, an_endpoint_gets_nothing_that_was_sent_to_the_last_owner_of_its_address) {
    TwoHosts hosts;
    Listener sender;
    Listener earlier;
    Listener later;
    hosts.attach(first, sender);
    hosts.attach(second, earlier);
    hosts.send(first, second);
    hosts.attach(second, later);
    hosts.send(first, second);
    hosts.wait();
    cr_expect_str_eq(earlier.heard.c_str(), "");
    cr_expect_str_eq(later.heard.c_str(), "packet 1;");
}

Test(gateway, endpoints_that_have_gone_take_no_memory) {
    TwoHosts hosts;
    Listener stays;
    hosts.attach(first, stays);
    const auto heap_after = [&](int visits) {
        for (; visits > 0; --visits) {
            Listener visitor;
            hosts.attach(second, visitor);
            hosts.send(second, first);
            hosts.gateway.detach(second);
            hosts.wait();
            cr_assert(std::exchange(stays.heard, {}) == "packet 2;gone 2;");
        }
        return mallinfo2().uordblks;
    };
    const size_t before = heap_after(1000);
    cr_expect_lt(heap_after(10000), before + 100'000);
}

} // namespace softhfi::fabric::test
