#pragma once

#include "prov/cxl/link/arbiter.hpp"
#include "prov/cxl/link/io.hpp"
#include "prov/cxl/link/packing.hpp"
#include "prov/cxl/link/retry.hpp"

#include <memory>
#include <optional>

namespace softhfi::cxl {

class IoReceiver {
public:
    virtual void receive(const IoPacket &packet) = 0;

protected:
    ~IoReceiver() = default;
};

// One end of a link: the two link layers, the ARB/MUX, and retry. It never waits, and has no clock.
//
// Nobody can see a CRC on a wire that damages nothing, so the CRC and the replay buffer are in use
// only where errors are injected.
class Link {
public:
    Link(Direction sends, const LinkSettings &settings, Outbox &outbox, FlitRing &out,
         FlitRing &in);

    void send(const IoPacket &packet) { io_.append() = packet; }
    void manage(const Arbiter::Settings &settings) noexcept { management_ = settings; }

    // Each moves at most `budget` flits and returns how many. They throw if the other end is wrong.
    uint32_t transmit(uint32_t budget);
    uint32_t receive(uint32_t budget, Receiver &receiver, IoReceiver &io_receiver);

    [[nodiscard]] bool has_output() const noexcept;
    [[nodiscard]] bool has_room() const noexcept {
        return written_ - out_.read.load(std::memory_order_relaxed) != FlitRing::capacity;
    }
    [[nodiscard]] bool has_input() const noexcept {
        return in_.written.load(std::memory_order_relaxed) != read_;
    }
    [[nodiscard]] bool drained() const noexcept { return packing_.drained() && io_.empty(); }
    [[nodiscard]] bool managing() const noexcept { return management_.has_value(); }

    void observe(Observer *observer) noexcept { packing_.observer = observer; }
    [[nodiscard]] const Packing &packing() const noexcept { return packing_; }
    [[nodiscard]] const Arbiter &arbiter() const noexcept { return arbiter_; }
    [[nodiscard]] uint64_t crc_errors() const noexcept { return retry_ ? retry_->crc_errors : 0; }
    [[nodiscard]] uint64_t replays() const noexcept { return retry_ ? retry_->replays : 0; }

private:
    struct Run {
        Protocol protocol;
        size_t count;
    };

    [[nodiscard]] bool has_new_flit() const noexcept {
        return packing_.has_flit() || !io_.empty() || management_;
    }
    Run make_flits(std::span<Slots> flits);
    void take_flits(Protocol protocol, std::span<const Slots> flits, Receiver &receiver,
                    IoReceiver &io_receiver);

    Packing packing_;
    Fifo<IoPacket> io_;
    Arbiter arbiter_;
    std::optional<Arbiter::Settings> management_;
    std::unique_ptr<Retry> retry_;
    bool pcie_;
    FlitRing &out_;
    FlitRing &in_;
    uint32_t written_ = 0;
    uint32_t write_limit_ = FlitRing::capacity;
    uint32_t read_ = 0;
    uint32_t prefetched_ = 0;
};

} // namespace softhfi::cxl
