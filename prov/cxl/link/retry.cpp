#include "prov/cxl/link/retry.hpp"

#include <cstring>
#include <isa-l/crc.h>

namespace softhfi::cxl {
namespace {

// CRC-16/T10-DIF, started from the protocol id so that it covers that too.
uint16_t crc_of(const Flit &flit) noexcept {
    return crc16_t10dif(static_cast<uint16_t>(flit.trailer.protocol),
                        reinterpret_cast<const unsigned char *>(flit.slots.bytes.data()),
                        flit.slots.bytes.size());
}

} // namespace

bool Retry::lost() const noexcept {
    return !placed_ || static_cast<int32_t>(position_ - expected_) > 0;
}

// A burst within 16 bits, which any CRC-16 detects.
void Retry::damage(Flit &flit) noexcept {
    const uint64_t burst = 1 + rng_.below(0xFFFF);
    const size_t at = 2 * rng_.below(flit.slots.bytes.size() / 2 + 1);
    if (at == flit.slots.bytes.size()) {
        flit.trailer.crc ^= burst;
    } else {
        flit.slots.bytes[at] ^= static_cast<std::byte>(burst);
        flit.slots.bytes[at + 1] ^= static_cast<std::byte>(burst >> 8);
    }
}

Flit Retry::emit() noexcept {
    Flit flit{{}, {0, Protocol::retry}};
    if (must_report_) {
        const Report report{next_, expected_, lost() ? 1U : 0U};
        std::memcpy(flit.slots.bytes.data(), &report, sizeof report);
        reported_ = expected_;
        must_report_ = false;
    } else {
        if (next_ == furthest_)
            ++furthest_;
        else
            ++replays;
        flit = replay_[next_++ % window];
    }
    flit.trailer.crc = crc_of(flit);
    if (rng_.chance(error_rate_))
        damage(flit);
    return flit;
}

void Retry::take(const Report &report) {
    if (report.expected - acknowledged_ > furthest_ - acknowledged_)
        protocol_error("it acknowledged a flit that was never sent");
    acknowledged_ = report.expected;
    position_ = report.next;
    placed_ = true;
    if (report.asking != 0) {
        next_ = report.expected;
        must_report_ = true;
    }
}

bool Retry::accept(const Flit &flit) {
    if (crc_of(flit) != flit.trailer.crc) {
        ++crc_errors;
        placed_ = false;
        must_report_ = true;
        return false;
    }
    if (flit.trailer.protocol == Protocol::retry) {
        Report report{};
        std::memcpy(&report, flit.slots.bytes.data(), sizeof report);
        take(report);
        return false;
    }
    if (!placed_ || position_++ != expected_)
        return false;
    must_report_ |= ++expected_ - reported_ >= window / 4;
    return true;
}

} // namespace softhfi::cxl
