#pragma once

#include "prov/base/address.hpp"
#include "prov/packet/header.hpp"
#include "util/fabric/engine/ticks.hpp"

#include <deque>
#include <list>
#include <vector>

namespace softhfi::fabric {

// The packets that an endpoint has given its adapter, and the order in which they leave.
//
// What the CPU has written goes first, in order. The expected packets for each peer are an SDMA
// engine's, and the engines take turns, a packet at a time.
class SendQueues {
public:
    struct Entry {
        Ticks ready;
        Address to;
        std::vector<std::byte> bytes;
        size_t behind = 0; // so many expected packets to its peer must go before it
    };

    [[nodiscard]] bool empty() const noexcept { return written_.empty() && engines_.empty(); }
    void push(const packet::Header &header, Entry entry);

    // The packet that should go at `now`, or else the one that is ready soonest. There must be one.
    [[nodiscard]] const Entry &next(Ticks now);
    Entry pop(); // what next() has just given

private:
    std::deque<Entry> written_;
    std::list<std::deque<Entry>> engines_; // in the order of their turns
    size_t fences_ = 0;                    // entries of written_ that are behind any
    bool written_is_next_ = false;
};

} // namespace softhfi::fabric
