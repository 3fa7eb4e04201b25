#pragma once

#include "prov/base/address.hpp"
#include "prov/base/descriptor.hpp"
#include "prov/packet/frame.hpp"

#include <vector>

namespace softhfi::wire {

// Writes packets to a pcap file, as the ERF records that Wireshark decodes as Omni-Path 9B.
// Nothing is buffered between calls, so the file is whole even if the process is killed.
class Capture {
public:
    // Makes softhfi-ADDRESS-PORT-PID.pcap, with a further number if that is taken. Throws.
    Capture(const std::string &directory, Address endpoint);

    void record(std::span<const packet::Frame> frames) noexcept;

private:
    void flush() noexcept;

    std::string path_;
    Descriptor file_;
    std::vector<std::byte> bytes_;
};

} // namespace softhfi::wire
