#pragma once

#include "util/tpacf/estimate/arrays.hpp"
#include "util/tpacf/estimate/sample.hpp"
#include "util/tpacf/estimate/settings.hpp"

#include <functional>
#include <memory>

namespace softhfi::tpacf {

// The sizes of the samples. There may be thousands of random sets, so later ones keep less.
constexpr size_t first_sample = 16'000;
constexpr size_t later_sample = 4'000;

// The sums over a set of points from which its pair counts are normalised.
struct Moments {
    double weight = 0;
    double squared_weight = 0;

    void add(double one) noexcept {
        weight += one;
        squared_weight += one * one;
    }
};

// One catalogue or random set, and what was learnt from reading it.
struct Source {
    Role role;
    std::string path;               // for messages: it names all the files
    std::vector<std::string> files; // none if it was given as arrays
    size_t size = 0;
    std::string summary;     // for the comments above the table
    std::string digest;      // of its content, if that is needed
    std::string length_unit; // if it states one
    Moments moments;
    std::vector<Moments> by_patch;
    std::vector<std::string> labels;
    Sample sample; // empty unless w is to be estimated
    std::shared_ptr<Catalogue> held;

    // Sets `moments` and `by_patch`.
    void sum_weights(const Catalogue &catalogue, size_t patches);
};

using Sources = ByRole<std::vector<Source>>;

inline bool has_randoms(const Sources &sources) noexcept {
    return !sources[randoms].empty() || !sources[randoms2].empty();
}

// A source's points, which stay in memory for as long as the pointer is held.
using ArraysOf = std::function<std::shared_ptr<const Arrays>(const Source &)>;

} // namespace softhfi::tpacf
