#pragma once

// Traffic between two ranks, written once for libfabric and for MPI. A `Pair` has:
//
//     bool leads;                                       true for the rank that reports
//     void send(const void *bytes, size_t size, int tag);      these two only start
//     void receive(void *bytes, size_t size, int tag);
//     void finish();                                    waits for all that were started

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <vector>

namespace softhfi::bench {

// One line for tests/bench/compare.bash.
inline void report(const char *figure, double value, const char *unit) {
    std::printf("%s\t%.6g\t%s\n", figure, value, unit);
    std::fflush(stdout);
}

inline double median(std::vector<double> values) {
    std::ranges::sort(values);
    return values[values.size() / 2];
}

// The medians of two measurements that take turns, and of the second over the first in each round.
struct InTurn {
    double first;
    double second;
    double ratio;
};

InTurn measure_in_turn(int rounds, const auto &first, const auto &second) {
    std::vector<double> firsts, seconds, ratios;
    for (int round = 0; round < rounds; ++round) {
        firsts.push_back(first());
        seconds.push_back(second());
        ratios.push_back(seconds.back() / firsts.back());
    }
    return {median(firsts), median(seconds), median(ratios)};
}

// The mean time of a step, in seconds.
double time_steps(int steps, const auto &step) {
    const auto start = std::chrono::steady_clock::now();
    for (int count = 0; count < steps; ++count)
        step();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / steps;
}

// The same in the median of several batches, after one that warms up.
double seconds_per_step(int steps, const auto &step) {
    time_steps(steps, step);
    std::vector<double> batches(7);
    for (double &batch : batches)
        batch = time_steps(steps, step);
    return median(batches);
}

void round_trip(auto &pair, const char *out, char *in, size_t size) {
    pair.receive(in, size, 0);
    if (pair.leads)
        pair.send(out, size, 0);
    pair.finish();
    if (!pair.leads) {
        pair.send(out, size, 0);
        pair.finish();
    }
}

// Half a round trip, in microseconds.
double latency(auto &pair, size_t size) {
    const std::vector<char> out(size, 1);
    std::vector<char> in(size);
    return seconds_per_step(2000, [&] { round_trip(pair, out.data(), in.data(), size); }) / 2e-6;
}

// Messages a second, sent `window` at a time into receives that are already posted. With
// `reversed`, each message matches the newest of them, the worst case for a list.
double message_rate(auto &pair, size_t size, int window, int steps, bool reversed = false) {
    std::vector<char> bytes(size * static_cast<size_t>(window), pair.leads ? 1 : 0);
    char ready = 0;
    const double seconds = seconds_per_step(steps, [&] {
        if (pair.leads) {
            pair.receive(&ready, 0, 0);
            pair.finish();
        }
        for (int index = 0; index < window; ++index) {
            char *const slot = &bytes[size * static_cast<size_t>(index)];
            if (pair.leads)
                pair.send(slot, size, reversed ? window - index : 1);
            else
                pair.receive(slot, size, reversed ? index + 1 : 1);
        }
        if (!pair.leads)
            pair.send(&ready, 0, 0);
        pair.finish();
    });
    if (std::ranges::count(bytes, 1) != std::ssize(bytes)) {
        std::fputs("the bytes did not arrive\n", stderr);
        std::exit(1);
    }
    return window / seconds;
}

// Gigabytes a second.
double bandwidth(auto &pair, size_t size, int window, int steps) {
    return message_rate(pair, size, window, steps) * static_cast<double>(size) / 1e9;
}

void report_headlines(auto &pair) {
    const auto note = [&](const char *figure, double value, const char *unit) {
        if (pair.leads)
            report(figure, value, unit);
    };
    note("8 B latency", latency(pair, 8), "us");
    note("4 KiB latency", latency(pair, 4096), "us");
    note("8 B rate", message_rate(pair, 8, 64, 100) / 1e6, "M/s");
    note("64 KiB bandwidth", bandwidth(pair, 64 << 10, 16, 30), "GB/s");
    note("4 MiB bandwidth", bandwidth(pair, 4 << 20, 2, 5), "GB/s");
}

} // namespace softhfi::bench
