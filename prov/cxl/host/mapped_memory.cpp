#include "prov/cxl/host/mapped_memory.hpp"

#include "prov/base/log.hpp"
#include "prov/base/pin.hpp"
#include "prov/base/signals_blocked.hpp"
#include "prov/cxl/host/userfaultfd.hpp"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

namespace softhfi::cxl {
namespace {

using Transfer = MemoryPort::Transfer;

constexpr unsigned faults_in_a_turn = 16;

// The ports that are mapped. Like the list of regions, it is never destroyed.
struct MappedPorts {
    struct Entry {
        std::shared_ptr<Port> port;
        Bytes memory;
    };

    std::mutex mutex;
    std::multimap<unsigned, Entry> by_generation;
    std::atomic<unsigned> last_generation{UINT32_MAX}; // of fork(), that has mapped any
};

MappedPorts &mapped_ports() {
    static auto *const ports = new MappedPorts;
    return *ports;
}

bool overlaps_mapping(iovec buffer) noexcept {
    if (mapped_ports().last_generation != fork_generation())
        return false;
    const auto first = reinterpret_cast<uintptr_t>(buffer.iov_base);
    const std::lock_guard lock(mapped_ports().mutex);
    return std::ranges::any_of(mapped_ports().by_generation, [&](const auto &entry) {
        const Bytes memory = entry.second.memory;
        const auto base = reinterpret_cast<uintptr_t>(memory.data());
        return first < base + memory.size() && base < first + buffer.iov_len;
    });
}

} // namespace

MappedMemory::MappedMemory(std::shared_ptr<Port> port, uint64_t cache_bytes)
    : port_(std::move(port)), page_bytes_(MemoryPort::page_bytes()),
      // One instruction may need several pages at once.
      most_pages_(std::max<uint64_t>(cache_bytes / page_bytes_, faults_in_a_turn)),
      size_(port_->mappable_bytes()), view_((size_ + page_bytes_ - 1) / page_bytes_ * page_bytes_),
      faults_(view_.bytes(), Userfaults::Kind::missing, "use port_read() and port_write()"),
      nothing_(create_shared_memory("softhfi-cxl-offline", 0)),
      wake_fd_(checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "eventfd")) {
    static const int registered = std::atexit(write_all_back_at_exit);
    checked(-std::abs(registered), "atexit");
    // After mlockall(MCL_FUTURE), the view starts with pages of zeros, which would never fault.
    checked(madvise(view_.data(), view_.bytes().size(), MADV_DONTNEED_LOCKED),
            "unmapping the device's memory");
    {
        const std::lock_guard turn(port_->turn_);
        const std::lock_guard lock(port_->driver_);
        port_->check_device();
        if (port_->mapping_ != nullptr)
            throw Error(EBUSY, "the device's memory is mapped already");
        const SignalsBlocked blocked;
        thread_ = std::thread([this] { run(); });
        port_->mapping_ = this;
    }
    const std::lock_guard lock(mapped_ports().mutex);
    mapped_ports().last_generation = fork_generation();
    mapped_ports().by_generation.emplace(fork_generation(), MappedPorts::Entry{port_, bytes()});
    paged_memory_hook.store(overlaps_mapping, std::memory_order_release);
}

void MappedMemory::close() {
    const std::lock_guard lock(port_->driver_);
    command(*port_, Order::finish, never);
    if (!loss_.empty())
        throw Error(EIO, std::exchange(loss_, {}));
}

MappedMemory::~MappedMemory() {
    {
        const std::lock_guard lock(mapped_ports().mutex);
        std::erase_if(mapped_ports().by_generation,
                      [&](const auto &entry) { return entry.second.port == port_; });
    }
    {
        const std::lock_guard lock(port_->driver_);
        command(*port_, Order::finish, never);
    }
    thread_.join();
    const std::lock_guard turn(port_->turn_);
    const std::lock_guard lock(port_->driver_);
    port_->mapping_ = nullptr;
}

