// How CXL.cache and CXL.mem messages fill flits.
//
//   slot 0                          slots 1 to 3
//   | credits | 12 B of messages |  | data, or 16 B of messages | ...
//
// A message with data owes four slots, and a fifth if it has byte enables. Owed slots go before any
// more messages, and while four or more are owed a flit is all data, with no header. So four data
// headers share a slot, and a stream of reads fills 16 slots in 17 with data.
#pragma once

#include "prov/base/ring.hpp"
#include "prov/cxl/link/flit.hpp"
#include "prov/cxl/link/outbox.hpp"

#include <span>

namespace softhfi::cxl {

// Sees each message as it enters or leaves the link.
class Observer {
public:
    virtual void observe(Direction direction, Message message) = 0;

protected:
    ~Observer() = default;
};

// Counts of what was sent in one direction.
struct Traffic {
    std::array<std::array<uint64_t, opcode_count>, channel_count> messages{};
    uint64_t flits = 0;
    uint64_t io_flits = 0;
};

// One end of the link layer that CXL.cache and CXL.mem share.
class Packing {
public:
    Packing(Direction sends, uint32_t credits, Outbox &outbox) noexcept;

    [[nodiscard]] bool has_flit() const noexcept {
        return out_.owed != 0 || sendable() != 0 || credits_due_;
    }
    [[nodiscard]] bool drained() const noexcept { return out_.owed == 0 && outbox_.empty(); }

    // Fills flits for as long as it has any, and returns how many.
    size_t pack(std::span<Slots> flits);
    void unpack(std::span<const Slots> flits, Receiver &to);

    Observer *observer = nullptr;
    Traffic sent;
    Traffic received;
    uint64_t credit_stalls = 0;

private:
    // The data that follows the messages of one direction.
    struct Rollover {
        Ring<Message, 8> messages;
        unsigned owed = 0; // slots
        unsigned done = 0; // slots of the first message

        void expect(Message message) noexcept;
        [[nodiscard]] bool line_fits(size_t slot, size_t end) noexcept;
        Message finish_line() noexcept;
    };

    [[nodiscard]] unsigned sendable() const noexcept { return outbox_.ready() & credited_; }
    void note(Traffic &traffic, Direction direction, unsigned channel, Message message) const;

    uint32_t return_credits() noexcept;
    void spend(Channel channel, uint32_t count) noexcept;
    void pack_messages(std::byte *slot, bool header);
    size_t pack_requests(std::byte *slots, size_t room);
    size_t pack_pattern(std::byte *slots, size_t room);
    void pack_slot_of_data(std::byte *slot) noexcept;

    void take_credits(uint32_t header);
    void unpack_messages(const std::byte *slot, bool header, Receiver &to);
    void unpack_slot_of_data(const std::byte *slot, Receiver &to);
    void consumed(Channel channel) noexcept;

    Direction sends_;
    PackedSizes out_sizes_;
    PackedSizes in_sizes_;
    Outbox &outbox_;
    uint32_t credit_limit_;
    std::array<uint32_t, channel_count> credits_{};    // for sending
    std::array<uint32_t, channel_count> unreturned_{}; // the other end's
    unsigned credited_ = (1U << channel_count) - 1;    // a bit for each channel with credit
    bool credits_due_ = false;                         // enough to be worth a flit of their own
    unsigned later_channels_ = 0;                      // those after the one that last packed first
    Rollover out_;
    Rollover in_;
    Line split_line_{}; // being put together from its slots
};

} // namespace softhfi::cxl
