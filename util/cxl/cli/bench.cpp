#include "util/cxl/cli/bench.hpp"

#include "prov/accel/accelerator.hpp"
#include "util/cxl/verify/testbed.hpp"

#include <bit>
#include <sched.h>

namespace softhfi::cxl {
namespace {

constexpr size_t piece_bytes = size_t{1} << 20;

// Of several runs, since a shared machine disturbs some.
double median_seconds(unsigned runs, auto &&body) {
    std::vector<double> times;
    for (unsigned run = 0; run < runs; ++run) {
        const Time start = monotonic_now();
        body();
        times.push_back(std::chrono::duration<double>(monotonic_now() - start).count());
    }
    std::ranges::sort(times);
    return times[times.size() / 2];
}

void keep(const void *written) noexcept {
    asm volatile("" : : "r"(written) : "memory");
}

// Two threads on two CPUs pass a count to and fro. Nothing if there is only one CPU.
std::optional<double> cache_line_round_trip_us() {
    constexpr uint64_t trips = 100'000;
    cpu_set_t allowed;
    checked(sched_getaffinity(0, sizeof allowed, &allowed), "sched_getaffinity");
    std::vector<int> cpus;
    for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu)
        if (CPU_ISSET(cpu, &allowed))
            cpus.push_back(cpu);
    if (cpus.size() < 2)
        return std::nullopt;
    struct alignas(128) Count {
        std::atomic<uint64_t> value{0};
    };
    std::array<Count, 2> counts;
    const auto play = [&](unsigned me) {
        cpu_set_t one;
        CPU_ZERO(&one);
        CPU_SET(cpus[me], &one);
        sched_setaffinity(0, sizeof one, &one);
        for (uint64_t trip = 1; trip <= trips; ++trip) {
            while (counts[1 - me].value.load(std::memory_order_acquire) < trip - 1 + me) {
            }
            counts[me].value.store(trip, std::memory_order_release);
        }
    };
    return 1e6 / trips * median_seconds(1, [&] {
               const std::jthread first(play, 0);
               const std::jthread second(play, 1);
           });
}

enum class Task : uint8_t { stream, cached_read, write, miss, overlapped_miss, hit };

struct Effort {
    size_t bytes;
    unsigned runs;
    unsigned repeats; // of whatever takes microseconds
    LinkSettings link;
};

// Keeps 16 misses in flight.
void overlap_misses(softhfi_device *device, const Effort &effort, uint64_t &offset) {
    std::array<uint64_t, 16> tickets{};
    std::array<uint64_t, 16> words{};
    for (unsigned repeat = 0; repeat < effort.repeats + tickets.size(); ++repeat) {
        const size_t slot = repeat % tickets.size();
        if (repeat >= tickets.size())
            device_call(softhfi_device_await(device, tickets[slot]));
        if (repeat < effort.repeats)
            device_call(softhfi_device_start_load(device, SOFTHFI_TARGET_CACHED,
                                                  offset % effort.bytes, &words[slot],
                                                  sizeof words[slot], &tickets[slot]));
        offset += line_bytes;
    }
}

// Returns the seconds that a pass over the region takes, or for a miss or a hit one access.
double time_on_device(softhfi_device *device, Task task, const Effort &effort,
                      std::vector<std::byte> &own) {
    uint64_t offset = 0;
    if (task == Task::overlapped_miss)
        return median_seconds(effort.runs, [&] { overlap_misses(device, effort, offset); }) /
               effort.repeats;
    if (task == Task::miss || task == Task::hit) {
        return median_seconds(effort.runs,
                              [&] {
                                  for (unsigned repeat = 0; repeat < effort.repeats; ++repeat) {
                                      device_call(softhfi_device_load(device, SOFTHFI_TARGET_CACHED,
                                                                      offset % effort.bytes,
                                                                      own.data(), 8));
                                      offset += task == Task::miss ? line_bytes : 0;
                                  }
                              }) /
               effort.repeats;
    }
    const auto target = task == Task::cached_read ? SOFTHFI_TARGET_CACHED : SOFTHFI_TARGET_STREAMED;
    return median_seconds(effort.runs, [&] {
        for (size_t at = 0; at < effort.bytes; at += piece_bytes)
            device_call(task == Task::write
                            ? softhfi_device_store(device, target, at, &own[at], piece_bytes)
                            : softhfi_device_load(device, target, at, &own[at], piece_bytes));
    });
}

// Stores to every line of memory that has been touched before.
double store_seconds(MutableBytes bytes, unsigned runs) {
    const auto pass = [&] {
        for (size_t at = 0; at < bytes.size(); at += line_bytes)
            bytes[at] = std::byte{1};
        keep(bytes.data());
    };
    pass();
    return median_seconds(4 * runs, pass);
}

void measure_region(const Effort &effort, std::vector<Figure> &figures) {
    const Region::Mode mode = Testbed::best_mode();
    Testbed bed({.bytes = effort.bytes, .mode = mode, .link = effort.link},
                [&](softhfi_device *device, unsigned) {
                    std::vector<std::byte> own(effort.bytes);
                    answer_doorbells(device, [&](uint64_t task) {
                        return std::bit_cast<uint64_t>(
                            time_on_device(device, static_cast<Task>(task), effort, own));
                    });
                });
    const MutableBytes region = bed.region().bytes();
    const auto seconds = [&](Task task) {
        return std::bit_cast<double>(bed.ask(0, static_cast<uint64_t>(task)));
    };
    const double gigabytes = static_cast<double>(effort.bytes) / 1e9;

    const Mapping plain(effort.bytes);
    const double plain_store = store_seconds(plain.bytes(), effort.runs);
    const double region_store = store_seconds(region, effort.runs);
    const double copy = median_seconds(effort.runs, [&] {
        std::memcpy(plain.data(), region.data(), effort.bytes);
        keep(plain.data());
    });
    const double stream = seconds(Task::stream);
    figures.push_back({"host_store_over_plain_memory", region_store / plain_store});
    figures.push_back({"memcpy_GB_s", gigabytes / copy});
    figures.push_back({"device_stream_read_GB_s", gigabytes / stream});
    figures.push_back({"device_stream_read_percent_of_memcpy", 100 * copy / stream});
    figures.push_back({"device_cached_read_GB_s", gigabytes / seconds(Task::cached_read)});
    figures.push_back({"device_hit_us", 1e6 * seconds(Task::hit)});
    const double miss_us = 1e6 * seconds(Task::miss);
    figures.push_back({"device_miss_us", miss_us});
    if (const std::optional<double> trip_us = cache_line_round_trip_us()) {
        figures.push_back({"cache_line_round_trip_us", *trip_us});
        figures.push_back({"device_miss_round_trips", miss_us / *trip_us});
    }
    figures.push_back({"device_overlapped_miss_us", 1e6 * seconds(Task::overlapped_miss)});
    figures.push_back({"device_stream_write_GB_s", gigabytes / seconds(Task::write)});
    if (mode == Region::Mode::faults) {
        size_t at = 0;
        figures.push_back({"host_fault_us", 1e6 * median_seconds(20 * effort.runs, [&] {
                                                region[at] = std::byte{2};
                                                keep(region.data());
                                                at += effort.bytes / (20 * effort.runs);
                                            })});
    }
}

class JobCounter final : public accel::Completions {
public:
    virtual ~JobCounter() = default;
    void complete(void * /*context*/, int error, const char * /*why*/) noexcept override {
        failed |= error != 0;
        ++ended;
    }
    void lines_lost(const char * /*why*/) noexcept override { failed = true; }

