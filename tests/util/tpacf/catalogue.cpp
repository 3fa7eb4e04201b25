#include "tests/util/tpacf/outcome.hpp"

namespace softhfi::tpacf {
namespace {

Test(joined, files_of_any_layout_are_one_catalogue) {
    const MemoryFile north("ra,dec,w,field,type\n10,20,2,b,GAL\n11,21,3,a,STAR\n");
    const MemoryFile none("ra,dec,w,field,type\n12,22,1,c,STAR\n");
    const MemoryFile south("type field w dec ra\nGAL a 4 -20 10\nGAL b 5 -91 10\nGAL b 6 -21 11\n");
    const Reading reading{
        .weights = {"w"}, .cuts = parse_cuts("type != STAR"), .patches = "field", .skip_bad = true};
    const Catalogue whole =
        read_joined(std::array{north.path(), none.path(), south.path()}, reading);
    cr_expect(whole.points == read_string("10 20\n10 -20\n11 -21\n").points);
    cr_expect(whole.weights == (std::vector<double>{2, 4, 6}));
    cr_expect(whole.patches == (std::vector<uint16_t>{0, 1, 0}));
    cr_expect_eq(whole.rows_cut, 2U);
    cr_expect(whole.first_bad_row.starts_with(south.path() + ": line 3: "));
    cr_expect_throw(read_catalogue(south.path(), reading), Failure);
    cr_expect_throw(read_joined(std::array{north.path(), north.path()}, reading), Failure);
}

} // namespace
} // namespace softhfi::tpacf
