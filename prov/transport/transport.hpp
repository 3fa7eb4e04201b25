#pragma once

#include "prov/transport/batcher.hpp"
#include "prov/transport/keepalive.hpp"
#include "prov/transport/local_streak.hpp"

namespace softhfi::transport {

// When a packet for a packet wire leaves: at the next launch, or now unless it is part of a burst.
enum class Leave : uint8_t { later, now };

// Connections to other endpoints, over one adapter. Within a host they are fastboxes, which lose
// nothing. Elsewhere these parts make them of datagrams, and each calls only those below it:
//
//   Batcher, Keepalive   when packets leave; whether peers still live
//   Recovery             PSNs, ACKs and the congestion window
//   Connector            greetings and farewells
//
// One thread at a time uses it. Nothing moves but in a call, and no call waits for a peer.
class Transport final : hfi::Client, Connector::Owner {
public:
    // This takes the wires out of `hardware`.
    Transport(hfi::AdapterSetup &hardware, const Connector::Settings &settings, User &user);
    Transport(const Transport &) = delete;
    Transport &operator=(const Transport &) = delete;
    ~Transport() = default; // abandon() must have ended each connection

    hfi::Adapter &adapter() noexcept { return adapter_; }
    [[nodiscard]] Counters &counters() const noexcept { return environment_.counters; }
    [[nodiscard]] const Clock &clock() const noexcept { return environment_.clock; }
    [[nodiscard]] Time peer_timeout() const noexcept { return environment_.peer_timeout; }
    // True if more processes than CPUs share the CPUs that we run on.
    [[nodiscard]] bool crowded() noexcept {
        return adapter_.fastboxes() != nullptr && adapter_.fastboxes()->wire().crowded();
    }
    // True if a local connection to our address that was opened then was to an earlier endpoint.
    [[nodiscard]] bool predates_us(Time opened_at) noexcept {
        return opened_at < adapter_.fastboxes()->wire().listening_since();
    }
    // True once nothing can arrive any more, from anybody.
    [[nodiscard]] bool cut_off() noexcept {
        return wire_failed_ && adapter_.fastboxes() == nullptr;
    }

    // Opening and ending connections. `reason` completes a sentence about the peer.

    int connect(Connection &connection) noexcept; // returns 0 or an errno value
    // The user waits for something from this live peer, so its death must come to our notice.
    void await(Connection &connection) noexcept {
        connection.awaited = true;
        if (connection.lossy())
            keepalive_.watch(connection);
    }
    // Ends a connection now. Do not call this while handling a packet.
    void end(Connection &connection, int error, const char *reason) noexcept override;
    // Ends it once the packet in hand is done with.
    void fail(Connection &connection, int error, const char *reason) noexcept {
        failures_.add(connection, error, reason);
    }
    void garbled(hfi::Channel &channel) noexcept override;
    // For a step that cannot be refused or put off, such as keeping a message that has come.
    [[gnu::cold]] void out_of_memory(Connection &connection) noexcept;

    // Sending, on a connection that is live.

    // False if there is no room for it now. A lossless connection ignores `context`, and any other
    // passes it to User::on_acknowledged() unless it is null.
    bool send(Connection &connection, const Header &header, Bytes payload, void *context = nullptr,
              Leave leave = Leave::later) {
        return connection.lossless() ? adapter_.send(connection, header, payload)
                                     : send_sequenced(connection, header, payload, context, leave);
    }
    [[nodiscard]] size_t max_payload(const Connection &connection) const noexcept {
        return adapter_.max_pio_payload(connection);
    }
    Batcher &batcher() noexcept { return batcher_; }

    // Expected packets, on a connection that is lossy(). The user asks again for the lost ones.

    // How many bytes of them all peers may be granted at once.
    [[nodiscard]] static size_t capacity(const Connection &connection) noexcept {
        return Recovery::capacity(connection);
    }
    // How long to wait for the peer before asking whether something was lost.
    [[nodiscard]] static Time timeout(const Connection &connection) noexcept {
        return Recovery::timeout(connection);
    }
    // Says what came of some chunks. True if the peer should now be asked to narrow() its path.
    enum class Arrived : uint8_t { all, some, none };
    bool report_chunks(Connection &connection, Arrived arrived) noexcept;
    static void narrow(Connection &connection) noexcept { Recovery::narrow(connection); }

    // Polling. Each of these returns whether anything moved.

    // Reads the header queues that are known to be active. It offers each plain packet to
    // express(connection, context, header) first, which returns false to have it delivered.
    [[gnu::always_inline]] bool poll_fastboxes(auto express) noexcept {
        return adapter_.fastboxes() != nullptr &&
               adapter_.fastboxes()->poll([&](hfi::Channel &channel, unsigned budget) {
                   drain(channel, budget, express);
               });
    }
    // Counts a call of poll_fastboxes(), given its result. True if poll_wire() and then
    // finish_poll() are due too.
    [[gnu::always_inline]] bool count_poll(bool moved) noexcept {
        return --countdown_ == 0 || (has_work() && !may_skip_wire(moved));
    }
    [[nodiscard]] bool has_work() const noexcept { return polls_wire() || adapter_.sdma_busy(); }
    // While this is false, only poll_sockets() looks at the packet wire.
    [[nodiscard]] bool polls_wire() const noexcept {
        return environment_.busy || recovery_.has_connections();
    }
    // It is inline since each return that follows a system call is mispredicted.
    [[gnu::always_inline]] bool poll_wire() noexcept {
        bool moved = countdown_ == 0 && sweep_fastboxes(false);
        if (recovery_.has_connections() || connector_.busy() || adapter_.fastboxes() == nullptr) {
            batcher_.launch();
            moved |= poll_datagrams();
        }
        return moved;
    }
    // Runs the timers and the SDMA engines, launches what waits, and closes what has failed.
    bool finish_poll() noexcept;
    bool poll_sockets() noexcept; // all of them, which takes system calls
    [[nodiscard]] Time now() const noexcept { return environment_.now; } // as of the last poll

