#pragma once

#include "prov/base/copy.hpp"
#include "prov/psm/initiator.hpp"
#include "prov/psm/receiver.hpp"
#include "prov/psm/responder.hpp"

namespace softhfi::psm {

struct Tuning {
    transport::Connector::Settings connecting;
    Receiver::Limits limits;
};

// PSM for one address. It joins the parts to a transport, and is what libfabric's objects call.
// No part knows of it, and each calls only parts of the rows below its own:
//
//   Initiator                              one-sided operations that we start
//   Sender, Receiver, Responder            messages; one-sided operations of peers
//   RendezvousSender, RendezvousReceiver   large transfers
//   Matcher, Outbox, Completions, PeerTable
//
// One thread at a time uses it. Nothing moves but in a call, and no call waits for a peer.
class Engine final : transport::User {
public:
    Engine(hfi::AdapterSetup hardware, RequestPool &domain_pool, const MemoryRegions &regions,
           const Tuning &tuning);
    Engine(const Engine &) = delete;
    Engine &operator=(const Engine &) = delete;
    ~Engine(); // drops what is unfinished, without completions

    Peer &peer(Address address); // made if it is new

    // Sends a message of up to tiny_bytes, with up to 32 bits of CQ data, if that takes no more
    // than one store to a fastbox. It is then done, and the caller reports it.
    [[gnu::always_inline]] bool send_express(Peer &peer, const Operation &operation,
                                             const void *data, size_t size) noexcept {
        if (!peer.express || peer.pio.credits() == 0) [[unlikely]]
            return false;
        Header tiny = Sender::envelope(peer, Opcode::tiny, operation);
        tiny.set<field::TinyLength>(size);
        tiny.words[field::tiny_data] = load_small(data, size);
        transport.adapter().send_header(peer, tiny);
        ++peer.send_sequence;
        ++counters.tiny_sent;
        counters.pio_bytes += size;
        return true;
    }

    // Each of these starts an operation, and connects to the peer if need be. They return 0, or a
    // negative errno value if nothing happened. The local and remote lengths must agree.
    int send(Peer &peer, const Operation &operation, const IoList &data);
    int write(Peer &peer, const Operation &operation, const IoList &data, Targets targets);
    int read(Peer &peer, const Operation &operation, const IoList &into, Targets targets);
    int atomic(Peer &peer, const Operation &operation, const AtomicBuffers &buffers,
               Targets targets);
    int note(Peer &peer, const Operation &operation, Bytes text); // for the peer's Observer

    // A receive that names this peer has been posted, so its death must come to our notice.
    void expect(Peer &peer) noexcept;
    void set_observer(Observer *observer) noexcept { responder.observer = observer; }
    // Whether an operation that reports to this sink has started and not ended.
    bool works_for(const Sink *sink) noexcept;

    // Each of these returns whether anything moved.
    [[gnu::always_inline]] bool progress() noexcept {
        const bool moved = poll_fastboxes();
        if (transport.count_poll(moved) || outbox.busy()) [[unlikely]]
            return poll_the_rest() || moved;
        return moved;
    }
    bool full_progress() noexcept; // also looks at sockets
    // Arranges that news wakes the waker: from other hosts, and if `wholly`, from this one.
    void arm_wakeups(bool wholly) noexcept;

    // When progress is next due if no news comes. Time::min() means that there is work now.
    [[nodiscard]] Time next_deadline() noexcept;
    [[nodiscard]] Timers timers() noexcept; // see Transport::timers()
    // Lets the caller stop polling until next_deadline(), or until one of the transport's
    // descriptors is readable, or until `poller` is told that a call has given the engine work.
    // False if it has work already.
    bool rest(transport::Poller &poller) noexcept;

    // Closing: stop_receiving(), and progress until not pinned(); then until drained(), and for
    // longer while it owes(); then take_loss(); then say_farewell(), and progress until parted().
    // The caller bounds each wait.
    void stop_receiving() noexcept;
    void resume_receiving() noexcept; // the close has failed, so report what was cancelled
    [[nodiscard]] bool pinned() const noexcept { return rendezvous_receiver.busy(); }
    [[nodiscard]] bool drained() noexcept { return !outbox.busy() && transport.drained(); }
    [[nodiscard]] bool owes() noexcept; // Sender::owes(), for any peer
    // Gives up the peers that are still owed something. Returns the error of any loss that the
    // application has not been told of, or 0.
    int take_loss() noexcept;
    void say_farewell() noexcept { transport.say_farewell(); }
    [[nodiscard]] bool parted() const noexcept { return transport.parted(); }
    // The same steps for a process that exits without closing. Call it until it returns true.
    bool progress_exit() noexcept;

private:
    [[gnu::always_inline]] bool poll_fastboxes() noexcept;
    bool poll_the_rest() noexcept;
    void poll_while_sending() noexcept;
    int admit(Peer &peer, uint32_t options);
    int start(Peer &peer, const Operation &operation, auto &&step);
    void fail_operations(Peer &peer, const transport::Ending &ending, int error) noexcept;
    void begin_exit() noexcept;
    void on_protocol_packet(Peer &peer, const hfi::Packet &packet);
    void on_notice(Peer &peer, const Header &header);
    void on_active_message(Peer &peer, const hfi::Packet &packet);

    using Connection = transport::Connection;
    Connection &connection(Address address) override { return peer(address); }
    Connection *find_connection(Address address) noexcept override { return peers.find(address); }
    void for_each_connection(const std::function<void(Connection &)> &visit) override {
        peers.for_each(visit);
    }
    void on_open(Connection &connection) noexcept override;
    void on_accepted(Connection &connection) noexcept override;
    void on_end(Connection &connection, const transport::Ending &ending) noexcept override;
    void on_packet(Connection &from, unsigned context, const hfi::Packet &packet) override;
    void on_acknowledged(Connection &connection, void *context) noexcept override;
    void on_sdma(const hfi::SdmaCompletion &completion) noexcept override;
    [[nodiscard]] bool has_output(const Connection &connection) const noexcept override;
    [[nodiscard]] bool depends_on(const Connection &connection) const noexcept override;
    size_t renew_awaits() noexcept override;
    bool admits_callers() noexcept override;

    Phase phase_ = Phase::open;
    bool said_farewell_ = false;
    Time exit_step_began_{};

public:
    Counters &counters;
    RequestPool &pool;
    Waker &waker;
    PeerTable peers;
    Transport transport;
    Outbox outbox{transport};
    Completions completions{pool, phase_};
    RendezvousSender rendezvous_sender{transport, outbox, completions};
    RendezvousReceiver rendezvous_receiver{transport, outbox, completions, phase_};
    Receiver receiver;
    Sender sender{transport, outbox, completions, rendezvous_sender, phase_};
    Responder responder;
    Initiator initiator{transport,         completions,         sender,
                        rendezvous_sender, rendezvous_receiver, phase_};
};

// Most packets are tiny messages that need no more than matching.
inline bool Engine::poll_fastboxes() noexcept {
    return transport.poll_fastboxes([this](Connection &from, unsigned context,
                                           const Header &header) __attribute__((always_inline)) {
        return receiver.receive_expected_tiny(static_cast<Peer &>(from), context, header);
    });
}

} // namespace softhfi::psm
