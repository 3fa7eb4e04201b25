#pragma once

#include "util/fabric/engine/arena.hpp"

#include <cstddef>
#include <deque>
#include <vector>

namespace softhfi::fabric {

// Lends out objects and takes them back. Unlike a Pool, it also owns those that are on loan,
// because a model may be destroyed while packets are still in flight.
template <class T> class OwningPool {
public:
    OwningPool() = default;
    explicit OwningPool(Arena &arena) : all_(arena.resource()) {}

    T &take() {
        if (spare_.empty())
            return all_.emplace_back();
        T &item = *spare_.back();
        spare_.pop_back();
        return item;
    }
    void give_back(T &item) { spare_.push_back(&item); }
    [[nodiscard]] size_t on_loan() const noexcept { return all_.size() - spare_.size(); }
    std::pmr::deque<T> &all() noexcept { return all_; } // the spare ones too

private:
    std::pmr::deque<T> all_;
    std::vector<T *> spare_;
};

} // namespace softhfi::fabric
