#include "prov/cxl/host/port.hpp"

#include "prov/base/log.hpp"
#include "prov/cxl/host/mapped_memory.hpp"
#include "prov/cxl/link/boundary.hpp"

#include <sys/epoll.h>
#include <sys/socket.h>

namespace softhfi::cxl {
namespace {

// The caller's buffer may be in the region or in a device's mapped memory, where a fault would need
// the lock or the turn that we hold. So bytes pass through a buffer of this size.
constexpr size_t bounce_bytes = size_t{64} << 10;

} // namespace

Port::Port(unsigned index, Descriptor socket, const Handshake &handshake, HomeAgent &home,
           Driver &driver)
    : Port(index, std::move(socket), handshake, home, driver,
           create_shared_memory("softhfi-cxl-link", Connection::memory_bytes(handshake))) {}

Port::Port(unsigned index, Descriptor socket, const Handshake &handshake, HomeAgent &home,
           Driver &driver, const Descriptor &memory)
    : index_(index), settings_(handshake.link), home_(home), driver_(driver),
      socket_(std::move(socket)),
      connection_(Direction::h2d, handshake, home.outbox(index), memory),
      memory_(home.outbox(index)) {
    send_with_descriptors(socket_.get(), bytes_of(handshake), {memory.get(), driver.wake_fd()});
}

void Port::check_device() const {
    if (gone_)
        throw Error(ENOTCONN, why_gone_);
}

void Port::take_back_lines(Time limit) {
    if (!MappedMemory::command(*this, MappedMemory::Order::finish, limit))
        lose("the device did not take the host's stores when its port was closed");
    if (gone_)
        return;
    closing_ = true;
    std::vector<uint64_t> lines = home_.stop_serving(index_);
    for (size_t before = SIZE_MAX; lines.size() < before;) {
        before = lines.size();
        if (driver_.await([&] { return gone_ || home_.take_back(index_, lines); }, limit))
            return;
    }
    lose("the device did not give back its lines when its port was closed");
}

// The socket is shut, which tells the device, and stays open so that its number is not reused.
void Port::lose(const char *why) noexcept {
    if (gone_)
        return;
    gone_ = true;
    why_gone_ = why;
    shutdown(socket_.get(), SHUT_RDWR);
    const size_t poisoned = home_.detach(index_, connection_.unwritten_lines());
    if (poisoned != 0) {
        why_gone_ +=
            "; modified lines that are lost, and now poisoned: " + std::to_string(poisoned);
        warn("port %u: %s", index_, why_gone_.c_str());
    }
    if (mapping_ != nullptr)
        mapping_->wake();
    if (jobs_ != nullptr)
        std::exchange(jobs_, nullptr)->device_lost(why_gone_, poisoned);
}

bool Port::progress() noexcept {
    if (gone_)
        return false;
    try {
        if (!connection_.exchange(*this, *this))
            return false;
        for (const Channel channel : {Channel::response, Channel::data, Channel::memory})
            if (home_.outbox(index_).messages(channel).size() > 2 * id_count)
                protocol_error("it asks, and takes no answers");
    } catch (const std::exception &error) {
        warn("the device on port %u is cut off: %s", index_, error.what());
        lose((std::string("the device was cut off: ") + error.what()).c_str());
    }
    return true;
}

void Port::handle_events(int events) noexcept {
    epoll_ctl(events, EPOLL_CTL_DEL, descriptor(), nullptr);
    if (connected_ || gone_) {
        for (uint32_t pass = 0; pass < FlitRing::capacity && connection_.link().has_input(); ++pass)
            progress(); // what it sent before it went still counts
        lose("the device's process has closed its port or died");
        return;
    }
    try {
        uint64_t version = 0;
        auto [wake_fd, lifeline] =
            receive_with_descriptors(descriptor(), std::as_writable_bytes(std::span(&version, 1)));
        connection_.set_peer_wake_fd(std::move(wake_fd));
        socket_ = std::move(lifeline);
        epoll_event wanted{EPOLLIN, {.u32 = index_}};
        checked(epoll_ctl(events, EPOLL_CTL_ADD, descriptor(), &wanted), "watching the device");
        connected_ = true;
    } catch (const std::exception &error) {
        lose((std::string("no device has opened the port: ") + error.what()).c_str());
    }
}

void Port::receive(Message message) {
    if (message.channel() == Channel::memory) {
        memory_.take_completion(message);
    } else if (message.line >= device_memory_line) {
        if (memory_.forward(message))
            mapping_->wake();
    } else if (!closing_ || message.channel() != Channel::request) {
        home_.receive(index_, message);
    }
}

void Port::receive(Message message, Data data) {
    if (message.channel() == Channel::memory_data)
        memory_.take_data(message, data);
    else
        home_.receive(index_, message, data);
}

void Port::receive(const IoPacket &packet) {
    using Kind = IoPacket::Kind;
    if (packet.kind == Kind::job_done && jobs_ != nullptr) {
        jobs_->job_done(packet.address, packet.error);
    } else if (packet.kind == Kind::completion && io_ != nullptr && io_->pending != 0 &&
               packet.length <= packet.bytes.size() &&
               within(packet.address - io_->offset, packet.length, io_->bytes.size())) {
        std::copy_n(packet.bytes.begin(), packet.length,
                    io_->bytes.data() + (packet.address - io_->offset));
        io_->error = std::max(io_->error, packet.error);
        --io_->pending;
    } else if (!doorbells_.receive(packet)) {
        protocol_error("it sent a CXL.io packet that makes no sense");
    }
}

void Port::await_device(Time timeout) {
    const std::lock_guard lock(driver_);
    if (!driver_.await([&] { return connected_ || gone_; }, timeout))
        throw Error(ETIMEDOUT, "the device's program did not open its port in time");
    check_device();
}

void Port::arbitrate(const Arbiter::Settings &settings) {
    const std::lock_guard lock(driver_);
    connection_.link().manage(settings);
    driver_.await([&] { return gone_ || !connection_.link().managing(); });
    check_device();
}

void Port::transfer_io(IoTransfer transfer) {
    const std::lock_guard lock(driver_);
    check_device();
    size_t done = 0;
    do {
        IoPacket packet{transfer.kind, 0, 0, 0, transfer.offset + done};
        packet.length = static_cast<uint8_t>(std::min(transfer.bytes.size() - done, size_t{32}));
        std::copy_n(transfer.bytes.data() + done, packet.length, packet.bytes.begin());
        connection_.link().send(packet);
        ++transfer.pending;
        done += packet.length;
    } while (done < transfer.bytes.size());
    io_ = &transfer;
    driver_.await([&] { return gone_ || transfer.pending == 0; });
    io_ = nullptr;
    if (transfer.pending != 0)
        check_device();
    if (transfer.error == EOPNOTSUPP)
        throw Error(EOPNOTSUPP, "the device's memory is volatile");
    if (transfer.error != 0)
        throw Error(transfer.error, "the device failed: " + describe_errno(transfer.error));
}

uint64_t Port::memory_bytes() {
    if (settings_.pcie != 0)
        throw Error(EOPNOTSUPP, "the Flex Bus port is set to PCIe, which has no CXL.mem");
    const std::lock_guard turn(turn_);
    if (!memory_bytes_) { // the DVSEC says how much there is
        std::array<uint32_t, 2> size{};
        transfer_io({IoPacket::Kind::config_read, dvsec::range_size_high,
                     std::as_writable_bytes(std::span(size))});
        memory_bytes_ = uint64_t{size[0]} << 32 | (size[1] & ~0xFFFU);
    }
    return *memory_bytes_;
}

uint64_t Port::mappable_bytes() {
    const uint64_t bytes = memory_bytes();
    if (bytes == 0)
        throw Error(EOPNOTSUPP, "the device has no memory of its own");
    return bytes;
}

void Port::check_range(Space space, uint64_t offset, uint64_t length) {
    if (space < Space::memory && !within(offset, length, io_space_bytes))
        throw Error(EFAULT, "that range is not within the space's 4096 bytes");
    if (space >= Space::memory && !within(offset, length, memory_bytes()))
        throw Error(EFAULT, "that range is not within the device's memory");
}

void Port::transfer_memory(MemoryPort::Transfer transfer) {
    const std::lock_guard lock(driver_);
    driver_.await([&] { return gone_ || memory_.advance(transfer); });
    check_device();
    if (transfer.failed)
        throw Error(EACCES, "the host has switched CXL.mem off");
    if (transfer.sent == 0 || transfer.kind == MemoryPort::Transfer::Kind::unmap)
        return;
    Work work;
    work.add(transfer.reads() ? Exchange::memory_read : Exchange::memory_write, transfer.sent);
    host_timeline_.wait_for(host_timeline_.start(work));
}

void Port::transfer(bool store, Space space, uint64_t offset, MutableBytes bytes) {
    using Kind = IoPacket::Kind;
    const std::lock_guard turn(turn_);
    if (space == Space::registers)
        return transfer_io({store ? Kind::register_write : Kind::register_read, offset, bytes});
    if (space == Space::config) {
        // While CXL.mem is switched off, the host can neither keep a page nor write it back.
        const bool switches = store && mapping_ != nullptr && offset <= dvsec::control &&
                              dvsec::control < offset + bytes.size();
        if (switches)
            mapping_->give_up(0, mapping_->bytes().size(), Access::none);
        transfer_io({store ? Kind::config_write : Kind::config_read, offset, bytes});
        if (switches)
            mapping_->retry_failed_pages();
        return;
    }
    if (mapping_ != nullptr)
        mapping_->give_up(offset, bytes.size(), store ? Access::none : Access::read);
    using MemoryKind = MemoryPort::Transfer::Kind;
    transfer_memory({store ? MemoryKind::write : MemoryKind::read, offset, bytes});
}

void Port::read(Space space, uint64_t offset, MutableBytes into) {
    check_range(space, offset, into.size());
    std::vector<std::byte> bounce;
    for (size_t done = 0; done < into.size(); done += bounce.size()) {
        bounce.resize(std::min(into.size() - done, bounce_bytes - (offset + done) % line_bytes));
        transfer(false, space, offset + done, bounce);
        std::ranges::copy(bounce, into.data() + done);
    }
}

void Port::write(Space space, uint64_t offset, Bytes from) {
    check_range(space, offset, from.size());
    std::vector<std::byte> bounce;
    for (size_t done = 0; done < from.size(); done += bounce.size()) {
        bounce.resize(std::min(from.size() - done, bounce_bytes - (offset + done) % line_bytes));
        std::copy_n(from.data() + done, bounce.size(), bounce.begin());
        transfer(true, space, offset + done, bounce);
    }
    if (space != Space::durable)
        return;
    const std::lock_guard turn(turn_);
    if (mapping_ != nullptr)
        mapping_->give_up(0, mapping_->bytes().size(), Access::read);
    transfer_io({IoPacket::Kind::persist});
}

void Port::ring(uint64_t value) {
    const std::lock_guard lock(driver_);
    check_device();
    doorbells_.ring(value);
    driver_.step();
}

uint64_t Port::wait_for_doorbell(Time timeout) {
    const std::lock_guard lock(driver_);
    const std::optional<uint64_t> value = driver_.take(doorbells_.unread, gone_, timeout);
    if (!value)
        check_device();
    doorbells_.note_read();
    return *value;
}

Breakdown Port::time() const noexcept {
    Breakdown time = connection_.times().port.load();
    return time += host_timeline_.elapsed();
}

void Port::count(CounterSet &totals) const {
    const auto device_counter = [&](DeviceCounter which) {
        return connection_.device_counter(which).load(std::memory_order_relaxed);
    };
    totals.add(connection_.link(), settings_);
    totals.add("crc_errors", device_counter(DeviceCounter::crc_errors));
    totals.add("replays", device_counter(DeviceCounter::replays));
    totals.add("credit_stalls", device_counter(DeviceCounter::credit_stalls));
    totals.add("device_hits", device_counter(DeviceCounter::hits));
    totals.add("device_misses", device_counter(DeviceCounter::misses));
    totals.add("device_evictions", device_counter(DeviceCounter::evictions));
    totals.add("host_memory_hits", memory_.hits());
    totals.add("memory_pages_mapped", memory_.pages_mapped());
    const Power power = gone_ ? Power::active : connection_.link().arbiter().power();
    totals.add("links_in_l1", power == Power::l1 ? 1 : 0);
    totals.add("links_in_l2", power == Power::l2 ? 1 : 0);
}

} // namespace softhfi::cxl
