#include "prov/hfi/adapter.hpp"

#include "prov/hfi/fastbox_wire.hpp"
#include "prov/wire/faulty_wire.hpp"

namespace softhfi::hfi {
namespace {

using namespace packet;

// No manager hands out LIDs here, so an endpoint's LID is its port.
Header blank_header(const AdapterSetup &hardware) noexcept {
    Header header{};
    header.set<lrh::NextHeader>(lrh::bth_follows);
    header.set<lrh::Slid>(hardware.address.port);
    header.set<bth::PKey>(hardware.config.pkey);
    header.set<bth::Prefix>(bth::kdeth_follows);
    header.set<kdeth::Version>(kdeth::version);
    header.set<kdeth::JKey>(hardware.key.jkey());
    header.set_payload_size(0);
    return header;
}

} // namespace

Adapter::Adapter(AdapterSetup &hardware, Client &client)
    : counters_(hardware.counters),
      engine_mask_(hardware.wire && hardware.wire->has_credits() ? 0 : sdma_engines - 1),
      fault_salt_(hardware.config.fault_salt.value_or(hardware.address.hash())),
      address_(hardware.address), blank_(blank_header(hardware)), waker_(hardware.waker),
      wire_(with_faults(std::move(hardware.wire), hardware.parameters.faults)),
      egress_(std::max(hardware.config.pio_blocks, fewest_pio_blocks), counters_),
      ingress_(blank_, hardware.config, client, egress_, counters_) {
    for (std::unique_ptr<SdmaEngine> &engine : engines_)
        engine = std::make_unique<SdmaEngine>(hardware.config, egress_, ingress_.tids,
                                              hardware.clock, counters_);
    if (!hardware.parameters.capture_directory.empty())
        egress_.capture.emplace(hardware.parameters.capture_directory, address_);
    if (hardware.shm.listener) {
        fastboxes_.emplace(address_, std::move(hardware.shm), hardware.key, hardware.clock, client,
                           ingress_, counters_);
        ingress_.tids.keep_entries_in(fastboxes_->wire().port().tids);
        if (egress_.capture || hardware.parameters.faults.any())
            tapped_wire_ =
                with_faults(std::make_unique<FastboxWire>(
                                [this](Address peer) { return fastboxes_->find(peer); }, counters_),
                            hardware.parameters.faults);
        waker_.watch(fastboxes_->wire().fd());
    }
    watch_wire();
}

Adapter::~Adapter() {
    if (fastboxes_)
        waker_.forget(fastboxes_->wire().fd());
    if (wire_ && wire_->fd() >= 0)
        waker_.forget(wire_->fd());
}

std::unique_ptr<wire::PacketWire> Adapter::with_faults(std::unique_ptr<wire::PacketWire> wire,
                                                       const FaultRates &rates) {
    if (!wire || !rates.any())
        return wire;
    return std::make_unique<wire::FaultyWire>(std::move(wire), rates, fault_salt_, counters_);
}

Header Adapter::blank_for(Address peer) const noexcept {
    Header header = blank_;
    header.set<lrh::Dlid>(peer.port);
    return header;
}

bool Adapter::send(Channel &channel, const Header &header, Bytes payload) noexcept {
    if (!may_send(pbc::of(payload.size()), header, channel.blank)) [[unlikely]] {
        ++counters_.send_errors;
        return true;
    }
    const unsigned blocks = channel.lossless() ? channel.put(header, payload, rhf::eager, counters_)
                                               : egress_.put(channel, header, payload);
    if (blocks == 0) {
        ++counters_.credit_stalls;
        return false;
    }
    ++counters_.pio_packets;
    counters_.pio_blocks += blocks;
    return true;
}

void Adapter::watch_wire() noexcept {
    if (!wire_ || wire_->fd() < 0 || std::exchange(wire_watched_, true))
        return;
    if (!wire_->arm())
        waker_.wake_soon();
    waker_.watch_once(wire_->fd());
}

} // namespace softhfi::hfi
