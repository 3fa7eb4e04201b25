#pragma once

#include "prov/base/pin.hpp"
#include "prov/psm/completions.hpp"
#include "prov/psm/outbox.hpp"

#include <algorithm>
#include <unordered_map>

namespace softhfi::psm {

// The sending side of rendezvous: buffers on offer to peers, and the chunks that move them.
// RendezvousReceiver has the picture.
class RendezvousSender {
public:
    RendezvousSender(Transport &transport, Outbox &outbox, Completions &completions) noexcept
        : transport_(transport), outbox_(outbox), completions_(completions) {}

    uint64_t new_id() noexcept { return ++last_id_; }
    // Writes the offer of a buffer in `room`, which holds max_offer_bytes.
    static Bytes describe(const Peer &peer, uint64_t id, const IoList &data,
                          MutableBytes room) noexcept;
    // Keeps the request's buffer on offer. The request ends when the peer releases it. If there is
    // no memory, this gives the peer up and returns false, and the request stays the caller's.
    [[nodiscard]] bool offer(Peer &peer, uint64_t id, Request &request) noexcept;

    [[nodiscard]] bool works_for(const Sink *sink) const noexcept {
        return std::ranges::any_of(
            transfers_, [&](const auto &each) { return each.second.request.sink == sink; });
    }

    // Calls visit(peer, request, whether the peer has begun to take it) for each offer.
    void for_each(auto &&visit) const {
        for (const auto &[id, transfer] : transfers_)
            visit(transfer.peer, transfer.request, transfer.granted > 0);
    }

    void on_grant(Peer &peer, const hfi::Packet &packet);
    void on_release(Peer &peer, const Header &header);
    void on_flow_check(Peer &peer, const Header &header);
    void on_sdma(const hfi::SdmaCompletion &completion);

    void fail_all(Peer &peer, int error);

private:
    struct Outbound;

    struct Stream : hfi::SdmaRequest {
        Outbound *transfer = nullptr;
    };

    struct Outbound {
        Outbound(Peer &to, Request &of) noexcept
            : peer(to), request(of), data(of.pieces()), pin(data, false) {}

        Peer &peer;
        Request &request;
        IoList data;
        Pin pin;
        std::list<Stream> streams;
        size_t granted = 0; // bytes, not counting those granted again
    };
    using Transfers = std::unordered_map<uint64_t, Outbound>;

    Transfers::iterator end(Transfers::iterator transfer, int error);
    void answer_flow_check(Peer &peer);

    Transport &transport_;
    Outbox &outbox_;
    Completions &completions_;
    uint64_t last_id_ = 0;
    Transfers transfers_;
};

} // namespace softhfi::psm
