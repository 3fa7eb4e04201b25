#pragma once

#include "prov/base/pin.hpp"
#include "prov/psm/completions.hpp"
#include "prov/psm/gaps.hpp"
#include "prov/psm/outbox.hpp"
#include "prov/transport/placement.hpp"

namespace softhfi::psm {

// A buffer that a peer has on offer.
struct RemoteBuffer {
    uint64_t size;
    uint64_t id;
    IoList pieces; // empty if it may not be pulled

    static std::optional<RemoteBuffer> parse(Bytes offer) noexcept;
};

// A transfer into one of our buffers.
struct Inbound : Hook<> {
    Inbound(Peer &from, const RemoteBuffer &offer, Request &into) noexcept
        : Hook{}, peer(from), request(into), source(offer),
          target(into.pieces().slice(0, into.entry.size)), pin(target, true),
          rest{0, target.size()} {}

    Peer &peer;
    Request &request;
    RemoteBuffer source;
    IoList target;
    Pin pin;
    Range rest;                      // not yet granted
    std::vector<Range> repairs;      // to be granted again
    unsigned chunks = 0;             // open now
    unsigned grants = 0;             // in all
    size_t largest_chunk = SIZE_MAX; // lowered if chunks lose many packets
    bool queued = false;
    int error = 0; // it has been given up, and waits only for a push to end
    std::list<Inbound>::iterator self;
};

// The receiving side of rendezvous, which decides what moves when.
//
//   sender                                 receiver
//   RTS: size, id, buffer   ----------->   matches; programs TID entries and a flow
//                           <-----------   CTS: a chunk, with its generation
//                           <-----------   TID grant: the next chunk
//   expected packets        ===========>   placed by the adapter; the last one's header is seen
//                           <-----------   release: all has come
//
// Within a host both sides hold each chunk, and the first to take it copies it whole.
//
// Expected packets are never resent. The receiver closes a chunk with gaps and grants the missing
// ranges again under a new generation, so that stragglers place nothing. It learns of gaps from
// the chunk's last packet or a later chunk's, or else asks the sender to say when it has sent all
// (a flow check). The bytes granted at once fit the wire's buffer. How fast they come is for the
// sender's congestion window to say, which hears of each loss.
//
// When flows run out, the chunks of senders that have stalled are taken back in the same way.
// A chunk that is being pushed cannot be: it pins its buffer until the push ends or its sender
// dies.
class RendezvousReceiver {
public:
    RendezvousReceiver(Transport &transport, Outbox &outbox, Completions &completions,
                       const Phase &phase) noexcept
        : transport_(transport), tids_(transport.adapter().tids()), outbox_(outbox),
          completions_(completions), phase_(phase) {}

    [[nodiscard]] bool busy() const noexcept { return !transfers_.empty(); }
    [[nodiscard]] const std::list<Inbound> &transfers() const noexcept { return transfers_; }

    [[nodiscard]] bool works_for(const Sink *sink) const noexcept {
        return std::ranges::any_of(transfers_,
                                   [&](const Inbound &each) { return each.request.sink == sink; });
    }

    // Fills the request's buffer, for entry.size bytes, and then ends it.
    void start(Peer &peer, const RemoteBuffer &offer, Request &request);
    void release(Peer &peer, uint64_t id, int error);

    void on_expected(Peer &peer, const hfi::Packet &packet);
    void on_flows_checked(Peer &peer, uint64_t serial);
    void on_sdma(const hfi::SdmaCompletion &completion);
    void run_timers(Time now);

    void fail_all(Peer &peer, int error);
    // After fail_all(), ends even the transfers that are still pinned.
    void abandon_all();

private:
    // A chunk that its sender may now fill.
    struct Granted : hfi::SdmaRequest {
        Inbound *transfer = nullptr;    // null: closed
        transport::Placement placement; // if it may move in one copy
        uint64_t start = 0;             // in the transfer
        uint64_t serial = 0;            // in the order of granting
        bool counted = false;           // in `lossy_bytes_`
        Gaps gaps;
        uint32_t seen = 0; // how far it had come at `seen_at`
        Time seen_at{};
    };

    void want_chunk(Inbound &transfer);
    void grant_all();
    [[nodiscard]] size_t next_size(const Inbound &transfer) const noexcept;
    [[nodiscard]] bool may_open(const Peer &peer, size_t size) const noexcept;
    void open(Inbound &transfer, size_t size);
    void close(Granted &granted);
    void repair(Granted &granted);
    void repair_through(Peer &peer, uint64_t serial);
    void check_flows(Peer &peer);
    void end(Inbound &transfer);
    void reap();

    Transport &transport_;
    hfi::TidArray &tids_;
    Outbox &outbox_;
    Completions &completions_;
    const Phase &phase_;
    std::list<Inbound> transfers_;
    std::array<Granted, hfi::tid_flows> chunks_;
    List<Peer, WantsChunk> wanting_;
    size_t lossy_bytes_ = 0; // granted over a packet wire
    uint64_t serial_ = 0;
    Time next_timer_{};
};

} // namespace softhfi::psm