    // Not polling.

    // When a poll is next due if no news comes. Time::min() means that there is work now.
    [[nodiscard]] Time next_deadline() noexcept;
    // The same for a wire with credits, which takes all that it is given.
    [[nodiscard]] Timers timers() noexcept;
    // True if a timer will expire before the waker would look of its own accord.
    [[nodiscard]] bool soon_due() noexcept;
    // Arranges that news from other hosts wakes the waker.
    void watch_wire() noexcept { adapter_.watch_wire(); }
    // The same for news from this host. False if some has come already.
    bool watch_fastboxes() noexcept {
        return adapter_.fastboxes() == nullptr || adapter_.fastboxes()->prepare_to_sleep();
    }
    [[nodiscard]] std::array<int, 2> descriptors() noexcept; // negative for a wire that it lacks
    // Has the next resume() tell `poller`.
    void rest(Poller &poller) noexcept { environment_.poller = &poller; }
    void resume() noexcept { environment_.resume(); }

    // Closing.

    // True if all that was sent has been acknowledged, or lies where its peer will find it.
    [[nodiscard]] bool drained() noexcept;
    // Tells the peers on this host to copy no more from our memory.
    void announce_exit() noexcept;
    // Tells the peers on other hosts that we are going. Poll until parted().
    void say_farewell() noexcept;
    [[nodiscard]] bool parted() const noexcept { return !connector_.busy(); }
    // Closes a connection in good order, without a word to the user.
    Ending abandon(Connection &connection) noexcept;

private:
    template <class Express>
    [[gnu::noinline]] void drain(hfi::Channel &channel, unsigned budget, Express express) noexcept {
        struct {
            Transport &transport;
            Express express;

            [[gnu::always_inline]] void receive(hfi::Channel &from, unsigned context,
                                                const hfi::Packet &packet) const noexcept {
                if (!packet.header.same<packet::bth::Fecn, field::Sequenced>({}) ||
                    !express(static_cast<Connection &>(from), context, packet.header))
                    transport.receive(from, context, packet);
            }
        } client{*this, express};
        adapter_.fastboxes()->drain(channel, budget, client);
    }

    bool send_sequenced(Connection &connection, Header header, Bytes payload, void *context,
                        Leave leave);
    void receive_sequenced(Connection &from, unsigned context, const hfi::Packet &packet);
    void receive_unsequenced(Connection &from, unsigned context, const hfi::Packet &packet);
    void on_ack(Connection &from, const hfi::Packet &packet) noexcept;
    void route_protocol_packets();
    bool may_skip_wire(bool moved) noexcept {
        return !environment_.busy && !adapter_.sdma_busy() && !adapter_.egress().holding() &&
               local_streak_.spares_wire(moved, clock());
    }
    [[gnu::always_inline]] bool poll_datagrams() noexcept {
        // Between bursts of data, the system call is made only in every so many polls.
        constexpr unsigned streaming_poll_interval = 4;
        if (++quiet_polls_ % streaming_poll_interval != 0 && adapter_.sdma_busy())
            return false;
        // A caller that has just been given a lone datagram's news asks once more before it acts.
        if (std::exchange(skip_wire_, false))
            return false;
        environment_.read_clock();
        if (!adapter_.poll_wires())
            return false;
        skip_wire_ = std::exchange(quiet_polls_, 0) > 1;
        local_streak_.end();
        return true;
    }
    bool sweep_fastboxes(bool thoroughly) noexcept;
    int connect_locally(Connection &connection);
    void open(Connection &connection) noexcept;
    void explain_refusal(const Connection &connection) noexcept;
    std::unique_ptr<Reliability> reset(Connection &connection) noexcept;

    void established(Connection &connection, std::unique_ptr<Reliability> state) noexcept override;
    hfi::Channel &channel(Address address) override { return user_.connection(address); }
    hfi::Channel *sender_of(Address from, const Header &header) noexcept override;
    void receive(hfi::Channel &from, unsigned context, const hfi::Packet &packet) noexcept override;
    void receive_stray(Address from, const hfi::Packet &packet, bool keyed) noexcept override;
    void link_replaced(hfi::Channel &channel) noexcept override;
    void link_up(hfi::Channel &channel) noexcept override;
    void link_accepted(hfi::Channel &channel) noexcept override;
    void link_down(hfi::Channel &channel, int error) noexcept override;
    void unreachable(Address to, Bytes quote) noexcept override;
    void gone(Address to) noexcept override { connector_.on_gone(to); }
    void wire_failed() noexcept override;

    unsigned countdown_ = 1; // polls until the next sweep
    Environment environment_;
    User &user_;
    bool wire_failed_ = false;
    bool refusal_explained_ = false;
    bool skip_wire_ = false;
    unsigned quiet_polls_ = 0; // of the packet wire
    LocalStreak local_streak_;
    Time next_sweep_{};
    hfi::Adapter adapter_;
    Failures failures_{environment_};
    Connector connector_;
    Recovery recovery_{environment_, adapter_, connector_, failures_, user_};
    Keepalive keepalive_{environment_, recovery_, failures_, user_};
    Batcher batcher_{environment_, adapter_.egress(), recovery_};
};

} // namespace softhfi::transport
