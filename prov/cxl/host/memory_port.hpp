#pragma once

#include "prov/base/io_list.hpp"
#include "prov/cxl/link/outbox.hpp"

namespace softhfi::cxl {

// The host's half of CXL.mem for one device (cxl/device/memory.hpp draws the exchanges). The host
// keeps a small write-through cache of the device's memory, which is what bias is about.
class MemoryPort {
public:
    // Only one may be under way.
    struct Transfer {
        bool store = false;
        uint64_t offset = 0;
        MutableBytes bytes;
        uint64_t started = 0; // bytes
        unsigned pending = 0; // lines
        bool failed = false;
    };

    explicit MemoryPort(Outbox &outbox) noexcept : outbox_(outbox) {}

    // Goes on with a transfer as far as it can. True once it is done.
    bool advance(Transfer &transfer);

    void take_completion(Message message);
    void take_data(Message message, Data data);
    // A device's request for its own memory, under host bias.
    void forward(Message request);

    [[nodiscard]] uint64_t hits() const noexcept { return hits_; }

private:
    static constexpr uint64_t nowhere = UINT64_MAX;
    static constexpr size_t tag_count = 256;
    static constexpr size_t cache_lines = 1024;

    struct Pending {
        Piece piece;
        bool awaits_data = false;
        bool awaits_completion = false;
        bool keeps = false;
        Line data{};
    };
    struct Copy {
        uint64_t line = nowhere;
        Line data{};
    };

    void start(Transfer &transfer, Piece piece);
    void conclude(Pending &pending, Message message);
    void forget(uint64_t line) noexcept;

    Outbox &outbox_;
    Transfer *transfer_ = nullptr;
    std::vector<Pending> pending_; // by tag; this and the cache are made on first use
    std::vector<Copy> cache_;
    uint64_t hits_ = 0;
};

} // namespace softhfi::cxl
