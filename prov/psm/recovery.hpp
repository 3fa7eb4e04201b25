#pragma once

#include "prov/psm/peer.hpp"

namespace softhfi::psm {

// Exactly-once, ordered delivery over a wire that may lose, repeat and reorder packets.
//
//   sender                               receiver
//   PSN 7, 8, 9, 10, 11   --- 8 lost --> delivers 7, keeps 9 to 11
//                         <------------  ACK: next 8, also have 9 to 11, window
//   PSN 8                 -------------> delivers 8 to 11
//   PSN 12                --- lost --->
//   error check (timeout) ------------->
//                         <------------  ACK: next 12, answers that check
//   PSN 12                ------------->
//
// A repeated packet is dropped and earns an ACK. The receiver shares its wire's capacity among
// those who are sending.
class Recovery {
public:
    explicit Recovery(Engine &engine) noexcept : engine_(engine) {}

    [[nodiscard]] bool has_peers() const noexcept { return peers_ > 0; }
    [[nodiscard]] bool has_timers() const noexcept { return !timed_.empty(); }

    // What a peer may send before it has heard from us, and what all may have granted at once.
    [[nodiscard]] uint32_t first_window(const wire::PacketWire &wire) const noexcept;
    [[nodiscard]] size_t capacity(const Peer &peer) const noexcept;
    // How long to wait for a peer before asking whether something was lost.
    [[nodiscard]] static Time timeout(const Peer &peer) noexcept;

    void start(Peer &peer, std::unique_ptr<Reliability> state) noexcept;
    void start_on_fastbox(Peer &peer);
    void stop(Peer &peer, int error) noexcept;

    // False if the window is shut, or there is no memory for a copy. `request` ends when the packet
    // has been acknowledged.
    bool send(Peer &peer, Header header, Bytes payload, Request *request, Leave leave);
    void receive(Peer &peer, unsigned context, const hfi::Packet &packet);
    void on_ack(Peer &peer, const hfi::Packet &packet) noexcept;
    uint64_t send_check(Peer &peer) noexcept; // returns its serial
    void on_error_check(Peer &peer, const Header &header);
    void on_congestion(Peer &peer) noexcept;
    void on_fragment(Peer &peer, const hfi::Packet &packet);
    // Counts a round trip in which no data got through. True if the sender should now narrow() the
    // path.
    bool suspect_path(Peer &peer, LossStreak &streak) noexcept;
    static void narrow(Peer &peer) noexcept;
    void acknowledge_early(Peer &peer) noexcept; // sends the ACK that is owed, if any
    // The same, since a datagram is going that way, unless it can wait and one has just gone.
    void acknowledge_in_passing(Peer &peer) noexcept;

    void run_timers() noexcept {
        if (now_ >= next_timer_)
            expire();
    }
    [[nodiscard]] Time next_deadline() const noexcept { return next_timer_; }
    Time read_clock() noexcept;
    [[nodiscard]] Time now() const noexcept { return now_; } // as last read
    // Whether a timer will expire before the waker would look of its own accord.
    [[nodiscard]] bool soon_due() const noexcept {
        return next_timer_ - now_ < std::chrono::milliseconds(32);
    }

private:
    void set_timer(Peer &peer, Time &timer, Time at) noexcept;
    void owe_ack(Peer &peer, Time within) noexcept;
    void send_ack(Peer &peer) noexcept;
    void resend(Peer &peer) noexcept;
    bool transmit(Peer &peer, const Header &header, Bytes payload) noexcept;
    bool send_fragments(Peer &peer, const Header &header, Bytes payload) noexcept;
    void count_sender(Reliability &state) noexcept;
    void expire() noexcept;

    Engine &engine_;
    size_t peers_ = 0;
    Time now_{};
    Time next_timer_ = Time::max();
    List<Peer, HasTimer> timed_;
    // Those who sent data in this epoch and in the last.
    uint64_t epoch_ = 0;
    size_t senders_ = 0;
    size_t senders_before_ = 0;
};

} // namespace softhfi::psm
