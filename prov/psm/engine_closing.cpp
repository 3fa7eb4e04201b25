// The engine's end: closing, and exiting without a close.
#include "prov/base/log.hpp"
#include "prov/psm/engine.hpp"

#include <cstring>

namespace softhfi::psm {

void Engine::stop_receiving() noexcept {
    closing_ = true;
    resume();
    for (auto &[key, peer] : peers_)
        if (peer.transfers > 0)
            importer.fail_all(peer, ECANCELED);
    launch();
}

void Engine::resume_receiving() noexcept {
    closing_ = false;
    try {
        std::vector<uint64_t> sources; // those that died meanwhile have failed no receive
        receiver.for_each_source([&](uint64_t source) { sources.push_back(source); });
        for (const uint64_t source : sources)
            expect(peer(Address::of_key(source)));
    } catch (const std::bad_alloc &) {
        warn("out of memory: receives from peers that died during the close stay posted");
    }
    while (!withdrawn_.empty())
        stock.finish(withdrawn_.pop_front());
}

bool Engine::drained() noexcept {
    return !sender.busy() && !adapter.egress().holding() &&
           (adapter.fastboxes() == nullptr || !adapter.fastboxes()->wire().handshaking()) &&
           std::ranges::all_of(peers_, [](const auto &entry) {
               const Peer &peer = entry.second;
               return !peer.reliability || peer.reliability->sent.empty();
           });
}

void Engine::say_farewell() noexcept {
    for (auto &[key, peer] : peers_) {
        recovery.acknowledge_early(peer);
        if (peer.state == Peer::State::connecting)
            lose(peer, 0, "is no longer wanted");
        else if (peer.state == Peer::State::live && !peer.link)
            connector.leave(peer);
    }
    launch();
    busy_ = true;
}

bool Engine::owes() noexcept {
    return std::ranges::any_of(peers_, [](auto &entry) { return Sender::owes(entry.second); });
}

int Engine::take_loss() noexcept {
    int error = 0;
    for (auto &[key, peer] : peers_) {
        if (Sender::owes(peer))
            lose(peer, ETIMEDOUT, "has not acknowledged what was sent before the close");
        if (peer.failure.unreported == 0)
            continue;
        error = peer.failure.unreported;
        complain("messages to %s may have been lost: %s", peer.address().chars().data(),
                 strerrordesc_np(error));
        peer.mark_reported();
    }
    return error;
}

// The application may have freed its buffers by now, so all that refers to them is dropped.
void Engine::begin_exit() noexcept {
    exiting_ = true;
    exit_step_began_ = clock.now();
    observer = nullptr;
    receiver.discard_posted();
    stop_receiving();
    for (auto &[key, peer] : peers_) {
        if (peer.link)
            peer.link->outgoing().close_state.store(wire::CloseState::exiting);
        sender.cancel_borrowing(peer);
        exporter.fail_all(peer, ECANCELED);
    }
}

bool Engine::progress_exit() noexcept {
    using namespace std::chrono_literals;
    if (!exiting_)
        begin_exit();
    full_progress();
    const Time waited = clock.now() - exit_step_began_;
    if (said_farewell_)
        return parted() || waited > std::min<Time>(250ms, peer_timeout);
    if (waited < peer_timeout && (owes() || (waited < 2s && !drained())))
        return false;
    take_loss();
    say_farewell();
    said_farewell_ = true;
    exit_step_began_ = clock.now();
    return parted();
}

} // namespace softhfi::psm
