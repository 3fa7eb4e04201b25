#include "prov/psm/outbox.hpp"

namespace softhfi::psm {

void Outbox::post(Peer &peer, Header header, Bytes payload) noexcept try {
    if (!peer.live() || peer.failed())
        return;
    transport_.resume();
    header.set_payload_size(payload.size());
    if (peer.outbox.empty() && transport_.send(peer, header, payload))
        return transport_.batcher().sent_to(peer);
    peer.outbox.push_back({header, {payload.begin(), payload.end()}});
    update(peer);
} catch (const std::bad_alloc &) {
    transport_.out_of_memory(peer);
}

void Outbox::post_active(Peer &peer, Header header, Bytes payload) noexcept {
    const size_t fragment = transport_.max_payload(peer);
    for (; payload.size() > fragment; payload = payload.subspan(fragment)) {
        header.set<field::More>(1);
        post(peer, header, payload.first(fragment));
    }
    header.set<field::More>(0);
    post(peer, header, payload);
}

void Outbox::update(Peer &peer) noexcept {
    const bool has_output = !peer.outbox.empty() || !peer.backlog.empty();
    if (std::exchange(peer.has_output, has_output) != has_output) {
        if (has_output)
            waiting_.push_back(peer);
        else
            List<Peer, HasOutput>::remove(peer);
    }
    peer.update_express();
}

bool Outbox::send_next(Peer &peer) {
    if (!transport_.send(peer, peer.outbox.front().header, peer.outbox.front().payload))
        return false;
    peer.outbox.pop_front();
    return true;
}

} // namespace softhfi::psm
