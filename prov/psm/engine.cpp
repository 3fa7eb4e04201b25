// The engine's life: progress and rest.
#include "prov/psm/engine.hpp"

namespace softhfi::psm {
namespace {

using namespace std::chrono_literals;

constexpr unsigned polls_between_clock_reads = 2048;
constexpr Time sweep_interval = 1ms;
constexpr size_t queues_a_sweep = 8;
constexpr Time shortest_rest = 200us;

// While local peers are active and the packet wire is not, its system call is made seldom.
constexpr unsigned polls_until_quiet = 1024;
constexpr unsigned quiet_poll_interval = 64;
constexpr unsigned streaming_poll_interval = 4; // and so it is between bursts of data

// Sends to one peer, this close together and with no poll between, are a burst. Its first few go
// at once, and the rest share datagrams.
constexpr Time burst_gap = 20us;
constexpr unsigned sent_at_once = 2;

} // namespace

Engine::Engine(hfi::AdapterSetup hardware, Stock &domain_stock, const MemoryRegions &regions,
               const Tuning &settings)
    : counters(hardware.counters), stock(domain_stock), clock(hardware.clock),
      waker(hardware.waker), tuning(settings), peer_timeout(hardware.parameters.peer_timeout),
      adapter(hardware, *this), connector(*this, hardware.key, settings.seed),
      responder(*this, regions, hardware.key) {
    route_protocol_packets();
}

Engine::~Engine() {
    closing_ = true;
    observer = nullptr;
    for (auto &[key, peer] : peers_) {
        if (peer.link)
            peer.link->outgoing().close_state.store(wire::CloseState::closed);
        peer.state = Peer::State::idle; // so that nothing more is sent
    }
    for (auto &[key, peer] : peers_) {
        importer.fail_all(peer, ECANCELED);
        exporter.fail_all(peer, ECANCELED);
        Keepalive::forget(peer);
        recovery.stop(peer, ECANCELED);
        sender.fail_all(peer, ECANCELED);
        receiver.fail_all(peer, 0);
    }
    importer.abandon_all();
    while (!withdrawn_.empty()) {
        Request &request = withdrawn_.pop_front();
        if (request.has(option::shared)) // it was posted to a context that stays open
            stock.finish(request);
        else
            stock.discard(request);
    }
}

bool Engine::do_chores() noexcept {
    bool moved = false;
    if (countdown_ == 0)
        moved |= sweep_fastboxes(false);
    const bool timed = recovery.has_peers() || connector.busy();
    if (timed || adapter.fastboxes() == nullptr) {
        launch();
        moved |= poll_wire();
    }
    if (sender.busy())
        moved |= sender.flush();
    if (timed) {
        const Time now = recovery.now();
        recovery.run_timers();
        keepalive.run_timers(now);
        connector.run_timers(now);
        if (importer.busy())
            importer.run_timers(now);
    }
    if (adapter.sdma_busy()) {
        launch(); // grants and ACKs must not wait behind data
        moved |= adapter.run_sdma([&](const hfi::SdmaCompletion &completion) {
            if (completion.request->kind == hfi::SdmaRequest::Kind::pull)
                importer.on_sdma(completion);
            else
                exporter.on_sdma(completion);
        });
    }
    launch();
    burst_.length = 0;
    if (!condemned_.empty()) {
        reap_failed_peers();
        moved = true;
    }
    if (wire_failed_ && adapter.fastboxes() == nullptr) [[unlikely]]
        receiver.cut_off(ENETDOWN);
    busy_ = connector.busy() || adapter.fastboxes() == nullptr;
    return moved;
}

bool Engine::poll_wire() noexcept {
    const bool quiet = ++quiet_polls_ > polls_until_quiet && !recovery.has_timers() &&
                       adapter.fastboxes() != nullptr && adapter.fastboxes()->any_hot();
    if (quiet_polls_ % (quiet                 ? quiet_poll_interval
                        : adapter.sdma_busy() ? streaming_poll_interval
                                              : 1) !=
        0)
        return false;
    // A caller that has just been given a lone datagram's news asks once more before acting on it.
    if (std::exchange(skip_wire_, false))
        return false;
    recovery.read_clock();
    if (!adapter.poll_wires())
        return false;
    skip_wire_ = std::exchange(quiet_polls_, 0) > 1;
    return true;
}

bool Engine::sweep_fastboxes(bool thoroughly) noexcept {
    countdown_ = polls_between_clock_reads;
    hfi::Fastboxes *fastboxes = adapter.fastboxes();
    const Time now = clock.now();
    if (fastboxes == nullptr || now < next_sweep_)
        return false;
    next_sweep_ = now + sweep_interval;
    if (importer.busy())
        importer.run_timers(now);
    const bool moved = fastboxes->wire().retry_due() && fastboxes->full_progress();
    return fastboxes->sweep(thoroughly ? wire::max_local_peers : queues_a_sweep) || moved;
}

bool Engine::full_progress() noexcept {
    resume();
    bool moved = adapter.fastboxes() != nullptr && adapter.fastboxes()->full_progress();
    moved |= sweep_fastboxes(true);
    recovery.read_clock();
    moved |= adapter.poll_wires();
    moved |= poll_fastboxes();
    moved |= do_chores();
    if (!recovery.has_peers() && !busy_)
        adapter.watch_wire(); // since progress() will not look
    return moved;
}

void Engine::arm_wakeups(bool wholly) noexcept {
    adapter.watch_wire();
    hfi::Fastboxes *fastboxes = adapter.fastboxes();
    const bool asleep = !wholly || fastboxes == nullptr || fastboxes->prepare_to_sleep();
    // Credits that came back just before we slept woke nobody.
    const bool moved = (wholly || !asleep) && has_chores() && do_chores();
    if (!asleep || moved || recovery.soon_due() || connector.busy() || adapter.egress().holding() ||
        (importer.busy() && recovery.has_peers()) ||
        (adapter.sdma_busy() && recovery.has_peers()) ||
        (fastboxes != nullptr && fastboxes->wire().retry_due()))
        waker.wake_soon();
}

Time Engine::next_deadline() noexcept {
    const hfi::Fastboxes *fastboxes = adapter.fastboxes();
    if (closing_ || sender.busy() || importer.busy() || adapter.sdma_busy() ||
        adapter.egress().holding() || !condemned_.empty() ||
        (fastboxes != nullptr && fastboxes->wire().retry_due()))
        return Time::min();
    Time next = fastboxes != nullptr && fastboxes->needs_sweep() ? clock.now() + sweep_interval
                                                                 : Time::max();
    if (connector.busy())
        next = std::min(next, connector.next_deadline());
    if (recovery.has_peers())
        next = std::min({next, recovery.next_deadline(), keepalive.next_deadline()});
    return next;
}

bool Engine::rest(Poller &poller) noexcept {
    if (next_deadline() < clock.now() + shortest_rest ||
        (adapter.fastboxes() != nullptr && !adapter.fastboxes()->prepare_to_sleep()))
        return false;
    // The link to ourselves has no socket to wake us, so the next send on it must resume() us.
    if (Peer *self = find(adapter.address()))
        self->express = self->sent_to = false;
    adapter.watch_wire();
    poller_ = &poller;
    return true;
}

std::array<int, 2> Engine::descriptors() noexcept {
    return {adapter.fastboxes() != nullptr ? adapter.fastboxes()->wire().fd() : -1,
            adapter.wire() != nullptr ? adapter.wire()->fd() : -1};
}

void Engine::poll_while_sending() noexcept {
    poll_fastboxes();
    if (has_chores())
        do_chores();
}

void Engine::launch_held() noexcept {
    if (last_sent_ != nullptr)
        recovery.acknowledge_in_passing(*std::exchange(last_sent_, nullptr));
    adapter.egress().launch();
    if (adapter.egress().holding())
        waker.wake_soon();
}

void Engine::launch_or_hold(Peer &peer) noexcept {
    const Time now = recovery.now();
    burst_.length = burst_.peer == &peer && now - burst_.at < burst_gap ? burst_.length + 1 : 1;
    burst_.peer = &peer;
    burst_.at = now;
    sent_to(peer);
    if (burst_.length > sent_at_once)
        waker.wake_soon();
    else
        launch_held();
}

void Engine::conclude(Peer &peer, Request &request, int error) noexcept {
    if (request.has(option::underway)) {
        request.options &= ~option::underway;
        --peer.unfinished;
        if (peer.barrier == &request) {
            peer.barrier = nullptr;
            peer.update_express();
        }
    }
    if (error != 0) {
        request.error = error;
        request.peer = peer.key;
        request.entry.size = request.excess = 0;
        if (closing_)
            return withdrawn_.push_back(request);
        errors_reported_ += request.has(option::mute) ? 0 : 1;
    }
    stock.finish(request);
}

bool Engine::works_for(const Sink *sink) noexcept {
    const auto among = [&](List<Request> &requests) {
        bool found = false;
        for (const Request &request : requests)
            found |= request.sink == sink;
        return found;
    };
    for (auto &[key, peer] : peers_)
        if (among(peer.backlog) || among(peer.awaiting) ||
            (peer.assembly.request != nullptr && peer.assembly.request->sink == sink))
            return true;
    return importer.works_for(sink) || exporter.works_for(sink);
}

} // namespace softhfi::psm
