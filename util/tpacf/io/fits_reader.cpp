#include "util/tpacf/io/fits_reader.hpp"

#include "util/tpacf/failure.hpp"
#include "util/tpacf/io/input_file.hpp"
#include "util/tpacf/io/plain_file.hpp"
#include "util/tpacf/io/selection.hpp"

#ifdef HAVE_CFITSIO
#include <algorithm>
#include <fitsio.h>
#include <memory>

namespace softhfi::tpacf {
namespace {

[[noreturn]] void fail_with_status(int status) {
    std::array<char, FLEN_STATUS> text{};
    fits_get_errstatus(status, text.data());
    fail("cannot read it as FITS: {}", text.data());
}

// Calls a CFITSIO function, whose last argument is its status.
void call_fits(auto function, auto... arguments) {
    if (int status = 0; function(arguments..., &status) != 0)
        fail_with_status(status);
}

// A table, and a cursor on one of its rows. An array column gives the columns NAME[1], NAME[2]...
class FitsTable final : public Row { // NOLINT(cppcoreguidelines-virtual-class-destructor): final
public:
    explicit FitsTable(fitsfile *file) : file_(file) {
        int count = 0;
        call_fits(fits_get_hdu_type, file, &kind_);
        call_fits(fits_get_num_cols, file, &count);
        call_fits(fits_get_num_rowsll, file, &rows_);
        for (int number = 1; number <= count; ++number)
            describe(number);
        whole_columns_ = fields_.size();
        for (size_t column = 0; column < whole_columns_; ++column)
            describe_elements(column);
    }

    [[nodiscard]] const Columns &columns() const noexcept { return columns_; }
    [[nodiscard]] LONGLONG rows() const noexcept { return rows_; }

    Catalogue read(const Reading &reading) {
        Catalogue catalogue;
        Selection selection(reading, columns_);
        const size_t sampled = load_rows(selection, 0, Selection::sample_rows);
        for (row_ = 0; row_ < sampled; ++row_)
            selection.sample(*this);
        long batch = 0; // as many rows as CFITSIO's buffers hold
        call_fits(fits_get_rowsize, file_, &batch);
        catalogue.reserve(static_cast<size_t>(std::min(rows_, LONGLONG{1} << 26)));
        for (LONGLONG first = 0; first < rows_; first += batch) {
            const size_t count = load_rows(selection, first, batch);
            for (row_ = 0; row_ < count; ++row_)
                if (const auto fault = selection.take(*this, catalogue);
                    fault && catalogue.rows_skipped++ == 0)
                    report_bad_row(reading, fmt::format("row {}", first + row_ + 1), *fault,
                                   catalogue);
        }
        selection.finish(catalogue);
        return catalogue;
    }

    [[nodiscard]] double number(size_t column) const override {
        const Field &field = fields_[column];
        return field.type == TSTRING ? number_or_nan(field.texts[row_], '.') : field.numbers[row_];
    }

    [[nodiscard]] std::string text(size_t column) const override {
        const Field &field = fields_[column];
        if (field.type == TLOGICAL)
            return field.numbers[row_] == 1 ? "T" : field.numbers[row_] == 0 ? "F" : "";
        if (field.type == TSTRING)
            return field.texts[row_];
        if (!field.blanks.empty() && field.blanks[row_])
            return {};
        if (field.integers.empty() || std::isnan(field.numbers[row_]))
            return fmt::format("{}", field.numbers[row_]);
        const ULONGLONG bits = field.integers[row_];
        return field.type == TLONGLONG ? std::to_string(static_cast<LONGLONG>(bits))
                                       : std::to_string(bits);
    }

    [[nodiscard]] double as_stored(size_t column, double value) const override {
        const Field &field = fields_[column];
        if (!field.scaling)
            return field.type == TFLOAT && std::abs(value) < 1e38 ? static_cast<float>(value)
                                                                  : value;
        const double cell = field.numbers[row_];
        return std::abs(cell - value) <= field.scaling->rounding(cell) ? cell : value;
    }

    [[nodiscard]] std::string_view as_spelt(size_t column, std::string_view text) const override {
        if (fields_[column].type != TLOGICAL)
            return text;
        const std::string word = lower_case(text);
        return word == "true" || word == "t" ? "T" : word == "false" || word == "f" ? "F" : text;
    }

private:
    // A scaled column stores (value - TZERO) / TSCAL, so a stored 700 may give 0.7000000000000001.
    struct Scaling {
        double scale = 1;
        double zero = 0;
        int stored_type = 0;

