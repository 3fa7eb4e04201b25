#include "tests/support/scenario.hpp"

#include <criterion/hooks.h>
#include <criterion/options.h>

#include <unistd.h>

ReportHook(PRE_ALL)(criterion_test_set * /*tests*/) {
    // Libraries that Debian's libfabric links would catch a crash, and leave a file about it.
    softhfi::test::set_variable("IPATH_NO_BACKTRACE", "1");
    softhfi::test::set_variable("HFI_NO_BACKTRACE", "1");
    // They also keep each test asleep for its first 0.2 s.
    if (criterion_options.jobs == 0)
        criterion_options.jobs = static_cast<size_t>(sysconf(_SC_NPROCESSORS_ONLN)) + 2;
}

namespace softhfi::test {

void run_scenario(Wires wires, void (*body)()) {
    const Outcome outcome = run_on(wires, body);
    if (outcome.kind == Outcome::Kind::skipped)
        cr_skip_test("%s", outcome.text.c_str());
    cr_assert(outcome.kind == Outcome::Kind::passed, "%s", outcome.text.c_str());
}

} // namespace softhfi::test
