#include "util/cxl/model/link_figures.hpp"

namespace softhfi::cxl {
namespace {

constexpr unsigned latency_samples = 256;

class Model {
public:
    explicit Model(const ModelSettings &settings)
        : lines_(settings.lines), simulator_({.devices = 2,
                                              .lines = settings.lines + latency_samples,
                                              .link = settings.link,
                                              .latencies = settings.latencies,
                                              .seed = settings.seed}) {
        if (settings.trace_fd < 0)
            return;
        trace_.emplace(settings.trace_fd, settings.trace_format, simulator_);
        for (const unsigned port : {0, 1})
            simulator_.host_link(port).observe(&trace_->tap(port));
    }

    // The mean time of accesses made one at a time.
    double latency_ns(unsigned device, Operation::Kind kind) {
        double total = 0;
        for (uint64_t line = lines_; line < lines_ + latency_samples; ++line)
            total += time_ns(device, {line, line + 1}, {{0, 0, 8}, kind});
        return total / latency_samples;
    }

    // With as many requests in flight as the cache allows, and less the time of one alone.
    double bandwidth_gb_s(Operation::Kind kind, Request request) {
        const double first_ns = time_ns(0, {0, 1}, {{}, kind, request});
        const double all_ns = time_ns(0, {1, lines_}, {{}, kind, request});
        return static_cast<double>((lines_ - 2) * line_bytes) / (all_ns - first_ns);
    }

    CounterSet finish() {
        if (trace_)
            trace_->finish();
        return simulator_.count();
    }

private:
    // Until the home agent is done too: some writes end, for the device, before their data leaves.
    double time_ns(unsigned device, Lines lines, Operation operation) {
        const double start_ns = simulator_.now_ns();
        Line bytes{};
        Outcome outcome;
        operation.target = bytes.data();
        operation.outcome = &outcome;
        for (operation.piece.line = lines.first;; simulator_.tick()) {
            while (operation.piece.line < lines.end &&
                   simulator_.cache(device).try_start(operation))
                ++operation.piece.line;
            if (operation.piece.line == lines.end && outcome.pending == 0 &&
                simulator_.home().idle())
                return simulator_.now_ns() - start_ns;
        }
    }

    uint64_t lines_;
    Simulator simulator_;
    std::optional<Trace> trace_;
};

} // namespace

std::vector<Figure> model(const ModelSettings &settings) {
    using Kind = Operation::Kind;
    Model run(settings);
    const double miss_ns = run.latency_ns(0, Kind::load);
    std::vector<Figure> figures{
        {"modelled_slot_rate_GB_s", sizeof(Slots) / settings.link.flit_ns()},
        {"modelled_read_miss_ns", miss_ns},
        {"modelled_link_added_ns", miss_ns - settings.latencies.memory_ns},
        {"modelled_write_miss_shared_elsewhere_ns", run.latency_ns(1, Kind::store)},
        {"modelled_read_miss_dirty_elsewhere_ns", run.latency_ns(0, Kind::load)},
        {"modelled_read_GB_s", run.bandwidth_gb_s(Kind::request, Request::rd_curr)},
        {"modelled_write_GB_s", run.bandwidth_gb_s(Kind::request, Request::itom_wr)},
        {"modelled_cached_read_GB_s", run.bandwidth_gb_s(Kind::load, {})},
    };
    const CounterSet counters = run.finish();
    for (const char *name : {"crc_errors", "replays"})
        figures.push_back({name, static_cast<double>(counters[name])});
    return figures;
}

} // namespace softhfi::cxl