        // How far a cell may be from the value that was meant. TSCAL is often single precision.
        [[nodiscard]] double rounding(double cell) const noexcept {
            const double size = std::abs(cell - zero);
            const double least = 1e-15 * (size + std::abs(zero));
            if (stored_type == TDOUBLE)
                return least;
            return least + (stored_type == TFLOAT ? 1e-7 * size
                                                  : std::min(1e-7 * size, std::abs(scale) / 100));
        }
    };

    struct Field {
        int number;
        int type;
        long element;
        long elements; // or characters
        std::optional<Scaling> scaling;
        std::vector<double> numbers;
        std::vector<std::string> texts;
        std::vector<ULONGLONG> integers; // of 64 bits, which `numbers` has rounded
        std::vector<bool> blanks;        // in an ASCII table
    };

    std::string keyword(const char *stem, int number) {
        std::array<char, FLEN_VALUE> value{};
        int status = 0; // absent is empty
        fits_read_key_str(file_, fmt::format("{}{}", stem, number).c_str(), value.data(), nullptr,
                          &status);
        return value.data();
    }

    std::optional<Scaling> scaling_of(int number) {
        Scaling scaling{parse_number(keyword("TSCAL", number)).value_or(1),
                        parse_number(keyword("TZERO", number)).value_or(0)};
        if (scaling.scale == 1 && scaling.zero == 0)
            return {};
        call_fits(fits_get_coltype, file_, number, &scaling.stored_type, nullptr, nullptr);
        return scaling;
    }

    void describe(int number) {
        int type = 0;
        long repeat = 0;
        long width = 0;
        call_fits(fits_get_eqcoltype, file_, number, &type, &repeat, &width);
        type = kind_ == ASCII_TBL && type == TFLOAT ? TDOUBLE : type;
        const std::string name = keyword("TTYPE", number);
        const std::string unit = keyword("TUNIT", number);
        columns_.add(name, unit);
        fields_.push_back({number, type, 0, type == TSTRING ? std::max(repeat, width) : repeat,
                           type == TFLOAT || type == TDOUBLE ? scaling_of(number) : std::nullopt});
    }

    void describe_elements(size_t column) {
        constexpr long longest_array = 64;
        const Columns::Column whole = columns_[column];
        Field field = fields_[column];
        if (field.type == TSTRING || field.elements == 1 || field.elements > longest_array)
            return;
        for (; field.element < field.elements; ++field.element) {
            columns_.add(fmt::format("{}[{}]", whole.title, field.element + 1), whole.unit);
            fields_.push_back(field);
        }
    }

    // Returns the number of rows that it loaded.
    size_t load_rows(const Selection &selection, LONGLONG first, LONGLONG most) {
        const auto count = static_cast<size_t>(std::min(most, rows_ - first));
        if (count > 0)
            for (const size_t column : selection.columns_used())
                load(column, first, count);
        return count;
    }

    void load(size_t column, LONGLONG first, size_t count) {
        Field &field = fields_[column];
        if (field.type == TSTRING) {
            std::string cell(static_cast<size_t>(field.elements) + 1, '\0');
            char *cells = cell.data();
            field.texts.resize(count);
            for (std::string &text : field.texts) {
                call_fits(fits_read_col_str, file_, field.number, ++first, 1, 1, nullptr, &cells,
                          nullptr);
                text = trim(cells);
            }
            return;
        }
        if (field.type < 0 || field.type == TBIT || field.type == TCOMPLEX ||
            field.type == TDBLCOMPLEX || (column < whole_columns_ && field.elements != 1))
            fail("{} does not hold one number a row; name an element of an array as in NAME[1]",
                 columns_.describe(column));
        std::vector<double> all(count * static_cast<size_t>(field.elements));
        int any_null = 0;
        if (field.type == TLOGICAL) {
            std::vector<char> flags(all.size());
            call_fits(fits_read_col_log, file_, field.number, first + 1, 1, std::ssize(all), 2,
                      flags.data(), &any_null);
            std::ranges::transform(flags, all.begin(), [](char f) { return f == 2 ? NAN : f; });
        } else {
            call_fits(fits_read_col_dbl, file_, field.number, first + 1, 1, std::ssize(all), NAN,
                      all.data(), &any_null);
        }
        field.numbers = own_elements(field, all);
        if (field.type == TLONGLONG || field.type == TULONGLONG) {
            std::vector<ULONGLONG> integers(all.size());
            call_fits(fits_read_col, file_, field.type, field.number, first + 1, 1, std::ssize(all),
                      nullptr, integers.data(), nullptr);
            field.integers = own_elements(field, integers);
        }
        if (kind_ == ASCII_TBL)
            find_blanks(field, first);
    }

