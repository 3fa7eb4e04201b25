// A device's memory behind a pointer. The mapping is a write-back cache of pages, and all that
// enters or leaves it crosses the link.
//
//   host                                            device
//   faults; MemRd for each line of the page ------>
//                                          <------- MemData and Cmp-E: the page is the host's now
//
//                                          <------- its own access, whatever the page's bias
//   MemWr for each line that has changed --------->
//   MemInv, unless it only reads under host bias ->
//   MemRdFwd or MemWrFwd ------------------------->
//
// A page that cannot be fetched raises SIGBUS, and so do all once the device has gone.
#pragma once

#include "prov/cxl/host/port.hpp"
#include "prov/cxl/host/userfaults.hpp"

#include <list>
#include <unordered_map>

namespace softhfi::cxl {

class MappedMemory {
public:
    static constexpr uint64_t usual_cache_bytes = uint64_t{64} << 20;

    // It waits for a device that has yet to open the port. A port has one mapping at a time.
    explicit MappedMemory(std::shared_ptr<Port> port, uint64_t cache_bytes = usual_cache_bytes);
    MappedMemory(const MappedMemory &) = delete;
    MappedMemory &operator=(const MappedMemory &) = delete;
    ~MappedMemory();

    // Writes everything back, and ends the mapping. The first call throws EIO if stores are lost.
    void close();

    [[nodiscard]] MutableBytes bytes() const noexcept { return view_.bytes().first(size_); }

private:
    friend class Port;

    // What another thread wants of the one that serves the faults.
    enum class Order : uint8_t { none, write_back, finish };
    struct Page {
        std::list<uint64_t>::iterator place; // in arrivals_
        std::vector<std::byte> original;     // what the device has; empty unless it is writable
    };

    // ---- With the region's lock.

    void wake() const noexcept { signal_wake_fd(wake_fd_.get()); }
    // Gives an order and waits until it is done. False if the device took no page for `limit`.
    static bool command(Port &port, Order order, Time limit);

    // ---- With the port's turn.

    // Writes back the pages of a range, and drops them unless the host may keep read access.
    void give_up(uint64_t offset, uint64_t length, Access keep);
    void retry_failed_pages() noexcept;
    void give_up_page(uint64_t offset, Access keep);
    void set_access(uint64_t offset, Access access);
    void fetch(uint64_t offset, bool writable);
    void serve_fault(Userfaults::Fault fault);
    bool serve(); // false when the mapping is finished

    void run() noexcept;
    static void write_all_back_at_exit() noexcept;
    [[nodiscard]] MutableBytes page_at(uint64_t offset) const noexcept {
        return view_.bytes().subspan(offset, page_bytes_);
    }
    // The device's memory may end within one of the host's pages.
    [[nodiscard]] uint64_t bytes_in_page(uint64_t offset) const noexcept {
        return std::min(page_bytes_, size_ - offset);
    }

    std::shared_ptr<Port> port_;
    uint64_t page_bytes_;
    uint64_t most_pages_;
    uint64_t size_;
    Mapping view_;
    Userfaults faults_;
    Descriptor nothing_; // an empty file, whose pages raise SIGBUS
    Descriptor wake_fd_;
    std::unordered_map<uint64_t, Page> pages_; // by offset
    std::list<uint64_t> arrivals_;             // their offsets, oldest first
    std::set<uint64_t> failed_;
    Time last_fault_{};
    Order order_ = Order::none; // this and the next two belong to the region's lock
    bool finished_ = false;
    std::string loss_; // of stores, until close() has reported it
    std::thread thread_;
};

} // namespace softhfi::cxl
