#pragma once

// Counters and event queues.

#include "tests/support/buffer.hpp"
#include "tests/support/domain.hpp"
#include "tests/support/wait.hpp"

namespace softhfi::test {

struct Counter : Owned<fid_cntr> {
    explicit Counter(const Domain &domain, fi_wait_obj wait = FI_WAIT_UNSPEC,
                     fid_wait *set = nullptr);

    [[nodiscard]] uint64_t value() const { return fi_cntr_read(*this); }
    [[nodiscard]] uint64_t errors() const { return fi_cntr_readerr(*this); }
    // Waits for the value, and checks that it is not overshot.
    void reaches(uint64_t expected, Where where = Where()) const;
};

struct Event {
    uint32_t kind = 0;
    int error = 0;
    fid *source = nullptr;
    void *context = nullptr; // or, in a connection request, the fi_info
    Bytes data{};            // whatever follows
};

struct EventQueue : Owned<fid_eq> {
    explicit EventQueue(const Domain &domain, fi_eq_attr attr = {.wait_obj = FI_WAIT_UNSPEC});

    // Waits for the next event or error.
    [[nodiscard]] Event next(Where where = Where()) const;
    // The same for one that must be of this kind, and about this object.
    Event expect(uint32_t kind, const fid *source, Where where = Where()) const;
};

// The descriptor behind an object that was opened with FI_WAIT_FD.
int wait_descriptor(fid *object);
bool becomes_readable(int descriptor, int timeout_ms);

} // namespace softhfi::test
