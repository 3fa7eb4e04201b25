#include "tests/support/events.hpp"

#include <cstring>
#include <poll.h>

namespace softhfi::test {

Counter::Counter(const Domain &domain, fi_wait_obj wait, fid_wait *set) {
    fi_cntr_attr attr{.events = FI_CNTR_EVENTS_COMP, .wait_obj = wait, .wait_set = set};
    ok(fi_cntr_open(domain.domain, &attr, out(), this));
}

void Counter::reaches(uint64_t expected, Where where) const {
    wait_until([&] { return value() >= expected; }, "a counter", where);
    require_eq(value(), expected, where);
}

EventQueue::EventQueue(const Domain &domain, fi_eq_attr attr) {
    ok(fi_eq_open(domain.fabric, &attr, out(), this));
}

Event EventQueue::next(Where where) const {
    Event event;
    std::array<uint8_t, 4096> bytes{};
    const ssize_t size =
        retry([&] { return fi_eq_read(*this, &event.kind, bytes.data(), bytes.size(), 0); }, where);
    if (size == -FI_EAVAIL) {
        fi_eq_err_entry entry{.err_data = bytes.data(), .err_data_size = bytes.size()};
        require_eq(fi_eq_readerr(*this, &entry, 0), sizeof entry, where);
        return {0,
                entry.err,
                entry.fid,
                entry.context,
                {bytes.begin(), bytes.begin() + entry.err_data_size}};
    }
    constexpr size_t head = offsetof(fi_eq_entry, data); // which fi_eq_cm_entry shares
    require_ge(size, head, where);
    fi_eq_entry entry{};
    std::memcpy(&entry, bytes.data(), head);
    return {event.kind, 0, entry.fid, entry.context, {bytes.begin() + head, bytes.begin() + size}};
}

Event EventQueue::expect(uint32_t kind, const fid *source, Where where) const {
    Event event = next(where);
    ok(event.error, where);
    require_eq(event.kind, kind, where);
    require(event.source == source, "the event is about the right object", where);
    return event;
}

int wait_descriptor(fid *object) {
    int descriptor = -1;
    ok(fi_control(object, FI_GETWAIT, &descriptor));
    require_ge(descriptor, 0);
    return descriptor;
}

bool becomes_readable(int descriptor, int timeout_ms) {
    pollfd readable{.fd = descriptor, .events = POLLIN};
    return sys(poll(&readable, 1, timeout_ms)) == 1;
}

} // namespace softhfi::test
