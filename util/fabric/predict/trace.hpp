#pragma once

#include "util/common/json.hpp"
#include "util/fabric/driver/process.hpp"

namespace softhfi::fabric {

// A timeline of a job in Chrome's trace event format, which Perfetto opens. Each rank is a process,
// with a track of calls for each thread, and one of messages. The fabric has a counter for each
// port.
class Trace {
public:
    static constexpr size_t most_bytes = size_t{1} << 30; // Perfetto opens little more

    explicit Trace(const Model &model);

    // Time 0 is the first start.
    void started(const Process &process, Ticks time);
    void call(const Process &process, uint32_t thread, std::string_view name, Ticks from, Ticks to);
    void sent(const JobObserver::Packet &packet);
    void arrives(const JobObserver::Packet &packet);
    void advanced(Ticks time);
    void sample_loads(Ticks time);

    [[nodiscard]] bool is_full() const noexcept { return text_.size() >= most_bytes; }
    std::string finish() &&;

private:
    struct Gauge {
        const Port *port;
        std::string name;
        Ticks busy{};
        int64_t percent = 0;
    };
    using MessageKey = std::tuple<uint32_t, uint32_t, uint32_t>; // the ranks, and the PSN

    void add(const Json &event);
    void name_track(const char *what, uint64_t process, uint64_t thread, const std::string &name);
    void mark_message(const JobObserver::Packet &packet, uint64_t id, bool arrival);
    [[nodiscard]] double microseconds(Ticks time) const { return seconds(time - *start_) * 1e6; }

    const Model &model_;
    std::string text_;
    std::optional<Ticks> start_;
    std::map<std::pair<uint32_t, uint32_t>, uint64_t> threads_; // their tracks, by rank and id
    std::map<MessageKey, uint64_t> under_way_;
    uint64_t messages_ = 0;
    std::vector<Gauge> gauges_;
    Ticks sampled_{};
};

} // namespace softhfi::fabric
