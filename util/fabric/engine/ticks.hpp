#pragma once

#include "prov/packet/host_costs.hpp"

namespace softhfi::fabric {

using namespace std::chrono_literals;
using packet::never;
using packet::Ticks;

constexpr double seconds(Ticks time) noexcept {
    return std::chrono::duration<double>(time).count();
}

constexpr Ticks from_seconds(double time) noexcept {
    return std::chrono::round<Ticks>(std::chrono::duration<double>(time));
}

} // namespace softhfi::fabric
