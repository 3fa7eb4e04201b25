#pragma once

#include "tests/support/scenario.hpp"

namespace softhfi::test {

inline void require_both_ways(const Endpoint &first, const Endpoint &second) {
    for (const size_t size : protocol_sizes) {
        transfer(first, second, {.size = size});
        transfer(second, first, {.size = size});
    }
}

// Swaps messages of every protocol with a process that does the same.
inline void exercise(const Endpoint &self, const Name &peer) {
    for (const size_t size : {tiny_size, short_size, eager_size, rendezvous_size, 3 * mib}) {
        const Operation &sent = self.send(peer, {.size = size});
        self.expect({.size = size});
        sent.succeeds();
    }
}

// The same on a new endpoint, with whoever is at the other end of `link`.
inline Statistics exercise(const Link &link) {
    Endpoint self;
    exercise(self, link.exchange(self));
    return self.close();
}

// The same between this process and a new one.
inline Statistics exercise_with_child() {
    Process child([](Link &parent) { exercise(parent); });
    Statistics counted = exercise(child);
    child.join();
    return counted;
}

} // namespace softhfi::test
