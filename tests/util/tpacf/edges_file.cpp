#include "util/tpacf/io/edges_file.hpp"
#include "tests/util/tpacf/outcome.hpp"
#include "util/tpacf/stats/bins.hpp"

#include <fmt/ranges.h>

namespace softhfi::tpacf {
namespace {

Test(edges, come_in_one_column_or_two) {
    const auto edges_in = [](const char *text) {
        return Bins::from_file(MemoryFile(text).path(), degrees).edges();
    };
    for (const char *text :
         {"0.5\n1\n2.5", "# low high\n0.5 1\n1 2.5\n", "\"theta\"\n\".5\"\n1\n2.5\n",
          "min,max\r\n.5,1\r\n1,2.5\r\n", "\ufeff0,5;1\n1;2,5\n\n", "0.5,1\n1,2.5", "0,5\n1\n2,5",
          "0,5\n1,0\n2,5", "0,5 1\n1 2,5", "\"0,5\",1\n1,\"2,5\"", "0.5\r1\r2.5\n"})
        cr_expect(edges_in(text) == (std::vector{0.5, 1.0, 2.5}), "%s", text);
    for (const char *text : {"1,2\n2,5\n5,10", "theta_min,theta_max\n1,2\n2,5\n5,10\n"})
        cr_expect(edges_in(text) == (std::vector<double>{1, 2, 5, 10}), "%s", text);
    cr_expect(edges_in("0.5,1\n1,2\n2,5") == (std::vector{0.5, 1.0, 2.0, 5.0}));
    cr_expect(edges_in("0,1\n0,2\n0,5") == (std::vector{0.1, 0.2, 0.5}));
    for (const char *first : {",10.5", ";10.5", "\"\",10.5", "x1.5,10.5", "?,10.5", "1.5,"})
        cr_expect_throw(edges_in(fmt::format("min,max\n{}\n10.5,50\n50,90\n", first).c_str()),
                        Failure, "%s", first);
    for (const char *text :
         {"1", "2\n1", "1\n1", "1 2\n3 4", "1\n181", "1\nx\n2", "1\n2 3", "nan\n1\n2",
          "theta\nn/a\n1\n2", "#DIV/0!\n1\n2", "1\n#N/A\n2", "1,2\n2,5\n6,10", "1,2\n3,5",
          "0.5\n1,5", "about 0.5\n1\n2", "0.5 1\n1,2.5"})
        cr_expect_throw(edges_in(text), Failure, "%s", text);
}

Test(edges, a_file_that_states_another_unit_is_refused) {
    const auto outcome = [](const std::string &head, Unit unit) {
        try {
            return fmt::format("{}", read_edges(MemoryFile(head + "0.5\n1\n").path(), unit, {}));
        } catch (const Failure &failure) {
            return std::string(failure.what());
        }
    };
    for (const char *head : {"theta [deg]\n", "# theta(degrees)\r\n", "\"theta_deg\"\n",
                             "# datatype:\n# - {name: theta, unit: deg}\ntheta\n"}) {
        cr_expect(outcome(head, arcminutes).find("give --unit deg") != std::string::npos, "%s",
                  head);
        cr_expect_eq(outcome(head, degrees), "[0.5, 1]", "%s", head);
    }
    cr_expect_eq(outcome("# converted from deg, as in figure (d)\n", arcminutes), "[0.5, 1]");
}

Test(edges, commas_that_could_be_read_in_two_ways_need_an_option) {
    const auto outcome = [](const char *text, std::optional<char> mark) {
        try {
            return fmt::format("{}", read_edges(MemoryFile(text).path(), degrees, mark));
        } catch (const Failure &failure) {
            return std::string(failure.what());
        }
    };
    for (const char *text : {"0,01\n1,5\n", "1,2\n2,5\n6,10\n"})
        cr_expect(outcome(text, {}).find("give --edges-decimal") != std::string::npos, "%s", text);
    cr_expect_eq(outcome("0,01\n1,5\n", ','), "[0.01, 1.5]");
    cr_expect_eq(outcome("0,01\n1,5\n", '.'), "[0, 1, 5]");
    cr_expect_eq(outcome("1,2\n2,5\n6,10\n", ','), "[1.2, 2.5, 6.1]");
    cr_expect_eq(outcome("1,2\n2,5\n6,10\n", '.'),
                 "line 3: the bin starts at 6, but the last ended at 5");
    cr_expect(outcome("\x93NUMPY\1", {}).find("does not read NumPy") != std::string::npos);
}

} // namespace
} // namespace softhfi::tpacf