// A program that stores and then returns from main() expects its stores to last, as in a file.
void MappedMemory::write_all_back_at_exit() noexcept {
    if (mapped_ports().last_generation != fork_generation())
        return;
    const std::lock_guard list(mapped_ports().mutex);
    for (const auto &[generation, entry] : mapped_ports().by_generation) {
        if (generation != fork_generation())
            continue;
        const std::lock_guard lock(entry.port->driver_);
        if (!command(*entry.port, Order::write_back, usual_close_limit))
            complain("port %u: stores to the device's memory may be lost, since it does not answer",
                     entry.port->index());
    }
}

// The mapping may be destroyed while this waits, so it is looked up afresh.
bool MappedMemory::command(Port &port, Order order, Time limit) {
    if (port.mapping_ == nullptr)
        return true;
    port.mapping_->order_ = std::max(port.mapping_->order_, order);
    port.mapping_->wake();
    const auto done = [&] {
        return port.mapping_ == nullptr || port.mapping_->finished_ ||
               port.mapping_->order_ == Order::none;
    };
    for (uint64_t before = UINT64_MAX; before != port.memory_.completions();) {
        before = port.memory_.completions();
        if (port.driver_.await(done, limit))
            return true;
    }
    return false;
}

void MappedMemory::set_access(uint64_t offset, Access access) {
    const std::lock_guard lock(port_->driver_);
    port_->check_device();
    port_->memory_.set_access(offset, access);
    port_->driver_.step();
}

// The page is protected before it is read, so no store can come too late for the write-back.
void MappedMemory::give_up_page(uint64_t offset, Access keep) {
    const auto found = pages_.find(offset);
    if (found == pages_.end())
        return;
    const MutableBytes bytes = page_at(offset).first(bytes_in_page(offset));
    if (std::vector<std::byte> &original = found->second.original; !original.empty()) {
        checked(faults_.protect(page_at(offset), true), "write-protecting the device's memory");
        std::vector<std::byte> now(bytes.begin(), bytes.end());
        port_->transfer_memory({Transfer::Kind::write, offset, now, original.data()});
        original = std::vector<std::byte>();
    }
    if (keep == Access::none) {
        checked(madvise(bytes.data(), page_bytes_, MADV_DONTNEED_LOCKED),
                "unmapping the device's memory");
        arrivals_.erase(found->second.place);
        pages_.erase(found);
        port_->transfer_memory({Transfer::Kind::unmap, offset, bytes});
    }
    set_access(offset, keep);
}

void MappedMemory::give_up(uint64_t offset, uint64_t length, Access keep) {
    const uint64_t first = offset / page_bytes_ * page_bytes_;
    if (length / page_bytes_ <= pages_.size()) {
        for (uint64_t page = first; page < offset + length; page += page_bytes_)
            give_up_page(page, keep);
        return;
    }
    for (const uint64_t page : std::vector(arrivals_.begin(), arrivals_.end()))
        if (page >= first && page < offset + length)
            give_up_page(page, keep);
}

// Until it is watched again, a page must not be accessible, or it would read as zeros.
void MappedMemory::retry_failed_pages() noexcept {
    std::erase_if(failed_, [&](uint64_t offset) {
        const MutableBytes page = page_at(offset);
        replace_pages(page, PROT_NONE, -1, 0);
        if (faults_.watch(page) == 0 &&
            mprotect(page.data(), page.size(), PROT_READ | PROT_WRITE) == 0)
            return true;
        replace_pages(page, PROT_READ | PROT_WRITE, nothing_.get(), offset);
        return false;
    });
}

