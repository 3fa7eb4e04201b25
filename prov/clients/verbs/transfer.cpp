#include "prov/clients/verbs/transfer.hpp"

#include <rdma/fi_errno.h>

namespace softhfi::verbs {

void Transfer::start(bool writes, const Port::Peer &peer, const Buffer &own,
                     std::span<const Piece> pieces, size_t length) {
    stretches_.clear();
    size_t offset = 0;
    for (const Piece &piece : pieces) {
        const size_t used = std::min<size_t>(piece.length, length);
        uint64_t within = 0;
        own.for_range(offset, used, [&](std::byte *start, size_t size) {
            stretches_.push_back({{start, size}, piece.key, within});
            within += size;
        });
        offset += used;
        length -= used;
    }
    peer_ = &peer;
    writes_ = writes;
    has_failed_ = false;
    posted_ = ended_ = 0;
    post_stretches();
}

void Transfer::post_stretches() noexcept {
    for (; posted_ < stretches_.size() && !has_failed_; ++posted_) {
        const auto &[memory, key, offset] = stretches_[posted_];
        const ssize_t result = port_.transfer(writes_, *peer_, key, offset, memory, *this);
        has_failed_ = result != 0 && result != -FI_EAGAIN;
        if (result != 0)
            return;
    }
}

void Transfer::resume() {
    if (!is_running())
        return;
    post_stretches();
    if (ended_ == (has_failed_ ? posted_ : stretches_.size())) {
        peer_ = nullptr;
        on_end_(!has_failed_);
    }
}

void Transfer::ended(int error, const fi_cq_tagged_entry & /*entry*/) {
    ++ended_;
    has_failed_ |= error != 0;
    resume();
}

} // namespace softhfi::verbs
