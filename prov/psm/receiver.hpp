#pragma once

#include "prov/base/copy.hpp"
#include "prov/psm/inbox.hpp"
#include "prov/psm/peer.hpp"

namespace softhfi::psm {

constexpr uint8_t collective_context = hfi::message_contexts - 1;

// Writes a message's envelope into a request's completion.
inline void describe(Request &request, const Envelope &envelope) noexcept {
    request.entry.flags |= envelope.has_data ? flag::remote_data : 0;
    request.entry.size = envelope.size;
    request.entry.data = envelope.data;
    request.entry.tag = envelope.tag;
    request.peer = envelope.source;
}

// Takes in messages: each goes to the receive that it matches, or is kept.
//
// Every message is taken, so that any of them can be matched. What bounds the memory held is
// pressure: past each cap, the peers that hold more than a small share are asked to send less.
class Receiver {
public:
    // A receive context that carries messages.
    struct Context {
        Inbox *inbox = nullptr;
        Sink sink; // for receives that were posted to a shared inbox
    };

    explicit Receiver(Engine &engine) noexcept : engine_(engine) {}
    Receiver(const Receiver &) = delete;
    Receiver &operator=(const Receiver &) = delete;
    ~Receiver();

    // Made on first use, unless share() came first.
    Inbox &inbox(unsigned context);
    Inbox *existing_inbox(unsigned context) noexcept { return contexts_[context].inbox; }
    void share(unsigned context, Inbox &inbox, const Sink &sink) noexcept {
        contexts_[context] = {&inbox, sink};
    }

    void receive(Peer &peer, unsigned context, const hfi::Packet &packet);

    // The short way of receive(), for a tiny message that fits the oldest receive, if that is a
    // plain one. False if it does not apply, and then nothing has changed.
    [[gnu::always_inline]] bool receive_expected_tiny(Peer &peer, unsigned context,
                                                      const Header &header, Stock &stock,
                                                      Counters &counters) noexcept {
        Inbox *inbox = contexts_[context].inbox;
        if (inbox == nullptr || header.get<field::MessageSequence>() != peer.receive_sequence ||
            (peer.assembly.size | size_t{peer.gap}) != 0)
            return false;
        PostedQueue &posted = inbox->posted(header.get<field::Tagged>() != 0);
        const Envelope envelope{header.words[field::tag], peer.key, header.get<field::TinyLength>(),
                                header.get<field::DataLow>(), header.get<field::HasData>() != 0};
        Request *request = posted.oldest_if_for(envelope.tag, envelope.source);
        if (request == nullptr || request->has(option::multi | option::shared) || request->extra ||
            envelope.size > std::min(request->entry.size, tiny_bytes))
            return false;
        void *buffer = request->entry.buffer;
        posted.remove(*request);
        describe(*request, envelope);
        store_small(buffer, header.words[field::tiny_data], envelope.size);
        stock.finish(*request);
        ++peer.receive_sequence;
        ++counters.messages_received;
        counters.eager_bytes += envelope.size;
        return true;
    }

    // Each gives up a kept message, which is in no queue any more.
    void accept(Message &message, Request &request);
    void discard(Message &message);

    // An orderly close, `error` 0, leaves directed receives posted, but for those of collectives.
    // True if a posted receive failed.
    bool fail_all(Peer &peer, int error) noexcept;
    // Messages from the peer have been lost. Unless the application knows of a failure, this fails
    // the receives that name the peer, or else one that names nobody, or else leaves Peer::gap for
    // a later one.
    void report_gap(Peer &peer) noexcept;
    // Fails a receive that would have taken a message from beyond a gap.
    void fail_at_gap(Peer &peer, unsigned context, Request &request) noexcept;
    // Fails the receive if some peer that it could hear from has a gap. True if it did.
    bool fail_for_any_gap(const Inbox &inbox, Request &request) noexcept;
    void discard_posted() noexcept;
    void cut_off(int error) noexcept; // nothing can arrive any more, from anybody
    size_t for_each_source(const std::function<void(uint64_t source)> &visit); // as Inbox's

private:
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

    Engine &engine_;
    std::array<Context, hfi::message_contexts> contexts_;
    std::vector<std::unique_ptr<Inbox>> own_;
    size_t held_messages_ = 0;
    size_t held_bytes_ = 0;
    Pressure level_ = Pressure::none;
    std::vector<Peer *> pressed_;
};

} // namespace softhfi::psm
