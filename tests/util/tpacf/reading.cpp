#include "tests/util/tpacf/outcome.hpp"
#include "util/tpacf/stats/rng.hpp"

#include <array>
#include <criterion/criterion.h>
#include <zlib.h>

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

namespace softhfi::tpacf {
namespace {

using namespace std::literals;

// Each is two_points.
constexpr std::array spellings{
    "187.5 -0.5\n345 12.25\n",
    "  187.5\t -0.5 # a remark\n\n\n345   +12.25",
    "187.5\t-0.5\n-15\t12.25\n",
    "\ufeffRA,Dec\r\n187.5,-0.5\r\n345,12.25\r\n",
    "ra,dec\r187.5,-0.5\r345,12.25\r",
    "187.5, -0.5\n345, 12.25\n",
    "187.5 -0.5\r345 12.25\n",
    "# old\n  187.5 -0.5\r\r  345 12.25\r\n",
    "ra,dec\n187.5,-0.5\r345,12.25\n",
    "ra\r,dec\r\n187.5\r,-0.5\r\n345\r,12.25\r\n",
    "187.5\r\t-0.5\r\r\n345\r\t12.25\r\r\n",
    "12h30m00s -0d30m00s\n345.0 12.25\n",
    "12:30:00 -00:30:00\n345.0 12.25\n",
    "187.5\u00b0,-00 30 00\n345.0,12.25\n",
    "lat,lon\n-0.5,187.5\n12.25,345\n",
    "RA (\xb0),Dec (\xb0)\n187.5,-0.5\n345,12.25\n",
    "_RAJ2000\t_DEJ2000\tRAJ2000\tDEJ2000\n187.5\t-0.5\t01 00\t+01 00\n345\t12.25\t02 00\t+01 00\n",
    "x,y,z,ALPHAWIN_J2000,DELTAWIN_J2000\n1,2,3,187.5,-0.5\n4,5,6,345,12.25\n",
    "Redshift range,0.4,0.6\nid,ra,dec\n1,187.5,-0.5\n2,345,12.25\n",
    "Survey,2024,12\nid,ra,dec\n,deg,deg\n1,187.5,-0.5\n2,345,12.25\n",
    "RA 10 Dec 20\nid ra dec z\n1 187.5 -0.5 1\n2 345 12.25 1\n",
    "id,ra,dec,3.6,4.5\n1,187.5,-0.5,1,1\n2,345,12.25,1,1\n",
    "187.5 -0.5 x x\n345 12.25 alpha delta\n",
    "# id ra dec\n# J2000 positions\n1 187.5 -0.5\n2 345 12.25\n",
    "# id ra dec\n# made by pipeline\n1 187.5 -0.5\n2 345 12.25\n",
    "# 0 id\n# 1 ra\n# 2 dec\n1 187.5 -0.5\n2 345 12.25\n",
    "# 0 rows were dropped\n# 1 dec\n# 2 ra\n-0.5 187.5\n12.25 345\n",
    "# 3 fields\n# 1 id\n# 2 ra\n# 3 dec\n1 187.5 -0.5\n2 345 12.25\n",
    "# RA and Dec are J2000\n# made in 2024\n187.5 -0.5 1 1 1\n345 12.25 1 1 1\n",
    "# apertures 2 arcsec 3 arcsec\nz dec ra w size\n1 -0.5 187.5 1 1\n1 12.25 345 1 1\n",
    "# 1 deg by 1 deg\nid ra dec z w\n1 187.5 -0.5 1 1\n2 345 12.25 1 1\n",
    "# ra dec z mag\n# h d - mag\n12.5 -0.5 1 1\n23 12.25 1 1\n",
    "# columns ra dec\n187.5 -0.5 1\n345 12.25 1\n",
    "# ra dec size\n# hour - arcsec\n12.5 -0.5 1\n23 12.25 1\n",
    "# 1 RA Right ascension, good to 0.1 arcsec\n# 2 DEC\n187.5 -0.5\n345 12.25\n",
    "2\n187.5 -0.5\n345 12.25\n",
    "2\nra dec\n187.5 -0.5\n345 12.25\n",
    "Galaxies of 2024,,\nExported,12 May,\n,,\nid,DEC,RA\n1,-0.5,187.5\n,,\n2,12.25,345\n",
    "A survey of some sky\n187.5 -0.5\n345 12.25\n",
    "# made in 2024\n# id dec ra\n7 -0.5 187.5\n# more\n8 12.25 345\n",
    "# Columns: dec ra\n# deg deg\n# -------\n-0.5 187.5\n12.25 345\n",
    "#dec (deg) ra (deg)\n-0.5 187.5\n12.25 345\n",
    "# 1 NUMBER\n# 2 FLUX_APER\n# 4 ALPHA_J2000 [deg]\n# 5 DELTA_J2000\n1 2 3 187.5 -.5\n2 3 4 345 "
    "12.25",
    "\"name\",\"ra\",\"dec\"\n\"a, \"\"b\"\"\nc\",\"187.5\",-0.5\nd,345,\"12.25\"\n",
    "sep=;\nra;dec\n187,5;-0,5\n345;12,25\n",
    "187,5;-0,5\n345,0;12,25\n",
    "187,5 -0,5\n345,0 12,25\n",
    "ra,dec\n\"187,5\",\"-0,5\"\n345,\"12,25\"\n",
    "1.875D+02 -5.0d-1\n3.45E2 1225D-2\n",
    "12:30:00 -00:30:00\n23:00:00.0 +12:15\n",
    "12h30m00s -0d30m00s\n345\u00b000' 12\u00b015'00\"\n",
    "RAJ2000|DEJ2000\n\"h:m:s\"|\"d:m:s\"\n----|----\n12 30 00|-00 30 00\n23 00 00|+12 15 00\n",
    "ra,dec\n187.5\u00a0,\u22120.5\n345,12.25,\n",
    ",ra,dec,z\n0,187.5,-0.5,\n1,345,12.25,NaN\n",
    "\tra\tdec\n0\t187.5\t-0.5\n1\t345\t12.25\n",
    "id\tmag\tra\tdec\n1\t\t187.5\t-0.5\n2\t17\t345\t12.25\n",
    "id\tmag\tra\tdec\n1\t\t187.5\t-0.5\n2\t\t345\t12.25\n",
    "mag\tra\tdec\tz\n\t187,5\t-0,5\t1\n17\t345\t12,25\t\n",
    "187.5\t-0.5\t\t1\n345\t12.25\t17\t1\n",
    "187.5\t\t-0.5\n345\t\t12.25\n",
    "# three plain words\n187.5\t\t-0.5\n345\t\t12.25\n",
    "RA (deg)\tDec (deg)\n187.5\t-0.5\n345\t12.25 # note\n",
    "RA (deg)\t\tDec (deg)\n187.5\t\t-0.5\n345\t\t12.25 # note\n",
    "\tra\tdec\tmag\tz\n0\t187.5\t-0.5\t\t1\n1\t345\t12.25\t\t1\n",
    "\tra\tdec\n\t187.5\t-0.5\n\t345\t12.25\n",
    "# id\tmag\tra\tdec\n1\t\t187.5\t-0.5\n2\t\t345\t12.25\n",
    "name\t\tra\tdec\nM31\t\t187.5\t-0.5\nNGC00224\t345\t12.25\n",
    "187.5\t\t-0.5\n345.00000\t12.25\t# aligned\n",
    "ra,dec,\n187.5,-0.5,0\n345,12.25,1\n",
    "RA [hrs],Dec (J2000)\n12.5,-0.5\n23,12.25\n",
    "RA [deg],dec\n187:30:00,-0.5\n345:00:00,12.25\n",
    "RA [h],dec_arcmin\n12.5,-30\n23,735\n",
    "ra dec\nrad rad\n3.272492347 -0.00872664626\n6.021385919 0.2138028334\n",
    "x y z\n-.9914071102 -.1305212222 -.0087265355\n0.943932764 -0.252926022 0.212177672\n",
    "# Column 2: RA\n# Column 3: Dec\n7 187.5 -0.5\n8 345 12.25\n",
    "# id, ra and dec\n7 187.5 -0.5\n8 345 12.25\n",
    "# ra e_ra dec e_dec\n187.5 1 -0.5 1\n345 1 12.25 1\n",
    "# RA (h) Dec (deg)\n12.5 -0.5 1\n23 12.25 1\n",
    "# converted from rad to deg, in half an hour\nra dec\n187.5 -0.5\n345 12.25\n",
    "# errors in arcsec, sizes in arcsec\n187.5 -0.5\n345 12.25\n",
    "ra,e,dec,f,mag\ndeg,mas,deg,mas,mag\n187.5,1,-0.5,1,1\n345,1,12.25,1,1\n",
    "name ra dec\n  deg deg\na 187.5 -0.5\nb 345 12.25\n",
    "12 30 00\t-00 30 00\n23 00 00\t+12 15 00\n",
    "12 30 00,-00 30 00\n23 00 00,+12 15 00\n",
    "187.5\t-0.5\tNGC 224\n345\t12.25\tM 32\n",
    "\"name\" \"ra\" \"dec\"\n\"M 31\"\t187.5  -0.5 # near\n\"\" 345 12.25",
    "name ra dec\n\"M \"\"31\"\"\"  187.5 -0.5\n\"a\nb\" 345 12.25",
    "name,ra,dec\n\"stray,187.5,-0.5\n\"other,345,12.25\n",
    "\"ra\" \"dec\"\n\"1\" 187.5 -0.5\n\"2\" 345 12.25\n",
    "\"id\"\t\"dec\"\t\"ra\"\t\"name\"\n\"7\"\t1\t-0,5\t187,5\t\"a b\"\n\"3\"\t2\t12,25\t345\tNA\n",
    "\"ra\",\"dec\",\"z\"\n\"1\",187.5,-0.5,\n\"2\",345,12.25,1\n",
    "\"id\",\"ra\",\"dec\",\"z\"\n\"1\",187.5,-0.5,1,\n\"2\",345,12.25,1,\n",
    "id,ra,dec\n1,187.5,-0.5,\n2,345,12.25,\n",
    "# declination, right ascension, redshift\n-0.5 187.5 1\n12.25 345 1\n",
    "id Right Ascension (h) Declination\n1 12.5 -0.5\n2 23 12.25\n",
    "x y z ra dec\n1 2 3 187.5 -0.5\n4 5 6 345 12.25\n",
};

Test(reading, every_spelling_gives_the_clean_files_points) {
    for (const char *text : spellings)
        for (const bool skip_bad : {false, true})
            expect_outcome(text, two_points, {.skip_bad = skip_bad});

    std::string utf16 = "\xff\xfe";
    for (const char16_t unit : std::u16string(u"ra\tdec\n187.5\t\u22120.5\n345\t12.25\n"))
        utf16 += {static_cast<char>(unit & 255), static_cast<char>(unit >> 8)};
    expect_outcome(utf16, two_points);
    expect_outcome(utf16 + "7", "the UTF-16 text is cut short");
}

// Rows of 26 bytes, after titles of every length, put a chunk's end within a pair of surrogates.
Test(reading, utf16_is_decoded_wherever_a_chunk_ends) {
    constexpr size_t rows = 30'000;
    for (size_t shift = 0; shift < 13; ++shift) {
        std::u16string text = u"\ufeff#" + std::u16string(shift, u'#') + u"\nra,dec,name\n";
        for (size_t row = 0; row < rows; ++row)
            text += u"100,12.25,\U0001f52d\n";
        std::string bytes;
        for (const char16_t unit : text)
            bytes += {static_cast<char>(unit >> 8), static_cast<char>(unit & 255)};
        cr_expect_eq(read_string(bytes, {.cuts = parse_cuts("name == \U0001f52d")}).points.size(),
                     rows);
    }
}

Test(reading, options_choose_columns_and_units) {
    expect_outcome("l,b,ra\n187.5,-.5,1\n345,12.25,2\n", two_points, {.ra = "L", .dec = "b"});
    expect_outcome("a -.5 187.5\nb 12.25 345\n", two_points, {.ra = "3", .dec = "2"});
    expect_outcome("id b l\n1 -.5 187.5\n2 12.25 345\n", two_points, {.ra = "3", .dec = "2"});
    expect_outcome("b (deg)\t\tl (deg)\n-.5\t\t187.5\n12.25\t\t345\n", two_points,
                   {.ra = "2", .dec = "1"});
    expect_outcome("12.5 -0.5\n23 12.25\n", two_points, {.unit = hours});
    expect_outcome("1 2\n", "there is no column \"3\"", {.ra = "3"});
}

Test(reading, stated_units_go_to_their_own_columns) {
    const auto rows = [](const char *before, const char *after = "") {
        return fmt::format("{0}3.272492347 -0.00872664626{1}\n{0}6.021385919 0.2138028334{1}\n",
                           before, after);
    };
    const char *const ecsv =
        "# %ECSV 1.0\n# ---\n# datatype:\n# - {name: ra, unit: rad, datatype: float64}\n"
        "# - name: dec\n#   unit: 'rad'\n# meta:\n# - {name: dec, unit: deg}\nra dec\n";
    for (const std::string head :
         {"ra dec\n# rad rad\n", "ra dec\n[rad] [rad]\n", "ra dec\n# units: (rad), (rad)\n",
          "# rad rad\nra dec\n", "# rad rad\n", "rad rad\n", "lon lat\nrad rad\n",
          "# 1 RA [rad]\n# 2 DEC [rad]\n", "# 1 RA rad\n# 2 DEC Declination (rad)\nra dec\n",
          ecsv}) {
        expect_outcome(head + rows(""), two_points);
        expect_outcome(head + rows(""), two_points, {.ra = "1", .dec = "2"});
    }
    // With blanks between the columns, a row of units that leaves some out could be spread anyhow.
    for (const std::string &text :
         {"name ra dec\n  rad rad\n" + rows("a "), "# name ra dec\n# rad rad\n" + rows("a "),
          "ra dec z\nrad rad\n" + rows("", " 1"), "v ra dec\nkm s-1 rad rad\n" + rows("1 ")}) {
        expect_outcome(text, "line 2: cannot tell which column is in rad: give --coord-unit");
        expect_outcome(text, two_points, {.unit = radians});
    }
    const std::string unclear = "a b ra dec c d\ndeg deg rad rad\n" + rows("1 1 ", " 1 1");
    expect_outcome(unclear, "line 2: cannot tell which column is in");
    expect_outcome(unclear, two_points, {.unit = radians});
    for (const std::string units : {"arcsec arcsec\n", "# arcsec arcsec\n", "rad rad\n"}) {
        const std::string sizes = "ra dec a b\n" + units + "187.5 -0.5 1 1\n345 12.25 1 1\n";
        expect_outcome(sizes, "line 2: cannot tell which column is in");
        expect_outcome(sizes, two_points, {.unit = degrees});
    }
    expect_outcome("ra dec size\ndeg mas arcsec\n1 2 3\n", "unknown unit \"mas\"");
    const std::string twice = "ra[deg] dec[deg]\n# rad rad\n" + rows("");
    expect_outcome(twice, "in deg and in rad: give --data-coord-unit");
    expect_outcome(twice, two_points, {.unit = radians, .unit_overrides_file = true});
    expect_outcome("ra[deg] dec[deg]\n1 1\n", "but --coord-unit says rad", {.unit = radians});
    expect_outcome("# Angles are in radians.\n" + rows(""), "give --data-coord-unit rad");
    expect_outcome("# Angles are in radians.\n" + rows(""), two_points, {.unit = radians});
    expect_outcome("id z ra dec w\n# converted from rad to deg\n1 1 187.5 -0.5 1\n",
                   "give --coord-unit");
    expect_outcome("# It took 3 hours.\nra dec rad\n1 1 1\n", "(1 1)");

    expect_outcome(rows(""), "small enough to be radians: give --data-coord-unit rad");
    expect_outcome("1.5 0.5\n", "(1.5 0.5)", {.unit = degrees});
    expect_outcome("ra[deg] dec[deg]\n1.5 0.5\n", "(1.5 0.5)");
}

Test(reading, hours_are_not_taken_for_degrees) {
    std::string sky;
    for (int row = 0; row < 96; ++row)
        sky += fmt::format("{} {}\n", row / 4.0, row - 48);
    expect_outcome(sky, "runs from 0 to 24 as hours do");
    cr_expect_eq(read_string(sky, {.unit = degrees}).points.size(), 96U);

    expect_outcome("# RA is in decimal hours.\n12.5 -0.5\n23 12.25\n",
                   "give --data-coord-unit hour");

    const std::string rows = "12:30:00,-0.5\n23:00:00,12.25\n";
    expect_outcome(rows, "give --data-coord-unit hour", {.unit = degrees});
    expect_outcome("ra[deg],dec\n" + rows, "give --data-coord-unit hour");
    expect_outcome("ra[deg],dec\n" + rows, two_points,
                   {.unit = hours, .unit_overrides_file = true});
    expect_outcome(rows, "(12.5 -0.5)(23 12.25)", {.unit = degrees, .unit_overrides_file = true});
}

Test(reading, lines_that_place_the_coordinates_elsewhere_are_refused) {
    for (const std::string head :
         {"# dec ra\n", "# id ra dec and many more\n", "# id\n# ra\n# dec\n",
          "# 1: id, 2: RA, 3: Dec, 4: z\n", "# RA is first, then in the sixth comes Dec\n"})
        expect_outcome(head + "1.5 2 3 4 5 6 7 8 9\n", "may not be a header: give --ra and --dec");
    expect_outcome("lat lon\n1.5 2 3 4 5 6 7 8 9\n", "line 1 names 2 columns");
    for (const std::string head :
         {"# ra dec\n", "# RA (deg) and Dec (deg)\n# z\n", "# Column 1: RA\n# Column 2: Dec\n#\n"})
        expect_outcome(head + "1.5 2 3 4 5\n", "(1.5 2)");
    expect_outcome("# dec ra\n1 2 3\n", "(2 1)", {.ra = "2", .dec = "1"});
}

Test(reading, a_bad_row_is_named_and_skipping_it_is_deleting_it) {
    const std::vector<std::pair<std::string, std::string>> faults{
        {"NaN,1", "\"NaN\", which is not an angle"},
        {"1,inf", "not an angle"},
        {",1", "is empty"},
        {"1,", "is empty"},
        {"abc,1", "not an angle"},
        {"#DIV/0!,1", "not an angle"},
        {"1,90.01", "a declination past 90"},
        {"-360.1,0", "an RA past 360"},
        {"12:5,0", "not decimal"},
        {"1,12 5", "not decimal"},
        {"1d02,0", "not decimal"},
        {"1:61:00,0", "not an angle"},
        {"1.5", "this row has 1"},
        {"1,5,2,5", "this row has 4"},
    };
    for (const auto &[row, cause] : faults) {
        for (const std::string &header : {"ra,dec\n"s, ""s}) { // a first row is no title
            const std::string text = header + row + "\n187.5,-0.5\n345,12.25\n";
            expect_outcome(text, header.empty() ? "line 1: " : "line 2: ");
            expect_outcome(text, cause);
            expect_outcome(text, two_points, {.skip_bad = true});
        }
    }
}

Test(reading, a_sexagesimal_column_has_bad_rows_of_its_own) {
    const std::string rows = "12:30:00 -00:30:00\n23:00:00 12.25\n12:30:00 -00:30:00\n";
    expect_outcome(rows, "(187.5 -0.5)(345 12.25)(187.5 -0.5)");
    expect_outcome(rows + "345 0:0:0\n", "(187.5 -0.5)(345 12.25)(187.5 -0.5)(345 0)");
    cr_expect_eq(read_string(rows).columns, "ra column 1 in hour, dec column 2 in deg"s);
    cr_expect_eq(read_string("187d30m 1:0:0\n").columns,
                 "ra column 1 in deg, dec column 2 in deg"s);
    expect_outcome(rows + "25:00:00 0:0:0\n", "an RA past 24 hours");
    expect_outcome(rows + "12 0:0:0\n", "line 4: column 1 is \"12\", which among sexagesimal");
    expect_outcome("12:30 -0.5\n23 12.25\n0:30 0\n", "(187.5 -0.5)(345 12.25)(7.5 0)",
                   {.unit = hours});
}

Test(reading, a_first_row_is_never_dropped_in_silence) {
    expect_outcome("10.5 abc\n187.5 -0.5 1\n345 12.25 1\n", "line 1: the table has 3 columns");
    const char *const joined = "1,187.5,-0.5\nid,ra,dec\n2,345,12.25\n";
    for (const bool skip_bad : {false, true})
        expect_outcome(joined, "line 1 looks like a row", {.skip_bad = skip_bad});
    expect_outcome("10,abc,\n187.5,-0.5,1\n345,12.25,1\n", "line 1: column 2 is \"abc\"");
    for (const std::string title : {"10 abc", "2024 survey"}) {
        const std::string text = title + "\n187.5,-0.5\n345,12.25\n";
        expect_outcome(text, "give --skip-rows 1 if it is a title");
        expect_outcome(text, two_points, {.skipped_lines = 1});
        expect_outcome(text, two_points, {.skip_bad = true});
    }
}

Test(reading, ids_keep_all_their_digits) {
    const char *const text = "ra,dec,id\n"
                             "1,0,1237648720693755918\n"
                             "2,0,+01237648720693755919\n"
                             "3,0,-9007199254740993\n"
                             "4,0,-9007199254740992\n";
    expect_outcome(text, "(2 0)", {.cuts = parse_cuts("id == 1237648720693755919")});
    expect_outcome(text, "(1 0)", {.cuts = parse_cuts("0 < id < 1237648720693755919")});
    expect_outcome(text, "(3 0)", {.cuts = parse_cuts("id < -9007199254740992")});
    cr_expect(read_string(text, {.patches = "id"}).labels.names() ==
              (std::vector{"1237648720693755918"s, "1237648720693755919"s, "-9007199254740993"s,
                           "-9007199254740992"s}));
}

Test(reading, what_is_unclear_is_refused) {
    expect_outcome("", "no rows");
    expect_outcome("RA [mas],dec\n1,2\n", "unknown unit");
    expect_outcome("\0\1\2"s, "neither text nor FITS");
    expect_outcome("id l b\n1 2 3\n", "cannot tell which column is the RA");
    expect_outcome("ra dec RA\n1 2 3\n", "columns 1 and 3 are both");
    expect_outcome("12 30 00.1 -00 30 00\n", "joining any parts with colons");
    expect_outcome("ra dec\n12 30 00.1 -00 30 00\n", "line 1 names 2 columns");
    expect_outcome("id,ra,dec\n1,10.5,1\n2,11,2\nTotal,21.5,3\n", "line 4 is a row of totals");
    expect_outcome("x y z\n0 0 0\n", "no direction");
    expect_outcome("foo bar\n1 2\n", "cannot tell which column is the RA");
    expect_outcome("0.6 0.8 0\n", "unit vectors: add the header");
    for (const char *text : {"10,5,20,25\n", "0,187.5,-0.5\n1,345,12.25\n", "12 30.1 +10 00\n",
                             "7 12 30 00.0 +10 00 00\n", "0,80.5,5,GAL\n"})
        expect_outcome(text, "may be an index or a part of an angle");
}

Test(reading, x_y_and_z_of_other_lengths_need_an_option) {
    const char *const text =
        "x y z\n-9.914071102 -1.305212222 -0.087265355\n94.3932764 -25.2926022 21.2177672\n";
    expect_outcome(text, "may be pixels or places in a box", {.skip_bad = true});
    expect_outcome(text, two_points, {.any_xyz_length = true});
    expect_outcome("x y z\n1 0 0\n0 1 0\n0 7 0\n", "line 4: x, y and z are not a unit vector");
}

Test(reading, the_column_numbers_of_pandas_are_not_a_point) {
    const char *const text = "0,1\n187.5,-0.5\n345,12.25\n";
    expect_outcome(text, "line 1: this looks like pandas's");
    expect_outcome(text, two_points, {.skip_bad = true});
    expect_outcome(",0,1\n0,187.5,-0.5\n1,345,12.25\n", two_points,
                   {.ra = "2", .dec = "3", .skip_bad = true});
    expect_outcome("0,1\n10,2\n", "(0 1)(10 2)");
}

Test(reading, a_file_that_is_cut_short_is_refused) {
    expect_outcome("5\n1 2\n3 4\n", "the count 5, but has 2 rows");
    const std::string rows = "10,-25.1234\n11,-25.4321\n12,-2";
    expect_outcome(rows, "seems to be cut short");
    expect_outcome(rows + "\n", "(10 -25.1234)(11 -25.4321)(12 -2)");
    expect_outcome(rows + "5.5000", "(10 -25.1234)(11 -25.4321)(12 -25.5)");
}

Test(reading, other_formats_are_refused_by_name) {
    expect_outcome("PAR1\1\2", "does not read Parquet");
    expect_outcome("\x89HDF\r\n\x1a\n", "does not read HDF5");
    expect_outcome("\x93NUMPY\1", "does not read NumPy");
    expect_outcome("<?xml version=\"1.0\"?>\n", "does not read VOTable");
    expect_outcome("Title:\nByte-by-byte Description of file: a\n10 20\n", "MRT");
    expect_outcome("| ra | dec |\n| double | double |\n 10 20\n", "does not read IPAC");
}

Test(reading, a_negative_weight_is_a_bad_row) {
    const char *const text = "ra,dec,a,b\n1,0,1,1\n2,0,-99,-99\n";
    expect_outcome(text, "line 3: \"a\" is \"-99\", a negative weight", {.weights = {"a", "b"}});
    expect_outcome(text, "(1 0)", {.weights = {"a"}, .cuts = parse_cuts("a >= 0")});
}

Test(reading, weights_multiply_cuts_drop_and_regions_are_labels) {
    const char *const text = "ra,dec,a,b,z,type,field\n"
                             "1,1,2,3,0.4,GAL,north\n"
                             "NaN,1,2,3,0.6,GAL,north\n"
                             "2,2,2,3,,STAR,north\n"
                             "3,3,-1,0.5,0.5,GAL,7.0\n";
    const Catalogue catalogue =
        read_string(text, {.weights = {"A", "4"},
                           .cuts = parse_cuts("0.4<=z<0.6 && type != 'STAR'"),
                           .patches = "field",
                           .negative_weights = true});
    cr_expect(catalogue.weights == (std::vector{6.0, -0.5}));
    cr_expect_eq(catalogue.rows_cut, 2U);
    cr_expect(catalogue.labels.names() == (std::vector{"north"s, "7"s}));
    expect_outcome(text, "line 4: \"z\" is empty", {.cuts = parse_cuts("0.6 > z")});
    expect_outcome(text, "no rows are left", {.cuts = parse_cuts("type = QSO")});
    for (const char *cut : {"z", "z > x", "z => 1", "z > 1 or", "z > 1,", "'z > 1"})
        cr_expect_throw(parse_cuts(cut), UsageFailure, "%s", cut);
}

Test(reading, a_cut_on_text_that_may_not_do_what_was_meant_is_refused) {
    const std::string text = "ra,dec,a,b,type\n1,0,-99,1,STAR\n2,0,1,1,GAL\n3,0,1,2,\n";
    const auto where = [](const char *cut) { return Reading{.cuts = parse_cuts(cut)}; };
    expect_outcome(text, "\"a\" is never the text \"b\"", where("a != b"));
    expect_outcome(text, "\"a\" is never the text \"-99;\"", where("a != -99;"));
    expect_outcome(text, "(2 0)(3 0)", where("type != STAR"));
    for (const char *cut : {"a > 0, type != STAR, type != ''", "type == GAL"})
        expect_outcome(text, "(2 0)", where(cut));
    const std::string mixed = text + "4,0,1,1,star\n";
    expect_outcome(mixed, "\"type\" is \"STAR\" in some row", where("type != star"));
    expect_outcome(mixed, "(2 0)(3 0)", where("type != star, type != STAR"));
}

Test(reading, a_missing_value_names_no_region) {
    for (const std::string cell : {"", "NaN", "NA", "#N/A", "null", "--"})
        expect_outcome("ra,dec,field\n1,0,a\n2,0," + cell + "\n", "line 3: \"field\" is",
                       {.patches = "field"});
}

// Rows of 7 and 9 bytes, after titles of every length, put a return at the end of some chunk.
Test(reading, returns_end_lines_wherever_a_chunk_ends) {
    constexpr size_t rows = 80'000;
    for (const char *row : {"10,0.5\r", "10,0.25\r\n"}) {
        for (size_t shift = 0; shift < 9; ++shift) {
            std::string text = "#" + std::string(shift, '#') + "\nra,dec\n";
            for (size_t i = 0; i < rows; ++i)
                text += row;
            expect_outcome(text + "1,99\n", fmt::format("line {}: \"dec\" is \"99\"", rows + 3));
        }
    }
}

// Some chunks end within a quoted field.
Test(reading, threads_keep_the_order_of_rows_and_the_numbers_of_lines) {
    constexpr size_t rows = 60'000;
    std::string text = "note,ra,dec,w\n";
    for (size_t row = 0; row < rows; ++row)
        text += fmt::format("\"some\nlines,\nof text\",{},5,{}\n", row % 360, row);
    const MemoryFile zipped("");
    gzFile out = gzopen(zipped.path().c_str(), "wb1");
    gzfwrite(text.data(), 1, text.size(), out);
    gzclose(out);

    const Catalogue catalogue = read_catalogue(zipped.path(), {.weights = {"w"}, .threads = 3});
    cr_assert_eq(catalogue.weights.size(), rows);
    for (size_t row = 0; row < rows; ++row)
        cr_assert_eq(catalogue.weights[row], static_cast<double>(row));
    expect_outcome(text + "x,1,99,1\n" + text, fmt::format("line {}:", 3 * rows + 2),
                   {.threads = 3});

    cr_assert_eq(truncate(zipped.path().c_str(), 150'000), 0);
    cr_expect_throw(read_catalogue(zipped.path(), {.skip_bad = true, .threads = 3}), Failure);
    expect_outcome("1 2\n" + std::string(2 << 20, '7'), "a line is longer than");
}

Test(reading, mutated_files_are_refused_or_sound) {
    constexpr std::string_view marks = "\0\n\r\t ,;\"#:-+.019dDeh"sv;
    Rng rng(1);
    for (size_t round = 0; round < 1500; ++round) {
        std::string text = static_cast<char>(rng.below(round % 2 == 0 ? 16 : 256)) +
                           std::string(spellings[round % spellings.size()]);
        for (size_t edits = 1 + rng.below(4); edits > 0; --edits)
            text.replace(1 + rng.below(text.size()), rng.below(3), rng.below(2),
                         marks[rng.below(marks.size())]);
        cr_assert_eq(
            LLVMFuzzerTestOneInput(reinterpret_cast<const uint8_t *>(text.data()), text.size()), 0);
    }
}

} // namespace
} // namespace softhfi::tpacf
