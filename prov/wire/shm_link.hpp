#pragma once

#include "prov/base/mapping.hpp"
#include "prov/wire/fastbox.hpp"
#include "prov/wire/hello.hpp"

namespace softhfi::wire {

// A connection to one endpoint on this host: lossless, ordered, and with direct placement where
// the kernel allows. We may write before the peer has answered, and what we wrote outlives us.
class ShmLink {
public:
    [[nodiscard]] Address address() const noexcept { return address_; }
    [[nodiscard]] unsigned bell() const noexcept { return bell_; } // the peer's, on our port
    [[nodiscard]] Fastbox &outgoing() const noexcept { return *outgoing_; }

    // These are there once the peer's Hello has come.
    [[nodiscard]] bool greeted() const noexcept { return incoming_ != nullptr; }
    [[nodiscard]] Fastbox &incoming() const noexcept { return *incoming_; }
    [[nodiscard]] const Port &port() const noexcept { return *port_; }
    CrossMemory &memory() noexcept { return memory_; }

    // True if the peer has marked its fastbox as ended, which may happen before its socket closes.
    [[nodiscard]] bool has_closed() const noexcept {
        return incoming_->close_state.load() != CloseState::none;
    }

    // True once the peer can no longer write to a chunk of ours or read one of our eager buffers.
    [[nodiscard]] bool released() const noexcept { return released_; }

    // Tells the peer to look at our fastbox. True if that meant waking it.
    bool ring() noexcept {
        if (port_ == nullptr)
            return false;
        // Release pairs with Fastboxes::answer_doorbells().
        port_->bells[their_bell_].store(1, std::memory_order_release);
        port_->rung.store(1, std::memory_order_release);
        return wake();
    }

    // Wakes the peer, if it sleeps, to see what we have just written.
    bool wake() noexcept {
        if (port_->may_sleep.load(std::memory_order_relaxed) == 0) [[likely]]
            return false;
        // This pairs with the store in ShmWire::prepare_to_sleep(): one of us sees the other.
        if (port_->asleep.exchange(0) == 0)
            return false;
        send_signal(socket_, Signal::wake);
        return true;
    }

private:
    friend class ShmWire;

    Port *port_ = nullptr;
    Fastbox *outgoing_ = nullptr;
    Fastbox *incoming_ = nullptr;
    unsigned their_bell_ = 0;
    unsigned bell_ = 0;
    Address address_;
    bool hello_sent_ = false; // our Hello is on its way
    bool ended_ = false;
    bool released_ = false;
    CrossMemory memory_;

    pid_t pid_ = 0;
    uint64_t process_ = 0;
    uint64_t token_ = 0;
    uint64_t their_token_ = 0;
    CpuSet cpus_;
    Descriptor socket_;         // empty while the peer's listener is too busy
    Descriptor pidfd_;          // empty if the peer is in another PID namespace
    Descriptor fastbox_memory_; // held until both have said Hello
    Mapping outgoing_pages_;
    Mapping incoming_pages_;
    Mapping port_pages_;
};

} // namespace softhfi::wire
