#pragma once

#include "prov/psm/active_message.hpp"
#include "prov/psm/peer.hpp"

namespace softhfi::psm {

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

    Responder(Engine &engine, const MemoryRegions &regions, const JobKey &key) noexcept
        : engine_(engine), regions_(regions), key_(key) {}

    std::array<Events, hfi::message_contexts> events;

    void on_request(Peer &peer, const Header &header, Bytes payload);
    // Tells a peer that its latest message has been placed, or kept as unexpected.
    void confirm_delivery(Peer &peer) { reply(peer, 0); }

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

    Engine &engine_;
    const MemoryRegions &regions_;
    JobKey key_; // the endpoint's, which each of its peers has proved
    std::array<Sink, hfi::message_contexts> sinks_;
    std::array<std::byte, am::most_data_bytes> scratch_;
};

} // namespace softhfi::psm
