#pragma once

#include "util/tpacf/backend/plan.hpp"
#include "util/tpacf/estimate/arrays.hpp"

#include <functional>

namespace softhfi::tpacf {

using Catalogues = ByRole<std::vector<Arrays>>;

// A catalogue's name in messages.
inline std::string name_of(const Catalogues &catalogues, Role role, size_t number) {
    return role_names[role] +
           (catalogues[role].size() > 1 ? '[' + std::to_string(number) + ']' : "");
}

// One side of a count. Pairs are counted within a set if both sides have its role.
struct Set {
    Role role;
    const Arrays *arrays;

    [[nodiscard]] SetSize size() const noexcept {
        return {arrays->points.size(), !arrays->weights.empty(), !arrays->patches.empty()};
    }
};

// Called often, from any thread, with the share of the work that is done. It may throw, to abandon
// the work.
using OnProgress = std::function<void(double done)>;

} // namespace softhfi::tpacf
