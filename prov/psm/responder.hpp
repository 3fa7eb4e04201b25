#pragma once

#include "prov/psm/active_message.hpp"
#include "prov/psm/rendezvous_receiver.hpp"
#include "prov/psm/rendezvous_sender.hpp"

namespace softhfi::psm {

// For the layer that makes connected endpoints of peers. Neither call may start an operation.
class Observer {
public:
    virtual void on_note(Peer &from, Bytes text) noexcept = 0;
    virtual void on_loss(Peer &peer, int error) noexcept = 0;

protected:
    ~Observer() = default;
};

// Carries out the one-sided operations of peers.
class Responder final : CompletionHandler {
public:
    // Who hears of the accesses that come to one receive context.
    struct Events {
        CompletionQueue *queue = nullptr;     // of writes that have CQ data
        CompletionHandler *locator = nullptr; // finds their sources
        CompletionHandler *writes = nullptr;
        CompletionHandler *reads = nullptr;
    };

    Responder(Transport &transport, Outbox &outbox, Completions &completions,
              RendezvousSender &rendezvous_sender, RendezvousReceiver &rendezvous_receiver,
              const Phase &phase, const MemoryRegions &regions, const JobKey &key) noexcept
        : transport_(transport), counters_(transport.counters()), outbox_(outbox),
          completions_(completions), rendezvous_sender_(rendezvous_sender),
          rendezvous_receiver_(rendezvous_receiver), phase_(phase), regions_(regions), key_(key) {}

    std::array<Events, hfi::message_contexts> events;
    Observer *observer = nullptr; // null: notes are refused

    void on_request(Peer &peer, const Header &header, Bytes payload);

private:
    struct Access {
        std::array<const std::shared_ptr<MemoryRegion> *, max_targets> regions{};
        std::array<MutableBytes, max_targets> ranges;
        size_t count = 0;
        size_t size = 0;

        [[nodiscard]] IoList memory() const noexcept;
    };

    void carry_out(Peer &peer, const Header &header, Targets targets, Bytes payload);
    int resolve(Targets targets, bool reads, bool writes, Access &access) const noexcept;
    void write(Peer &peer, const Header &header, Targets targets, Bytes data);
    void long_write(Peer &peer, const Header &header, Targets targets, Bytes offer);
    void read(Peer &peer, const Header &header, Targets targets);
    void atomic(Peer &peer, const Header &header, Targets targets, Bytes operands, bool fetches);
    void reply(Peer &peer, int error, Bytes data = {}, am::Handler handler = am::Handler::done);
    Request &event(const Peer &peer, const Header &header, const Access &access, uint64_t flags);
    void report(const Peer &peer, const Header &header, const Access &access, uint64_t flags);
    void count(Request &ended) noexcept override;

    Transport &transport_;
    Counters &counters_;
    Outbox &outbox_;
    Completions &completions_;
    RendezvousSender &rendezvous_sender_;
    RendezvousReceiver &rendezvous_receiver_;
    const Phase &phase_;
    const MemoryRegions &regions_;
    JobKey key_; // the endpoint's, which each of its peers has proved
    std::array<Sink, hfi::message_contexts> sinks_;
    std::array<std::byte, am::most_data_bytes> scratch_;
};

} // namespace softhfi::psm
