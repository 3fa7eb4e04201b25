// A device's own memory, and its half of CXL.mem.
//
//   host                      device
//   MemRd ------------------>
//   <------------------------ MemData, and Cmp-S (host bias: it may keep a copy) or Cmp
//
//   <------------------------ RdCurr or WOWrInv: the device's own access under host bias
//   MemRdFwd or MemWrFwd ---> the device goes ahead; for a write, the host's copy is gone
//
// A page changes to device bias by a RdOwnNoData for each line, which takes the host's copy too.
//
// A page that the host has mapped (cxl/host/mapped_memory.hpp) counts as under host bias until the
// host's MemInv. If its own bias is the device's, the device reads it by RdOwn, to get it back.
#pragma once

#include "prov/base/descriptor.hpp"
#include "prov/cxl/link/outbox.hpp"

#include <span>
#include <unordered_set>

namespace softhfi::cxl {

class DeviceMemory {
public:
    static constexpr size_t page_bytes = bias_page_bytes;

    // One of the device's own accesses. Only one may be under way.
    struct Transfer {
        Request request{}; // rd_curr, wo_wr_inv, or rd_own_no_data to take the bias
        uint64_t offset = 0;
        uint64_t length = 0;
        std::byte *bytes = nullptr;
        uint64_t started = 0; // bytes
        unsigned pending = 0; // lines
        uint64_t asked = 0;   // lines for which it has asked the host
    };

    // `file` may be null. With a file and no size, the memory is as large as the file.
    DeviceMemory(uint64_t size, const char *file, Outbox &outbox);
    DeviceMemory(const DeviceMemory &) = delete;
    DeviceMemory &operator=(const DeviceMemory &) = delete;
    ~DeviceMemory();

    [[nodiscard]] uint64_t size() const noexcept { return bytes_.size(); }
    [[nodiscard]] int persist() const noexcept; // 0 or an errno value

    // Goes on with a transfer as far as it can. True once it is done.
    bool advance(Transfer &transfer);
    void abandon() noexcept { transfer_ = nullptr; }
    void set_bias(uint64_t offset, uint64_t length, bool device) noexcept;
    // Lets the host map no more pages. Returns a transfer to take back each that it has.
    std::vector<Transfer> stop_mapping();

    // The M2S channels. While CXL.mem is not `enabled`, the host's accesses fail.
    void receive(Message message, bool enabled);
    void receive(Message message, Data data, bool enabled);

private:
    void open_file(const char *path, uint64_t &size);
    std::byte *locate(Message message, bool enabled) const noexcept;
    void perform(const Transfer &transfer, uint64_t line) const noexcept;

    Outbox &outbox_;
    Descriptor file_;
    std::span<std::byte> bytes_;
    std::vector<bool> device_bias_;       // by page
    std::unordered_set<uint64_t> mapped_; // the pages that the host has mapped
    bool mappable_ = true;
    Transfer *transfer_ = nullptr;
};

} // namespace softhfi::cxl
