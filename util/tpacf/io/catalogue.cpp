#include "util/tpacf/io/catalogue.hpp"

#include "util/tpacf/failure.hpp"
#include "util/tpacf/io/fits_reader.hpp"
#include "util/tpacf/io/formats.hpp"
#include "util/tpacf/io/text_reader.hpp"

#include <memory>
#include <softhfi/pairs.h>
#include <sys/mman.h>
#include <unistd.h>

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

void Catalogue::reserve(size_t count) {
    points.reserve(count);
    // With small pages, the faults take a fifth of the time of reading a file.
    constexpr size_t huge_page = size_t{2} << 20;
    void *start = points.data();
    size_t bytes = count * sizeof(Point);
    if (std::align(huge_page, huge_page, start, bytes) != nullptr)
        madvise(start, bytes / huge_page * huge_page, MADV_HUGEPAGE);
}

void Catalogue::append(const Catalogue &part) {
    if (points.size() + part.points.size() > SOFTHFI_PAIRS_MAX_POINTS)
        fail("there are more than {} rows", SOFTHFI_PAIRS_MAX_POINTS);
    for (const uint64_t row : part.rows)
        rows.push_back(rows_read() + row);
    points.insert(points.end(), part.points.begin(), part.points.end());
    weights.insert(weights.end(), part.weights.begin(), part.weights.end());
    std::vector<uint16_t> numbers;
    for (const std::string &label : part.labels.names())
        numbers.push_back(labels.number_of(label));
    for (const uint16_t patch : part.patches)
        patches.push_back(numbers[patch]);
    rows_cut += part.rows_cut;
    rows_skipped += part.rows_skipped;
    cuts_matched.resize(std::max(cuts_matched.size(), part.cuts_matched.size()));
    for (size_t i = 0; i < part.cuts_matched.size(); ++i)
        cuts_matched[i] = cuts_matched[i] || part.cuts_matched[i];
}

void Catalogue::clear() noexcept {
    points.clear();
    weights.clear();
    patches.clear();
    rows.clear();
    labels = {};
    cuts_matched.clear();
    rows_cut = rows_skipped = 0;
}

TablePath::TablePath(const std::string &path) : file(path) {
    const size_t open = path.rfind('[');
    if (open == std::string::npos || !path.ends_with(']') || access(path.c_str(), F_OK) == 0)
        return;
    file.resize(open);
    table = path.substr(open + 1, path.size() - open - 2);
}

Catalogue read_catalogue(const std::string &path, const Reading &reading) {
    try {
        const TablePath where(path);
        TextStream stream(where.file);
        const bool is_fits = stream.head().starts_with("SIMPLE  =");
        if (const auto format = foreign_format(stream.head()); format && !is_fits)
            fail("tpacf does not read {}: save the table as FITS, ECSV or CSV", *format);
        if (!is_fits && !where.table.empty())
            fail("only a FITS file has tables to choose from");
        Catalogue catalogue = is_fits ? read_fits(where, reading) : read_text(stream, reading);
        if (catalogue.points.empty())
            fail("no rows are left ({} cut, {} bad)", catalogue.rows_cut, catalogue.rows_skipped);
        return catalogue;
    } catch (const Failure &failure) {
        fail("{}: {}", path, failure.what());
    }
}

} // namespace softhfi::tpacf
