#pragma once

#include "util/fabric/predict/recording.hpp"
#include "util/fabric/predict/trace.hpp"
#include "util/fabric/report/tables.hpp"

#include <set>

namespace softhfi::fabric {

// Gathers the results of one run of a command.
class Prediction final : public JobObserver {
public:
    struct Rank {
        uint32_t rank;
        std::string host;
        Ticks started;
        Ticks ended;
        packet::Spent spent;
    };

    // These three may be null.
    Prediction(Model &model, const Recording *replayed, Recording *recording, Trace *trace) noexcept
        : model_(model), replayed_(replayed), recording_(recording), trace_(trace) {}

    // The job cannot go on if either of these two has something.
    [[nodiscard]] const std::string &failure() const noexcept { return failure_; }
    [[nodiscard]] const Json &deadlock() const noexcept { return deadlock_; }
    void fail_with(const std::string &text);

    [[nodiscard]] Ticks time_until(Ticks now) const noexcept; // of a job that is still running
    [[nodiscard]] Ticks time() const noexcept;
    [[nodiscard]] std::string digest() const;
    [[nodiscard]] std::vector<Rank> ranks() const;
    [[nodiscard]] const Table &busiest() const noexcept { return busiest_; }
    [[nodiscard]] uint64_t packets() const noexcept { return packets_; }
    [[nodiscard]] std::vector<std::string> caveats() const;

private:
    void started(const Process &process, Ticks time) override;
    void sent(const Packet &packet) override;
    void arrives(const Packet &packet) override;
    void noted(const Process &process, const packet::Record &note, Bytes body) override;
    void advanced(Ticks time) override;
    void finished() override;
    void left(const Process &process) override;
    void deadlocked(const std::vector<const Process *> &processes) override;
    std::span<const packet::ComputeEntry> recorded(uint32_t rank) override;

    void end(const Process &process, Ticks time, packet::Spent spent);
    void record(const Process &process, Bytes entry);
    void mix(std::initializer_list<uint64_t> words) noexcept;
    void mix(const Packet &packet) noexcept;

    Model &model_;
    const Recording *replayed_;
    Recording *recording_;
    Trace *trace_;

    // A command may run several jobs in turn. Their times add up.
    bool counting_ = false;
    Ticks job_started_{};
    Ticks job_ended_{};
    Ticks earlier_jobs_{};
    std::map<uint64_t, Rank> ranks_; // by serial, as the next two are
    std::set<uint64_t> unended_;
    std::map<uint64_t, Recording::Entries *> entries_;
    size_t entries_recorded_ = 0;
    std::map<uint32_t, size_t> joins_; // by rank

    uint64_t digest_ = 0;
    uint64_t packets_ = 0;
    Table busiest_{"busiest"};
    std::map<packet::Caveat, uint32_t> caveats_; // each with its least rank
    std::string failure_;
    Json deadlock_;
};

} // namespace softhfi::fabric
