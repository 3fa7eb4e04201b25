#pragma once

#include <algorithm>
#include <cstdint>

namespace softhfi::fabric {

// What happens to a packet's SC between two ports of a switch. `second` moves only a packet that is
// in its virtual fabric's first SC.
enum class ScChange : uint8_t { keep, first, second, next };

// Which of a virtual fabric's `count` SCs a packet has after the change.
constexpr unsigned changed_sc(ScChange change, unsigned which, unsigned count) noexcept {
    if (change == ScChange::first)
        return 0;
    const bool moves = change == ScChange::next || (change == ScChange::second && which == 0);
    return std::min(which + (moves ? 1 : 0), count - 1);
}

} // namespace softhfi::fabric
