#include "util/common/command_line.hpp"
#include "util/common/files.hpp"
#include "util/tpacf/backend/cxl_domain.hpp"
#include "util/tpacf/cli/options.hpp"
#include "util/tpacf/failure.hpp"
#include "util/tpacf/run/measure.hpp"
#include "util/tpacf/run/mock.hpp"
#include "util/tpacf/steps/steps.hpp"

#include <csignal>
#include <optional>
#include <sodium/core.h>

namespace softhfi::tpacf {
namespace {

void execute(const Ranks &ranks, const Command &command) {
    if (const auto *settings = std::get_if<Settings>(&command))
        measure(ranks, *settings);
    else if (ranks.own() != 0)
        return;
    else if (const auto *mock = std::get_if<MockSettings>(&command))
        write_mock(*mock);
    else if (const auto *steps = std::get_if<StepsSettings>(&command))
        time_steps(*steps);
    else
        write_file("-", std::get<std::string>(command));
}

int run(int argc, const char *const *argv) {
    std::optional<Ranks> ranks; // MPI ends only after a failure has been reported.
    return run_program("tpacf", 1, [&] {
        offer_provider(under_launcher());
        ranks.emplace();
        if (sodium_init() < 0)
            fail("libsodium does not start");
        try {
            execute(*ranks, parse_command(argc, argv));
        } catch (const UsageFailure &) {
            if (ranks->own() == 0) // Every rank finds the same fault, so only one reports it.
                throw;
            return usage_status;
        } catch (const std::bad_alloc &) {
            fail("out of memory");
        }
        return 0;
    });
}

} // namespace
} // namespace softhfi::tpacf

int main(int argc, char **argv) { // NOLINT(bugprone-exception-escape): only if stderr fails
    // Where the MPI links Debian's libfabric, a library has by now turned these into exit(1).
    for (const int number : {SIGINT, SIGTERM})
        std::signal(number, SIG_DFL);
    return softhfi::tpacf::run(argc, argv);
}
