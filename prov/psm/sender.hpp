#pragma once

#include "prov/psm/rendezvous_sender.hpp"

namespace softhfi::psm {

// What the application says of any operation that it starts.
struct Operation {
    Completion entry; // its context and flags; and its tag and CQ data, if the options say so
    const Sink *sink;
    uint32_t options;
    uint8_t context; // the peer's receive context
};

// Sends messages, in the order in which they were given.
//
//   tiny        up to 8 bytes, in the header
//   short       one packet
//   eager       several packets in a row, without asking
//   rendezvous  an RTS; the data moves when the receiver has matched it (see RendezvousReceiver)
// With option::await_delivery, the receiver answers the last packet of a tiny, short or eager
// message as it would an active message, and the send ends with that answer.
//
// What cannot go at once waits in the peer's backlog.
class Sender {
public:
    static constexpr size_t most_backlog = 16384;
    static constexpr size_t most_awaiting = 256;

    // A send that got -EAGAIN. Nothing is queued for it, so nothing else tells of the wait.
    struct Refusal {
        uint64_t peer;
        Completion entry;
        uint32_t options;
        uint64_t sent_before; // messages
    };

    Sender(Transport &transport, Outbox &outbox, Completions &completions,
           RendezvousSender &rendezvous_sender, const Phase &phase) noexcept
        : transport_(transport), counters_(transport.counters()), outbox_(outbox),
          completions_(completions), rendezvous_sender_(rendezvous_sender), phase_(phase) {}

    // For these two, the peer must be connecting or live.

    // Returns 0, or -EAGAIN if nothing happened.
    int send(Peer &peer, const Operation &operation, const IoList &data);
    // Sends an active message in its turn. It ends with its answer, or with its offer.
    void send_active(Peer &peer, Request &request, const Header &header, Bytes payload);

    // The latest, unless a send has been accepted since.
    [[nodiscard]] const Refusal *standing_refusal() const noexcept;

    bool flush() noexcept; // sends what it can of every outbox and backlog
    void fail_all(Peer &peer, const transport::Ending &ending, int error) noexcept;

    // True if the peer may lack something that the application takes for sent: a send that has
    // completed, or an operation that has no completion.
    [[nodiscard]] static bool owes(Peer &peer, transport::Unacknowledged packets) noexcept;
    // True if the peer may lack any message that was accepted for it.
    [[nodiscard]] static bool has_undelivered(Peer &peer,
                                              transport::Unacknowledged packets) noexcept;
    // Cancels the first queued operation that would read the application's buffers, or that must
    // follow a transfer which does, and all the operations behind it.
    void cancel_borrowing(Peer &peer) noexcept;

    static Header envelope(Peer &peer, Opcode opcode, const Operation &operation) noexcept {
        Header header = peer.blank;
        header.set_opcode(opcode);
        header.set<packet::bth::Context>(operation.context);
        header.set<field::Tagged>((operation.options & option::tagged) != 0);
        header.set<field::HasData>((operation.options & option::has_data) != 0);
        header.set<field::Confirm>((operation.options & option::await_delivery) != 0);
        header.set<field::DataLow>(operation.entry.data);
        header.set<field::MessageSequence>(peer.send_sequence);
        header.words[field::tag] = operation.entry.tag;
        return header;
    }

private:
    enum class Protocol : uint8_t { one_packet, eager, rendezvous };

    int refuse(const Peer &peer, const Operation &operation, size_t size) noexcept;
    Protocol choose(Peer &peer, size_t size, uint32_t options) const noexcept;
    bool send_packet(Peer &peer, const Operation &operation, const IoList &data, Request *on_ack,
                     transport::Leave leave);
    bool send_eager(Peer &peer, Request &request, const Operation &operation, Request *on_ack);
    bool send_rts(Peer &peer, Request &request, const Operation &operation);
    void start_active(Peer &peer, Request &request, const Header &header, Bytes payload);
    [[nodiscard]] bool may_start(const Peer &peer, uint32_t options) const noexcept;
    bool advance(Peer &peer, Request &request);
    bool flush(Peer &peer);
    void enqueue(Peer &peer, Request &request);
    static void count(Peer &peer, Request &request) noexcept;

    Transport &transport_;
    Counters &counters_;
    Outbox &outbox_;
    Completions &completions_;
    RendezvousSender &rendezvous_sender_;
    const Phase &phase_;
    std::array<std::byte, packet::max_payload_bytes> scratch_;
    std::optional<Refusal> refusal_;
};

} // namespace softhfi::psm
