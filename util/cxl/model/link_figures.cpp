#include "util/cxl/model/link_figures.hpp"

#include "prov/cxl/link/timeline.hpp"
#include "util/cxl/model/simulator.hpp"
#include "util/cxl/model/timed_trace.hpp"

namespace softhfi::cxl {
namespace {

constexpr unsigned latency_samples = 256;

// Two devices' caches make the accesses, and a timeline prices them as it does a real device's.
class Model {
public:
    explicit Model(const ModelSettings &settings)
        : lines_(settings.lines),
          simulator_({.devices = 2, .lines = settings.lines + latency_samples}),
          timeline_(settings.link) {
        if (settings.trace_fd < 0)
            return;
        trace_.emplace(settings.trace_fd, settings.trace_format, settings.link);
        for (const unsigned port : {0, 1})
            simulator_.host_link(port).observe(&trace_->tap(port));
    }

    // The mean time of accesses made one at a time.
    double latency_ns(unsigned device, Operation::Kind kind) {
        const double start_ns = timeline_.now_ns();
        for (uint64_t line = lines_; line < lines_ + latency_samples; ++line)
            timeline_.wait_for(start(device, {{line, 0, 8}, kind}));
        return (timeline_.now_ns() - start_ns) / latency_samples;
    }

    // With every line started at once, from the end of the first to the end of the last.
    double bandwidth_gb_s(Operation::Kind kind, Request request) {
        timeline_.wait_for(start(0, {{0}, kind, request}));
        const double first_ns = timeline_.now_ns();
        std::vector<Schedule> stream;
        for (uint64_t line = 1; line < lines_; ++line)
            stream.push_back(start(0, {{line}, kind, request}));
        for (const Schedule &access : stream)
            timeline_.wait_for(access);
        return static_cast<double>((lines_ - 2) * line_bytes) /
               (timeline_.now_ns() - first_ns - stream.front().duration[Cause::latency]);
    }

    const Timeline &finish() {
        if (trace_)
            trace_->finish();
        return timeline_;
    }

private:
    Schedule start(unsigned device, Operation operation) {
        Line bytes{};
        Work work;
        Outcome outcome{.work = &work};
        operation.target = bytes.data();
        operation.outcome = &outcome;
        simulator_.cache(device).try_start(operation); // which succeeds, as the cache is idle
        simulator_.settle();
        Schedule schedule = timeline_.start(work);
        if (trace_)
            trace_->place(schedule.end_ns - schedule.latency_ns);
        timeline_.add_snoops(schedule, outcome.snooped);
        return schedule;
    }

    uint64_t lines_;
    Simulator simulator_;
    Timeline timeline_;
    std::optional<TimedTrace> trace_;
};

} // namespace

std::vector<Figure> model(const ModelSettings &settings) {
    using Kind = Operation::Kind;
    Model run(settings);
    const double miss_ns = run.latency_ns(0, Kind::load);
    std::vector<Figure> figures{
        {"modelled_slot_rate_GB_s", sizeof(Slots) / settings.link.flit_ns()},
        {"modelled_read_miss_ns", miss_ns},
        {"modelled_link_added_ns", miss_ns - settings.link.latencies.memory_ns},
        {"modelled_write_miss_shared_elsewhere_ns", run.latency_ns(1, Kind::store)},
        {"modelled_read_miss_dirty_elsewhere_ns", run.latency_ns(0, Kind::load)},
        {"modelled_read_GB_s", run.bandwidth_gb_s(Kind::request, Request::rd_curr)},
        {"modelled_write_GB_s", run.bandwidth_gb_s(Kind::request, Request::itom_wr)},
        {"modelled_cached_read_GB_s", run.bandwidth_gb_s(Kind::load, {})},
    };
    const Timeline &timeline = run.finish();
    figures.push_back({"crc_errors", static_cast<double>(timeline.damaged_flits())});
    figures.push_back({"replays", std::round(timeline.replayed_flits())});
    return figures;
}

} // namespace softhfi::cxl
