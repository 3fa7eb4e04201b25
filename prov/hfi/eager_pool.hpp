#pragma once

#include "prov/base/list.hpp"
#include "prov/wire/fastbox.hpp"

#include <bitset>
#include <vector>

namespace softhfi::hfi {

class SendContext;

using BufferSet = std::bitset<wire::eager_buffer_count>;

// The eager buffers of one port, lent to its send contexts. Since they are pooled on the sending
// side, payload memory does not grow with the number of pairs.
class EagerPool {
public:
    explicit EagerPool(wire::Port &port) : port_(port) {
        for (unsigned index = wire::eager_buffer_count; index-- > 0;)
            free_.push_back(static_cast<uint8_t>(index));
    }

    [[nodiscard]] std::byte *buffer(unsigned index) const noexcept {
        return port_.eager[index].data();
    }
    [[nodiscard]] size_t free_count() const noexcept { return free_.size(); }

    // Newest first, which keeps few pages in use and those in the cache.
    uint8_t take() noexcept {
        const uint8_t index = free_.back();
        free_.pop_back();
        return index;
    }
    void give_back(uint8_t index) noexcept { free_.push_back(index); }

    List<SendContext> borrowers;

private:
    wire::Port &port_;
    std::vector<uint8_t> free_;
};

} // namespace softhfi::hfi
