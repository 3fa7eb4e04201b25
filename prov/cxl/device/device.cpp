#include "prov/cxl/device/device.hpp"

#include "prov/cxl/link/boundary.hpp"

#include <poll.h>
#include <sys/socket.h>

namespace softhfi::cxl {

Device::HostOffer::HostOffer(const Descriptor &socket) {
    auto descriptors =
        receive_with_descriptors(socket.get(), std::as_writable_bytes(std::span(&handshake, 1)));
    if (handshake.version != Handshake::current_version)
        protocol_error("the host runs another version of SoftHFI");
    handshake.link.validate();
    memory = std::move(descriptors[0]);
    wake_fd = std::move(descriptors[1]);
}

Device::Device(const Descriptor &socket, const DeviceShape &shape)
    : port_(socket), cache_(shape.cache),
      memory_(shape.memory_bytes, shape.memory_file, cache_.outbox()),
      config_(port_.handshake.link, memory_.size()),
      connection_(Direction::d2h, port_.handshake, cache_.outbox(), port_.memory) {
    port_.memory = {};
    cache_.publish(connection_.unwritten_lines());
    if (pcie()) // the host cannot reach the memory, so need not be asked
        memory_.set_bias(0, memory_.size(), true);
    connection_.set_peer_wake_fd(std::move(port_.wake_fd));
    auto [ours, theirs] = socket_pair();
    lifeline_ = std::move(ours);
    send_with_descriptors(socket.get(), bytes_of(Handshake::current_version),
                          {driver_.wake_fd(), theirs.get()});
    driver_.start(lifeline_.get());
}

Device::~Device() {
    driver_.stop();
}

void Device::close() {
    const std::lock_guard lock(driver_);
    for (DeviceMemory::Transfer &page : memory_.stop_mapping())
        driver_.await([&] { return gone_ || memory_.advance(page); });
    const bool had_lines = !cache_.empty();
    if (!gone_ && !write_back_ && port_.handshake.link.pcie == 0)
        write_back_ = WriteBack{};
    driver_.await(
        [&] { return gone_ || (!write_back_ && cache_.idle() && connection_.link().drained()); });
    if (const int error = memory_.persist(); error != 0 && error != EOPNOTSUPP)
        throw Error(error, "saving the device's memory: " + describe_errno(error));
    if (had_lines)
        check_host();
}

void Device::lose_host(const char *why) noexcept {
    if (gone_)
        return;
    why_gone_ = why;
    gone_ = newly_gone_ = true;
    cache_.abandon(ENOTCONN);
    memory_.abandon();
    write_back_.reset();
    driver_.ignore_descriptor();
    shutdown(lifeline_.get(), SHUT_RDWR);
}

void Device::check_host() const {
    if (gone_)
        throw Error(ENOTCONN, why_gone_);
}

void Device::check_cache() const {
    check_host();
    if (pcie())
        throw Error(EOPNOTSUPP, "the Flex Bus port is set to PCIe, which has no cache; use DMA");
    if (!config_.enabled(dvsec::cache))
        throw Error(EACCES, "the host has switched CXL.cache off");
}

bool Device::progress() noexcept {
    if (gone_)
        return std::exchange(newly_gone_, false);
    try {
        const bool wrote_back = write_back_ && continue_write_back();
        return connection_.exchange(*this, *this) || wrote_back;
    } catch (const std::exception &error) {
        lose_host(error.what());
        return true;
    }
}

void Device::handle_events() noexcept {
    pollfd watched{lifeline_.get(), POLLIN, 0};
    if (gone_ || poll(&watched, 1, 0) <= 0)
        return;
    for (uint32_t pass = 0; pass < FlitRing::capacity && connection_.link().has_input(); ++pass)
        progress(); // what the host said last still counts
    lose_host("the host has closed the port");
}

bool Device::arm_wakeup() noexcept {
    const auto show = [&](DeviceCounter device_counter, uint64_t value) {
        connection_.device_counter(device_counter).store(value, std::memory_order_relaxed);
    };
    show(DeviceCounter::hits, cache_.counts().hits);
    show(DeviceCounter::misses, cache_.counts().misses);
    show(DeviceCounter::evictions, cache_.counts().evictions);
    show(DeviceCounter::crc_errors, connection_.link().crc_errors());
    show(DeviceCounter::replays, connection_.link().replays());
    show(DeviceCounter::credit_stalls, connection_.link().packing().credit_stalls);
    if (expected_back_ != never && monotonic_now() >= expected_back_)
        expected_back_ = never;
    return gone_ ? !newly_gone_ : expected_back_ != never || connection_.arm_wakeup();
}

Driver::IdlePolicy Device::idle_policy() noexcept {
    if (gone_)
        return Driver::IdlePolicy::rest;
    return connection_.shares_cpu() ? Driver::IdlePolicy::crowded : Driver::IdlePolicy::spin;
}

void Device::receive(Message message) {
    if (message.channel() == Channel::memory)
        memory_.receive(message, config_.enabled(dvsec::memory));
    else
        cache_.receive(message);
}

void Device::receive(Message message, Data data) {
    if (message.channel() == Channel::memory_data)
        memory_.receive(message, data, config_.enabled(dvsec::memory));
    else
        cache_.receive(message, data);
}

IoPacket Device::complete(const IoPacket &request) {
    using Kind = IoPacket::Kind;
    if (request.length > request.bytes.size() ||
        !within(request.address, request.length, io_space_bytes))
        protocol_error("the host reached past the end of the registers");
    IoPacket reply{Kind::completion, request.length, 0, 0, request.address};
    const Bytes from(request.bytes.data(), request.length);
    if (request.kind == Kind::config_read) {
        config_.set_cache_empty(cache_.empty() && !write_back_);
        config_.read(request.address, {reply.bytes.data(), request.length});
    } else if (request.kind == Kind::config_write) {
        config_.write(request.address, from);
        if (config_.take_write_back_request() && !write_back_ && !pcie())
            write_back_ = WriteBack{};
    } else if (request.kind == Kind::register_read) {
        std::copy_n(registers_.begin() + request.address, request.length, reply.bytes.begin());
    } else if (request.kind == Kind::register_write) {
        std::ranges::copy(from, registers_.begin() + request.address);
    } else {
        reply.error = memory_.persist();
    }
    return reply;
}

void Device::receive(const IoPacket &packet) {
    using Kind = IoPacket::Kind;
    if (packet.kind < Kind::completion) {
        connection_.link().send(complete(packet));
    } else if ((packet.kind == Kind::job || packet.kind == Kind::cancel) &&
               packet.address < cancelled_.size()) {
        cancelled_[packet.address] = packet.kind == Kind::cancel;
        if (packet.kind == Kind::job)
            jobs_.push_back(packet.address);
    } else if (!doorbells_.receive(packet)) {
        protocol_error("the host sent a CXL.io packet of no known kind");
    }
}

// Begins to evict as many of the lines as it can. True if it began any.
bool Device::evict_some(std::vector<uint64_t> &lines, Outcome &outcome) {
    const size_t before = lines.size();
    while (!lines.empty() &&
           cache_.try_start({{lines.back()}, Operation::Kind::evict, {}, nullptr, &outcome}))
        lines.pop_back();
    return lines.size() != before;
}

// True if it got further.
bool Device::continue_write_back() {
    WriteBack &write_back = *write_back_;
    if (!write_back.lines.empty())
        return evict_some(write_back.lines, write_back.outcome);
    if (write_back.outcome.pending != 0)
        return false;
    if (write_back.reported) {
        write_back_.reset();
        return true;
    }
    write_back.lines = cache_.resident_lines();
    // CacheFlushed must not overtake the data of the last evictions.
    if (write_back.lines.empty() && connection_.link().drained())
        write_back.reported = cache_.try_start(
            {{}, Operation::Kind::request, Request::cache_flushed, nullptr, &write_back.outcome});
    return !write_back.lines.empty() || write_back.reported;
}

LineState Device::line_state(uint64_t line) {
    const std::lock_guard lock(driver_);
    check_cache();
    return cache_.state(line);
}

void Device::access_registers(bool store, uint64_t offset, std::byte *bytes, uint64_t length) {
    if (!within(offset, length, registers_.size()))
        throw Error(EFAULT, "that range is not within the 4096 bytes of registers");
    const std::lock_guard lock(driver_);
    if (store)
        std::copy_n(bytes, length, registers_.data() + offset);
    else
        std::copy_n(registers_.data() + offset, length, bytes);
}

void Device::ring(uint64_t value) {
    const std::lock_guard lock(driver_);
    check_host();
    doorbells_.ring(value);
    clock_.signal_host();
    expected_back_ = never;
    driver_.step();
}

template <class Item> Item Device::take(std::deque<Item> &queue, Time timeout) {
    expected_back_ = never;
    const std::optional<Item> item = driver_.take(queue, gone_, timeout);
    if (!item)
        check_host();
    return *item;
}

uint64_t Device::wait_for_doorbell(Time timeout) {
    const std::lock_guard lock(driver_);
    const uint64_t value = take(doorbells_.unread, timeout);
    doorbells_.note_read();
    clock_.hear_host(cache_.take_unpaid_snoops());
    return value;
}

size_t Device::wait_for_job(Time timeout) {
    const std::lock_guard lock(driver_);
    const size_t job_id = take(jobs_, timeout);
    clock_.begin_job(job_id, cache_.take_unpaid_snoops());
    return job_id;
}

void Device::end_job(size_t job_id, int error) {
    const std::lock_guard lock(driver_);
    // The end of a job must not overtake the data of its last evictions, or the host would find
    // their pages still in use and leave them guarded.
    driver_.await([&] { return gone_ || connection_.link().drained(); });
    check_host();
    clock_.end_job(job_id);
    expected_back_ = never;
    connection_.link().send({IoPacket::Kind::job_done, 0, 0, error, job_id});
    driver_.step();
}

} // namespace softhfi::cxl
