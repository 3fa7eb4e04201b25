#pragma once

#include "prov/base/address.hpp"
#include "prov/base/job_key.hpp"
#include "prov/base/topology.hpp"
#include "prov/wire/cross_memory.hpp"
#include "prov/wire/local_socket.hpp"

// The handshake between two endpoints on one host, over an abstract Unix socket.
namespace softhfi::wire {

constexpr uint32_t shm_version = 3; // of this, of fastbox.hpp and of the packets in a fastbox

// Sent each way, with the memfds of the sender's Port and of its Fastbox.
struct Hello {
    struct Statement {
        uint32_t version = shm_version;
        uint32_t bell = 0; // the doorbell that the reader is to ring
        Address from;
        Address to;
        uint32_t unused = 0;
        uint64_t process = 0; // the same for all endpoints of a process
        uint64_t link = 0;    // tells a repeated Hello from a new one
        Cookie cookie{};
        CpuSet cpus;
    } said;
    JobKey::Proof proof{};
};
static_assert(sizeof(Hello) == 368);

// After the Hello, only single bytes follow.
enum class Signal : char { wake = 'w', refused = 'r', no_descriptors = 'd' };

struct ShmMessage {
    enum class Kind : uint8_t {
        nothing,   // for now
        held_back, // a Hello waits, but this process has no descriptors for it
        end,
        wake,
        refusal,
        no_descriptors, // the peer has refused us for want of them
        hello,
        nonsense,
    } kind = Kind::nothing;
    Hello hello;
    Descriptor port;
    Descriptor fastbox;
};

// Where an endpoint listens. A simulation gives each of its hosts a realm of its own.
constexpr const char *usual_realm = "softhfi";
std::string socket_name(const std::string &realm, Address endpoint);

// Returns 0 or an errno value.
int send_hello(const Descriptor &socket, const Hello &hello, const Descriptor &port,
               const Descriptor &fastbox) noexcept;
void send_signal(const Descriptor &socket, Signal signal) noexcept;
// A Hello stays in the socket while the process has no descriptors to spare for it.
ShmMessage read_shm_message(const Descriptor &socket);

} // namespace softhfi::wire
