#pragma once

#include "util/fabric/link/simulator.hpp"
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
// LTPs carry no sequence numbers and get no acknowledgements. Both ends count them, and a round
// trip with no request means success. A bad LTP may itself have been a request, so an end that is
// discarding keeps all that it has sent. It repeats its request after every bad LTP and in every
// null LTP, which recovers from the loss of either kind of null LTP. The receiver recognises a
// needless replay by its count, and skips it.
class Replay {
public:
    Replay(Port &port, Simulator &simulator);

    // The transmitter's schedule, in the order of its slots.
    void schedule_flit(Slot slot, Flit flit);
    void schedule_head(Slot slot, const PacketRef &packet, Marks marks);
    void schedule_body(Slot from, const PacketRef &packet, uint32_t last_flits);
    void cut_body(Slot at);
    void schedule_tail(Slot slot, Packet &packet, bool spoiled);
    void send_through(Slot slot);

    [[nodiscard]] bool drained() const noexcept; // the peer has all that was scheduled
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
    void handle_retry(const Ltp &null);
    bool unpack(const Transfer &transfer);
    bool assemble(Flit flit);

    Port &port_;
    Simulator &simulator_;
    Timer tick_;
    Timer arrival_;

    // The sending side. An LTP's number follows from its slots. Its sequence counts only the LTPs
    // that carry something.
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
    uint64_t heads_under_way_ = 0; // scheduled, and not yet unpacked by the peer

    // The receiving side.
    uint64_t expected_ = 0;
    uint64_t incoming_ = 0;
    bool discarding_ = false;
    unsigned credit_message_ = 0;
    std::vector<Assembly> assemblies_;
};

} // namespace softhfi::fabric
