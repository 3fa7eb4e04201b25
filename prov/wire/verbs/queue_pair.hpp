#pragma once

#include "prov/base/counters.hpp"
#include "prov/base/mapping.hpp"
#include "prov/wire/verbs/port.hpp"

#include <array>

namespace softhfi::wire {

// An unreliable-datagram queue pair, with a registered pool of buffers for each direction.
//
// Send buffers form a ring. Only every so many sends ask for a completion, which frees all the
// buffers before it. That interval is shorter than the ring, so unsignalled sends cannot fill it.
class QueuePair {
public:
    struct Destination {
        ibv_ah *handle;
        uint32_t number;
    };
    struct Arrival {
        Bytes bytes;
        uint32_t immediate;
    };

    QueuePair(const RdmaDevice &device, Counters &counters);

    // It lasts as long as the queue pair, since a posted send may still use it.
    ibv_ah *new_handle(ibv_ah_attr attributes);
    [[nodiscard]] uint32_t number() const noexcept { return pair_->qp_num; }
    [[nodiscard]] size_t receive_bytes() const noexcept { return size_t{receive_slots_} * mtu_; }
    // Once this holds, all that is sent is lost.
    [[nodiscard]] const char *failure() const noexcept { return failure_; }

    // Where to write the next datagram, or null if the device still has all the buffers.
    std::byte *next_buffer() noexcept;
    void stage(Destination to, size_t size, uint32_t immediate) noexcept;
    void post() noexcept; // all that has been staged, in one call

    // The arrivals are valid until the next call, and the buffers go back to the device then.
    std::span<const Arrival> poll() noexcept;

    // The first becomes readable as arm() says, and the second when the device has trouble.
    [[nodiscard]] std::array<int, 2> fds() const noexcept {
        return {channel_->fd, domain_->context->async_fd};
    }
    // Asks for an event at the next arrival. False if poll() has some already.
    bool arm() noexcept;
    void take_events() noexcept; // of both

private:
    static constexpr unsigned batch = 32;
    static constexpr unsigned send_slots = 128;
    static constexpr unsigned signal_interval = send_slots / 4;

    void create_pair();
    void make_ready(uint8_t port);
    [[nodiscard]] std::byte *receive_buffer(uint64_t slot) const noexcept;
    void post_receives() noexcept;
    void fetch() noexcept;
    void reap_sends() noexcept;

    Counters &counters_;
    uint32_t mtu_;
    uint32_t receive_slots_;
    uint32_t most_inline_ = 0;
    const char *failure_ = nullptr;

    Mapping buffers_; // the send ring, then the receive pool
    Owned<ibv_pd> domain_;
    Owned<ibv_mr> mr_;
    Owned<ibv_comp_channel> channel_;
    Owned<ibv_cq> sent_;
    Owned<ibv_cq> received_;
    std::vector<Owned<ibv_ah>> handles_;
    Owned<ibv_qp> pair_;

    uint64_t sends_ = 0; // staged or posted
    uint64_t sends_done_ = 0;
    unsigned staged_ = 0;
    std::array<ibv_send_wr, batch> requests_{};
    std::array<ibv_sge, batch> pieces_{};

    std::vector<uint64_t> spent_; // receive slots that the device does not have
    size_t fetched_ = 0;          // arrivals that poll() has not yet returned
    std::array<Arrival, batch> arrivals_{};
};

} // namespace softhfi::wire
