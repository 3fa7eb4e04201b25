#include "util/common/text.hpp"

#include <criterion/criterion.h>
#include <cstdint>

namespace softhfi::test {

Test(text, split_trims_each_part_and_keeps_the_empty_ones) {
    const std::vector<std::string_view> parts{"a", "", "b c", ""};
    cr_expect(split("\u00A0a\t,, b c\r\n,", ',') == parts);
}

Test(text, lower_case_changes_only_ascii) {
    cr_expect(lower_case("@AZ[\u00C9") == "@az[\u00C9");
}

Test(text, a_number_must_be_the_whole_text_and_fit_its_type) {
    cr_expect(parse<uint8_t>("255") == 255);
    cr_expect(parse<double>("2.5e-1") == 0.25);
    for (const char *text : {"", "256", "-1", "1 ", "1x"})
        cr_expect_not(parse<uint8_t>(text).has_value(), "%s", text);
}

} // namespace softhfi::test
