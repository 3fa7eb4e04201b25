#include "util/tpacf/report/fits_table.hpp"

#include "util/tpacf/failure.hpp"

#ifdef HAVE_CFITSIO

#include <array>
#include <cmath>
#include <fitsio.h>

namespace softhfi::tpacf {
namespace {

// A header holds only printable ASCII, so any other byte is spelt as C spells it. So is an
// apostrophe, because CFITSIO never returns from continuing a value that has many.
std::string in_ascii(std::string_view text) {
    std::string ascii;
    for (const unsigned char byte : text)
        ascii += byte >= ' ' && byte <= '~' && byte != '\'' ? fmt::format("{:c}", byte)
                                                            : fmt::format("\\x{:02x}", byte);
    return ascii;
}

// A FITS file in memory, so that it can be written as every other output is. Each call of CFITSIO
// does nothing once the status is an error, so that is checked only at the end.
class FitsWriter {
public:
    FitsWriter() { fits_create_memfile(&file_, &bytes_, &capacity_, 1 << 20, realloc, &status_); }
    FitsWriter(const FitsWriter &) = delete;
    FitsWriter &operator=(const FitsWriter &) = delete;
    ~FitsWriter() {
        close();
        free(bytes_);
    }

    std::string encode(const OutputTable &table) {
        check();
        fits_create_tbl(file_, BINARY_TBL, 0, 0, nullptr, nullptr, nullptr, table.name.c_str(),
                        &status_);
        int number = 0;
        for (const OutputColumn &column : table.columns)
            describe(++number, column);
        fits_write_key_longwarn(file_, &status_);
        for (const Note &note : table.notes)
            write_note(note);
        write_rows(table);

        LONGLONG end = 0;
        fits_set_hdustruc(file_, &status_);
        fits_get_hduaddrll(file_, nullptr, nullptr, &end, &status_);
        close();
        check();
        return {static_cast<const char *>(bytes_), static_cast<size_t>(end)};
    }

private:
    void close() noexcept {
        if (file_ != nullptr)
            fits_close_file(file_, &status_);
        file_ = nullptr;
    }

    void check() const {
        std::array<char, FLEN_STATUS> text{};
        fits_get_errstatus(status_, text.data());
        if (status_ != 0)
            fail("cannot make a FITS table: {}", text.data());
    }

    void write_text(const std::string &keyword, std::string_view text) {
        fits_write_key_longstr(file_, keyword.c_str(), in_ascii(text).c_str(), nullptr, &status_);
    }

    void describe(int number, const OutputColumn &column) {
        const auto *array = std::get_if<OutputColumn::Array>(&column.cells);
        std::string name = column.name;
        std::string form = array != nullptr ? fmt::format("{}D", array->size)
                           : std::holds_alternative<OutputColumn::Whole>(column.cells) ? "K"
                                                                                       : "D";
        fits_insert_col(file_, number, name.data(), form.data(), &status_);
        if (array != nullptr) // Without this, an array of one would be read as a number.
            write_text(fmt::format("TDIM{}", number), fmt::format("({})", array->size));
        if (!column.unit.empty())
            write_text(fmt::format("TUNIT{}", number), column.unit);
        write_text(fmt::format("TCOMM{}", number), column.description);
    }

    void write_note(const Note &note) {
        const auto *number = std::get_if<double>(&note.value);
        const char *const keyword = note.keyword.c_str();
        if (number == nullptr)
            write_text(note.keyword, std::get<std::string>(note.value));
        else if (!std::isfinite(*number))
            fits_write_key_null(file_, keyword, nullptr, &status_);
        else if (std::abs(*number) < 0x1p53 && *number == std::round(*number))
            fits_write_key_lng(file_, keyword, static_cast<LONGLONG>(*number), nullptr, &status_);
        else
            fits_write_key_dbl(file_, keyword, *number, 16, nullptr, &status_);
    }

    void write_rows(const OutputTable &table) {
        long batch = 1; // as many rows as CFITSIO's buffers hold
        fits_get_rowsize(file_, &batch, &status_);
        for (size_t first = 0; first < table.rows; first += static_cast<size_t>(batch)) {
            const size_t end = std::min(table.rows, first + static_cast<size_t>(batch));
            int number = 0;
            for (const OutputColumn &column : table.columns)
                write_cells(++number, column, first, end);
        }
    }

    void write_cells(int number, const OutputColumn &column, size_t first, size_t end) {
        const auto *whole = std::get_if<OutputColumn::Whole>(&column.cells);
        const auto *array = std::get_if<OutputColumn::Array>(&column.cells);
        std::vector<LONGLONG> wholes;
        std::vector<double> reals;
        for (size_t row = first; row < end; ++row) {
            if (whole != nullptr)
                wholes.push_back((*whole)(row));
            else if (array == nullptr)
                reals.push_back(column.real(row));
            else
                for (size_t item = 0; item < array->size; ++item)
                    reals.push_back(array->at(row, item));
        }
        const auto row = static_cast<LONGLONG>(first) + 1;
        if (whole != nullptr)
            fits_write_col_lnglng(file_, number, row, 1, std::ssize(wholes), wholes.data(),
                                  &status_);
        else
            fits_write_col_dbl(file_, number, row, 1, std::ssize(reals), reals.data(), &status_);
    }

    int status_ = 0;
    void *bytes_ = nullptr;
    size_t capacity_ = 0;
    fitsfile *file_ = nullptr;
};

} // namespace

bool writes_fits() noexcept {
    return true;
}

std::string encode_fits(const OutputTable &table) {
    return FitsWriter().encode(table);
}

} // namespace softhfi::tpacf

#else

bool softhfi::tpacf::writes_fits() noexcept {
    return false;
}

std::string softhfi::tpacf::encode_fits(const OutputTable & /*table*/) {
    fail("tpacf was built without CFITSIO");
}

#endif