    // CFITSIO reads a blank cell as 0, as Fortran does.
    void find_blanks(Field &field, LONGLONG first) {
        long start = 0;
        long width = 0;
        long row_width = 0;
        call_fits(fits_read_key_lng, file_, "NAXIS1", &row_width, nullptr);
        call_fits(fits_read_key_lng, file_, fmt::format("TBCOL{}", field.number).c_str(), &start,
                  nullptr);
        call_fits(fits_get_coltype, file_, field.number, nullptr, nullptr, &width);
        std::string rows(field.numbers.size() * row_width, ' ');
        call_fits(fits_read_tblbytes, file_, first + 1, 1, std::ssize(rows),
                  reinterpret_cast<unsigned char *>(rows.data()));
        field.blanks.resize(field.numbers.size());
        for (size_t row = 0; row < field.numbers.size(); ++row) {
            const size_t at = std::min(row * row_width + start - 1, rows.size());
            field.blanks[row] = trim(std::string_view(rows).substr(at, width)).empty();
            if (field.blanks[row])
                field.numbers[row] = NAN;
        }
    }

    template <class T>
    static std::vector<T> own_elements(const Field &field, const std::vector<T> &all) {
        std::vector<T> own;
        own.reserve(all.size() / field.elements);
        for (long index = field.element; index < std::ssize(all); index += field.elements)
            own.push_back(all[index]);
        return own;
    }

    fitsfile *file_;
    int kind_ = 0;
    LONGLONG rows_ = 0;
    Columns columns_;
    std::vector<Field> fields_;
    size_t whole_columns_ = 0; // the elements of arrays follow them, so as not to renumber them
    size_t row_ = 0;           // within the batch
};

struct TableEntry {
    int extension; // the primary HDU is 0
    std::string name;
    LONGLONG rows;
    bool has_coordinates;
};

std::vector<TableEntry> list_tables(fitsfile *file, const Reading &reading) {
    std::vector<TableEntry> tables;
    int kind = 0;
    int status = 0;
    for (int extension = 1; fits_movabs_hdu(file, extension + 1, &kind, &status) == 0;
         ++extension) {
        if (kind == IMAGE_HDU)
            continue;
        std::array<char, FLEN_VALUE> name{};
        int absent = 0;
        fits_read_key_str(file, "EXTNAME", name.data(), nullptr, &absent);
        const FitsTable table(file);
        tables.push_back({extension, name.data(), table.rows(),
                          Selection::recognises(reading, table.columns())});
    }
    // The table that is wanted may be the damaged one. Stray bytes after the last HDU are harmless.
    if (status != END_OF_FILE && (tables.empty() || status != UNKNOWN_REC))
        fail_with_status(status);
    if (tables.empty())
        fail("this FITS file has no table");
    return tables;
}

int choose_extension(const std::vector<TableEntry> &tables, const TablePath &path) {
    std::vector<int> chosen;
    std::string list;
    for (const TableEntry &table : tables) {
        const bool named = parse<int>(path.table) == table.extension ||
                           lower_case(path.table) == lower_case(table.name);
        if (path.table.empty() ? table.has_coordinates || tables.size() == 1 : named)
            chosen.push_back(table.extension);
        list += fmt::format("{}[{}] {} with {} rows", list.empty() ? "" : ", ", table.extension,
                            excerpt(table.name), table.rows);
    }
    if (chosen.size() != 1)
        fail(
            "cannot tell which table to read: it has {}; name one, as in '{}[{}]', or give --table",
            list, path.file, chosen.empty() ? tables.back().extension : chosen.back());
    return chosen[0];
}

} // namespace

Catalogue read_fits(const TablePath &path, const Reading &reading) {
    if (!regular_file_size(path.file))
        fail("FITS can be read only from a regular file");
    const PlainFile plain(path.file);
    // Unlike fits_open_file(), this takes the name as it is: never as a URL or a filter.
    fitsfile *opened = nullptr;
    call_fits(fits_open_diskfile, &opened, plain.path().c_str(), READONLY);
    const auto close = [](fitsfile *file) {
        int status = 0;
        fits_close_file(file, &status);
    };
    const std::unique_ptr<fitsfile, decltype(close)> file(opened);

    call_fits(fits_movabs_hdu, opened, choose_extension(list_tables(opened, reading), path) + 1,
              nullptr);
    return FitsTable(opened).read(reading);
}

} // namespace softhfi::tpacf

#else

softhfi::tpacf::Catalogue softhfi::tpacf::read_fits(const TablePath & /*path*/,
                                                    const Reading & /*reading*/) {
    fail("this is FITS, and tpacf was built without CFITSIO");
}

#endif
