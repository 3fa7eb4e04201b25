#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <variant>
#include <vector>

namespace softhfi::tpacf {

// Something that a table records about how it was made.
struct Note {
    std::string key;
    std::string keyword;                     // in a FITS header, and so of at most eight letters
    std::variant<std::string, double> value; // text has no control characters
};

// Its cells are worked out as they are written, because a table may have a row for every random.
struct OutputColumn {
    using Whole = std::function<int64_t(size_t row)>;
    using Real = std::function<double(size_t row)>;

    // FITS allows only 999 columns, so it holds these as one column of arrays. The text formats
    // have a column for each item: NAME_1, NAME_2 and so on.
    struct Array {
        size_t size;
        std::function<double(size_t row, size_t item)> at;
    };

    std::string name;
    std::string description;
    std::variant<Whole, Real, Array> cells;
    std::string_view unit;
    int decimals = 0; // to round a Real to; 0 keeps every digit

    [[nodiscard]] double real(size_t row) const;
};

struct OutputTable {
    std::string name; // FITS's EXTNAME
    std::vector<Note> notes;
    size_t rows = 0;
    std::vector<OutputColumn> columns;
    bool names_columns = true; // in CSV; the other formats always do
};

enum class TableFormat : uint8_t { csv, ecsv, fits };

// The format that the file's name asks for, which is CSV unless it asks for one. Throws
// UsageFailure if it asks for one that cannot be written.
TableFormat table_format(std::string_view option, const std::string &path);

// Throws UsageFailure if the name's extension promises another format than `extension`.
void check_extension(std::string_view option, const std::string &path, std::string_view extension);

void write_table(const std::string &path, const OutputTable &table); // as its name asks

} // namespace softhfi::tpacf
