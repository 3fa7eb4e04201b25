// What processes send.
#include "prov/base/error.hpp"
#include "prov/base/mapping.hpp"
#include "prov/wire/local_socket.hpp"
#include "util/common/failure.hpp"
#include "util/fabric/driver/driver.hpp"

namespace softhfi::fabric {
namespace {

constexpr Ticks end_of_time = 24h * 300; // well before the ticks overflow

// The links' LTPs, the ageing of queues and the provider's timers all repeat within this. A program
// starts at a multiple of it, so that it does not matter how long MPI_Init has taken.
constexpr Ticks common_period = 80ms;

template <class Clock> int64_t next_whole_second() {
    return std::chrono::ceil<std::chrono::seconds>(Clock::now().time_since_epoch()).count();
}

} // namespace

// In a prediction, ranks fill each host in turn. Otherwise they go round the hosts, and each
// further round takes each host's next HFI.
NodeId Driver::place(uint32_t rank) const {
    if (!settings_.predicting) {
        const std::vector<NodeId> &hfis = places_[rank % places_.size()];
        return hfis[rank / places_.size() % hfis.size()];
    }
    const uint32_t per_host = settings_.ranks_per_host;
    if (rank / per_host >= places_.size())
        fail("the fabric has room for {} ranks, at {} a host: give a larger --fabric, or more "
             "--ranks-per-host",
             places_.size() * per_host, per_host);
    const std::vector<NodeId> &hfis = places_[rank / per_host];
    return hfis[rank % per_host % hfis.size()];
}

// Processes that have no rank are numbered in the order in which they join. On a live fabric, each
// of their further endpoints takes a number too, and so a host of its own.
Process &Driver::join(Connection &connection, const packet::Join &request) {
    if (processes_.empty())
        unranked_ = 0;
    uint32_t first = 0; // the ranks that a predicted job spawns come after its own
    for (const Process &other : processes_)
        if (settings_.predicting && request.starting != 0 && other.has_mpi && other.is_timed())
            first = std::max(first, other.rank + 1);
    const uint32_t rank =
        request.rank != packet::Join::no_rank ? first + request.rank : unranked_++;
    Process &process = processes_.emplace_back(
        Process{.connection = connection,
                .serial = ++joined_,
                .rank = rank,
                .job = request.job,
                .pid = wire::same_user_pid(connection.socket()).value_or(0),
                .hfi = place(rank),
                .phase = request.starting != 0 ? Process::Phase::starting : Process::Phase::program,
                .ranked = request.rank != packet::Join::no_rank,
                .clock = known_});
    try {
        welcome(process);
    } catch (...) {
        processes_.pop_back();
        throw;
    }
    if (process.phase == Process::Phase::program)
        observer_.started(process, known_);
    return process;
}

void Driver::welcome(Process &process) {
    std::array<int, 2> ends{};
    checked(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()), "socketpair");
    process.bell = Descriptor(ends[0]);
    const Descriptor their_bell(ends[1]);
    std::vector<int> attached{their_bell.get()};

    const std::span<const packet::ComputeEntry> recorded = observer_.recorded(process.rank);
    Descriptor memory;
    if (!recorded.empty()) {
        memory = create_shared_memory("softhfi-recording", recorded.size_bytes());
        std::ranges::copy(std::as_bytes(recorded), Mapping(memory, recorded.size_bytes()).data());
        attached.push_back(memory.get());
    }
    const packet::Welcome welcome{.costs = settings_.host.costs,
                                  .now = known_,
                                  .exploration = settings_.exploration,
                                  .replay_entries = recorded.size(),
                                  .rank = process.rank,
                                  .datagram_bytes = hosts_.datagram_bytes(),
                                  .compute = settings_.compute,
                                  .predicting = settings_.predicting,
                                  .shares_host =
                                      !settings_.predicting || settings_.ranks_per_host > 1,
                                  .recording = settings_.recording,
                                  .tracing = settings_.tracing};
    process.connection.answer(0, {});
    wire::send_locally(process.connection.socket(), bytes_of(welcome), {}, attached);
}

void Driver::drop(Process &process) {
    const uint16_t job = process.job;
    observer_.left(process);
    lost_a_rank_ |= process.phase != Process::Phase::ended;
    while (!process.endpoints.empty())
        hosts_.close(process, process.endpoints.begin()->first, std::max(process.clock, known_));
    set_wakes(process, never, never);
    std::erase(running_, &process);
    processes_.remove_if([&](const Process &each) { return &each == &process; });
    lost_a_rank_ &= !processes_.empty();
    ++happenings_;
    release_barrier(job, Stance::started);
    release_barrier(job, Stance::finished);
}

bool Driver::receive(Process &process, Bytes message) {
    if (process.state == Process::State::absent) {
        process.state = Process::State::running;
        update_running(process);
    }
    while (!message.empty()) {
        packet::Record record;
        const std::optional<Bytes> body = take_record(message, record);
        if (!body || record.time > end_of_time || !take(process, record, *body))
            return false;
    }
    return true;
}

