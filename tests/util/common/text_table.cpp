#include "util/common/text_table.hpp"

#include <criterion/criterion.h>

namespace softhfi::test {

Test(text_table, columns_line_up_by_characters_and_lines_end_in_no_space) {
    const std::string table =
        indented_table({{"\u03B8\u03B8", "1", "x"}, {"abc", "100", "long"}}, "<><");
    cr_expect_str_eq(table.c_str(), "  \u03B8\u03B8     1  x\n"
                                    "  abc  100  long\n");
}

Test(text_table, a_remark_widens_no_column) {
    const auto lines = line_up({{"1", "a", "b"}, {"22", "does not answer"}, {}}, "><<");
    cr_expect(lines == TextRow({" 1 a b", "22 does not answer", ""}));
}

Test(text_table, cells_are_made_printable_before_they_are_measured) {
    cr_expect(line_up({{"\x9B\n", "1"}, {"abc", "2"}}, "<<") == TextRow({"\uFFFD?  1", "abc 2"}));
}

} // namespace softhfi::test
