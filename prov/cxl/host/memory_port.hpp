#pragma once

#include "prov/base/io_list.hpp"
#include "prov/cxl/host/home_agent.hpp"

#include <unordered_map>

namespace softhfi::cxl {

// The host's half of CXL.mem for one device (cxl/device/memory.hpp draws the exchanges). The host
// keeps a small write-through cache of the device's memory, which is what bias is about.
// The pages that it has mapped are a second cache, which mapped_memory.hpp describes.
class MemoryPort {
public:
    // Only one may be under way.
    struct Transfer {
        enum class Kind : uint8_t {
            read,
            write,
            map,   // reads a page that the host will keep, and may modify
            unmap, // says that the host has dropped it; only the size of `bytes` counts
        };

        Kind kind = Kind::read;
        uint64_t offset = 0;
        MutableBytes bytes;
        const std::byte *original = nullptr; // a write leaves out the lines that equal these bytes
        uint64_t started = 0;                // bytes
        unsigned pending = 0;                // lines
        uint64_t sent = 0;                   // lines that have crossed the link, or are crossing
        bool failed = false;

        [[nodiscard]] bool reads() const noexcept {
            return kind == Kind::read || kind == Kind::map;
        }
    };

    explicit MemoryPort(Outbox &outbox) noexcept : outbox_(outbox) {}

    // Goes on with a transfer as far as it can. True once it is done.
    bool advance(Transfer &transfer);

    void take_completion(Message message);
    void take_data(Message message, Data data);
    // A device's request for its own memory. If a mapped page is in its way, it waits for
    // set_access(). Returns true if that has changed wanted_back().
    bool forward(Message request);

    static uint64_t page_bytes() noexcept;
    // Says what the host may do with the page at that offset, through its mapping.
    void set_access(uint64_t offset, Access access);
    // The pages for which requests wait, and the access that the host may keep to each.
    [[nodiscard]] const std::map<uint64_t, Access> &wanted_back() const noexcept {
        return wanted_back_;
    }

    [[nodiscard]] uint64_t hits() const noexcept { return hits_; }
    [[nodiscard]] uint64_t pages_mapped() const noexcept { return pages_mapped_; }
    [[nodiscard]] uint64_t completions() const noexcept { return completions_; }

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
    std::unordered_map<uint64_t, Access> mapped_; // by the page's offset
    std::map<uint64_t, Access> wanted_back_;
    std::vector<Message> waiting_;
    uint64_t hits_ = 0;
    uint64_t pages_mapped_ = 0;
    uint64_t completions_ = 0;
};

} // namespace softhfi::cxl
