#pragma once

#include "prov/transport/connector.hpp"

namespace softhfi::transport {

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
    Recovery(Environment &environment, hfi::Adapter &adapter, Connector &connector,
             Failures &failures, User &user) noexcept
        : environment_(environment), adapter_(adapter), connector_(connector), failures_(failures),
          user_(user) {}

    [[nodiscard]] bool has_connections() const noexcept { return connections_ > 0; }

    // How many bytes all peers together may have on their way to us.
    [[nodiscard]] static size_t capacity(const Connection &connection) noexcept;
    // How long to wait for a peer before asking whether something was lost.
    [[nodiscard]] static Time timeout(const Connection &connection) noexcept;

    void start(Connection &connection, std::unique_ptr<Reliability> state) noexcept;
    void start_on_fastbox(Connection &connection);
    std::unique_ptr<Reliability> stop(Connection &connection) noexcept;

    // Gives the header its PSN, and sends it. False if the window is shut, or there is no memory
    // for a copy. Otherwise keep() must come next, to make that copy.
    bool send(Connection &connection, Header &header, Bytes payload, bool prompt_ack);
    void keep(Connection &connection, const Header &header, Bytes payload, void *context) noexcept;

    void receive(Connection &connection, unsigned context, const hfi::Packet &packet);
    void on_ack(Connection &connection, const hfi::Packet &packet) noexcept;
    uint64_t send_check(Connection &connection) noexcept; // returns its serial
    void on_error_check(Connection &connection, const Header &header);
    // Tells the peer that its packets have met congestion.
    void return_becn(Connection &connection) noexcept;
    // Returns the packet that this fragment completes, if any.
    std::optional<ReceiveWindow::Kept> reassemble(Connection &connection,
                                                  const hfi::Packet &fragment);
    // Counts a round trip in which no data got through. True if the sender should now narrow() the
    // path.
    bool suspect_path(Connection &connection, LossStreak &streak) noexcept;
    static void narrow(Connection &connection) noexcept;
    void acknowledge_early(Connection &connection) noexcept; // sends the ACK that is owed, if any
    // The same, since a datagram is going that way, unless it can wait and one has just gone.
    void acknowledge_in_passing(Connection &connection) noexcept;

    void run_timers() noexcept {
        if (environment_.now >= next_timer_)
            expire();
    }
    [[nodiscard]] Time next_deadline() const noexcept { return next_timer_; }
    // That may be the time of a timer which has since been stopped or put off. This never is.
    [[nodiscard]] Time next_needed_deadline() noexcept;

private:
    void set_timer(Connection &connection, Time &timer, Time at) noexcept;
    void owe_ack(Connection &connection, Time within) noexcept;
    void send_ack(Connection &connection) noexcept;
    void resend(Connection &connection) noexcept;
    bool transmit(Connection &connection, const Header &header, Bytes payload) noexcept;
    bool send_fragments(Connection &connection, const Header &header, Bytes payload) noexcept;
    void count_sender(Reliability &state) noexcept;
    void expire() noexcept;

    Environment &environment_;
    hfi::Adapter &adapter_;
    Connector &connector_;
    Failures &failures_;
    User &user_;
    size_t connections_ = 0;
    Time next_timer_ = Time::max();
    List<Connection, HasTimer> timed_;
    // Those who sent data in this epoch and in the last.
    uint64_t epoch_ = 0;
    size_t senders_ = 0;
    size_t senders_before_ = 0;
};

} // namespace softhfi::transport
