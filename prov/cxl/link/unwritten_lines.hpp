#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>

namespace softhfi::cxl {

// The lines that a device has come to own and has not written since, as a bitmap beside the link.
// CXL.cache does not tell the host when a line goes from E to M, so without this the host would
// have to poison all that a dead device owned. Only the device writes it. The host reads it only
// once the device has gone, and only for lines that the device owned.
class UnwrittenLines {
public:
    using Word = std::atomic<uint64_t>;

    static constexpr size_t words_for(uint64_t lines) noexcept { return (lines + 63) / 64; }

    UnwrittenLines() noexcept = default; // stays empty
    explicit UnwrittenLines(std::span<Word> words) noexcept : words_(words) {}

    [[nodiscard]] bool contains(uint64_t line) const noexcept {
        return line / 64 < words_.size() &&
               (words_[line / 64].load(std::memory_order_relaxed) & bit(line)) != 0;
    }
    void add(uint64_t line) noexcept {
        if (line / 64 >= words_.size())
            return;
        words_[line / 64].fetch_or(bit(line), std::memory_order_relaxed);
        ever_added_ = true;
    }
    void remove(uint64_t line) noexcept {
        if (ever_added_ && contains(line)) [[unlikely]]
            words_[line / 64].fetch_and(~bit(line), std::memory_order_relaxed);
    }

private:
    static constexpr uint64_t bit(uint64_t line) noexcept { return uint64_t{1} << line % 64; }

    std::span<Word> words_;
    bool ever_added_ = false; // Most devices write all that they own, and never touch the bitmap.
};

} // namespace softhfi::cxl
