// A link between two processes: its shared memory, its handshake, and how each end wakes the other.
//
//   host                                          device
//   Handshake, link memory, its eventfd ------>
//                                         <----   its version, its eventfd, a lifeline socket
//
// Nothing is ever written to the lifeline. Each end learns from its closing that the other has
// gone, however many copies of the first socket the user's processes still hold.
#pragma once

#include "prov/base/mapping.hpp"
#include "prov/cxl/link/breakdown.hpp"
#include "prov/cxl/link/link.hpp"
#include "prov/cxl/link/unwritten_lines.hpp"

#include <utility>
#include <vector>

namespace softhfi::cxl {

struct Handshake {
    static constexpr uint64_t current_version = 0x0003'4C58'4349'4648; // "HFICXL", 3

    uint64_t version = current_version;
    uint64_t region_bytes = 0;
    uint64_t job_queue = 0; // its offset
    LinkSettings link;
};

// How a program that the host starts finds its port.
constexpr const char *device_fd_variable = "SOFTHFI_DEVICE_FD";
constexpr int inherited_device_fd = 3;

std::pair<Descriptor, Descriptor> socket_pair();
void send_with_descriptors(int socket, Bytes bytes, std::array<int, 2> descriptors);
// Throws ENOTCONN if the other end has closed, and EPROTO unless all of `bytes` and both arrive.
std::array<Descriptor, 2> receive_with_descriptors(int socket, MutableBytes bytes);
void signal_wake_fd(int wake_fd) noexcept;

// What a device counts. It leaves them beside the link, so that the host has them after its death.
enum class DeviceCounter : uint8_t {
    hits,
    misses,
    evictions,
    crc_errors,
    replays,
    credit_stalls,
    count
};

// The start of a link's shared memory. The bitmap of UnwrittenLines follows it.
struct LinkMemory {
    enum WakeRequest : uint32_t { awake, wants_flits, wants_room };
    struct End {
        alignas(128) std::atomic<uint32_t> wake_request; // the other end resets it as it signals
        alignas(128) std::atomic<int32_t> cpu;           // where this end last polled
    };

    // Modelled time, which only the device writes.
    struct Times {
        SharedBreakdown port; // when its last signal reaches the host
        std::array<SharedBreakdown, JobRecord::queue_depth> jobs;
    };

    std::array<End, 2> ends; // by the direction that they send
    alignas(128) std::array<std::atomic<uint64_t>,
                            static_cast<size_t>(DeviceCounter::count)> device_counters;
    alignas(128) Times times;
    alignas(128) SnoopNotes snoop_notes;
    std::array<FlitRing, 2> rings;
};

class Connection {
public:
    static size_t memory_bytes(const Handshake &handshake) noexcept;

    Connection(Direction sends, const Handshake &handshake, Outbox &outbox,
               const Descriptor &memory);

    Link &link() noexcept { return link_; }
    [[nodiscard]] const Link &link() const noexcept { return link_; }
    [[nodiscard]] std::atomic<uint64_t> &device_counter(DeviceCounter which) const noexcept {
        return shared_.device_counters[static_cast<size_t>(which)];
    }

    [[nodiscard]] LinkMemory::Times &times() const noexcept { return shared_.times; }
    [[nodiscard]] UnwrittenLines unwritten_lines() const noexcept;

    void set_peer_wake_fd(Descriptor wake_fd) noexcept;

    // One bounded pass both ways. True if a flit moved.
    bool exchange(Receiver &receiver, IoReceiver &io_receiver);

    // Asks the other end to signal our eventfd when it has work for us. Returns false if there is
    // work already, for which no signal may come.
    bool arm_wakeup() noexcept;
    void disarm_wakeup() noexcept;
    // True if the other end last ran on this CPU, so that it cannot answer while we spin.
    [[nodiscard]] bool shares_cpu() noexcept;

private:
    Mapping mapping_;
    LinkMemory &shared_;
    LinkMemory::End &mine_;
    LinkMemory::End &theirs_;
    Link link_;
    uint32_t receive_batch_;
    Descriptor peer_wake_fd_;
};

} // namespace softhfi::cxl
