#include "util/tpacf/io/catalogue.hpp"

#include "util/tpacf/failure.hpp"
#include "util/tpacf/io/fits_reader.hpp"
#include "util/tpacf/io/text_reader.hpp"

#include <memory>
#include <softhfi/pairs.h>
#include <sys/mman.h>

namespace softhfi::tpacf {

uint16_t Labels::number_of(std::string_view label) {
    const auto [entry, added] =
        numbers_.try_emplace(std::string(label), static_cast<uint16_t>(names_.size()));
    if (added && names_.size() == SOFTHFI_PAIRS_MAX_REGIONS)
        fail("there are more than {} regions", SOFTHFI_PAIRS_MAX_REGIONS);
    if (added)
        names_.emplace_back(label);
    return entry->second;
}

void Catalogue::reserve(size_t rows) {
    points.reserve(rows);
    // With small pages, the faults take a fifth of the time of reading a file.
    constexpr size_t huge_page = size_t{2} << 20;
    void *start = points.data();
    size_t bytes = rows * sizeof(Point);
    if (std::align(huge_page, huge_page, start, bytes) != nullptr)
        madvise(start, bytes / huge_page * huge_page, MADV_HUGEPAGE);
}

void Catalogue::append(const Catalogue &part) {
    if (points.size() + part.points.size() > SOFTHFI_PAIRS_MAX_POINTS)
        fail("there are more than {} rows", SOFTHFI_PAIRS_MAX_POINTS);
    points.insert(points.end(), part.points.begin(), part.points.end());
    weights.insert(weights.end(), part.weights.begin(), part.weights.end());
    std::vector<uint16_t> numbers;
    for (const std::string &label : part.labels.names())
        numbers.push_back(labels.number_of(label));
    for (const uint16_t patch : part.patches)
        patches.push_back(numbers[patch]);
    rows_cut += part.rows_cut;
    rows_skipped += part.rows_skipped;
    cut_notes.resize(std::max(cut_notes.size(), part.cut_notes.size()));
    for (size_t i = 0; i < part.cut_notes.size(); ++i) {
        cut_notes[i].matched = cut_notes[i].matched || part.cut_notes[i].matched;
        cut_notes[i].empty_cells += part.cut_notes[i].empty_cells;
    }
}

void Catalogue::clear() noexcept {
    points.clear();
    weights.clear();
    patches.clear();
    labels = {};
    cut_notes.clear();
    rows_cut = rows_skipped = 0;
}

Catalogue read_catalogue(const std::string &path, const Reading &reading) {
    try {
        TextStream stream(path);
        Catalogue catalogue = stream.head().starts_with("SIMPLE  =") ? read_fits(path, reading)
                                                                     : read_text(stream, reading);
        if (catalogue.points.empty())
            fail("no rows are left ({} cut, {} bad)", catalogue.rows_cut, catalogue.rows_skipped);
        return catalogue;
    } catch (const Failure &failure) {
        fail("{}: {}", path, failure.what());
    }
}

} // namespace softhfi::tpacf
