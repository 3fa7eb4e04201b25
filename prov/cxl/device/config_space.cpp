#include "prov/cxl/device/config_space.hpp"

#include <bit>
#include <linux/pci_regs.h>

namespace softhfi::cxl {
namespace {

constexpr uint16_t cxl_vendor = 0x1E98;
constexpr uint32_t accelerator_class = 0x120000;
constexpr size_t express = 0x40;
constexpr size_t flex_bus = 0x140;
constexpr unsigned device_dvsec_id = 0;
constexpr unsigned flex_bus_dvsec_id = 7;
constexpr uint16_t one_range = 1 << 4;
constexpr uint32_t range_valid_and_active = 3;

} // namespace

void ConfigSpace::add_dvsec(size_t offset, unsigned id, size_t length, size_t next) noexcept {
    set<uint32_t>(offset, PCI_EXT_CAP_ID_DVSEC | 1U << 16 | next << 20);
    set<uint32_t>(offset + PCI_DVSEC_HEADER1, cxl_vendor | length << 20);
    set<uint16_t>(offset + PCI_DVSEC_HEADER2, id);
}

// The vendor and device ids stay zero, since nobody has assigned us any.
ConfigSpace::ConfigSpace(const LinkSettings &link, uint64_t memory_bytes) noexcept {
    set<uint16_t>(PCI_STATUS, PCI_STATUS_CAP_LIST);
    set<uint32_t>(PCI_CLASS_REVISION, accelerator_class << 8);
    set<uint8_t>(PCI_CAPABILITY_LIST, express);
    set<uint8_t>(express, PCI_CAP_ID_EXP);
    set<uint16_t>(express + PCI_EXP_FLAGS, 2);
    const unsigned generation = std::countr_zero(link.rate_gts); // 3 for 8 GT/s
    set<uint16_t>(express + PCI_EXP_LNKSTA, generation | link.lanes << PCI_EXP_LNKSTA_NLW_SHIFT);

    const uint16_t capable = dvsec::cache | dvsec::io | (memory_bytes != 0 ? dvsec::memory : 0);
    const uint16_t trained = link.pcie != 0 ? dvsec::io : capable;
    add_dvsec(dvsec::start, device_dvsec_id, 0x38, flex_bus);
    set<uint16_t>(dvsec::capability, capable | (memory_bytes != 0 ? one_range : 0));
    set<uint16_t>(dvsec::control, trained);
    if (memory_bytes != 0) {
        set<uint32_t>(dvsec::range_size_high, memory_bytes >> 32);
        set<uint32_t>(dvsec::range_size_low, memory_bytes | range_valid_and_active);
        set<uint32_t>(dvsec::range_base_high, device_memory_line * line_bytes >> 32);
    }
    add_dvsec(flex_bus, flex_bus_dvsec_id, 0x10, 0);
    set<uint16_t>(flex_bus + 0x0A, capable);
    set<uint16_t>(flex_bus + 0x0C, trained);
    set<uint16_t>(flex_bus + 0x0E, trained);
}

void ConfigSpace::read(size_t offset, MutableBytes into) const noexcept {
    std::copy_n(bytes_.begin() + offset, into.size(), into.begin());
}

void ConfigSpace::write(size_t offset, Bytes from) noexcept {
    for (const std::byte value : from) {
        std::byte writable{0};
        if (offset == dvsec::control) // only what the link trained for
            writable = static_cast<std::byte>(word(flex_bus + 0x0E) & ~dvsec::io);
        else if (offset == dvsec::control2)
            writable = std::byte{dvsec::disable_caching | dvsec::write_back_all};
        bytes_[offset] = (bytes_[offset] & ~writable) | (value & writable);
        ++offset;
    }
}

bool ConfigSpace::take_write_back_request() noexcept {
    const uint16_t control = word(dvsec::control2);
    set<uint16_t>(dvsec::control2, control & ~dvsec::write_back_all);
    return (control & dvsec::write_back_all) != 0;
}

} // namespace softhfi::cxl
