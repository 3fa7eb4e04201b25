// Benchmarks for any libfabric provider.
//
// usage: fabric PROVIDER BENCHMARK

#include "tests/bench/delay_line.hpp"
#include "tests/bench/patterns.hpp"
#include "tests/support/endpoint.hpp"
#include "tests/support/host.hpp"
#include "tests/support/network.hpp"

#include <rdma/fi_atomic.h>

#include <cstring>
#include <sched.h>

namespace softhfi::bench {
namespace {

using namespace test;

// An endpoint without the harness's checks and naps.
class FabricPair {
public:
    FabricPair(const Options &options, const Link &other, bool leading)
        : leads(leading), self(options), peer(self.address_of(other.exchange(self))),
          inject_size_(std::min<size_t>(self.domain().info->tx_attr->inject_size, 4 * kib)) {}

    void inject_nothing() { inject_size_ = 0; } // so that each message of some bytes completes

    void send(const void *bytes, size_t size, int tag) {
        if (size <= inject_size_)
            insist([&] { return fi_tinject(self.ep(), bytes, size, peer, tag); });
        else
            start([&] { return fi_tsend(self.ep(), bytes, size, nullptr, peer, tag, this); });
    }
    void receive(void *bytes, size_t size, int tag) {
        start([&] {
            return fi_trecv(self.ep(), bytes, size, nullptr, FI_ADDR_UNSPEC, tag, 0, this);
        });
    }
    void start(const auto &call) {
        insist(call);
        ++pending_;
    }
    void finish() {
        while (pending_ > 0)
            reap();
    }

    const bool leads;
    const Endpoint self;
    fi_addr_t peer;

private:
    void insist(const auto &call) {
        ssize_t result = 0;
        while ((result = call()) == -FI_EAGAIN)
            reap();
        if (result != 0)
            ok(result);
    }
    void reap() {
        std::array<fi_cq_tagged_entry, 64> entries;
        const ssize_t count = fi_cq_read(self.cq(), entries.data(), entries.size());
        if (count > 0)
            pending_ -= count;
        else if (count != -FI_EAGAIN)
            ok(count);
    }

