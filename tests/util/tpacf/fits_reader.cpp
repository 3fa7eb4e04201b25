#include "tests/util/tpacf/memory_file.hpp"
#include "util/tpacf/failure.hpp"
#include "util/tpacf/io/catalogue.hpp"

#include <array>
#include <criterion/criterion.h>
#include <filesystem>
#include <fitsio.h>
#include <sys/resource.h>
#include <zlib.h>

namespace softhfi::tpacf {
namespace {

using namespace std::literals;

constexpr long fits_rows = 10'000; // more than CFITSIO reads at once

// A table without coordinates, and then one with RA in radians and a bad last row.
std::string fits_bytes(int kind) {
    void *memory = nullptr;
    size_t size = 0;
    fitsfile *file = nullptr;
    int status = 0;
    fits_create_memfile(&file, &memory, &size, 2880, realloc, &status);
    std::array names{"OBJECT", "Dec", "RA", "Z", "MAG", "ID", "HASH"};
    std::array units{"", "deg", "rad", "", "", "", ""};
    std::array forms = kind == BINARY_TBL ? std::array{"11A", "1J", "1D", "1E", "3I", "1K", "1W"}
                                          : std::array{"A11", "I4", "D24.16", "F5.2", "", "", ""};
    const auto list = [](auto &texts) { return const_cast<char **>(texts.data()); };
    for (const int columns : {1, kind == BINARY_TBL ? 7 : 4})
        fits_create_tbl(file, kind, 0, columns, list(names), list(forms), list(units), nullptr,
                        &status);
    for (long row = 1; row <= fits_rows; ++row) {
        std::array object{row % 2 == 0 ? "GALAXY" : "STAR"};
        std::array values{30.0, row == fits_rows ? 7.0 : 1.0, row % 4 == 0 ? 0.1 : 0.2};
        std::array magnitudes{1.0, static_cast<double>(row), 3.0};
        fits_write_col_str(file, 1, row, 1, 1, list(object), &status);
        for (int i = 0; i < 3; ++i)
            fits_write_col_dbl(file, 2 + i, row, 1, 1, &values[i], &status);
        if (kind != BINARY_TBL)
            continue;
        LONGLONG id = -1'000'000'000'000'000'000 - row;
        ULONGLONG hash = 10'000'000'000'000'000'000U + row % 2;
        fits_write_col_dbl(file, 5, row, 1, 3, magnitudes.data(), &status);
        fits_write_col(file, TLONGLONG, 6, row, 1, 1, &id, &status);
        fits_write_col(file, TULONGLONG, 7, row, 1, 1, &hash, &status);
    }
    fits_close_file(file, &status);
    cr_assert_eq(status, 0);
    std::string bytes(static_cast<const char *>(memory), size);
    free(memory);
    return bytes;
}

// A table of three rows, from their bytes.
std::string small_table(int kind, std::array<const char *, 3> forms, std::string_view rows) {
    void *memory = nullptr;
    size_t size = 0;
    fitsfile *file = nullptr;
    int status = 0;
    fits_create_memfile(&file, &memory, &size, 2880, realloc, &status);
    std::array names{"RA", "DEC", "MASKED"};
    fits_create_tbl(file, kind, 3, 3, const_cast<char **>(names.data()),
                    const_cast<char **>(forms.data()), nullptr, nullptr, &status);
    std::vector<unsigned char> cells(rows.begin(), rows.end());
    fits_write_tblbytes(file, 1, 1, std::ssize(cells), cells.data(), &status);
    fits_close_file(file, &status);
    cr_assert_eq(status, 0);
    std::string bytes(static_cast<const char *>(memory), size);
    free(memory);
    return bytes;
}

std::string failure_of(const MemoryFile &file, const Reading &reading) {
    try {
        read_catalogue(file.path(), reading);
    } catch (const Failure &failure) {
        return failure.what();
    }
    return {};
}

Test(fits, both_kinds_of_table_are_read_in_their_own_units) {
    for (const int kind : {BINARY_TBL, ASCII_TBL}) {
        const MemoryFile file(fits_bytes(kind));
        const Catalogue catalogue = read_catalogue(
            file.path(), {.cuts = parse_cuts("object == GALAXY, z <= 0.1"), .skip_bad = true});
        cr_assert_eq(catalogue.points.size(), size_t{fits_rows / 4 - 1});
        cr_expect_float_eq(catalogue.points.back().y, std::sin(1) * std::sqrt(0.75), 1e-15);
        cr_expect_eq(catalogue.rows_skipped, 1U);
        cr_expect(failure_of(file, {}).find("row 10000: \"RA\" is \"7\", an RA past") !=
                  std::string::npos);
    }
}

Test(fits, a_blank_cell_of_an_ascii_table_is_empty) {
    const MemoryFile file(small_table(ASCII_TBL, {"F4.1", "F4.1", "I1"},
                                      "10.0  0.0 0"
                                      "11.0  1.0  "
                                      "12.0      1"));
    cr_expect(failure_of(file, {}).find("row 3: \"DEC\" is empty") != std::string::npos);
    cr_expect(failure_of(file, {.weights = {"masked"}}).find("row 2: \"MASKED\" is empty") !=
              std::string::npos);
    cr_expect_eq(read_catalogue(file.path(), {.skip_bad = true}).points.size(), 2U);
}

Test(fits, a_logical_column_is_cut_by_any_spelling) {
    const MemoryFile file(small_table(BINARY_TBL, {"1B", "1B", "1L"}, "\1\1T\2\1F\3\1F"));
    for (const char *cut :
         {"masked != True", "masked == false", "masked != T", "masked == f", "masked == 0"}) {
        const Catalogue catalogue = read_catalogue(file.path(), {.cuts = parse_cuts(cut)});
        cr_expect_eq(catalogue.points.size(), 2U, "%s", cut);
    }
    cr_expect(failure_of(file, {.cuts = parse_cuts("masked != yes")}).find("never the text") !=
              std::string::npos);
}

Test(fits, a_cut_on_a_scaled_column_keeps_the_rows_at_its_limits) {
    std::string bytes = small_table(BINARY_TBL, {"1B", "1B", "1B"}, "\1\1\3\2\1\4\3\1\7");
    bytes.replace(bytes.find("END     ", 2880), 160,
                  fmt::format("{:80}{:80}", "TSCAL3  = 0.1", "END"));
    const MemoryFile file(bytes);
    for (const char *cut : {"0.3 <= masked < 0.7", "0.4 <= masked <= 0.7", "masked != 0.3"})
        cr_expect_eq(read_catalogue(file.path(), {.cuts = parse_cuts(cut)}).points.size(), 2U, "%s",
                     cut);
}

Test(fits, one_of_several_tables_must_be_named) {
    std::string second =
        small_table(BINARY_TBL, {"1B", "1B", "1B"}, "Z\0\0Z\0\0Z\0\0"sv).substr(2880);
    second.replace(second.find("END     "), 160,
                   fmt::format("{:80}{:80}", "EXTNAME = 'GALAXIES'", "END"));
    const MemoryFile file(small_table(BINARY_TBL, {"1B", "1B", "1B"}, "123456789") + second);
    cr_expect(failure_of(file, {}).find("[2] \"GALAXIES\" with 3 rows; name one") !=
              std::string::npos);
    for (const char *table : {"[2]", "[galaxies]"})
        cr_expect_float_eq(read_catalogue(file.path() + table, {}).points[0].y, 1, 1e-15);
    cr_expect_float_eq(read_catalogue(file.path(), {.table = "galaxies"}).points[0].y, 1, 1e-15);
    cr_expect_lt(read_catalogue(file.path() + "[1]", {.table = "2"}).points[0].y, 0.5);
    cr_expect_throw(read_catalogue(file.path() + "[3]", {}), Failure);
}

Test(fits, an_array_is_read_by_its_elements) {
    const MemoryFile file(fits_bytes(BINARY_TBL));
    cr_expect_eq(
        read_catalogue(file.path(), {.weights = {"mag[2]"}, .skip_bad = true}).weights.back(),
        fits_rows - 1.0);
    cr_expect(failure_of(file, {.weights = {"mag"}}).find("one number a row") != std::string::npos);
}

Test(fits, ids_of_64_bits_keep_all_their_digits) {
    const MemoryFile file(fits_bytes(BINARY_TBL));
    const Catalogue catalogue = read_catalogue(
        file.path(), {.cuts = parse_cuts("id >= -1000000000000000003"), .patches = "hash"});
    cr_expect_eq(catalogue.points.size(), 3U);
    cr_expect(catalogue.labels.names() ==
              (std::vector<std::string>{"10000000000000000001", "10000000000000000000"}));
}

Test(fits, a_gzipped_file_is_not_inflated_in_memory) {
    constexpr size_t padding_mib = 64;
    const MemoryFile file("");
    gzFile out = gzopen(file.path().c_str(), "wb1");
    const std::string table = fits_bytes(BINARY_TBL);
    const std::string zeros(size_t{1} << 20, '\0');
    gzfwrite(table.data(), 1, table.size(), out);
    for (size_t mib = 0; mib < padding_mib; ++mib)
        gzfwrite(zeros.data(), 1, zeros.size(), out);
    gzclose(out);

    const auto peak_mib = [] {
        rusage usage{};
        getrusage(RUSAGE_SELF, &usage);
        return static_cast<size_t>(usage.ru_maxrss) >> 10;
    };
    const size_t before = peak_mib();
    cr_expect_eq(read_catalogue(file.path(), {.skip_bad = true}).points.size(),
                 size_t{fits_rows - 1});
    cr_expect_lt(peak_mib() - before, padding_mib / 2);

    setenv("TMPDIR", "/no/such/directory", 1);
    cr_expect(failure_of(file, {}).find("set TMPDIR") != std::string::npos);
}

Test(fits, a_file_cut_short_is_refused) {
    const MemoryFile file(fits_bytes(BINARY_TBL).substr(0, 2880 * 50));
    cr_expect(failure_of(file, {.skip_bad = true}).find("cannot read it as FITS") !=
              std::string::npos);
}

Test(fits, a_damaged_table_is_told_from_an_absent_one) {
    std::string bytes = small_table(BINARY_TBL, {"1B", "1B", "1B"}, "123456789");
    cr_expect(failure_of(MemoryFile(bytes.substr(0, 2880)), {}).ends_with("has no table"));
    bytes.replace(bytes.find("NAXIS1"), 6, "NAXIS7");
    cr_expect(failure_of(MemoryFile(bytes), {}).find("cannot read it as FITS") !=
              std::string::npos);
}

Test(fits, another_table_does_not_stand_in_for_a_damaged_one) {
    std::string other = small_table(BINARY_TBL, {"1B", "1B", "1B"}, "123456789");
    std::string damaged = other.substr(2880);
    damaged.replace(damaged.find("NAXIS1"), 6, "NAXIS7");
    other.replace(other.find("'RA"), 3, "'UP");
    cr_expect(failure_of(MemoryFile(other + damaged), {}).find("cannot read it as FITS") !=
              std::string::npos);
    for (const char stray : {'\0', ' ', 'x'})
        cr_expect_eq(read_catalogue(MemoryFile(other + std::string(2880, stray)).path(),
                                    {.ra = "1", .dec = "2"})
                         .points.size(),
                     3U);
}

// Each row is more than CFITSIO's buffers hold.
Test(fits, the_width_of_rows_does_not_change_a_columns_notation) {
    std::string rows;
    for (const char *ra : {"12.5", "12:30:00", "12:30:00"})
        rows += fmt::format("{:8}{:200001}", ra, "");
    const MemoryFile file(small_table(BINARY_TBL, {"8A", "1B", "200000B"}, rows));
    cr_expect(failure_of(file, {}).find("row 1: \"RA\" is \"12.5\", which among sexagesimal") !=
              std::string::npos);
}

Test(fits, the_standard_input_is_refused_even_beside_a_file_named_for_it) {
    const MemoryFile input(small_table(BINARY_TBL, {"1B", "1B", "1B"}, "123456789"));
    std::string directory = std::filesystem::temp_directory_path() / "tpacf-XXXXXX";
    cr_assert(mkdtemp(directory.data()) != nullptr && chdir(directory.c_str()) == 0);
    std::filesystem::create_symlink(input.path(), "-");
    cr_assert(std::freopen(input.path().c_str(), "r", stdin) != nullptr);
    cr_expect_throw(read_catalogue("-", {}), Failure);
    std::filesystem::remove_all(directory);
}

} // namespace
} // namespace softhfi::tpacf
