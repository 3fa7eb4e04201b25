#pragma once

#include "prov/base/copy.hpp"
#include "prov/hfi/adapter.hpp"
#include "prov/psm/connector.hpp"
#include "prov/psm/exporter.hpp"
#include "prov/psm/importer.hpp"
#include "prov/psm/initiator.hpp"
#include "prov/psm/keepalive.hpp"
#include "prov/psm/receiver.hpp"
#include "prov/psm/recovery.hpp"
#include "prov/psm/responder.hpp"
#include "prov/psm/sender.hpp"

namespace softhfi::psm {

struct Tuning {
    uint64_t seed = 0; // of the nonces: secret, except in a simulation
    size_t most_unexpected = size_t{1} << 20;
    size_t most_unexpected_bytes = size_t{64} << 20;
    std::optional<uint32_t> first_psn; // for tests of its wrap
};

// For the layer that makes connected endpoints of peers. Neither may start an operation.
class Observer {
public:
    virtual void on_note(Peer &from, Bytes text) noexcept = 0;
    virtual void on_loss(Peer &peer, int error) noexcept = 0;

protected:
    ~Observer() = default;
};

// Whoever has stopped polling an engine.
class Poller {
public:
    virtual void resume_polling() noexcept = 0;

protected:
    ~Poller() = default;
};

// PSM for one address: its peers, and the parts of the protocol, over one adapter.
//
// One thread at a time uses it. Nothing moves but in a call, and no call waits for a peer.
class Engine final : hfi::Client {
public:
    Engine(hfi::AdapterSetup hardware, Stock &domain_stock, const MemoryRegions &regions,
           const Tuning &settings);
    Engine(const Engine &) = delete;
    Engine &operator=(const Engine &) = delete;
    ~Engine(); // drops what is unfinished, without completions

    Peer &peer(Address address); // made if it is new
    Peer *find(Address address) noexcept;
    void for_each_peer(const std::function<void(Peer &)> &visit);
    // Once there are many, destroys the peers that have no connection and are not `named`. The
    // caller may hold none but those, and the ones that are bound.
    void forget_peers(auto &&named) noexcept {
        if (peers_.size() >= forget_at_) [[unlikely]]
            sweep_peers(named);
    }

    // Sends a message of up to tiny_bytes, with up to 32 bits of CQ data, if that takes no more
    // than one store to a fastbox. It is then done, and the caller reports it.
    [[gnu::always_inline]] bool send_express(Peer &peer, const Operation &operation,
                                             const void *data, size_t size) noexcept {
        if (!peer.express || peer.pio.credits() == 0) [[unlikely]]
            return false;
        Header tiny = Sender::envelope(peer, Opcode::tiny, operation);
        tiny.set<field::TinyLength>(size);
        tiny.words[field::tiny_data] = load_small(data, size);
        adapter.send_header(peer, tiny);
        ++peer.send_sequence;
        ++counters.tiny_sent;
        counters.pio_bytes += size;
        return true;
    }

    // A receive that names this peer has been posted, so its death must come to our notice.
    void expect(Peer &peer) noexcept;

    // Each of these returns whether anything moved.
    [[gnu::always_inline]] bool progress() noexcept {
        const bool moved = poll_fastboxes();
        if (--countdown_ == 0 || has_chores()) [[unlikely]]
            return do_chores() || moved;
        return moved;
    }
    bool full_progress() noexcept; // also looks at sockets
    // Arranges that news wakes the waker: from other hosts, and if `wholly`, from this one.
    void arm_wakeups(bool wholly) noexcept;

    // When progress is next due if no news comes. Time::min() means that there is work now.
    [[nodiscard]] Time next_deadline() noexcept;
    // Lets the caller stop polling until next_deadline(), or until one of descriptors() is
    // readable, or until `poller` is told that a call has given the engine work. False if it has
    // work already.
    bool rest(Poller &poller) noexcept;
    void resume() noexcept {
        if (poller_ != nullptr) [[unlikely]]
            std::exchange(poller_, nullptr)->resume_polling();
    }
    [[nodiscard]] std::array<int, 2> descriptors() noexcept; // negative for a wire that it lacks

    // Closing: stop_receiving(), and progress until not pinned(); then until drained(), and for
    // longer while it owes(); then take_loss(); then say_farewell(), and progress until parted().
    // The caller bounds each wait.
    void stop_receiving() noexcept;
    void resume_receiving() noexcept; // the close has failed, so report what was cancelled
    [[nodiscard]] bool pinned() const noexcept { return importer.busy(); }
    [[nodiscard]] bool drained() noexcept;
    [[nodiscard]] bool owes() noexcept; // Sender::owes(), for any peer
    // Gives up the peers that are still owed something. Returns the error of any loss that the
    // application has not been told of, or 0.
    int take_loss() noexcept;
    void say_farewell() noexcept;
    [[nodiscard]] bool parted() const noexcept { return !connector.busy(); }
    [[nodiscard]] bool closing() const noexcept { return closing_; }
    // The same steps for a process that exits without closing. Call it until it returns true.
    bool progress_exit() noexcept;
    [[nodiscard]] bool exiting() const noexcept { return exiting_; }

    // Whether an operation that reports to this sink has started and not ended.
    bool works_for(const Sink *sink) noexcept;

