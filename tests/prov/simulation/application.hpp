#pragma once

#include "tests/prov/simulation/process.hpp"

#include <deque>

namespace softhfi::test {

// A program that sends numbered messages to its peers, and records all that libfabric tells it.
class Application {
public:
    static constexpr size_t most_peers = 4;
    static constexpr size_t largest_message = 70000;
    static constexpr size_t anybody = SIZE_MAX;

    enum class Life : uint8_t { running, closing, exiting, closed, exited, killed };
    enum class Outcome : uint8_t { pending, succeeded, failed, refused };

    struct Operation {
        Outcome outcome = Outcome::pending;
        Time started_at{};
        Time ended_at{};
        size_t size = 0;
    };
    struct Receive : Operation {
        size_t source = anybody; // once it has succeeded, the message's
        size_t number = 0;       // of the message, among those from that source
        bool intact = false;
        std::unique_ptr<std::byte[]> room;
    };
    // Its dealings with one peer.
    struct Dealings {
        std::deque<Operation> sends;
        std::vector<Time> errors; // when an operation or a call failed for that peer
        uint64_t last_write = 0;  // the value that it last injected into that peer's memory
    };

    Application(World &world, size_t index, Address address, const Parameters &parameters,
                uint64_t seed, bool names_sources);

    void inject(size_t to, size_t size);
    void send(size_t to, size_t size, uint64_t flags);
    void inject_write(size_t to);
    void receive(size_t from); // from anybody, unless it is `directed`
    // Reads its queue. True if there was anything.
    bool poll();
    [[nodiscard]] bool awaits(size_t from) const;
    [[nodiscard]] bool has_pending_sends() const;

    void close();
    void begin_exit();
    void continue_exit();
    void kill();
    [[nodiscard]] bool alive() const { return life < Life::closed; }

    const size_t rank;
    const bool directed;
    Life life = Life::running;
    bool close_failed = false;
    std::array<Dealings, most_peers> peers;
    std::deque<Receive> receives;               // in the order of posting
    std::array<uint64_t, most_peers> written{}; // by each peer
    SimulatedProcess process;

private:
    Operation &new_send(size_t to, size_t size);
    void note_result(size_t peer, Operation &operation, ssize_t result);
    void complete(const fi_cq_tagged_entry &entry);
    bool take_error();
    void free_buffers();

    World &world_;
};

// Where a process of a simulation lives. Its port tells its rank.
inline Address simulated_address(size_t machine, size_t rank) {
    return {static_cast<uint32_t>(0x0A000001 + machine), static_cast<uint16_t>(7000 + rank)};
}

} // namespace softhfi::test
