// What a transport does in a poll, and when it needs the next.
#include "prov/transport/transport.hpp"

namespace softhfi::transport {
namespace {

constexpr unsigned polls_between_clock_reads = 2048;
constexpr Time sweep_interval = std::chrono::milliseconds(1);
constexpr size_t queues_a_sweep = 8;

} // namespace

bool Transport::finish_poll() noexcept {
    bool moved = false;
    if (recovery_.has_connections() || connector_.busy()) {
        recovery_.run_timers();
        keepalive_.run_timers();
        connector_.run_timers();
    }
    if (adapter_.sdma_busy()) {
        batcher_.launch(); // grants and ACKs must not wait behind data
        moved = adapter_.run_sdma(
            [&](const hfi::SdmaCompletion &completion) { user_.on_sdma(completion); });
    }
    batcher_.launch();
    batcher_.end_burst();
    for (; !failures_.empty(); moved = true) {
        Connection &connection = failures_.newest();
        end(connection, connection.error, connection.reason);
    }
    environment_.busy = connector_.busy() || adapter_.fastboxes() == nullptr;
    return moved;
}

bool Transport::sweep_fastboxes(bool thoroughly) noexcept {
    countdown_ = polls_between_clock_reads;
    hfi::Fastboxes *fastboxes = adapter_.fastboxes();
    const Time now = environment_.read_clock();
    if (fastboxes == nullptr || now < next_sweep_)
        return false;
    next_sweep_ = now + sweep_interval;
    const bool moved = fastboxes->wire().retry_due() && fastboxes->full_progress();
    return fastboxes->sweep(thoroughly ? wire::max_local_peers : queues_a_sweep) || moved;
}

bool Transport::poll_sockets() noexcept {
    resume();
    bool moved = adapter_.fastboxes() != nullptr && adapter_.fastboxes()->full_progress();
    moved |= sweep_fastboxes(true);
    return adapter_.poll_wires() || moved;
}

Time Transport::next_deadline() noexcept {
    const hfi::Fastboxes *fastboxes = adapter_.fastboxes();
    if (!failures_.empty() || adapter_.has_work())
        return Time::min();
    Time next = fastboxes != nullptr && fastboxes->needs_sweep() ? clock().now() + sweep_interval
                                                                 : Time::max();
    if (connector_.busy())
        next = std::min(next, connector_.next_deadline());
    if (recovery_.has_connections())
        next = std::min({next, recovery_.next_deadline(), keepalive_.next_deadline()});
    return next;
}

Timers Transport::timers() noexcept {
    constexpr Time pacing_step = std::chrono::microseconds(8); // half the least round trip
    Timers next;
    if (recovery_.has_connections())
        next = {recovery_.next_needed_deadline(), keepalive_.next_deadline()};
    if (connector_.busy())
        next.include({connector_.next_deadline()});
    if (adapter_.has_work())
        next.include({clock().now() + pacing_step});
    if (!failures_.empty())
        next.work = Time{};
    return next;
}

bool Transport::soon_due() noexcept {
    return recovery_.next_deadline() - environment_.now < std::chrono::milliseconds(32) ||
           connector_.busy() || adapter_.egress().holding() ||
           (adapter_.sdma_busy() && recovery_.has_connections()) ||
           (adapter_.fastboxes() != nullptr && adapter_.fastboxes()->wire().retry_due());
}

std::array<int, 2> Transport::descriptors() noexcept {
    return {adapter_.fastboxes() != nullptr ? adapter_.fastboxes()->wire().fd() : -1,
            adapter_.wire() != nullptr ? adapter_.wire()->fd() : -1};
}

} // namespace softhfi::transport
