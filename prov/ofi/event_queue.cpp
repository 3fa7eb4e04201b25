#include "prov/ofi/event_queue.hpp"

#include "prov/ofi/limits.hpp"

namespace softhfi::ofi {
namespace {

ssize_t read_event(fid_eq *queue, uint32_t *event, void *buffer, size_t size,
                   uint64_t flags) noexcept {
    return guarded([&] { return owner<EventQueue>(queue).read(event, buffer, size, flags); });
}

ssize_t read_event_error(fid_eq *queue, fi_eq_err_entry *into, uint64_t flags) noexcept {
    return guarded([&] { return owner<EventQueue>(queue).read_error(*into, flags); });
}

ssize_t write_event(fid_eq *queue, uint32_t event, const void *entry, size_t size,
                    uint64_t /*flags*/) noexcept {
    return guarded([&] {
        return owner<EventQueue>(queue).write(event, {static_cast<const std::byte *>(entry), size});
    });
}

ssize_t await_event(fid_eq *queue, uint32_t *event, void *buffer, size_t size, int timeout,
                    uint64_t flags) noexcept {
    return guarded([&] {
        return owner<EventQueue>(queue).wait_and_read(event, buffer, size, timeout, flags);
    });
}

const char *explain_event(fid_eq * /*queue*/, int error, const void * /*data*/, char *buffer,
                          size_t size) noexcept {
    return give_text(fi_strerror(error), buffer, size);
}

constinit fi_ops_eq eq_ops{sizeof(fi_ops_eq), read_event,  read_event_error,
                           write_event,       await_event, explain_event};

} // namespace

EventQueue::EventQueue(Fabric &fabric, const fi_eq_attr *attributes, void *context)
    : Waitable(fabric.host), handle(*this, FI_CLASS_EQ, context), fabric_(fabric),
      writable_(attributes != nullptr && (attributes->flags & FI_WRITE) != 0) {
    handle.fid.ops = &eq_ops;
    require(attributes != nullptr, FI_EINVAL, "an event queue needs attributes");
    require((attributes->flags & ~(FI_WRITE | FI_AFFINITY)) == 0, FI_EBADFLAGS,
            "unknown event queue flags");
    open_wait_object(attributes->wait_obj, attributes->wait_set);
}

EventQueue::Slot::Slot() : node_(1) {
    node_.front().bytes.reserve(sizeof(fi_eq_entry) + max_cm_data_bytes);
}

void EventQueue::push(Event event, Bytes entry, Bytes data, Slot slot) noexcept {
    event.bytes = std::move(slot.node_.front().bytes);
    append(event.bytes, entry, data.first(std::min(data.size(), max_cm_data_bytes)));
    slot.node_.front() = std::move(event);
    const std::lock_guard lock(mutex_);
    events_.splice(events_.end(), slot.node_);
    wake_waiters();
}

void EventQueue::post(uint32_t event, const fi_eq_entry &entry, Slot slot) noexcept {
    push({.type = event, .subject = entry, .least_size = sizeof entry}, bytes_of(entry), {},
         std::move(slot));
}

void EventQueue::post_connection(uint32_t event, fid &endpoint, Info info, Bytes data,
                                 Slot slot) noexcept {
    const std::array<const void *, 2> entry{&endpoint, info.get()};
    static_assert(sizeof entry == sizeof(fi_eq_cm_entry));
    push({.type = event,
          .subject = {&endpoint},
          .least_size = sizeof entry,
          .info = std::move(info)},
         bytes_of(entry), data, std::move(slot));
}

void EventQueue::post_error(const fi_eq_entry &entry, int error, Bytes data, Slot slot) noexcept {
    push({.error = error, .subject = entry}, {}, data, std::move(slot));
}

ssize_t EventQueue::write(uint32_t event, Bytes entry) {
    require(writable_, FI_EINVAL, "an event queue can be written only if opened with FI_WRITE");
    Slot slot;
    slot.node_.front().bytes.reserve(entry.size());
    push({.type = event, .least_size = entry.size()}, entry, {}, std::move(slot));
    return static_cast<ssize_t>(entry.size());
}

void EventQueue::forget(const fid &closed) noexcept {
    const std::lock_guard lock(mutex_);
    std::erase_if(events_, [&](const Event &event) { return event.subject.fid == &closed; });
}

ssize_t EventQueue::read(uint32_t *event, void *buffer, size_t size, uint64_t flags) {
    const std::lock_guard lock(mutex_);
    if (events_.empty())
        return -FI_EAGAIN;
    Event &first = events_.front();
    if (first.error != 0)
        return -FI_EAVAIL;
    // A caller with no buffer wants only the type, which will not do for a connection request.
    if (size < first.least_size && (size > 0 || first.info))
        return -FI_ETOOSMALL;
    size = std::min(size, first.bytes.size());
    std::copy_n(first.bytes.begin(), size, static_cast<std::byte *>(buffer));
    if (event != nullptr)
        *event = first.type;
    if ((flags & FI_PEEK) == 0) {
        std::ignore = first.info.release(); // the application frees it
        events_.pop_front();
    }
    return static_cast<ssize_t>(size);
}

ssize_t EventQueue::read_error(fi_eq_err_entry &into, uint64_t flags) {
    const std::lock_guard lock(mutex_);
    if (events_.empty() || events_.front().error == 0)
        return -FI_EAGAIN;
    const Event &first = events_.front();
    into.fid = first.subject.fid;
    into.context = first.subject.context;
    into.data = first.subject.data;
    into.err = into.prov_errno = first.error;
    error_data_.give(into, first.bytes, fabric_->version);
    if ((flags & FI_PEEK) == 0)
        events_.pop_front();
    return sizeof into;
}

ssize_t EventQueue::wait_and_read(uint32_t *event, void *buffer, size_t size, int timeout_ms,
                                  uint64_t flags) {
    ssize_t result = -FI_EAGAIN;
    wait(timeout_ms, [&](bool /*to_sleep*/) {
        result = read(event, buffer, size, flags);
        return result == -FI_EAGAIN ? State::idle : State::ready;
    });
    return result;
}

Waitable::State EventQueue::check(bool /*to_sleep*/) {
    const std::lock_guard lock(mutex_);
    return events_.empty() ? State::idle : State::ready;
}

} // namespace softhfi::ofi
