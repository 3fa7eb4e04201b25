#pragma once

#include "prov/base/io_list.hpp"
#include "prov/base/list.hpp"
#include "prov/packet/header.hpp"

#include <memory>
#include <vector>

namespace softhfi::psm {

struct MemoryRegion;
struct Request;

// What the application reads when an operation ends.
struct Completion {
    void *context;
    uint64_t flags; // the caller's own, to which we add those below
    size_t size;
    void *buffer;
    uint64_t data;
    uint64_t tag;
};

// These have libfabric's values.
namespace flag {
constexpr uint64_t rma = 1U << 2, atomic = 1U << 4, receive = 1U << 10;
constexpr uint64_t remote_read = 1U << 12, remote_write = 1U << 13;
constexpr uint64_t multi_recv = 1U << 16, remote_data = 1U << 17;
} // namespace flag
constexpr int error_truncated = 265;

namespace option {
constexpr uint32_t report = 1U << 0; // queue its completion even if it succeeds
constexpr uint32_t mute = 1U << 1;   // queue nothing even if it fails
constexpr uint32_t tagged = 1U << 2;
constexpr uint32_t has_data = 1U << 3;
constexpr uint32_t inject = 1U << 4;      // the caller takes its buffer back at once
constexpr uint32_t await_ack = 1U << 5;   // complete once the peer's endpoint has it
constexpr uint32_t await_match = 1U << 6; // complete once it is in the receiver's buffer
constexpr uint32_t fence = 1U << 7;       // start when all earlier operations to the peer end
constexpr uint32_t barrier = 1U << 8;     // if it may be overtaken, start no later one meanwhile
constexpr uint32_t multi = 1U << 9;       // a buffer that takes many messages
constexpr uint32_t shared = 1U << 10;     // report it to the endpoint that its message came to
// Complete a send once the peer has placed it in a receive or kept it as unexpected.
constexpr uint32_t await_delivery = 1U << 17;
// Set along the way:
constexpr uint32_t carved = 1U << 11;    // a part of a multi-receive buffer
constexpr uint32_t retired = 1U << 12;   // a multi-receive buffer that takes no more
constexpr uint32_t active = 1U << 13;    // an active message, in Extra
constexpr uint32_t underway = 1U << 14;  // in its peer's count of unfinished operations
constexpr uint32_t uncounted = 1U << 15; // it moved no message, so a counter is to pass it over
constexpr uint32_t located = 1U << 16;   // `origin` is set
} // namespace option

// Told of each operation that ends, reported or not. It must start no other from here.
class CompletionHandler {
public:
    virtual void count(Request &ended) noexcept = 0;

protected:
    ~CompletionHandler() = default;
};

// Ended requests are themselves the entries, so a queue never overflows.
struct CompletionQueue {
    class Waiter {
    public:
        virtual void wake() noexcept = 0;

    protected:
        ~Waiter() = default;
    };

    List<Request> entries;
    Waiter *waiter = nullptr; // null if nobody can sleep on it
};

// Where one kind of operation is reported.
struct Sink {
    CompletionQueue *queue = nullptr;
    CompletionHandler *handler = nullptr;
};

// What few requests need.
struct Extra {
    IoList pieces;                // the buffer, if it is not the completion's
    std::vector<std::byte> bytes; // a copy of injected data, or an active message's payload
    packet::Header header{};      // an active message's
    uint64_t offer = 0;           // the id under which an active message offers `pieces`
    std::vector<std::shared_ptr<MemoryRegion>> regions; // held open for a peer's access
    bool scattered = false;                             // `pieces` counts
};

struct DeleteExtra { // out of line, so that ending a plain request stays short
    [[gnu::noinline, gnu::cold]] void operator()(Extra *extra) const noexcept { delete extra; }
};

struct InBucket;

// One operation, from the call that starts it until its completion has been read.
struct Request : Hook<>, Hook<InBucket> {
    // NOLINTNEXTLINE: the other members are set by those who use them
    Request(const Completion &start, const Sink *to, uint32_t with) noexcept
        : entry(start), sink(to), options(with) {}

    [[nodiscard]] bool has(uint32_t option) const noexcept { return (options & option) != 0; }

    [[nodiscard]] bool scattered() const noexcept { return extra && extra->scattered; }
    [[nodiscard]] IoList pieces() const noexcept {
        return scattered() ? extra->pieces : IoList(entry.buffer, entry.size);
    }
    void set_pieces(const IoList &list) {
        entry.size = list.size();
        entry.buffer = list.size() == 0 ? nullptr : list.pieces()[0].iov_base;
        if (list.pieces().size() > 1) {
            more().pieces = list;
            extra->scattered = true;
        }
    }
    Extra &more() {
        if (!extra)
            extra.reset(new Extra);
        return *extra;
    }

    Completion entry; // of a receive not yet matched: the room it has, and the tag it wants
    const Sink *sink;
    uint32_t options;
    int error = 0;
    std::unique_ptr<Extra, DeleteExtra> extra;
    uint64_t peer = 0; // Address::key(); of a receive not yet matched, 0 means any
    union {
        uint64_t ignore; // a posted receive: the tag bits that need not match
        uint64_t done;   // a queued send: the bytes that have gone
        uint64_t excess; // a truncated receive: the bytes that did not fit
    };
    union {
        uint64_t stamp;  // a posted receive: its place in the order
        uint8_t context; // a queued send: the receive context that it is for
        Request *whole;  // a carved receive: its multi-receive buffer
    };
    union {
        size_t parts;    // a multi-receive buffer: its carved parts that have not ended
        uint64_t origin; // an ended request: the application's name for its peer
    };
};

} // namespace softhfi::psm
