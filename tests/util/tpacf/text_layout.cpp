#include "tests/util/tpacf/outcome.hpp"

namespace softhfi::tpacf {
namespace {

// Each file is refused with that advice, and gives two_points once the advice is taken.
Test(layout, what_can_be_read_in_two_ways_names_the_option_that_settles_it) {
    struct Case {
        const char *text;
        const char *advice;
        Reading settled;
    };
    const std::vector<Case> cases{
        {"187.5\t\t-0.5\t\t1\n345\t\t12.25\t\t1\n", "--delimiter blanks", {.delimiter = ' '}},
        {"187.5 -0.5\t1\t2\n345 12.25\t1\t2\n", "--delimiter blanks", {.delimiter = ' '}},
        {"ra/dec\n187.5/-0.5\n345/12.25\n", "--delimiter", {.delimiter = '/'}},
        {"ra;dec;a;b;c\n187.5;-0.5;1,234;1,234;1,234\n345;12.25;1,234;1,234;1,234\n",
         "--decimal point",
         {.decimal_mark = '.'}},
        {"ra;dec;a;b;c\n187,5;-0,5;1.234;1.234;1.234\n345;12,25;1.234;1.234;1.234\n",
         "--decimal comma",
         {.decimal_mark = ','}},
        {"# my galaxies\n187.5 -0.5\n345 12.25\n", "--header none", {.header_line = no_header}},
        {"# three more words\n187.5,-0.5,1\n345,12.25,1\n",
         "--header none",
         {.header_line = no_header}},
        {"# ra z dec\n187.5 1 -0.5\n345 1 12.25\n", "--header 1", {.header_line = 1}},
        {"# dec ra\n-0.5 187.5 1\n12.25 345 1\n", "--ra and --dec", {.ra = "2", .dec = "1"}},
        {"0,1\n187.5,-0.5\n345,12.25\n", "--skip-rows", {.skipped_lines = 1}},
        {"2024\n187.5 -0.5\n345 12.25\n", "--skip-rows", {.skipped_lines = 1}},
        {"RA and Dec of galaxies\n187.5 -0.5\n345 12.25\n", "--skip-rows 1", {.skipped_lines = 1}},
        {"Redshift range,0.4,0.6\nname,ra,dec\na,187.5,-0.5\nb,345,12.25\n",
         "--skip-rows 1",
         {.skipped_lines = 1}},
        {"# l b d h\ndec,ra\n-0.5,187.5\n12.25,345\n", "--coord-unit", {.unit = degrees}},
        {"name ra dec\n  hourangle deg\na 12.5 -0.5\nb 23 12.25\n",
         "--coord-unit",
         {.unit = hours}},
        {"name dec ra size\n deg h arcsec\na -0.5 12.5 1\nb 12.25 23 1\n",
         "--coord-unit",
         {.unit = hours}},
        {"name ra dec size\n deg deg arcsec\na 187.5 -0.5 1\nb 345 12.25 1\n",
         "--coord-unit",
         {.unit = degrees}},
        {"# %ECSV 1.0\n# ---\n# datatype: [\nra dec\n187.5 -0.5\n345 12.25\n",
         "--skip-rows 3",
         {.skipped_lines = 3}},
    };
    for (const auto &[text, advice, settled] : cases) {
        expect_outcome(text, advice);
        expect_outcome(text, two_points, settled);
    }
}

Test(layout, an_index_is_never_taken_for_a_coordinate) {
    const Reading second_and_third{.ra = "2", .dec = "3"};
    for (const char *text :
         {"0.000e+00 1.875e+02 -5.000e-01\n1.000e+00 3.450e+02 1.225e+01\n",
          "1,0;187,5;-0,5\n2,0;345;12,25\n", "# ra dec\n1 187.5 -0.5\n2 345 12.25\n",
          "#\tra\tdec\n1\t187.5\t-0.5\n2\t345\t12.25\n", "ra,dec,z\n1,187.5,-0.5,\n2,345,12.25,\n",
          "1,187.5,-0.5\n,345,12.25\n", "NaN,187.5,-0.5\n2,345,12.25\n"}) {
        expect_outcome(text, "may be an index or a part of an angle: give --ra and --dec");
        expect_outcome(text, two_points, second_and_third);
    }
    for (const char *text : {"0,1,M 31,10.5,41.2\n1,2,M 32,10.6,40.8\n", "1,10.5,41.2\n2,10.6,\n",
                             "12.0 30.0 0.5 10.0 0.0 0.0\n"})
        expect_outcome(text, "may be an index or a part of an angle");
    for (const char *text : {"M31 187.5 -0.5\nM32 345 12.25\n", "|187.5|-0.5|\n|345|12.25|\n"}) {
        expect_outcome(text, "column 1 holds no angles: give --ra and --dec");
        expect_outcome(text, two_points, second_and_third);
    }
    // Unless it is written as R writes it, the cell that has no name may as well be the last.
    for (const char *text : {"  ra dec\n0 187.5 -0.5\n", "id ra dec\n1 18.5 -0.5 3\n",
                             "id,ra,dec\n\"1\",\"18.5\",\"-0.5\",\"3\"\n"})
        expect_outcome(text, "if they begin with an index, name it");
}

Test(layout, a_table_with_a_row_for_each_coordinate_is_refused) {
    std::string ra = "187.5 -0.5";
    std::string dec = "345 12.25";
    for (int point = 0; point < 20; ++point) {
        ra += " 10.5";
        dec += " 20.5";
    }
    for (const char *head : {"", "# ra dec\n"}) {
        const std::string text = fmt::format("{}{}\n{}\n", head, ra, dec);
        expect_outcome(text, "each point may be a column: transpose it, or give --ra and --dec");
        expect_outcome(text, two_points, {.ra = "1", .dec = "2"});
    }
}

Test(layout, a_count_of_rows_and_columns_is_not_taken_for_a_point) {
    std::string rows;
    for (int row = 0; row < 12; ++row)
        rows += "187.5 -0.5\n";
    expect_outcome("12 2\n" + rows, "line 1 may count the rows and columns: give --skip-rows 1");
    cr_expect_eq(read_string("12 2\n" + rows, {.skipped_lines = 1}).points.size(), 12U);
    cr_expect_eq(read_string("12 2\n" + rows, {.header_line = no_header}).points.size(), 13U);
    cr_expect_eq(read_string("50 2\n" + rows).points.size(), 13U);
}

Test(layout, a_columns_number_needs_a_delimiter_if_tabs_and_blanks_would_differ) {
    const char *const ids =
        "plate id\tl (deg)\tb (deg)\tz\n1 700\t187.5\t-.5\t1\n2 700\t345\t12.25\t1\n";
    expect_outcome(ids, "4 columns if tabs part them, and 5 if", {.ra = "3", .dec = "4"});
    expect_outcome(ids, two_points, {.ra = "3", .dec = "4", .delimiter = ' '});
    expect_outcome(ids, two_points, {.ra = "2", .dec = "3", .delimiter = '\t'});
    expect_outcome(ids, two_points, {.ra = "l", .dec = "b"});
    const char *const gaps = "name\t\tra\tdec\tw\nM31\t\t187.5\t-.5\t2\nM32\t\t345\t12.25\t3\n";
    expect_outcome(gaps, "give --delimiter tab or", {.weights = {"4"}});
    expect_outcome(gaps, two_points, {.weights = {"w"}});
}

Test(layout, the_header_and_the_lines_to_skip_can_be_given) {
    const char *const typed = "dec,ra\nfloat,float\n-0.5,187.5\n12.25,345\n";
    expect_outcome(typed, "line 2: ");
    expect_outcome(typed, two_points, {.header_line = 1, .skipped_lines = 2});
    expect_outcome("1,2\n3,4\ndec,ra\n-0.5,187.5\n12.25,345\n", two_points, {.header_line = 3});
    expect_outcome(typed, "there is no header on line 9", {.header_line = 9});
    expect_outcome(typed, "line 1: column 1 is \"dec\"", {.header_line = no_header});
    expect_outcome("0,1\n187.5,-0.5\n", "(0 1)(187.5 -0.5)", {.header_line = no_header});
    expect_outcome("1 2\n\n187.5 -0.5\n345 91\n", "line 4: ", {.skipped_lines = 1});
    expect_outcome("187,5 12,25\n", "(187.5 12.25)");
    expect_outcome("187,5 12\n", "(187 5.2)", {.delimiter = ','});
}

Test(layout, the_header_of_ecsv_is_yaml) {
    const std::string start = "# %ECSV 1.0\n# ---\n# datatype:\n";
    const std::string columns =
        "# - {name: id, datatype: string, description: 'a, unit: rad, name: ra'}\n"
        "# - name: ra\n#   description: >\n#     unit: rad\n#   unit: &u arcmin\n"
        "# - {name: dec, unit: *u}\n";
    expect_outcome(start + columns + "id ra dec\n\"M 31\" 11250 -30\n\"\" 20700 735\n", two_points);
    expect_outcome(start + columns + "# delimiter: ','\nid,ra,dec\nM 31,11250,-30\n,20700,735\n",
                   two_points);
    expect_outcome("# %ECSV 1.0\r\n\r\n# datatype:\r\n" + columns + "id ra dec\r\na 11250 -30\r\n",
                   "(187.5 -0.5)");
    expect_outcome(start + columns + "ra dec\n187.5 -0.5\n", "describes 3 columns, but it has 2");
    expect_outcome(start + "# - {name: ra, unit: mas}\n# - {name: dec}\nra dec\n187.5 -0.5\n",
                   "unknown unit \"mas\"");
}

} // namespace
} // namespace softhfi::tpacf
