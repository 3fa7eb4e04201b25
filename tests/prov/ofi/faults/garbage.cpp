// A peer whose stray writes land in the memory that it shares with us.

#include "tests/prov/ofi/faults/exercise.hpp"

#include <sys/mman.h>

namespace softhfi::test {
namespace {

using Region = std::span<uint8_t>;

// Second mappings of the provider's writable memfds of one name, which it cannot take away.
std::vector<Region> writable_mappings(std::string_view label) {
    std::vector<Region> regions;
    for (const std::string &line : split(read_file("/proc/self/maps"), '\n')) {
        if (line.find(label) == std::string::npos || line.find(" rw") == std::string::npos)
            continue;
        const uintptr_t start = std::stoull(line, nullptr, 16);
        const uintptr_t end = std::stoull(line.substr(line.find('-') + 1), nullptr, 16);
        void *const copy = mremap(reinterpret_cast<void *>(start), 0, end - start, MREMAP_MAYMOVE);
        if (copy != MAP_FAILED)
            regions.emplace_back(static_cast<uint8_t *>(copy), end - start);
    }
    require(!regions.empty(), std::string(label) + " is mapped");
    return regions;
}

void scribble(Region region, Rng &rng) {
    for (uint8_t &byte : region)
        byte = static_cast<uint8_t>(rng.next());
}

constexpr size_t control_page = 4 * kib;

// A connected peer that calls `spoil` over and over, until it is killed.
auto vandal_that(void (*spoil)(Rng &)) {
    return [spoil](Link &parent) {
        const Endpoint self;
        exercise(self, parent.exchange(self));
        parent.await_asleep();
        Rng rng(1);
        for (spoil(rng), parent.notify();; spoil(rng))
            sleep_ms(1);
    };
}

void require_undisturbed(const Endpoint &self, const Endpoint &bystander) {
    for (const size_t size : protocol_sizes) {
        transfer(self, bystander, {.size = size, .tag = 0x600d});
        transfer(bystander, self, {.size = size, .tag = 0x600d});
    }
}

// The peer is stopped, or it might be the first to find the garbage and hang up.
SCENARIO(garbage, in_a_queue_fails_that_peer_only, shm_wires) {
    Process peer([](Link &parent) {
        const Endpoint self;
        exercise(self, parent.exchange(self));
        sleep_forever();
    });
    Endpoint self, bystander;
    const Name name = peer.exchange(self);
    exercise(self, name);
    const std::vector<Region> queues = writable_mappings("softhfi-queue");
    require_undisturbed(self, bystander);
    const Operation &directed = self.receive({.tag = 0xdead, .from = name});
    peer.stop();
    Rng rng(1);
    for (const Region queue : queues)
        scribble(queue.subspan(control_page), rng);

    directed.fails_with(FI_EIO);
    directed.buffer.require_untouched();
    require_undisturbed(self, bystander);
    require_eq(self.close()["peers_failed"], 1);
}

SCENARIO(garbage, in_credits_and_doorbells_spares_other_peers, shm_wires) {
    Process vandal(vandal_that([](Rng &rng) {
        static const std::array shared{writable_mappings("softhfi-queue"),
                                       writable_mappings("softhfi-port")};
        for (const std::vector<Region> &regions : shared)
            for (const Region region : regions)
                scribble(region.first(control_page), rng);
    }));
    const Endpoint self, bystander;
    const Name name = vandal.exchange(self);
    exercise(self, name);
    vandal.notify();
    vandal.await();

    std::vector<const Operation *> sends;
    for (uint64_t serial = 0; serial < 300; ++serial)
        sends.push_back(
            &self.send(name, {.size = protocol_sizes.at(serial % 30 == 0 ? 3 : serial % 3)}));
    require_undisturbed(self, bystander);
    vandal.kill();
    for (const Operation *sent : sends)
        sent->wait();
    require_undisturbed(self, bystander);
}

// Random bytes seldom pass the first check, so this spoils real packets, a few bytes at a time.
SCENARIO(garbage, in_real_packets_never_leaves_a_buffer_or_reaches_others, shm_wires) {
    constexpr uint64_t rounds = 60;
    Process victim([](Link &parent) {
        const Endpoint self, bystander;
        parent.put(self.name());
        for (uint64_t round = 0; round < rounds; ++round) {
            const Trace trace("seed", round);
            const auto vandal = parent.get<Name>();
            std::vector<Operation *> receives;
            for (const size_t size :
                 {tiny_size, size_t{100}, eager_size, size_t{70'000}, tiny_size})
                receives.push_back(
                    &self.receive({.size = size, .ignore = any_tag, .from = vandal}));
            parent.notify();
            parent.await();
            for (Operation *received : receives) {
                static_cast<void>(fi_cancel(self.id(), received));
                received->wait();
                received->buffer.require_holds(received->buffer.contents()); // and no more
            }
            transfer(bystander, self, {.size = protocol_sizes.at(round % 4), .tag = ~round});
        }
    });
    const auto name = victim.get<Name>();
    for (uint64_t round = 0; round < rounds; ++round) {
        Endpoint self;
        victim.put(self.name());
        victim.await();
        self.deliver(name, {});

        victim.stop();
        for (const size_t size : {size_t{100}, eager_size, size_t{70'000}, tiny_size})
            self.send(name, {.size = size});
        Rng rng(round);
        for (const Region queue : writable_mappings("softhfi-queue")) {
            for (int count = 0; count < 3; ++count)
                queue[control_page + 64 + rng.below(8 * 64)] ^= 1U << rng.below(8);
            munmap(queue.data(), queue.size());
        }
        victim.resume();
        linger(1);
        // The queues of both directions are spoiled, so either side may be first to break the link.
        if (const int result = self.try_close()) {
            require_error(result, result == -FI_EIO ? FI_EIO : FI_ECONNRESET);
            self.close();
        }
        victim.notify();
    }
    victim.join();
}

} // namespace
} // namespace softhfi::test