    [[nodiscard]] bool crowded() noexcept {
        return adapter.fastboxes() != nullptr && adapter.fastboxes()->wire().crowded();
    }

    // The rest is for the parts.

    static Header header(const Peer &peer, Opcode opcode, uint64_t subject = 0,
                         uint64_t argument = 0) noexcept {
        Header result = peer.blank;
        result.set_opcode(opcode);
        result.words[field::subject] = subject;
        result.words[field::argument] = argument;
        return result;
    }

    int connect(Peer &peer) noexcept; // returns 0 or an errno value
    void open(Peer &peer) noexcept;
    // Gives a connection up: now, or once the packet in hand is done with. 0 is an orderly close.
    void lose(Peer &peer, int error, const char *why) noexcept;
    void condemn(Peer &peer, int error, const char *why) noexcept;
    void garbled(hfi::Channel &channel) noexcept override;
    // For a step that cannot be refused or put off, such as keeping a message that has come.
    [[gnu::cold]] void out_of_memory(Peer &peer) noexcept;

    void handle(Peer &peer, unsigned context, const hfi::Packet &packet); // in its turn
    void conclude(Peer &peer, Request &request, int error) noexcept;

    void poll_while_sending() noexcept;
    void sent_to(Peer &peer) noexcept {
        if (!peer.lossless())
            last_sent_ = &peer;
    }
    void launch() noexcept {
        if (adapter.egress().holding())
            launch_held();
    }
    void launch_after_send(Peer &peer) noexcept {
        if (adapter.egress().holding())
            launch_or_hold(peer);
    }

    Counters &counters;
    Stock &stock;
    const Clock &clock;
    Waker &waker;
    const Tuning tuning;
    const Time peer_timeout;
    Observer *observer = nullptr;

private:
    [[nodiscard]] bool has_chores() const noexcept {
        return busy_ || sender.busy() || adapter.sdma_busy() || recovery.has_peers();
    }
    [[gnu::always_inline]] bool poll_fastboxes() noexcept {
        return adapter.fastboxes() != nullptr &&
               adapter.fastboxes()->poll(
                   [this](hfi::Channel &channel, unsigned budget) { drain(channel, budget); });
    }
    void drain(hfi::Channel &channel, unsigned budget) noexcept;
    bool do_chores() noexcept;
    bool poll_wire() noexcept;
    bool sweep_fastboxes(bool thoroughly) noexcept;
    void reap_failed_peers() noexcept;
    void sweep_peers(const std::function<bool(Address)> &named) noexcept;
    void begin_exit() noexcept;
    void explain_refusal(const Peer &peer) noexcept;
    void tear_down(Peer &peer, int error) noexcept;
    void launch_held() noexcept;
    void launch_or_hold(Peer &peer) noexcept;
    void route_protocol_packets();
    void handle_protocol(Peer &peer, const hfi::Packet &packet);
    void handle_notice(Peer &peer, const Header &header);
    void handle_active(Peer &peer, const hfi::Packet &packet);

    hfi::Channel &channel(Address address) override { return peer(address); }
    hfi::Channel *sender_of(Address from, const Header &header) noexcept override;
    void receive(hfi::Channel &from, unsigned context, const hfi::Packet &packet) noexcept override;
    void receive_stray(Address from, const hfi::Packet &packet, bool keyed) noexcept override;
    void link_replaced(hfi::Channel &channel) noexcept override;
    void link_up(hfi::Channel &channel) noexcept override;
    void link_accepted(hfi::Channel &channel) noexcept override {
        static_cast<Peer &>(channel).update_express();
    }
    void link_down(hfi::Channel &channel, int error) noexcept override;
    void unreachable(Address to, Bytes quote) noexcept override {
        connector.on_unreachable(to, quote);
    }
    void gone(Address to) noexcept override { connector.on_gone(to); }
    void wire_failed() noexcept override;

    unsigned countdown_ = 1; // polls until the next sweep
    bool busy_ = false;      // a peer is condemned or being called, or there is only a packet wire
    Poller *poller_ = nullptr; // set while it rests
    bool closing_ = false;
    bool exiting_ = false;
    bool wire_failed_ = false;
    bool skip_wire_ = false;
    unsigned quiet_polls_ = 0; // of the packet wire
    Time next_sweep_{};
    std::unordered_map<Address, Peer, Address::Hash> peers_;
    size_t forget_at_ = 0; // this many peers
    Peer *last_found_ = nullptr;
    Peer *last_sent_ = nullptr; // on a packet wire
    struct {
        const Peer *peer = nullptr;
        unsigned length = 0;
        Time at{};
    } burst_; // the application's latest sends in a row
    List<Peer, Condemned> condemned_;
    List<Request> withdrawn_;      // what failed while closing
    uint64_t errors_reported_ = 0; // operations that failed where the application sees it
    bool refusal_explained_ = false;
    bool said_farewell_ = false;
    Time exit_step_began_{};

public:
    hfi::Adapter adapter;
    Recovery recovery{*this};
    Keepalive keepalive{*this};
    Receiver receiver{*this};
    Sender sender{*this};
    Connector connector;
    Importer importer{*this};
    Exporter exporter{*this};
    Initiator initiator{*this};
    Responder responder;
};

} // namespace softhfi::psm
