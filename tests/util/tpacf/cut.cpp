#include "tests/util/tpacf/outcome.hpp"

namespace softhfi::tpacf {
namespace {

Reading keeping(const char *cut) {
    return {.cuts = parse_cuts(cut)};
}

Test(cut, and_binds_before_or_and_a_comma_after_both) {
    const char *const text = "ra,dec,z,state\n1,0,0.1,OR\n2,0,0.5,OR\n3,0,0.9,WA\n4,0,0.5,CA\n";
    expect_outcome(text, "(1 0)(3 0)", keeping("z < 0.2 or z > 0.8"));
    expect_outcome(text, "(1 0)(3 0)", keeping("(z<0.2)|(z>0.8)"));
    expect_outcome(text, "(1 0)(4 0)", keeping("z < 0.2 OR z == 0.5 and state == CA"));
    expect_outcome(text, "(4 0)", keeping("(z < 0.2 || z == 0.5) && state == CA"));
    expect_outcome(text, "(4 0)", keeping("z < 0.2 or z == 0.5, state == CA"));
    expect_outcome(text, "(2 0)(3 0)", keeping("state == WA or(0.4 < z < 0.6 & state == OR)"));
    expect_outcome(text, "\"state\" is never the text \"NV\"", keeping("z > 0 or state == NV"));
    expect_outcome("ra,dec,z(phot)\n1,0,1\n2,0,2\n", "(2 0)", keeping("(z(phot) > 1)"));
}

Test(cut, a_cell_that_is_no_number_is_bad_only_if_it_would_decide) {
    const char *const text = "ra,dec,a,b\n1,0,,1\n2,0,1,0\n3,0,0,0\n";
    expect_outcome(text, "(1 0)(2 0)", keeping("a == 1 or b == 1"));
    expect_outcome(text, "(2 0)", keeping("a == 1 and b == 0"));
    expect_outcome(text, "line 2: \"a\" is empty", keeping("b == 0 or a == 1"));
}

Test(cut, a_mask_takes_all_64_bits) {
    const char *const text = "ra,dec,flags\n1,0,0\n2,0,5\n3,0,6.0\n4,0,9223372036854775809\n"
                             "5,0,-32768\n6,0,-9007199254740993\n";
    for (const char *cut :
         {"flags & 1 == 0", "(flags & 0x1) == 0", "(flags&0b1 == 0)", "((flags & 1) != 1)"})
        expect_outcome(text, "(1 0)(3 0)(5 0)", keeping(cut));
    expect_outcome(text, "(3 0)(6 0)", keeping("flags & 6 == 6"));
    expect_outcome(text, "(5 0)(6 0)", keeping("flags & 0x8000 > 0"));
    expect_outcome(text, "(4 0)", keeping("flags & 0x8000000000000003 == 0x8000000000000001"));
    expect_outcome(text, "(2 0)", keeping("flags & 4 != 0 & flags & 2 == 0"));
    for (const std::string cell : {"1.5", "1e30", "inf", "18446744073709551616"})
        expect_outcome("ra,dec,flags\n1,0," + cell + "\n", "not a whole number of at most 64 bits",
                       keeping("flags & 1 == 0"));
}

Test(cut, what_cannot_be_meant_is_refused) {
    for (const char *cut : {"", "()", "(z > 1", "z > 1)", "z > 1 or or z < 0", "f & 4",
                            "f & x == 0", "f & -1 == 0", "f & 0 == 0", "f & 4 == 1",
                            "f & 0x10000000000000000 == 0", "f | 4 == 0", "1 < z < 2 < 3"})
        cr_expect_throw(parse_cuts(cut), UsageFailure, "%s", cut);
    cr_expect_throw(parse_cuts(std::string(100'000, '(')), UsageFailure);
}

Test(cut, its_description_has_the_parentheses_that_its_meaning_needs) {
    cr_expect_eq(describe_cuts(parse_cuts("1 < z, f & 6 == 0 or t = A and z != 2")),
                 R"(; where "z" > 1 and ("f" & 0x6 == 0x0 or "t" == "A" and "z" != 2))");
}

} // namespace
} // namespace softhfi::tpacf
