#include "prov/cxl/link/connection.hpp"

#include "prov/base/error.hpp"
#include "prov/base/unix_message.hpp"

#include <sched.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

namespace softhfi::cxl {
namespace {

// The flits of one pass: about 256 lines of a stream, or the requests for them. That is a quarter
// of what a device has in flight, so the two ends work at the same time.
constexpr uint32_t data_batch = 288;
constexpr uint32_t request_batch = 64;

} // namespace

std::pair<Descriptor, Descriptor> socket_pair() {
    std::array<int, 2> ends{};
    checked(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()), "socketpair");
    return {Descriptor(ends[0]), Descriptor(ends[1])};
}

void send_with_descriptors(int socket, Bytes bytes, std::array<int, 2> descriptors) {
    const int error = send_unix_message(socket, bytes, {}, descriptors);
    if (error == EPIPE || error == ECONNRESET)
        throw Error(ENOTCONN, "the other end of the port has closed");
    if (error != 0)
        throw Error(error, "greeting the other end of the port: " + describe_errno(error));
}

std::array<Descriptor, 2> receive_with_descriptors(int socket, MutableBytes bytes) {
    std::array<Descriptor, 2> descriptors;
    const ssize_t size =
        TEMP_FAILURE_RETRY(receive_unix_message(socket, bytes, descriptors, 0).size);
    if (size == 0 || (size < 0 && errno == ECONNRESET))
        throw Error(ENOTCONN, "the other end of the port has closed");
    checked(size, "reading the port's greeting");
    if (static_cast<size_t>(size) != bytes.size() || !descriptors[1])
        protocol_error("the other end of the port is not this version of SoftHFI");
    return descriptors;
}

void ring_bell(int bell) noexcept {
    eventfd_write(bell, 1);
}

Connection::Connection(Direction sends, const LinkSettings &settings, Outbox &outbox,
                       const Descriptor &memory)
    : mapping_(memory, sizeof(LinkMemory)),
      shared_(*reinterpret_cast<LinkMemory *>(mapping_.data())),
      mine_(shared_.ends[static_cast<size_t>(sends)]),
      theirs_(shared_.ends[static_cast<size_t>(opposite(sends))]),
      link_(sends, settings, outbox, shared_.lanes[static_cast<size_t>(sends)],
            shared_.lanes[static_cast<size_t>(opposite(sends))]),
      receive_batch_(sends == Direction::h2d ? request_batch : data_batch) {
    mine_.cpu.store(-1, std::memory_order_relaxed);
}

void Connection::set_peer_bell(Descriptor bell) noexcept {
    peer_bell_ = std::move(bell);
    ring_bell(peer_bell_.get()); // for what was sent before we could ring
}

bool Connection::exchange(Receiver &receiver, IoReceiver &io_receiver) {
    const bool received = link_.receive(receive_batch_, receiver, io_receiver) != 0;
    const bool sent = link_.transmit(data_batch) != 0;
    if (!received && !sent)
        return false;
    // Pairs with the fence in doze(): either it sees our counts, or we see its attention.
    std::atomic_thread_fence(std::memory_order_seq_cst);
    const uint32_t attention = theirs_.attention.load(std::memory_order_relaxed);
    if ((attention == LinkMemory::wants_room || (attention == LinkMemory::wants_flits && sent)) &&
        peer_bell_ && theirs_.attention.exchange(LinkMemory::awake) != LinkMemory::awake)
        ring_bell(peer_bell_.get());
    return true;
}

bool Connection::doze() noexcept {
    const bool output = link_.has_output();
    const uint32_t attention = output ? LinkMemory::wants_room : LinkMemory::wants_flits;
    // If it is set already, the other end will ring as it resets it.
    if (mine_.attention.load(std::memory_order_relaxed) != attention) {
        mine_.attention.store(attention, std::memory_order_relaxed);
        std::atomic_thread_fence(std::memory_order_seq_cst);
    }
    return !link_.has_input() && !(output && link_.has_room());
}

void Connection::rouse() noexcept {
    mine_.attention.store(LinkMemory::awake, std::memory_order_relaxed);
}

bool Connection::shares_cpu() noexcept {
    const int cpu = sched_getcpu();
    if (mine_.cpu.load(std::memory_order_relaxed) != cpu)
        mine_.cpu.store(cpu, std::memory_order_relaxed);
    return theirs_.cpu.load(std::memory_order_relaxed) == cpu;
}

} // namespace softhfi::cxl