bool Driver::take(Process &process, packet::Record record, Bytes body) {
    using Kind = packet::Record::Kind;
    if (record.kind == Kind::interrupt) { // any thread may send one, at any time
        if (record.value == process.turn)
            on_interrupt(process);
        return true;
    }
    if (process.state != Process::State::running)
        return false;
    if (record.kind == Kind::span || record.kind == Kind::compute || record.kind == Kind::caveat ||
        record.kind == Kind::failure) {
        observer_.noted(process, record, body);
        return true;
    }
    // Only a process that the model has gone on without can be behind it.
    record.time = process.clock = std::max({record.time, process.clock, known_});
    latest_ = std::max(latest_, process.clock);

    switch (record.kind) {
    case Kind::packet:
        return hosts_.send(process, record, body);
    case Kind::open:
        open(process, record, body);
        return true;
    case Kind::close:
        hosts_.close(process, record.endpoint, record.time);
        update_running(process);
        return true;
    case Kind::advance:
        return true;
    case Kind::wait: {
        packet::Wait wait;
        const bool whole = softhfi::take(body, wait) && wait.from <= end_of_time;
        if (whole)
            on_wait(process, wait);
        return whole;
    }
    case Kind::end:
        process.phase = settings_.predicting ? Process::Phase::finishing : Process::Phase::ended;
        observer_.noted(process, record, body);
        return true;
    case Kind::report:
        process.report.append(reinterpret_cast<const char *>(body.data()), body.size());
        return true;
    default:
        return false;
    }
}

void Driver::open(Process &process, const packet::Record &request, Bytes virtual_fabric) {
    using Kind = packet::Record::Kind;
    try {
        if (!process.ranked && request.endpoint > 0 && !settings_.predicting)
            process.hfi = place(unranked_++);
        const std::vector<PKey> pkeys = hosts_.open(
            process, request,
            {reinterpret_cast<const char *>(virtual_fabric.data()), virtual_fabric.size()});
        process.connection.post({.kind = Kind::opened}, std::as_bytes(std::span(pkeys)));
    } catch (const Failure &failure) {
        const std::string_view text = failure.what();
        process.connection.post({.kind = Kind::refused},
                                std::as_bytes(std::span(text.substr(0, packet::max_record_body))));
    }
    process.connection.flush();
    process.first_waking = never; // it has been given them
    update_running(process);
}

void Driver::on_wait(Process &process, const packet::Wait &wait) {
    process.state = Process::State::waiting;
    process.wait = wait;
    process.wait.from = std::max(wait.from, process.clock);
    process.why = packet::Resume::due;
    update_running(process);
    const auto not_before = [&](Ticks time) { return std::max(time, process.wait.from); };
    set_wakes(process, not_before(std::min(wait.until, process.first_waking)),
              not_before(std::min(wait.keepalive, wait.glance)));
    if (!wait.fruitless) {
        ++happenings_;
        idle_since_.reset();
    }
    launchers_waiting_ += wait.stance == Stance::launcher ? 1 : 0;
    if (process.interrupted)
        on_interrupt(process);
    if (is_held_away(process) && checkpoint_ == never) {
        away_since_ = known_;
        checkpoint_ = known_ + 1us;
    }
    if (wait.stance == Stance::started || wait.stance == Stance::finished)
        release_barrier(process.job, wait.stance);
    if (wait.stance == Stance::spinning && settings_.predicting && verdict_ == Verdict::none)
        suspect_spinning_ = all_stuck();
}

void Driver::on_interrupt(Process &process) {
    process.interrupted = true;
    if (process.state == Process::State::waiting && process.why == packet::Resume::due &&
        !is_held_away(process))
        end_wait(process, packet::Resume::interrupted);
}

// All the ranks of a job start their programs at one time, and none tears its MPI down until the
// others are done. So what launchers take, which differs from run to run, is no part of the job.
void Driver::release_barrier(uint16_t job, Stance stance) {
    const bool start = stance == Stance::started;
    std::vector<Process *> members;
    for (Process &process : processes_) {
        if (process.job != job || !process.has_mpi ||
            !(start ? process.phase == Process::Phase::starting : process.is_timed()))
            continue;
        if (!process.waits(stance))
            return;
        members.push_back(&process);
    }
    if (members.empty())
        return;
    Ticks time = std::max(known_, latest_);
    if (start && settings_.predicting)
        time = (time / common_period + 1) * common_period;
    turn_.realtime_s = next_whole_second<std::chrono::system_clock>();
    turn_.monotonic_s = next_whole_second<WallClock>();
    for (Process *process : members) {
        process->phase = start ? Process::Phase::program : Process::Phase::ended;
        process->clock = process->wait.from = time;
        end_wait(*process, packet::Resume::released);
        if (start)
            observer_.started(*process, time);
    }
    if (!start)
        observer_.finished();
}

} // namespace softhfi::fabric
