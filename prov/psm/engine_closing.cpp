// The engine's end: closing, and exiting without a close.
#include "prov/base/log.hpp"
#include "prov/psm/engine.hpp"

#include <cstring>

namespace softhfi::psm {

void Engine::stop_receiving() noexcept {
    phase_ = std::max(phase_, Phase::closing);
    transport.resume();
    peers.for_each([this](Peer &peer) {
        if (peer.transfers > 0)
            rendezvous_receiver.fail_all(peer, ECANCELED);
    });
    transport.batcher().launch();
}

void Engine::resume_receiving() noexcept {
    if (phase_ == Phase::closing)
        phase_ = Phase::open;
    try {
        std::vector<uint64_t> sources; // those that died meanwhile have failed no receive
        receiver.for_each_source([&](uint64_t source) { sources.push_back(source); });
        for (const uint64_t source : sources)
            expect(peer(Address::of_key(source)));
    } catch (const std::bad_alloc &) {
        warn("out of memory: receives from peers that died during the close stay posted");
    }
    completions.report_held();
}

// A closing endpoint admits callers while it waits for a peer itself, or a ring of such endpoints
// would stall. An exiting one keeps its port open for its process's other endpoints.
bool Engine::admits_callers() noexcept {
    return phase_ != Phase::closing || owes();
}

bool Engine::owes() noexcept {
    return peers.any_of([](Peer &peer) { return Sender::owes(peer, peer.unacknowledged()); });
}

int Engine::take_loss() noexcept {
    int error = 0;
    const auto report = [&](const PeerTable::Loss &loss) {
        error = loss.error;
        std::array<char, 64> text{};
        complain("messages to %s may have been lost: %s", loss.address.chars().data(),
                 strerror_r(error, text.data(), text.size()));
    };
    if (peers.forgotten_loss.error != 0)
        report(std::exchange(peers.forgotten_loss, {}));
    peers.for_each([&](Peer &peer) {
        if (Sender::owes(peer, peer.unacknowledged()))
            transport.end(peer, ETIMEDOUT, "has not acknowledged what was sent before the close");
        if (peer.failure.unreported == 0)
            return;
        report({peer.address(), peer.failure.unreported});
        peer.mark_reported();
    });
    return error;
}

// The application may have freed its buffers by now, so all that refers to them is dropped.
void Engine::begin_exit() noexcept {
    phase_ = Phase::exiting;
    exit_step_began_ = transport.clock().now();
    set_observer(nullptr);
    receiver.discard_posted();
    stop_receiving();
    transport.announce_exit();
    peers.for_each([this](Peer &peer) {
        sender.cancel_borrowing(peer);
        rendezvous_sender.fail_all(peer, ECANCELED);
    });
}

bool Engine::progress_exit() noexcept {
    using namespace std::chrono_literals;
    if (phase_ != Phase::exiting)
        begin_exit();
    full_progress();
    const Time waited = transport.clock().now() - exit_step_began_;
    if (said_farewell_)
        return parted() || waited > std::min<Time>(250ms, transport.peer_timeout());
    if (waited < transport.peer_timeout() && (owes() || (waited < 2s && !drained())))
        return false;
    take_loss();
    say_farewell();
    said_farewell_ = true;
    exit_step_began_ = transport.clock().now();
    return parted();
}

} // namespace softhfi::psm