    size_t inject_size_;
    ssize_t pending_ = 0;
};

// Binds this process to the first or the second of the CPUs that it may use.
void take_cpu(int which) {
    cpu_set_t allowed{};
    cpu_set_t mine{};
    sys(sched_getaffinity(0, sizeof allowed, &allowed));
    require_ge(CPU_COUNT(&allowed), 2);
    for (int cpu = 0; CPU_COUNT(&mine) == 0; ++cpu)
        if (CPU_ISSET(cpu, &allowed) && which-- == 0)
            CPU_SET(cpu, &mine);
    sys(sched_setaffinity(0, sizeof mine, &mine));
}

// Runs body(link, leads) here and in a child, on a CPU each.
void on_two_cpus(const auto &body) {
    Process follower([&](Link &parent) {
        take_cpu(1);
        body(parent, false);
    });
    take_cpu(0);
    body(follower, true);
    follower.join();
}

void meet(const Link &other) {
    other.notify();
    other.await();
}

void measure_pair(const Options &options) {
    on_two_cpus([&](const Link &other, bool leads) {
        FabricPair pair(options, other, leads);
        report_headlines(pair);
        meet(other);
    });
}

// The same between two network namespaces, over veth with an MTU of 1,500.
void measure_hosts(const Options &options) {
    need_own_network();
    on_two_cpus([&](Link &other, bool leads) {
        if (leads)
            connect_hosts(static_cast<Process &>(other), 1500);
        else
            become_host(other);
        FabricPair pair(options, other, leads);
        report_headlines(pair);
        meet(other);
    });
}

// Messages of 1 MiB between two network namespaces, with a round trip of 4 ms.
void measure_long_link(const Options &options) {
    using namespace std::chrono_literals;
    need_own_network();
    const auto measure = [&](const Link &other, bool leads) {
        take_cpu(leads ? 0 : 1);
        FabricPair pair(options, other, leads);
        const double alone = bandwidth(pair, mib, 1, 4);
        const double streamed = bandwidth(pair, mib, 16, 2);
        if (leads) {
            report("1 MiB, one at a time", alone, "GB/s");
            report("1 MiB, 16 at a time", streamed, "GB/s");
        }
        meet(other);
    };
    Process follower([&](Link &parent) {
        become_host(parent);
        measure(parent, false);
    });
    const DelayLine line(follower, 2ms);
    measure(follower, true);
    follower.join();
}

void measure_small_buffers(const Options &options) {
    keep_socket_buffers_small();
    measure_hosts(options);
}

void measure_bulk(const Options &options) {
    on_two_cpus([&](const Link &other, bool leads) {
        FabricPair pair(options, other, leads);
        const double figure = bandwidth(pair, 4 * mib, 2, 5);
        if (leads)
            report("4 MiB bandwidth", figure, "GB/s");
        meet(other);
    });
}

void measure_one_sided(const Options &plain) {
    constexpr size_t size = 4 * mib;
    constexpr uint64_t key = 1;
    Options options = plain;
    options.caps |= FI_RMA | FI_ATOMIC;
    options.mr_mode = FI_MR_VIRT_ADDR; // without which the shm provider takes a slower path
    options.op_flags = FI_DELIVERY_COMPLETE;
    std::vector<uint64_t> memory(size / 8); // at one address in both processes
    on_two_cpus([&](const Link &other, bool leads) {
        FabricPair pair(options, other, leads);
        std::ranges::fill(memory, 0);
        Owned<fid_mr> region;
        ok(fi_mr_reg(pair.self.domain().domain, memory.data(), size,
                     FI_REMOTE_READ | FI_REMOTE_WRITE, 0, key, 0, region.out(), nullptr));
        meet(other);

        fid_ep *const ep = pair.self.ep();
        const bool virtual_addresses =
            (pair.self.domain().info->domain_attr->mr_mode & FI_MR_VIRT_ADDR) != 0;
        const uint64_t at = virtual_addresses ? reinterpret_cast<uint64_t>(memory.data()) : 0;
        const auto timed = [&](int steps, const auto &call) {
            return seconds_per_step(steps, [&] {
                pair.start(call);
                pair.finish();
            });
        };
        if (leads) {
            const auto write = [&] {
                return fi_write(ep, memory.data(), size, nullptr, pair.peer, at, key, &pair);
            };
            const auto read = [&] {
                return fi_read(ep, memory.data(), size, nullptr, pair.peer, at, key, &pair);
            };
            const uint64_t one = 1;
            uint64_t before = 0;
            const auto add = [&] {
                return fi_fetch_atomic(ep, &one, 1, nullptr, &before, nullptr, pair.peer, at, key,
                                       FI_UINT64, FI_SUM, &pair);
            };
            report("4 MiB write", size / timed(10, write) / 1e9, "GB/s");
            report("4 MiB read", size / timed(10, read) / 1e9, "GB/s");
            report("fetch and add", timed(2000, add) * 1e6, "us");
            require_ge(before, 2000);
        }
        char byte = 0;
        round_trip(pair, &byte, &byte, 0); // the follower polls here all along
        meet(other);
    });
}

// What ib_send_lat and ib_write_bw do. As there, a send completes when the peer has the message.
void measure_verbs_work(const Options &plain) {
    constexpr uint64_t key = 1;
    constexpr int window = 128;
    Options options = plain;
    options.caps |= FI_RMA;
    options.op_flags = FI_DELIVERY_COMPLETE;
    on_two_cpus([&](const Link &other, bool leads) {
        FabricPair pair(options, other, leads);
        pair.inject_nothing();
        std::vector<char> memory(mib, 1);
        Owned<fid_mr> region;
        ok(fi_mr_reg(pair.self.domain().domain, memory.data(), mib, FI_REMOTE_WRITE, 0, key, 0,
                     region.out(), nullptr));
        meet(other);
        const double send_us = latency(pair, 2);
        if (leads) {
            const double seconds = seconds_per_step(2, [&] {
                for (int count = 0; count < window; ++count)
                    pair.start([&] {
                        return fi_write(pair.self.ep(), memory.data(), mib, nullptr, pair.peer, 0,
                                        key, &pair);
                    });
                pair.finish();
            });
            report("2 B send latency", send_us, "us");
            report("1 MiB write", window * mib / seconds / 1e9, "GB/s");
        }
        char byte = 0;
        round_trip(pair, &byte, &byte, 1); // the follower polls here all along
        meet(other);
    });
}

// Each process has two endpoints, one of them with many other peers, and uses them in turn.
void measure_idle_peers(const Options &options) {
    Processes idlers;
    for (int count = 0; count < 255; ++count)
        idlers.emplace_back([&](Link &parent) {
            const auto busy = parent.get_asleep<std::array<Name, 2>>();
            const Endpoint self(options);
            for (const Name &name : busy) {
                self.deliver(name, {.size = sizeof(Name), .tag = 1});
                post([&] {
                    return fi_tinject(self.ep(), &self.name(), sizeof(Name), self.address_of(name),
                                      2);
                });
                self.expect({.tag = 3});
            }
            parent.notify();
            sleep_forever();
        });
    on_two_cpus([&](const Link &other, bool leads) {
        FabricPair alone(options, other, leads);
        FabricPair among(options, other, leads);
        const Name partner = other.exchange(among.self);
        for (const Process &idler : idlers) {
            if (leads)
                idler.put(std::array{among.self.name(), partner});
            among.self.expect({.size = sizeof(Name), .tag = 1});
            const Operation &hello = among.self.receive({.size = sizeof(Name), .tag = 2});
            hello.succeeds();
            Name name;
            std::memcpy(&name, hello.buffer.data(), sizeof name);
            among.self.deliver(name, {.tag = 3});
            if (leads)
                idler.await();
        }
        meet(other);

        const auto [without, with, ratio] = measure_in_turn(
            21, [&] { return latency(alone, 8); }, [&] { return latency(among, 8); });
        if (leads) {
            report("8 B latency, no other peer", without, "us");
            report("8 B latency, 255 idle peers", with, "us");
            report("cost of idle peers", ratio, "times");
        }
        meet(other);
    });
}

// One process sends from many endpoints in turn, and each window is acknowledged to the first.
class Senders {
public:
    Senders(const Options &options, const Link &other, bool leading, size_t count)
        : leads(leading) {
        pairs_.emplace_back(options, other, leads);
        for (size_t index = 1; index < count; ++index) {
            if (leads)
                pairs_.emplace_back(options, other, leads);
            else // each further sender is given the same receiver
                static_cast<void>(other.exchange(pairs_.front().self));
        }
    }