    std::atomic<uint64_t> ended{0};
    bool failed = false;
};

double cpu_seconds(pid_t pid) {
    clockid_t clock = 0;
    timespec used{};
    if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &used) != 0)
        throw Error(EIO, "a process's processor time cannot be read");
    return static_cast<double>(used.tv_sec) + 1e-9 * static_cast<double>(used.tv_nsec);
}

void measure_accelerator(const std::string &program, const Effort &effort,
                         std::vector<Figure> &figures) {
    Region region(1, Region::Mode::explicit_acquire);
    const accel::Options options{.program = program, .link = effort.link};
    JobCounter counter;
    std::optional<accel::Accelerator> accelerator;
    figures.push_back({"accelerator_start_ms", 1e3 * median_seconds(1, [&] {
                                                   accelerator.emplace(region, options, counter);
                                               })});
    const auto run_jobs = [&] {
        for (unsigned repeat = 0; repeat < effort.repeats; ++repeat) {
            const uint64_t before = counter.ended;
            accelerator->submit("empty", {}, {}, nullptr);
            while (counter.ended == before)
                std::this_thread::yield();
        }
    };
    figures.push_back(
        {"empty_job_us", 1e6 * median_seconds(effort.runs, run_jobs) / effort.repeats});
    if (counter.failed)
        throw Error(EIO, "an empty job failed");

    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    const double before = cpu_seconds(accelerator->pid());
    const double idle = median_seconds(
        1, [&] { std::this_thread::sleep_for(effort.runs * std::chrono::milliseconds(40)); });
    figures.push_back(
        {"idle_device_cpu_percent", 100 * (cpu_seconds(accelerator->pid()) - before) / idle});
}

} // namespace

std::vector<Figure> measure(const std::string &accelerator_program, const LinkSettings &link,
                            bool quick) {
    const Effort effort =
        quick ? Effort{4 * piece_bytes, 1, 200, link} : Effort{64 * piece_bytes, 7, 10'000, link};
    std::vector<Figure> figures;
    measure_region(effort, figures);
    measure_accelerator(accelerator_program, effort, figures);
    return figures;
}

} // namespace softhfi::cxl