// The device's accesses are held back from before the first MemRd.
void MappedMemory::fetch(uint64_t offset, bool writable) {
    if (pages_.size() == most_pages_)
        give_up_page(arrivals_.front(), Access::none);
    std::vector<std::byte> bytes(page_bytes_);
    set_access(offset, writable ? Access::write : Access::read);
    try {
        port_->transfer_memory(
            {Transfer::Kind::map, offset, std::span(bytes).first(bytes_in_page(offset))});
    } catch (const Error &) { // CXL.mem is switched off, or the device is closing
        set_access(offset, Access::none);
        failed_.insert(offset);
        replace_pages(page_at(offset), PROT_READ | PROT_WRITE, nothing_.get(), offset);
        return;
    }
    checked(faults_.fill(page_at(offset), bytes.data(), writable), "mapping the device's memory");
    pages_[offset] = {arrivals_.insert(arrivals_.end(), offset),
                      writable ? std::move(bytes) : std::vector<std::byte>()};
}

// Several threads may have faulted on one page, so there may be nothing left to do.
void MappedMemory::serve_fault(Userfaults::Fault fault) {
    const uint64_t offset = fault.offset / page_bytes_ * page_bytes_;
    const MutableBytes page = page_at(offset);
    if (const auto found = pages_.find(offset); found == pages_.end()) {
        if (!failed_.contains(offset))
            fetch(offset, fault.write);
    } else if (fault.write && found->second.original.empty()) {
        set_access(offset, Access::write);
        found->second.original.assign(page.begin(), page.end());
        checked(faults_.protect(page, false), "unprotecting the device's memory");
    }
    faults_.wake(page);
    last_fault_ = monotonic_now();
}

bool MappedMemory::serve() {
    const std::lock_guard turn(port_->turn_);
    for (unsigned count = 0; count < faults_in_a_turn; ++count) {
        const std::optional<Userfaults::Fault> fault = faults_.next();
        if (!fault)
            break;
        serve_fault(*fault);
    }
    std::unique_lock lock(port_->driver_);
    port_->check_device();
    const std::map<uint64_t, Access> wanted = port_->memory_.wanted_back();
    const Order order = order_;
    lock.unlock();

    if (!wanted.empty())
        std::this_thread::sleep_for(last_fault_ + fault_hold - monotonic_now());
    for (const auto &[offset, keep] : wanted)
        give_up_page(offset, keep);
    if (order == Order::none)
        return true;
    give_up(0, size_, order == Order::finish ? Access::none : Access::read);
    if (order == Order::finish)
        return false;
    lock.lock();
    if (order_ == order)
        order_ = Order::none;
    port_->driver_.step();
    return true;
}

void MappedMemory::run() noexcept {
    pthread_setname_np(pthread_self(), "softhfi-cxl-mem");
    std::string failure;
    try {
        do {
            std::array<pollfd, 2> watched{
                {{wake_fd_.get(), POLLIN, 0}, {faults_.descriptor(), POLLIN, 0}}};
            poll(watched.data(), watched.size(), -1);
            if (eventfd_t rings = 0; watched[0].revents != 0)
                eventfd_read(wake_fd_.get(), &rings);
        } while (serve());
    } catch (const std::exception &error) {
        failure = std::string("the mapping of the device's memory has failed: ") + error.what();
    }
    const std::lock_guard turn(port_->turn_);
    std::string loss;
    if (const auto modified = std::ranges::count_if(
            pages_, [](const auto &page) { return !page.second.original.empty(); })) {
        loss = failure + "; stores to " + std::to_string(modified) + " of its pages are lost";
        complain("port %u: %s", port_->index(), loss.c_str());
    }
    replace_pages(view_.bytes(), PROT_READ | PROT_WRITE, nothing_.get(), 0);
    faults_.wake(view_.bytes());
    pages_.clear();
    arrivals_.clear();
    failed_.clear();
    const std::lock_guard lock(port_->driver_);
    if (!failure.empty()) // The device must not go on without the host's stores.
        port_->lose(failure.c_str());
    loss_ = std::move(loss);
    finished_ = true;
    port_->driver_.step();
}

} // namespace softhfi::cxl
