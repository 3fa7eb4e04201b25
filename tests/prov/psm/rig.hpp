#pragma once

#include "prov/psm/engine.hpp"
#include "tests/prov/psm/sim_wire.hpp"

#include <deque>

// The real PSM and HFI code, in one process and in virtual time.
namespace softhfi::test {

using namespace std::chrono_literals;
using Buffer = std::vector<std::byte>;

Buffer patterned(size_t size, uint64_t seed);

struct Setup {
    Parameters parameters;
    hfi::Config config;
    psm::Tuning tuning;
};

// How an operation ended.
struct Outcome {
    bool done = false;
    int error = 0;
    psm::Completion entry{};
    Address peer;
    size_t excess = 0;

    [[nodiscard]] bool succeeded() const noexcept { return done && error == 0; }
};

// One endpoint. An operation's Outcome is its context, and lasts as long as the node.
class Node {
public:
    Node(Address at, std::unique_ptr<wire::PacketWire> wire, const Clock &clock,
         const Setup &setup);
    ~Node();

    psm::Operation operation(uint32_t options = 0, uint64_t tag = 0, uint64_t data = 0);
    // An Outcome that has failed with EAGAIN stands for a call that was refused.
    Outcome &send(const Node &to, const IoList &data, uint64_t tag = 0, uint32_t options = 0,
                  uint64_t cq_data = 0);
    Outcome &send(const Node &to, const Buffer &data, uint64_t tag = 0, uint32_t options = 0) {
        return send(to, {data.data(), data.size()}, tag, options);
    }
    psm::Request &wanted(const IoList &into, const psm::Pattern &pattern);
    Outcome &receive(const IoList &into, const psm::Pattern &pattern, unsigned context = 0);
    Outcome &receive(Buffer &into, uint64_t tag = 0, const Node *from = nullptr) {
        return receive({into.data(), into.size()},
                       {tag, 0, from != nullptr ? from->address.key() : 0});
    }

    [[nodiscard]] psm::Peer &peer(const Node &other) const { return engine->peer(other.address); }
    bool poll();

    static Outcome &outcome_of(const psm::Completion &entry) noexcept {
        return *static_cast<Outcome *>(entry.context);
    }

    const Address address;
    Counters counters;
    psm::RequestPool pool;
    psm::MemoryRegions regions;
    std::unique_ptr<psm::Engine> engine;

private:
    JobKey key_;
    Waker nobody_;
    psm::CompletionQueue queue_;
    psm::Sink sink_{&queue_};
    std::deque<Outcome> outcomes_;
};

class Rig {
public:
    Node &add(const Setup &setup = {}) { return add_at({0x0A000001 + made_, 7000}, setup); }
    Node &add_at(Address address, Setup setup = {});
    void kill(const Node &node);  // as SIGKILL would
    void close(const Node &node); // in good order

    // Polls every node that is not asleep, and moves time on whenever nothing else moves.
    bool run_until(const std::function<bool()> &done, Time limit = 5s);
    bool finish(const std::vector<const Outcome *> &outcomes, Time limit = 5s);
    void run_for(Time time) {
        run_until([] { return false; }, time);
    }

    // Lets `see` read or change each packet's header as it is sent. It returns false to drop it.
    void intercept(std::function<bool(Address from, packet::Header &header, Time &delay)> see);

    VirtualClock clock;
    wire::SimNetwork network{clock};
    std::list<Node> nodes;
    std::vector<const Node *> asleep;

private:
    uint32_t made_ = 0;
};

// A whole packet, with the lengths and checksums that suit it.
Buffer sealed(packet::Header header, Bytes payload = {});

} // namespace softhfi::test
