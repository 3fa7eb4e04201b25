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

void signal_wake_fd(int wake_fd) noexcept {
    eventfd_write(wake_fd, 1);
}

size_t Connection::memory_bytes(const Handshake &handshake) noexcept {
    return sizeof(LinkMemory) + UnwrittenLines::words_for(handshake.region_bytes / line_bytes) *
                                    sizeof(UnwrittenLines::Word);
}

Connection::Connection(Direction sends, const Handshake &handshake, Outbox &outbox,
                       const Descriptor &memory)
    : mapping_(memory, memory_bytes(handshake)),
      shared_(*reinterpret_cast<LinkMemory *>(mapping_.data())),
      mine_(shared_.ends[static_cast<size_t>(sends)]),
      theirs_(shared_.ends[static_cast<size_t>(opposite(sends))]),
      link_(sends, handshake.link, outbox, shared_.rings[static_cast<size_t>(sends)],
            shared_.rings[static_cast<size_t>(opposite(sends))]),
      receive_batch_(sends == Direction::h2d ? request_batch : data_batch) {
    mine_.cpu.store(-1, std::memory_order_relaxed);
    outbox.share(shared_.snoop_notes);
}

UnwrittenLines Connection::unwritten_lines() const noexcept {
    using Word = UnwrittenLines::Word;
    const MutableBytes bitmap = mapping_.bytes().subspan(sizeof(LinkMemory));
    return UnwrittenLines({reinterpret_cast<Word *>(bitmap.data()), bitmap.size() / sizeof(Word)});
}

void Connection::set_peer_wake_fd(Descriptor wake_fd) noexcept {
    peer_wake_fd_ = std::move(wake_fd);
    signal_wake_fd(peer_wake_fd_.get()); // for what was sent before we could signal
}

bool Connection::exchange(Receiver &receiver, IoReceiver &io_receiver) {
    const bool received = link_.receive(receive_batch_, receiver, io_receiver) != 0;
    const bool sent = link_.transmit(data_batch) != 0;
    if (!received && !sent)
        return false;
    // Pairs with the fence in arm_wakeup(): either it sees our counts, or we see its wake request.
    std::atomic_thread_fence(std::memory_order_seq_cst);
    const uint32_t wake_request = theirs_.wake_request.load(std::memory_order_relaxed);
    if ((wake_request == LinkMemory::wants_room ||
         (wake_request == LinkMemory::wants_flits && sent)) &&
        peer_wake_fd_ && theirs_.wake_request.exchange(LinkMemory::awake) != LinkMemory::awake)
        signal_wake_fd(peer_wake_fd_.get());
    return true;
}

bool Connection::arm_wakeup() noexcept {
    const bool output = link_.has_output();
    const uint32_t wake_request = output ? LinkMemory::wants_room : LinkMemory::wants_flits;
    // If it is set already, the other end will signal as it resets it.
    if (mine_.wake_request.load(std::memory_order_relaxed) != wake_request) {
        mine_.wake_request.store(wake_request, std::memory_order_relaxed);
        std::atomic_thread_fence(std::memory_order_seq_cst);
    }
    return !link_.has_input() && !(output && link_.has_room());
}

void Connection::disarm_wakeup() noexcept {
    mine_.wake_request.store(LinkMemory::awake, std::memory_order_relaxed);
}

bool Connection::shares_cpu() noexcept {
    const int cpu = sched_getcpu();
    if (mine_.cpu.load(std::memory_order_relaxed) != cpu)
        mine_.cpu.store(cpu, std::memory_order_relaxed);
    return theirs_.cpu.load(std::memory_order_relaxed) == cpu;
}

} // namespace softhfi::cxl
