// usage: soak SECONDS
//
// One process outlives many small jobs, over shm and over lossy udp. It swaps checked messages with
// their ranks, kills one in every other job, and fails if it ends up holding more than it did.

#include "tests/support/endpoint.hpp"
#include "tests/support/host.hpp"
#include "tests/support/process.hpp"

#include <cstdio>
#include <cstdlib>
#include <malloc.h>

namespace softhfi::test {
namespace {

constexpr uint64_t rounds = 12;
constexpr int samples = 10;

void choose_wire(bool lossy) {
    set_variable("FI_SOFTHFI_WIRE", lossy ? "udp" : "shm");
    set_variable("FI_SOFTHFI_FAULTS", lossy ? "drop=0.02,dup=0.02,reorder=0.02,corrupt=0.02" : "");
}

// Swaps a message with each peer, and drops those that have died. Only `doomed` may.
void swap_round(const Endpoint &self, std::vector<Name> &peers, uint64_t round, const Name &doomed,
                Callback<void> meanwhile) {
    const Message message{.size = protocol_sizes.at(round % protocol_sizes.size()), .tag = round};
    std::vector<std::pair<const Operation *, const Operation *>> posted;
    posted.reserve(peers.size());
    for (const Name &peer : peers)
        posted.emplace_back(&self.send(peer, message),
                            &self.receive({.size = message.size, .tag = round, .from = peer}));
    meanwhile();
    for (size_t i = peers.size(); i-- > 0;) {
        const auto [sent, received] = posted[i];
        require(sent->wait().err == 0 || peers[i] == doomed, "a send to the living succeeds");
        if (received->wait().err != 0 && peers[i] == doomed)
            peers.erase(peers.begin() + static_cast<ptrdiff_t>(i));
        else
            received->receives(message);
    }
    self.queue().forget_operations();
}

void be_rank(const Link &parent) {
    const Endpoint self;
    std::vector peers{parent.exchange(self), parent.get<Name>()};
    const auto doomed = parent.get<Name>();
    for (uint64_t round = 0; round < rounds; ++round)
        swap_round(self, peers, round, doomed, [] {});
    if (self.name() == doomed)
        parent.await(); // its death must not be an orderly close
}

void run_job(const Endpoint &self, Rng &rng) {
    Process survivor(be_rank);
    Process other(be_rank);
    const std::vector names{survivor.exchange(self), other.exchange(self)};
    const uint64_t fatal_round = rng.below(2 * rounds);
    const Name doomed = fatal_round < rounds ? names[1] : Name{};
    survivor.put(names[1]);
    other.put(names[0]);
    survivor.put(doomed);
    other.put(doomed);

    std::vector peers = names;
    for (uint64_t round = 0; round < rounds; ++round)
        swap_round(self, peers, round, doomed, [&] {
            if (round != fatal_round)
                return;
            for (uint64_t polls = rng.below(50); polls > 0; --polls)
                Polled::poll_all();
            other.kill();
        });
    survivor.join();
    if (fatal_round >= rounds)
        other.join();
    for (const Name &name : names)
        self.domain().remove(name);
}

struct Holdings {
    static Holdings now() {
        linger(300); // for the last job's ranks to be missed
        const struct mallinfo2 heap = mallinfo2();
        return {(heap.uordblks + heap.hblkhd) / kib, proc_bytes("/proc/self/status", "VmRSS") / kib,
                split(read_file("/proc/self/maps"), '\n').size(), open_descriptors(),
                list_directory("/proc/self/task").size()};
    }

    size_t heap_kib, resident_kib, mappings, descriptors, threads;
};

void soak(double seconds) {
    set_variable("FI_PROVIDER", "softhfi");
    choose_wire(false);
    const Endpoint local;
    choose_wire(true);
    const Endpoint remote;

    Rng rng(1);
    std::optional<Holdings> first;
    Holdings last{};
    std::puts(" seconds     jobs heap KiB  RSS KiB mappings      fds  threads");
    const double start = now_seconds();
    for (int sample = 1, jobs = 0; sample <= samples; ++sample) {
        while (now_seconds() - start < seconds * sample / samples) {
            const bool lossy = ++jobs % 2 == 0;
            const Trace trace("job", static_cast<uint64_t>(jobs));
            choose_wire(lossy);
            run_job(lossy ? remote : local, rng);
        }
        last = Holdings::now();
        std::printf("%8.0f %8d %8zu %8zu %8zu %8zu %8zu\n", now_seconds() - start, jobs,
                    last.heap_kib, last.resident_kib, last.mappings, last.descriptors,
                    last.threads);
        std::fflush(stdout);
        first = first.value_or(last);
    }
    require_le(last.heap_kib, first->heap_kib + 256);
    require_le(last.resident_kib, first->resident_kib + 4096); // the eager pool fills as it is used
    require_le(last.mappings, first->mappings + 4);
    require_eq(last.descriptors, first->descriptors);
    require_eq(last.threads, first->threads);
}

} // namespace
} // namespace softhfi::test

int main(int argc, char **argv) try {
    const double seconds = argc == 2 ? std::strtod(argv[1], nullptr) : 0;
    if (!(seconds > 0)) {
        std::fputs("usage: soak SECONDS\n", stderr);
        return 2;
    }
    softhfi::test::soak(seconds);
} catch (const std::exception &error) {
    std::fprintf(stderr, "soak: %s\n", error.what());
    return 1;
}
