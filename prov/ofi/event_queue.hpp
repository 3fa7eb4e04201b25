#pragma once

#include "prov/ofi/error_data.hpp"
#include "prov/ofi/fabric.hpp"
#include "prov/ofi/info.hpp"
#include "prov/ofi/waitable.hpp"

#include <list>

namespace softhfi::ofi {

// Control events. Any thread may post or read; the domains that post here progress by themselves.
class EventQueue final : public Waitable {
    struct Event {
        uint32_t type = 0;
        int error = 0;
        fi_eq_entry subject{};
        size_t least_size = 0;        // a reader needs this much room, and may lose the rest
        std::vector<std::byte> bytes; // the whole entry, or an error's data
        Info info;                    // ours until it has been read
    };

public:
    // The memory for one event. Whoever must post in the middle of progress, where nothing can
    // fail, makes this beforehand.
    class Slot {
    public:
        Slot();

    private:
        friend class EventQueue;

        std::list<Event> node_;
    };

    EventQueue(Fabric &fabric, const fi_eq_attr *attributes, void *context);
    ~EventQueue() override { leave_set(); }

    // Data past max_cm_data_bytes is left out.
    void post(uint32_t event, const fi_eq_entry &entry, Slot slot = {}) noexcept;
    void post_connection(uint32_t event, fid &endpoint, Info info, Bytes data,
                         Slot slot = {}) noexcept;
    void post_error(const fi_eq_entry &entry, int error, Bytes data = {}, Slot slot = {}) noexcept;
    void forget(const fid &closed) noexcept; // drops the events that name it

    ssize_t read(uint32_t *event, void *buffer, size_t size, uint64_t flags);
    ssize_t read_error(fi_eq_err_entry &into, uint64_t flags);
    ssize_t write(uint32_t event, Bytes entry);
    ssize_t wait_and_read(uint32_t *event, void *buffer, size_t size, int timeout_ms,
                          uint64_t flags);

    State check(bool to_sleep) override;

    Handle<fid_eq> handle;

private:
    void push(Event event, Bytes entry, Bytes data, Slot slot) noexcept;

    Held<Fabric> fabric_;
    bool writable_;
    std::mutex mutex_;
    std::list<Event> events_;
    ErrorData error_data_;
};

} // namespace softhfi::ofi
