// Where coherence beats DMA, and where it does not: real device programs, in modelled time.
#pragma once

#include "prov/cxl/link/flit.hpp"

#include <vector>

namespace softhfi::cxl {

// The ways in which a kernel can reach its data.
enum class Method : uint8_t {
    coherent,
    dma,       // of just the bytes that it needs
    dma_whole, // of the whole table that they lie in
};
constexpr std::array method_names{"coherent", "DMA", "DMA of all"};

struct StudyPoint {
    uint64_t size = 0;
    std::vector<double> ns; // by Method; a stream has no table, and so only two

    [[nodiscard]] size_t winner() const noexcept {
        return std::ranges::min_element(ns) - ns.begin();
    }
};

struct StudyCase {
    std::string name;
    std::string title;
    std::string unit; // of a point's size
    std::vector<StudyPoint> points;
};

// Forks a device for each kind of port. Throws if one of them computes a wrong result.
std::vector<StudyCase> study(const LinkSettings &link);

std::string study_table(const std::vector<StudyCase> &cases);
std::string study_plot(const std::vector<StudyCase> &cases, const LinkSettings &link); // as SVG

} // namespace softhfi::cxl
