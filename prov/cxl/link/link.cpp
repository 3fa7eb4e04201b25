#include "prov/cxl/link/link.hpp"

#include "prov/base/error.hpp"

#include <bit>

namespace softhfi::cxl {

namespace {

constexpr uint32_t longest_run = 12; // of flits unpacked between prefetches

// Passes on what DMA needs, and nothing by which a PCIe device could come to hold a line.
class DmaFilter final : public Receiver {
public:
    explicit DmaFilter(Receiver &next) noexcept : next_(next) {}
    virtual ~DmaFilter() = default;

    void receive(Message message) override {
        const auto request = message.opcode<Request>();
        if (message.channel() == Channel::request && request != Request::rd_curr &&
            request != Request::wr_inv)
            protocol_error("it made a coherent request on a port that is set to PCIe");
        next_.receive(message);
    }
    void receive(Message message, Data data) override { next_.receive(message, data); }

private:
    Receiver &next_;
};

} // namespace

void LinkSettings::validate() const {
    if (!std::has_single_bit(lanes) || lanes > 16)
        throw Error(EINVAL, "a link has 1, 2, 4, 8 or 16 lanes");
    if (rate_gts != 8 && rate_gts != 16 && rate_gts != 32)
        throw Error(EINVAL, "a link's rate is 8, 16 or 32 GT/s");
    if (credits < 1 || credits > max_credits)
        throw Error(EINVAL, "a channel has 1 to 1024 credits");
    const bool sound_rate = error_rate >= 0 && error_rate <= max_error_rate; // so not NaN
    if (!sound_rate)
        throw Error(EINVAL, "a link's error rate is from 0 to 0.25");
    if (requests < 1 || requests > max_requests)
        throw Error(EINVAL, "a device has 1 to 1024 requests in flight");
    const auto check = [](const char *name, double ns, double most_ns) {
        const bool sound = ns >= 0 && ns <= most_ns;
        if (!sound)
            throw Error(EINVAL, std::string("a link's ") + name + " is from 0 to " +
                                    std::to_string(static_cast<unsigned>(most_ns)));
    };
    check("port_ns", latencies.port_ns, Latencies::max_port_ns);
    check("wire_ns", latencies.wire_ns, Latencies::max_wire_ns);
    check("memory_ns", latencies.memory_ns, Latencies::max_memory_ns);
    check("dma_ns", latencies.dma_ns, Latencies::max_dma_ns);
    check("descriptor_ns", latencies.descriptor_ns, Latencies::max_dma_ns);
}

Link::Link(Direction sends, const LinkSettings &settings, Outbox &outbox, FlitRing &out,
           FlitRing &in)
    : packing_(sends, settings.credits, outbox), pcie_(settings.pcie != 0), out_(out), in_(in) {
    if (settings.error_rate > 0)
        retry_ = std::make_unique<Retry>(settings.error_rate,
                                         2 * settings.seed + static_cast<uint64_t>(sends));
}

bool Link::has_output() const noexcept {
    return retry_ ? retry_->has_flit() || (retry_->has_room() && has_new_flit()) : has_new_flit();
}

// Fills some of the flits, at least one, all of one protocol.
Link::Run Link::make_flits(std::span<Slots> flits) {
    if (management_) [[unlikely]] {
        flits[0] = {};
        std::memcpy(flits[0].bytes.data(), &*management_, sizeof *management_);
        arbiter_.apply(*management_);
        management_.reset();
        return {Protocol::management, 1};
    }
    const bool packed = packing_.has_flit();
    const Layer layer = arbiter_.grant(!io_.empty() || (pcie_ && packed), !pcie_ && packed);
    if (layer == Layer::io && !io_.empty()) {
        flits[0].bytes = std::bit_cast<decltype(Slots::bytes)>(io_.pop());
        ++packing_.sent.io_flits;
        return {Protocol::io, 1};
    }
    // With nobody else waiting, there is no need to ask the arbiter for each.
    const size_t count = packing_.pack(io_.empty() ? flits : flits.first(1));
    packing_.sent.io_flits += pcie_ ? count : 0;
    return {pcie_ ? Protocol::dma : Protocol::cachemem, count};
}

uint32_t Link::transmit(uint32_t budget) {
    const uint32_t first = written_;
    while (written_ - first < budget && has_output()) {
        if (written_ == write_limit_) {
            // Acquire pairs with receive(): its reads end before we reuse their places.
            write_limit_ = out_.read.load(std::memory_order_acquire) + FlitRing::capacity;
            if (written_ == write_limit_)
                break;
        }
        const uint32_t at = written_ % FlitRing::capacity;
        if (!retry_) [[likely]] {
            const uint32_t room = std::min(
                {budget - (written_ - first), write_limit_ - written_, FlitRing::capacity - at});
            const Run run = make_flits({&out_.slots[at], room});
            std::fill_n(&out_.trailers[at], run.count, Trailer{0, run.protocol});
            written_ += run.count;
            continue;
        }
        if (!retry_->has_flit()) {
            Flit &fresh = retry_->append();
            fresh.trailer.protocol = make_flits({&fresh.slots, 1}).protocol;
        }
        const Flit flit = retry_->emit();
        out_.slots[at] = flit.slots;
        out_.trailers[at] = flit.trailer;
        ++written_;
    }
    // Release pairs with receive(). If we die before this, the flits were never sent.
    if (written_ != first)
        out_.written.store(written_, std::memory_order_release);
    packing_.sent.flits += written_ - first;
    return written_ - first;
}

// Only those of CXL.cache, CXL.mem and DMA come more than one at a time.
void Link::take_flits(Protocol protocol, std::span<const Slots> flits, Receiver &receiver,
                      IoReceiver &io_receiver) {
    if (protocol == Protocol::cachemem && !pcie_) [[likely]] {
        arbiter_.wake(Layer::cachemem);
        packing_.unpack(flits, receiver);
    } else if (protocol == Protocol::dma && pcie_) {
        arbiter_.wake(Layer::io);
        packing_.received.io_flits += flits.size();
        DmaFilter filter(receiver);
        packing_.unpack(flits, filter);
    } else if (protocol == Protocol::io) {
        arbiter_.wake(Layer::io);
        ++packing_.received.io_flits;
        io_receiver.receive(std::bit_cast<IoPacket>(flits[0].bytes));
    } else if (protocol == Protocol::management) {
        Arbiter::Settings settings;
        std::memcpy(static_cast<void *>(&settings), flits[0].bytes.data(), sizeof settings);
        arbiter_.apply(settings);
    } else {
        protocol_error("a flit is of no protocol that this link carries");
    }
}

uint32_t Link::receive(uint32_t budget, Receiver &receiver, IoReceiver &io_receiver) {
    // Acquire pairs with transmit(): whoever sees the count sees the flits.
    const uint32_t waiting = in_.written.load(std::memory_order_acquire) - read_;
    if (waiting == 0)
        return 0;
    if (waiting > FlitRing::capacity)
        protocol_error("it sent more flits than the wire holds");
    const uint32_t arrived = read_ + waiting;
    const uint32_t count = std::min(waiting, budget);
    for (const uint32_t end = read_ + count; read_ != end;) {
        const uint32_t at = read_ % FlitRing::capacity;
        // Each flit comes from the other processor's cache, so it is asked for well ahead.
        for (; prefetched_ != arrived && prefetched_ - read_ < 4 * longest_run; ++prefetched_)
            __builtin_prefetch(&in_.slots[prefetched_ % FlitRing::capacity]);
        uint32_t run = 1;
        if (!retry_) [[likely]] {
            const Protocol protocol = in_.trailers[at].protocol;
            const uint32_t most =
                protocol == Protocol::cachemem || protocol == Protocol::dma
                    ? std::min({end - read_, FlitRing::capacity - at, longest_run})
                    : 1;
            while (run < most && in_.trailers[at + run].protocol == protocol)
                ++run;
            take_flits(protocol, {&in_.slots[at], run}, receiver, io_receiver);
        } else if (const Flit flit{in_.slots[at], in_.trailers[at]}; retry_->accept(flit)) {
            take_flits(flit.trailer.protocol, {&flit.slots, 1}, receiver, io_receiver);
        }
        read_ += run;
    }
    in_.read.store(read_, std::memory_order_release);
    packing_.received.flits += count;
    return count;
}

} // namespace softhfi::cxl
