#pragma once

#include "prov/hfi/descriptor_ring.hpp"
#include "prov/hfi/egress.hpp"
#include "prov/hfi/tid_array.hpp"

namespace softhfi::hfi {

// One chunk to move. Its owner keeps it alive until it completes or is cancelled.
struct SdmaRequest : Hook<> {
    enum class Kind : uint8_t {
        stream,   // as expected packets
        push,     // by one copy into the receiver, if we take the chunk first
        announce, // a push that has only its last, empty packet to go
        pull,     // by one copy from the sender, if we take the chunk first
    };

    Channel *channel = nullptr;
    Kind kind = Kind::stream;
    bool queued = false;
    bool refused = false; // the wire took less than all of its last burst
    TidChunk chunk{};
    // The bytes to move, which for a pull are in the sender's memory. Where they go is for the
    // receiver's TID entries to say.
    IoList source;
    uint32_t offset = 0;   // how far a stream has come
    uint32_t sequence = 0; // of its next packet
};

struct SdmaCompletion {
    enum class Status : uint8_t {
        moved,
        taken,  // the other side took the chunk first
        failed, // a pull that the kernel refused, or whose sender has left
    };

    SdmaRequest *request;
    Status status;
};

// One SDMA engine. It runs in the caller's thread, a bounded step at a time. Packets pass through
// its descriptors. A chunk that moves in one copy has no packets, and so takes none.
class SdmaEngine {
public:
    SdmaEngine(const Config &config, Egress &egress, const TidArray &tids, const Clock &clock,
               Counters &counters) noexcept
        : descriptors_(counters), ahg_(config.ahg), egress_(egress), tids_(tids), clock_(clock),
          counters_(counters) {}

    // Within a host, both sides submit each chunk. One submits it as a spare, which it moves only
    // when idle, so that a busy peer costs nothing and each part of a buffer tends to stay in one
    // core's cache.
    void submit(SdmaRequest &request, bool spare) noexcept;
    static void cancel(SdmaRequest &request) noexcept;

    [[nodiscard]] bool idle() const noexcept { return work_.empty() && spares_.empty(); }
    // Moves one chunk or one burst. False if nothing could move.
    bool step() noexcept;

    Ring<SdmaCompletion, sdma_completions> completions;

private:
    static constexpr size_t most_burst_packets = 48;

    enum class Step : uint8_t { blocked, skipped, moved };

    struct Described {
        SdmaRequest *request;
        uint32_t end; // of the packet, in its chunk
    };

    void drop_taken_spares() noexcept;
    Step attempt(SdmaRequest &request) noexcept;
    Step push(SdmaRequest &request) noexcept;
    Step announce(SdmaRequest &request) noexcept;
    Step pull(SdmaRequest &request) noexcept;
    Step stream(SdmaRequest &request) noexcept;
    size_t describe_burst(SdmaRequest &first, size_t most_bytes) noexcept;
    bool describe(SdmaRequest &request, size_t &count, size_t most) noexcept;
    size_t launch_burst(Channel &channel) noexcept;
    void complete(SdmaRequest &request, SdmaCompletion::Status status) noexcept;

    List<SdmaRequest> work_;
    List<SdmaRequest> spares_;
    DescriptorRing descriptors_;
    bool ahg_;
    Egress &egress_;
    const TidArray &tids_;
    const Clock &clock_;
    Counters &counters_;
    std::array<packet::Header, most_burst_packets> templates_; // what header descriptors point at
    std::array<Described, most_burst_packets> described_;
};

} // namespace softhfi::hfi
