#pragma once

#include "util/fabric/link/counters.hpp"
#include "util/fabric/link/transmitter.hpp"

namespace softhfi::fabric {

// Management packets pass from init on. Data is accepted when armed, and sent when active.
enum class PortState : uint8_t { down, init, armed, active };

class Replay;

// The switch or adapter that a port belongs to.
class PortOwner {
public:
    virtual void receive(BufferedPacket &buffered) = 0;
    virtual void link_changed() = 0;
    virtual void prefetch(const BufferedPacket & /*buffered*/, unsigned /*depth*/) const noexcept {}

protected:
    ~PortOwner() = default;
};

// One end of a link: its state, its receive buffer and its transmitter.
class alignas(64) Port {
public:
    Port(Simulator &simulator, PortOwner &owner, uint8_t number, bool of_switch);
    Port(const Port &) = delete;
    Port &operator=(const Port &) = delete;
    ~Port();

    [[nodiscard]] uint8_t number() const noexcept { return number_; }
    [[nodiscard]] PortOwner &owner() const noexcept { return owner_; }
    [[nodiscard]] Port *peer() const noexcept { return peer_; }
    [[nodiscard]] PortState state() const noexcept { return state_; }
    [[nodiscard]] unsigned lanes() const noexcept { return lanes_; }
    [[nodiscard]] double bit_error_rate() const noexcept { return bit_error_rate_; }
    [[nodiscard]] bool noisy() const noexcept { return noisy_; }

    // These act on the whole link, from either end. It is up while it has a lane, its cable is
    // whole and both ends have power.
    void connect(Port &peer, unsigned lanes);
    void set_lanes(unsigned lanes);
    void set_cut(bool cut);
    void set_bit_error_rate(double rate);
    void bounce(); // after an error that replay cannot mend

    void set_powered(bool powered);
    void advance(PortState state) noexcept;

    // The peer calls these with what it sends, and the time at which that arrives. A second head
    // before a tail is a packet that preempts the first.
    void receive_head(Ticks at, const PacketRef &packet, Marks marks);
    void receive_tail(Ticks at, bool spoiled);
    void receive_credits(Ticks at, Flit credits);
    void free_buffer(const BufferedPacket &buffered);
    // A packet that a switch drops keeps its space until its tail arrives. Returns false if the
    // tail has arrived already.
    bool await_tail(BufferedPacket &buffered);

    // Every packet touches the first members of a port and of its transmitter.
    static constexpr size_t busy_lines = 6;
    void prefetch(uint8_t vl) const noexcept {
        prefetch_lines(this, 2);
        prefetch_lines(&transmitter, busy_lines);
        transmitter.prefetch_queue(vl);
    }
    [[nodiscard]] const BufferedPacket *unfinished() const noexcept { return unfinished_[0]; }

    Replay &replay() noexcept { return *replay_; } // exists once the link has been noisy

private:
    void update_link();
    void train();
    void go_down();
    void lose_if_on_cable(BufferedPacket &buffered);
    void hand_over(BufferedPacket &buffered, Ticks at);
    [[nodiscard]] Ticks tail_latency() const noexcept;

    Simulator &simulator_;
    PortOwner &owner_;
    Port *peer_ = nullptr;
    std::array<BufferedPacket *, 2> unfinished_{};
    EventOrder order_;
    uint32_t occupied_ = 0; // credits
    uint32_t epoch_ = 0;    // how often the link has gone down
    uint8_t unfinished_count_ = 0;
    uint8_t number_;
    uint8_t lanes_ = 0;
    PortState state_ = PortState::down;
    bool of_switch_;
    bool noisy_ = false;
    bool cut_ = false;
    bool powered_ = true;

public:
    PortCounters counters;
    alignas(64) Transmitter transmitter;

private:
    double bit_error_rate_ = 0;
    std::unique_ptr<Replay> replay_;
};

} // namespace softhfi::fabric