    void send(const void *bytes, size_t size, int tag) {
        pairs_[sent_++ % pairs_.size()].send(bytes, size, tag);
    }
    void receive(void *bytes, size_t size, int tag) { pairs_.front().receive(bytes, size, tag); }
    void finish() { pairs_.front().finish(); }

    const bool leads;

private:
    std::deque<FabricPair> pairs_;
    size_t sent_ = 0;
};

void measure_many_senders(const Options &options) {
    on_two_cpus([&](const Link &other, bool leads) {
        Senders few(options, other, leads, 8), many(options, other, leads, 26);
        const auto cost_ns = [](Senders &senders) {
            return 1e9 / message_rate(senders, 8, 208, 100);
        };
        const auto [with_few, with_many, ratio] =
            measure_in_turn(15, [&] { return cost_ns(few); }, [&] { return cost_ns(many); });
        if (leads) {
            report("a message, 8 senders", with_few, "ns");
            report("a message, 26 senders", with_many, "ns");
            report("cost of 26 senders", ratio, "times");
        }
        meet(other);
    });
}

// What opening endpoints and an all-to-all add to the summed Pss of 64 ranks.
void measure_memory(const Options &options) {
    constexpr size_t count = 64;
    Processes ranks;
    for (size_t rank = 0; rank < count; ++rank)
        ranks.emplace_back([&](Link &parent) {
            const std::vector<char> out(mib, 1);
            std::vector<char> in(mib); // every receive's: only the provider's memory matters here
            parent.notify();
            parent.await_asleep();
            const Endpoint self(options);
            parent.put(self.name());
            const auto names = parent.get_asleep<std::array<Name, count>>();
            Operation &all = self.queue().new_operation();
            all.repeats = true;
            for (const size_t size : {size_t{8}, 4 * kib, mib}) {
                for (const Name &name : names) {
                    const fi_addr_t peer = self.address_of(name);
                    post([&] {
                        return fi_trecv(self.ep(), in.data(), size, nullptr, FI_ADDR_UNSPEC, size,
                                        0, &all);
                    });
                    post([&] {
                        return fi_tsend(self.ep(), out.data(), size, nullptr, peer, size, &all);
                    });
                }
                wait_until([&] { return all.completions.size() == 2 * count; }, "the exchange");
                for (const Completion &completion : std::exchange(all.completions, {}))
                    ok(completion.err);
            }
            parent.notify();
            parent.await();
        });
    const auto summed_pss = [&] {
        double sum = 0;
        for (const Process &rank : ranks)
            rank.await();
        for (const Process &rank : ranks)
            sum += proc_bytes("/proc/" + std::to_string(rank.pid()) + "/smaps_rollup", "Pss");
        return sum;
    };

    const double before = summed_pss();
    std::array<Name, count> names;
    for (size_t rank = 0; rank < count; ++rank) {
        ranks[rank].notify();
        names.at(rank) = ranks[rank].get<Name>();
    }
    for (const Process &rank : ranks)
        rank.put(names);
    report("Pss an endpoint, 64 ranks", (summed_pss() - before) / count / mib, "MiB");
}

// Endpoints on one queue, which have all sent to the first.
class SharedQueue {
public:
    SharedQueue(const Options &options, size_t size) : domain_(options) {
        while (endpoints_.size() < size)
            transfer(endpoints_.emplace_back(domain_, queue_), endpoints_.front());
        queue_.set_polled(false);
    }

