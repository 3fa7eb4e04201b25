#pragma once

#include "prov/base/copy.hpp"
#include "prov/psm/matcher.hpp"
#include "prov/psm/peer_table.hpp"
#include "prov/psm/rendezvous_receiver.hpp"

namespace softhfi::psm {

constexpr uint8_t collective_context = hfi::message_contexts - 1;

// Takes in messages: each goes to the receive that it matches, or is kept.
//
// Every message is taken, so that any of them can be matched. What bounds the memory held is
// pressure: past each cap, the peers that hold more than a small share are asked to send less.
class Receiver final : Keeper {
public:
    struct Limits {
        size_t most_unexpected = size_t{1} << 20;
        size_t most_unexpected_bytes = size_t{64} << 20;
    };

    // A receive context that carries messages.
    struct Context {
        Matcher *matcher = nullptr;
        Sink sink; // for receives that were posted to a shared matcher
    };

    Receiver(Transport &transport, Outbox &outbox, Completions &completions,
             RendezvousReceiver &rendezvous_receiver, PeerTable &peers,
             const Limits &limits) noexcept
        : counters_(transport.counters()), pool_(completions.pool), transport_(transport),
          outbox_(outbox), completions_(completions), rendezvous_receiver_(rendezvous_receiver),
          peers_(peers), limits_(limits) {}
    Receiver(const Receiver &) = delete;
    Receiver &operator=(const Receiver &) = delete;
    ~Receiver();

    // Made on first use, unless share() came first.
    Matcher &matcher(unsigned context);
    Matcher *existing_matcher(unsigned context) noexcept { return contexts_[context].matcher; }
    void share(unsigned context, Matcher &matcher, const Sink &sink) noexcept {
        contexts_[context] = {&matcher, sink};
    }

    // True if this took the message in, which matters where a matcher is shared.
    [[nodiscard]] bool keeps(const Message &message) const noexcept {
        return message.keeper == this;
    }

    void receive(Peer &peer, unsigned context, const hfi::Packet &packet);

    // The short way of receive(), for a tiny message that fits a receive that is quick to find, if
    // that is a plain one. False if it does not apply, and then nothing has changed.
    [[gnu::always_inline]] bool receive_expected_tiny(Peer &peer, unsigned context,
                                                      const Header &header) noexcept {
        if (header.opcode() != Opcode::tiny || context >= hfi::message_contexts ||
            header.get<field::Confirm>() != 0)
            return false;
        Matcher *matcher = contexts_[context].matcher;
        if (matcher == nullptr || header.get<field::MessageSequence>() != peer.receive_sequence ||
            (peer.assembly.size | size_t{peer.gap}) != 0)
            return false;
        PostedQueue &posted = matcher->posted(header.get<field::Tagged>() != 0);
        const Envelope envelope{header.words[field::tag], peer.key, header.get<field::TinyLength>(),
                                header.get<field::DataLow>(), header.get<field::HasData>() != 0};
        Request *request = posted.find_quickly(envelope.tag, envelope.source);
        if (request == nullptr || request->has(option::multi | option::shared) || request->extra ||
            envelope.size > std::min(request->entry.size, tiny_bytes))
            return false;
        void *buffer = request->entry.buffer;
        posted.remove(*request);
        describe(*request, envelope);
        store_small(buffer, header.words[field::tiny_data], envelope.size);
        pool_.finish(*request);
        ++peer.receive_sequence;
        ++counters_.messages_received;
        counters_.eager_bytes += envelope.size;
        return true;
    }

    // An orderly close, `error` 0, leaves directed receives posted, but for those of collectives if
    // `collectives_too`. True if a posted receive failed.
    bool fail_all(Peer &peer, int error, bool collectives_too) noexcept;
    // Messages from the peer have been lost. Unless the application knows of a failure, this fails
    // the receives that name the peer, or else one that names nobody, or else leaves Peer::gap for
    // a later one.
    void report_gap(Peer &peer) noexcept;
    void discard_posted() noexcept;
    void cut_off(int error) noexcept; // nothing can arrive any more, from anybody
    size_t for_each_source(const std::function<void(uint64_t source)> &visit); // as Matcher's

private:
    void accept(Message &message, Request &request) override;
    void discard(Message &message) override;
    void fail_at_gap(Peer &peer, unsigned context, Request &request) noexcept override;
    bool fail_for_any_gap(const Matcher &matcher, Request &request) noexcept override;

    Request *match(unsigned context, bool tagged, const Envelope &envelope);
    void receive_first(Peer &peer, unsigned context, const Header &header, Bytes payload);
    void receive_more(Peer &peer, const hfi::Packet &packet);
    void complete(Peer &peer, const Header &last, Request *request);
    Message &keep(Peer &peer, unsigned context, bool tagged, const Envelope &envelope, size_t room,
                  Bytes start);
    void release(Message &message);
    void fill(Request &request, const Envelope &envelope, Bytes start) noexcept;
    void press(Peer &peer) noexcept;
    [[nodiscard]] Pressure pressure_on(const Peer &peer) const noexcept;

    Counters &counters_;
    RequestPool &pool_;
    Transport &transport_;
    Outbox &outbox_;
    Completions &completions_;
    RendezvousReceiver &rendezvous_receiver_;
    PeerTable &peers_;
    const Limits limits_;
    std::array<Context, hfi::message_contexts> contexts_;
    std::vector<std::unique_ptr<Matcher>> own_;
    size_t held_messages_ = 0;
    size_t held_bytes_ = 0;
    Pressure level_ = Pressure::none;
    std::vector<Peer *> pressed_;
};

} // namespace softhfi::psm
