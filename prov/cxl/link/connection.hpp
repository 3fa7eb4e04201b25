// A link between two processes: its shared memory, first contact, and waking.
//
//   host                                          device
//   Greeting, the link's memory, its bell ---->
//                                         <----   a byte, its bell, a lifeline
//
// Nothing is ever written to the lifeline. Each end learns from its closing that the other has
// gone, however many copies of the first socket the user's processes still hold.
#pragma once

#include "prov/base/mapping.hpp"
#include "prov/cxl/link/link.hpp"

#include <utility>
#include <vector>

namespace softhfi::cxl {

struct Greeting {
    static constexpr uint64_t current_version = 0x0001'4C58'4349'4648; // "HFICXL", 1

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
void ring_bell(int bell) noexcept;

// What a device counts. It leaves them beside the link, so that the host has them after its death.
enum class Gauge : uint8_t { hits, misses, evictions, crc_errors, replays, credit_stalls, count };

struct LinkMemory {
    enum Attention : uint32_t { awake, wants_flits, wants_room };
    struct End {
        alignas(128) std::atomic<uint32_t> attention; // the other end resets it as it rings
        alignas(128) std::atomic<int32_t> cpu;        // where this end last polled
    };

    std::array<End, 2> ends; // by the direction that they send
    alignas(128) std::array<std::atomic<uint64_t>, static_cast<size_t>(Gauge::count)> gauges;
    std::array<Lane, 2> lanes;
};

class Connection {
public:
    Connection(Direction sends, const LinkSettings &settings, Outbox &outbox,
               const Descriptor &memory);

    Link &link() noexcept { return link_; }
    [[nodiscard]] const Link &link() const noexcept { return link_; }
    [[nodiscard]] std::atomic<uint64_t> &gauge(Gauge which) const noexcept {
        return shared_.gauges[static_cast<size_t>(which)];
    }

    void set_peer_bell(Descriptor bell) noexcept;

    // One bounded pass both ways. True if a flit moved.
    bool exchange(Receiver &receiver, IoReceiver &io_receiver);

    // Asks to be rung from now on. False if there is work already, for which no ring may come.
    bool doze() noexcept;
    void rouse() noexcept;
    // If so, the other end cannot answer while this one spins.
    [[nodiscard]] bool shares_cpu() noexcept;

private:
    Mapping mapping_;
    LinkMemory &shared_;
    LinkMemory::End &mine_;
    LinkMemory::End &theirs_;
    Link link_;
    uint32_t receive_batch_;
    Descriptor peer_bell_;
};

} // namespace softhfi::cxl
