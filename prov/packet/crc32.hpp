#pragma once

#include "prov/base/io_list.hpp"

namespace softhfi::packet {

// Ethernet's CRC-32, continued from `crc`, which is 0 at the start.
uint32_t crc32(uint32_t crc, Bytes bytes) noexcept;

} // namespace softhfi::packet
