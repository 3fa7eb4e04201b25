#include "util/tpacf/io/catalogue.hpp"

#include "util/tpacf/failure.hpp"
#include "util/tpacf/io/fits_reader.hpp"
#include "util/tpacf/io/formats.hpp"
#include "util/tpacf/io/row_filter.hpp"
#include "util/tpacf/io/text_reader.hpp"

#include <algorithm>
#include <filesystem>
#include <fmt/ranges.h>
#include <memory>
#include <set>
#include <softhfi/pairs.h>
#include <sys/mman.h>
#include <unistd.h>

namespace softhfi::tpacf {
namespace {

Catalogue read_file(const std::string &path, const Reading &reading) {
    try {
        TablePath where(path);
        TextStream stream(where.file);
        if (stream.head().starts_with("SIMPLE  =")) {
            where.table = where.table.empty() ? reading.table : where.table;
            return read_fits(where, reading);
        }
        if (const auto format = foreign_format(stream.head()))
            fail("tpacf does not read {}: save the table as FITS, ECSV or CSV", *format);
        if (!where.table.empty())
            fail("only a FITS file has tables to choose from");
        return read_text(stream, reading);
    } catch (const Failure &failure) {
        fail("{}: {}", path, failure.what());
    }
}

// Each point of a file that is named twice would pair with its own copy.
void check_distinct(std::span<const std::string> paths) {
    std::set<std::pair<std::filesystem::path, std::string>> seen;
    for (const std::string &path : paths) {
        const TablePath where(path);
        std::error_code error; // A file that is missing is reported when it is read.
        const auto file = std::filesystem::canonical(where.file, error);
        if (!seen.emplace(error ? where.file : file.string(), where.table).second)
            fail("{} is named twice in one catalogue", path);
    }
}

} // namespace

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

bool Reading::numbers_a_column() const {
    std::vector<std::string> names = weights;
    names.insert(names.end(), {ra, dec, patches});
    if (space) {
        names.insert(names.end(), space->position.begin(), space->position.end());
        names.insert(names.end(), {space->distance, space->redshift});
    }
    for (const Cut *cut : comparisons_in(cuts))
        names.push_back(cut->column);
    return std::ranges::any_of(names,
                               [](const auto &name) { return parse_number(name).has_value(); });
}

TablePath::TablePath(const std::string &path) : file(path) {
    const size_t open = path.rfind('[');
    if (open == std::string::npos || !path.ends_with(']') || access(path.c_str(), F_OK) == 0)
        return;
    file.resize(open);
    table = path.substr(open + 1, path.size() - open - 2);
}

Catalogue read_catalogue(const std::string &path, const Reading &reading) {
    return read_joined({&path, 1}, reading);
}

Catalogue read_joined(std::span<const std::string> paths, const Reading &reading) {
    check_distinct(paths);
    Catalogue whole = read_file(paths[0], reading);
    if (paths.size() > 1 && whole.rows_skipped > 0)
        whole.first_bad_row = paths[0] + ": " + whole.first_bad_row;
    CommonUnit unit;
    unit.add(whole.length_unit, paths[0]);
    for (const std::string &path : paths.subspan(1)) {
        const Catalogue part = read_file(path, reading);
        unit.add(part.length_unit, path);
        if (whole.rows_skipped == 0 && part.rows_skipped > 0)
            whole.first_bad_row = path + ": " + part.first_bad_row;
        if (whole.columns.find(part.columns) == std::string::npos)
            whole.columns += ", or " + part.columns;
        whole.append(part);
    }
    whole.length_unit = unit.name();
    try {
        if (whole.points.empty())
            fail("no rows are left ({} cut, {} bad)", whole.rows_cut, whole.rows_skipped);
        check_cuts_matched(reading, whole);
    } catch (const Failure &failure) {
        fail("{}: {}", joined_name(paths), failure.what());
    }
    return whole;
}

bool can_be_read_again(std::span<const std::string> paths) {
    return std::ranges::all_of(paths, [](const std::string &path) {
        return regular_file_size(TablePath(path).file).has_value();
    });
}

std::string joined_name(std::span<const std::string> paths) {
    return fmt::format("{}", fmt::join(paths, " + "));
}

} // namespace softhfi::tpacf
