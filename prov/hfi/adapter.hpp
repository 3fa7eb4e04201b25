#pragma once

#include "prov/base/parameters.hpp"
#include "prov/base/waker.hpp"
#include "prov/hfi/fastboxes.hpp"
#include "prov/hfi/sdma.hpp"

namespace softhfi::hfi {

// What an adapter is made from. All that this refers to must outlive the adapter.
struct AdapterSetup {
    Address address;
    const Parameters &parameters;
    const JobKey &key;
    const Clock &clock;
    Waker &waker;
    Counters &counters;
    wire::ShmSetup shm;                     // with no listener, there is no shm wire
    std::unique_ptr<wire::PacketWire> wire; // null: no peers beyond the host
    Config config;
};

// The emulated host fabric interface: one port, with its send side, receive side and SDMA engines.
// Every packet passes through it, whatever the wire.
class Adapter {
public:
    Adapter(AdapterSetup &hardware, Client &client); // takes the wires out of `hardware`
    Adapter(const Adapter &) = delete;
    Adapter &operator=(const Adapter &) = delete;
    ~Adapter();

    [[nodiscard]] Address address() const noexcept { return address_; }
    // A header with the fields that every packet to this peer has.
    [[nodiscard]] packet::Header blank_for(Address peer) const noexcept;

    Fastboxes *fastboxes() noexcept { return fastboxes_ ? &*fastboxes_ : nullptr; }
    wire::PacketWire *wire() noexcept { return wire_.get(); }
    // What carries packets over the fastboxes, if they are to be faulted or captured.
    wire::PacketWire *tapped_wire() noexcept { return tapped_wire_.get(); }
    Egress &egress() noexcept { return egress_; }
    Rsm &rsm() noexcept { return ingress_.rsm; }
    TidArray &tids() noexcept { return ingress_.tids; }

    // PIO of a packet that is all header, on a fastbox that is known to have a credit.
    [[gnu::always_inline]] void send_header(Channel &channel,
                                            const packet::Header &header) noexcept {
        constexpr uint64_t pbc = packet::pbc::of(0);
        if (!may_send(pbc, header, channel.blank)) [[unlikely]] {
            ++counters_.send_errors;
            return;
        }
        channel.pio.put(pbc, header);
        channel.announce(counters_);
        ++counters_.pio_packets;
        ++counters_.pio_blocks;
    }

    // PIO of any packet. False if it must wait for credits. On a packet wire it leaves at the
    // next Egress::launch().
    bool send(Channel &channel, const packet::Header &header, Bytes payload) noexcept;
    [[nodiscard]] size_t max_pio_payload(const Channel &channel) const noexcept {
        return channel.lossless() ? channel.max_payload()
                                  : std::min(channel.max_payload(), egress_.max_pio_payload());
    }

    void submit(SdmaRequest &request, bool spare) noexcept {
        engines_[request.channel->address().port & engine_mask_]->submit(request, spare);
        sdma_busy_ = true;
    }
    [[nodiscard]] bool sdma_busy() const noexcept { return sdma_busy_; }

    // Gives each engine a step, and calls done(completion) for each request that ended.
    bool run_sdma(auto &&done) noexcept {
        bool moved = false;
        sdma_busy_ = false;
        for (const std::unique_ptr<SdmaEngine> &engine : engines_) {
            if (engine->idle())
                continue;
            moved |= engine->step();
            sdma_busy_ |= !engine->idle();
            while (!engine->completions.empty())
                done(engine->completions.pop());
        }
        return moved;
    }

    // The adapter has no timers. This is true while it has work that no event will announce.
    [[nodiscard]] bool has_work() const noexcept {
        return sdma_busy_ || egress_.holding() || (fastboxes_ && fastboxes_->wire().retry_due());
    }
    [[gnu::always_inline]] bool poll_wires() noexcept {
        if (tapped_wire_) [[unlikely]]
            tapped_wire_->receive(ingress_); // lets delayed packets go
        if (!wire_ || !wire_->receive(ingress_))
            return false;
        // A watch slows each datagram, even after it has fired.
        if (std::exchange(wire_watched_, false))
            waker_.forget(wire_->fd());
        return true;
    }
    // Asks the waker for progress when the next datagram comes.
    void watch_wire() noexcept;

private:
    std::unique_ptr<wire::PacketWire> with_faults(std::unique_ptr<wire::PacketWire> wire,
                                                  const FaultRates &rates);

    Counters &counters_;
    bool sdma_busy_ = false;
    bool wire_watched_ = false;
    // A port picks the engine, but must not on a modelled fabric, where a run has to repeat.
    unsigned engine_mask_;
    uint64_t fault_salt_;
    Address address_;
    packet::Header blank_;
    Waker &waker_;
    std::unique_ptr<wire::PacketWire> wire_;
    std::unique_ptr<wire::PacketWire> tapped_wire_;
    Egress egress_;
    Ingress ingress_;
    std::optional<Fastboxes> fastboxes_;
    std::array<std::unique_ptr<SdmaEngine>, sdma_engines> engines_;
};

} // namespace softhfi::hfi
