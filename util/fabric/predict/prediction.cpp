#include "util/fabric/predict/prediction.hpp"

#include "util/common/failure.hpp"
#include "util/fabric/predict/deadlock.hpp"
#include "util/fabric/report/report.hpp"

namespace softhfi::fabric {
namespace {

using packet::Caveat;

std::string_view as_text(Bytes bytes) noexcept {
    return {reinterpret_cast<const char *>(bytes.data()), bytes.size()};
}

std::string caveat_text(Caveat caveat, uint32_t rank) {
    switch (caveat) {
    case Caveat::threads:
        return fmt::format(
            "rank {} has threads that call MPI or wait for each other, whose order may differ "
            "from run to run",
            rank);
    case Caveat::launcher:
        return fmt::format("rank {} waited for its launcher while others went on, for a time that "
                           "may differ from run to run",
                           rank);
    case Caveat::spin:
        return fmt::format("rank {} ran for long without a call of MPI, so the others went on "
                           "without it, and times may differ from run to run",
                           rank);
    case Caveat::stalled:
        return "a process that is no rank kept running while a rank waited outside MPI, so times "
               "may "
               "differ from run to run";
    case Caveat::outside:
        return fmt::format("rank {} waited outside MPI while others went on, which repeats only if "
                           "another rank ended that wait",
                           rank);
    case Caveat::file_io:
        return fmt::format("rank {} has nonblocking file I/O, whose end depends on this machine",
                           rank);
    case Caveat::replay:
        return fmt::format("rank {} polled less often than it did in the recording, and was still "
                           "charged for the work between those polls",
                           rank);
    case Caveat::no_mpi:
        break;
    }
    return fmt::format(
        "rank {} did not start with MPI_Init of Open MPI or MPICH, so its own clocks "
        "are the wall's, and its polling counts as computing",
        rank);
}

} // namespace

void Prediction::fail_with(const std::string &text) {
    if (failure_.empty())
        failure_ = text;
}

void Prediction::mix(std::initializer_list<uint64_t> words) noexcept {
    for (const uint64_t word : words)
        digest_ = Rng(digest_ ^ word).next();
}

// The rest of a packet has ports and nonces, which differ between runs.
void Prediction::mix(const Packet &packet) noexcept {
    mix({uint64_t{packet.from} << 32 | packet.to,
         static_cast<uint64_t>((packet.time - job_started_).count()),
         packet.header.payload_size() << 8 | static_cast<uint8_t>(packet.header.opcode())});
}

void Prediction::started(const Process &process, Ticks time) {
    if (ranks_.empty()) {
        model_.clear_counters();
        job_started_ = job_ended_ = model_.now();
    }
    if (!std::exchange(counting_, true)) {
        model_.leave_uncounted(time - job_ended_);
        earlier_jobs_ = this->time();
        job_started_ = job_ended_ = time;
    }
    ranks_[process.serial] = {process.rank, model_.topology().name(process.hfi), time, time};
    unended_.insert(process.serial);
    if (recording_ != nullptr)
        entries_[process.serial] = &recording_->add(process.rank);
    if (trace_ != nullptr)
        trace_->started(process, time);
}

void Prediction::sent(const Packet &packet) {
    if (!counting_)
        return;
    ++packets_;
    mix(packet);
    if (trace_ != nullptr)
        trace_->sent(packet);
}

void Prediction::arrives(const Packet &packet) {
    if (!counting_)
        return;
    mix(packet);
    if (trace_ != nullptr)
        trace_->arrives(packet);
}

void Prediction::advanced(Ticks time) {
    if (counting_ && trace_ != nullptr)
        trace_->advanced(time);
}

void Prediction::record(const Process &process, Bytes entry) {
    const auto entries = entries_.find(process.serial);
    if (++entries_recorded_ > Recording::most_entries)
        fail_with(fmt::format("a recording holds at most {} calls of MPI and readings of the clock",
                              Recording::most_entries));
    else if (packet::ComputeEntry taken{}; entries != entries_.end() && take(entry, taken))
        entries->second->push_back(taken);
}

void Prediction::noted(const Process &process, const packet::Record &note, Bytes body) {
    using Kind = packet::Record::Kind;
    packet::Spent spent;
    Ticks began{};
    if (note.kind == Kind::end && take(body, spent)) {
        end(process, note.time, spent);
    } else if (note.kind == Kind::caveat) {
        uint32_t &rank =
            caveats_.try_emplace(static_cast<Caveat>(note.value), process.rank).first->second;
        rank = std::min(rank, process.rank);
    } else if (note.kind == Kind::failure) {
        fail_with(std::string(as_text(body)));
    } else if (note.kind == Kind::compute) {
        record(process, body);
    } else if (note.kind == Kind::span && trace_ != nullptr && take(body, began)) {
        trace_->call(process, note.value, as_text(body), began, note.time);
    }
}

void Prediction::end(const Process &process, Ticks time, packet::Spent spent) {
    if (unended_.erase(process.serial) == 0)
        return;
    Rank &rank = ranks_.at(process.serial);
    rank.ended = std::max(time, rank.started);
    rank.spent = spent;
    job_ended_ = std::max(job_ended_, time);
}

// Ranks that are killed go in any order, so the digest takes their ends only now.
void Prediction::finished() {
    if (!unended_.empty() || !std::exchange(counting_, false))
        return;
    for (const Rank &rank : ranks())
        mix({rank.rank, static_cast<uint64_t>((rank.ended - rank.started).count())});
    // The model may lag behind the last rank's clock.
    const Ticks lag = job_ended_ - model_.now();
    model_.leave_uncounted(-lag);
    busiest_ = report_section(model_, "busiest");
    model_.leave_uncounted(lag);
    if (trace_ != nullptr)
        trace_->sample_loads(job_ended_);
}

void Prediction::left(const Process &process) {
    if (!unended_.contains(process.serial))
        return;
    end(process, process.clock, process.wait.spent);
    finished();
}

void Prediction::deadlocked(const std::vector<const Process *> &processes) {
    deadlock_ = describe_deadlock(processes);
    for (const Process *process : processes)
        end(*process, process->clock, process->wait.spent);
    finished();
}

std::span<const packet::ComputeEntry> Prediction::recorded(uint32_t rank) {
    if (replayed_ == nullptr)
        return {};
    const Recording::Entries *entries = replayed_->find(rank, joins_[rank]++);
    if (entries == nullptr)
        fail("the recording has no rank {}", rank);
    return *entries;
}

Ticks Prediction::time() const noexcept {
    return earlier_jobs_ + (job_ended_ - job_started_);
}

Ticks Prediction::time_until(Ticks now) const noexcept {
    return counting_ ? earlier_jobs_ + std::max(now - job_started_, Ticks{}) : time();
}

std::string Prediction::digest() const {
    return fmt::format("{:016x}", digest_);
}

std::vector<Prediction::Rank> Prediction::ranks() const {
    std::vector<Rank> result;
    result.reserve(ranks_.size());
    for (const auto &[serial, rank] : ranks_)
        result.push_back(rank);
    std::ranges::sort(result, {},
                      [](const Rank &rank) { return std::pair(rank.started, rank.rank); });
    return result;
}

std::vector<std::string> Prediction::caveats() const {
    std::vector<std::string> texts;
    texts.reserve(caveats_.size());
    for (const auto &[caveat, rank] : caveats_)
        texts.push_back(caveat_text(caveat, rank));
    return texts;
}

} // namespace softhfi::fabric
