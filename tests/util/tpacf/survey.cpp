#include "util/tpacf/stats/survey.hpp"

#include "tests/util/tpacf/memory_file.hpp"
#include "util/tpacf/failure.hpp"
#include "util/tpacf/stats/rng.hpp"

#include <algorithm>
#include <criterion/criterion.h>

namespace softhfi::tpacf {
namespace {

Test(patches, are_equal_compact_and_the_same_in_any_order_of_rows) {
    Rng rng(1);
    std::vector<Point> stripe(60'000); // over the RA seam, and 13 patches long
    for (Point &point : stripe)
        point = Point::at(rng.between(-0.65, 0.65), rng.between(0, 0.1));
    const Patches patches(stripe, 13);
    std::ranges::reverse(stripe);
    const Patches again(stripe, 13);

    std::array<std::vector<double>, 13> members;
    for (const Point &point : stripe) {
        cr_assert_eq(patches.of(point), again.of(point));
        members.at(patches.of(point)).push_back(std::atan2(point.y, point.x));
    }
    for (const std::vector<double> &ras : members) {
        cr_assert_float_eq(ras.size() * 13.0 / stripe.size(), 1, 0.06);
        cr_expect_lt(std::ranges::max(ras) - std::ranges::min(ras), 0.12);
    }
}

Test(survey, labels_are_numbered_alike_in_every_file) {
    const MemoryFile galaxies("1.5 1 south\n2 2 10\n3 3 10\n");
    const MemoryFile field("1.5 1 9\n2 2 10.0\n3 3 south\n");
    Settings settings{.files = {{{galaxies.path()}, {field.path()}}}};
    settings.readings.fill({.patches = "3"});
    Survey survey(settings);
    cr_expect(survey.patch_names() == (std::vector<std::string>{"9", "10", "south"}));
    cr_expect_eq(survey.sources(data)[0].by_patch[1].weight, 2);
    cr_expect(survey.take(survey.sources(data)[0])->patches == (std::vector<uint16_t>{2, 1, 1}));
    cr_expect(survey.take(survey.sources(randoms)[0])->patches == (std::vector<uint16_t>{0, 1, 2}));
}

Test(survey, sets_past_the_budget_are_read_again_and_must_not_have_changed) {
    const MemoryFile steady("1 1\n2 2\n");
    const MemoryFile growing("1 1\n2 2\n");
    const Settings settings{
        .files = {{{steady.path()}, {steady.path(), steady.path(), growing.path()}}}};
    Survey survey(settings, 4);
    growing.append("3 3\n");
    cr_expect(!survey.sources(randoms)[1].held);
    cr_expect_eq(survey.take(survey.sources(randoms)[1])->points.size(), 2U);
    cr_expect_throw(survey.take(survey.sources(randoms)[2]), Failure);
}

} // namespace
} // namespace softhfi::tpacf
