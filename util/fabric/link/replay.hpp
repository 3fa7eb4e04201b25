#pragma once

#include "util/fabric/link/engine.hpp"
#include "util/fabric/link/slots.hpp"

#include <deque>
#include <optional>

namespace softhfi::fabric {

// Packet Integrity Protection: one end of a link that is modelled bit by bit.
//
//   sender                                   receiver
//   LTP 7    ------------x bad CRC
//   LTP 8    ------------------------------> discarded
//            <------------------------------ null LTP: "retry from 7"
//   null LTP: "7 is next" ----------------->
//   LTP 7, LTP 8 again, then new ones ----->
//
// LTPs carry no numbers and get no acknowledgements: both ends count, and a round trip of silence
// means success. A bad LTP may have been a request, so an end that is discarding forgets nothing.
// Every bad LTP earns a request, and so does every null LTP from an end that is discarding: hence
// the loss of either kind of null LTP is mended too. A needless replay is skipped by its count.
class Replay {
public:
    Replay(Port &port, Engine &engine);

    // The transmitter's schedule, in the order of its slots.
    void lay(Slot slot, Flit flit);
    void lay_head(Slot slot, const PacketRef &packet, Marks marks);
    void lay_body(Slot from, const PacketRef &packet, uint32_t last_flits);
    void cut_body(Slot at);
    void lay_tail(Slot slot, Packet &packet, bool spoiled);
    void send_through(Slot slot);

    [[nodiscard]] bool drained() const noexcept; // the peer has all that was laid
    void draw_next_error() noexcept;
    void reset();

private:
    // The model's record of a packet goes beside the bits of its head.
    struct Record {
        PacketRef packet;
        Ticks waited{};
    };
    struct Run {
        Slot from;
        Slot to;
        Flit flit; // unless it is of body flits
        Record record;
        size_t offset = 0; // of the next body flit in the packet
    };
    struct Transfer {
        Ltp ltp;
        unsigned place_in_frame = 0; // which a real receiver knows from its clock
        std::vector<Record> records;
        Ticks time{}; // when it last left, or on the cable, when it arrives
    };
    struct Assembly {
        PacketRef packet;
        size_t offset;
    };

    void start();
    void tick();
    Transfer seal(int64_t number);
    Transfer null_ltp();
    void launch(Transfer transfer);
    void forget_acknowledged();

    void arrive();
    void receive(const Transfer &transfer);
    void obey(const Ltp &null);
    bool unpack(const Transfer &transfer);
    bool assemble(Flit flit);

    Port &port_;
    Engine &engine_;
    Timer tick_;
    Timer arrival_;

    // Sending. LTPs have a number by their slots, and a sequence that skips the idle ones.
    std::deque<Run> schedule_;
    int64_t boundary_ = 0; // the next tick is at the start of this LTP
    int64_t needed_ = 0;   // those before this one have something to carry
    bool running_ = false;
    std::optional<Transfer> inserted_; // the null or replayed LTP now leaving
    std::deque<Transfer> kept_;
    uint64_t oldest_ = 0; // the sequence of kept_.front()
    uint64_t next_ = 0;   // the sequence to send next
    bool must_ask_ = false;
    bool must_announce_ = false;
    double bits_to_error_ = 0;
    std::deque<Transfer> cable_;
    uint64_t heads_under_way_ = 0; // laid, and not yet unpacked by the peer

    // Receiving.
    uint64_t expected_ = 0;
    uint64_t incoming_ = 0;
    bool discarding_ = false;
    unsigned credit_message_ = 0;
    std::vector<Assembly> assemblies_;
};

} // namespace softhfi::fabric