    // The time of a message from the second endpoint to the first, in microseconds.
    double time_message() {
        constexpr int messages = 20'000;
        const fi_addr_t to = domain_.address_of(endpoints_[0]);
        uint64_t word = 0;
        const double start = now_seconds();
        for (int count = 0; count < messages; ++count) {
            ok(fi_trecv(endpoints_[0].ep(), &word, sizeof word, nullptr, FI_ADDR_UNSPEC, 0, 0,
                        this));
            fi_cq_tagged_entry entry{};
            while (fi_tinject(endpoints_[1].ep(), &count, sizeof count, to, 0) == -FI_EAGAIN)
                fi_cq_read(queue_.cq, &entry, 0);
            while (fi_cq_read(queue_.cq, &entry, 1) == -FI_EAGAIN) {
            }
        }
        return (now_seconds() - start) * 1e6 / messages;
    }

private:
    Domain domain_;
    Queue queue_{domain_};
    std::deque<Endpoint> endpoints_;
};

void measure_idle_endpoints(const Options &options) {
    limit_resource(RLIMIT_NOFILE, 16384);
    SharedQueue alone(options, 2), among(options, 1002);
    const InTurn times = measure_in_turn(
        15, [&] { return alone.time_message(); }, [&] { return among.time_message(); });
    report("cost of 1,000 idle endpoints", times.ratio, "times");
}

// From SIGKILL to the error of a receive that needs the peer, on a link that was idle.
void measure_death(const Options &plain) {
    Options options = plain;
    options.caps |= FI_DIRECTED_RECV;
    double worst = 0;
    for (int round = 0; round < 5; ++round) {
        Process victim([&](Link &parent) {
            const Endpoint self(options);
            self.deliver(parent.exchange(self), {});
            sleep_forever();
        });
        const Endpoint self(options);
        const Name name = victim.exchange(self);
        self.expect({});
        const Operation &orphan = self.receive({.from = name});
        linger(100 + 130 * round);
        const double start = now_seconds();
        victim.kill();
        orphan.fails_with(FI_ECONNRESET);
        worst = std::max(worst, now_seconds() - start);
    }
    report("death to error, worst of 5", worst * 1e3, "ms");
}

struct Benchmark {
    const char *name;
    void (*measure)(const Options &);
};

constexpr std::array benchmarks{
    Benchmark{"pair", measure_pair},
    Benchmark{"hosts", measure_hosts},
    Benchmark{"long-link", measure_long_link},
    Benchmark{"small-buffers", measure_small_buffers},
    Benchmark{"bulk", measure_bulk},
    Benchmark{"one-sided", measure_one_sided},
    Benchmark{"verbs-work", measure_verbs_work},
    Benchmark{"idle-peers", measure_idle_peers},
    Benchmark{"idle-endpoints", measure_idle_endpoints},
    Benchmark{"many-senders", measure_many_senders},
    Benchmark{"memory", measure_memory},
    Benchmark{"death", measure_death},
};

} // namespace
} // namespace softhfi::bench

int main(int argc, char **argv) try {
    using namespace softhfi::bench;
    for (const Benchmark &benchmark : benchmarks)
        if (argc == 3 && std::string_view(argv[2]) == benchmark.name) {
            const Options options{.caps = FI_TAGGED, .provider = argv[1]};
            set_variable("FI_PROVIDER", options.provider);
            find_info(hints_for(options)); // once, before the forks
            benchmark.measure(options);
            return 0;
        }
    std::fputs("usage: fabric PROVIDER BENCHMARK, which is one of:", stderr);
    for (const Benchmark &benchmark : benchmarks)
        std::fprintf(stderr, " %s", benchmark.name);
    std::fputs("\n", stderr);
    return 2;
} catch (const std::exception &error) {
    std::fprintf(stderr, "fabric: %s\n", error.what());
    return 1;
}
