#pragma once

#include <initializer_list>
#include <random>

namespace softhfi::test {

// A simulation's choices, which all follow from its seed.
class Draws {
protected:
    explicit Draws(uint64_t seed) : random_(seed) {}

    uint64_t any() { return random_(); }
    uint64_t below(uint64_t limit) { return any() % limit; }
    bool one_in(uint64_t odds) { return below(odds) == 0; }
    template <class T> T pick(std::initializer_list<T> choices) {
        return choices.begin()[below(choices.size())];
    }

private:
    std::mt19937_64 random_;
};

} // namespace softhfi::test
