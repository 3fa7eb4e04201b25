// tpacf-offload counts on accelerators for the Python module, whose socket is its standard input.

#include "util/common/installation.hpp"
#include "util/tpacf/backend/accelerators.hpp"
#include "util/tpacf/backend/engines.hpp"
#include "util/tpacf/backend/scheduler.hpp"
#include "util/tpacf/failure.hpp"
#include "util/tpacf/library/channel.hpp"

#include <sys/stat.h>
#include <unistd.h>

namespace softhfi::tpacf {
namespace {

// A provider that is on the user's own path comes first.
void find_provider() {
    const char *const path = std::getenv("FI_PROVIDER_PATH");
    const std::string own = Installation(Installation::Home::libexec).provider_directory();
    setenv("FI_PROVIDER_PATH", (path != nullptr ? path + (":" + own) : own).c_str(), 1);
    offer_provider(false);
}

// This ends only by throwing, as it does when the module closes the socket.
void serve(const Channel &channel) {
    const auto threads = channel.receive<unsigned>();
    const std::string engines = channel.receive_text();
    const Plan plan = Plan::decoded(channel.receive_text());
    const std::vector<AcceleratorChoice> choices = engines_named(engines, "accelerators");
    Accelerators accelerators(CxlDomain(), choices, threads, plan);
    Scheduler scheduler(accelerators);
    channel.send(Reply{Reply::ready});

    const auto fill = [&](const SetBuffers &buffers) {
        for (const std::span<std::byte> bytes : {buffers.points, buffers.weights, buffers.patches})
            channel.receive_bytes(bytes);
    };
    for (;;) {
        const auto sides = channel.receive<Order>().sides;
        for (const Order::Side &side : sides)
            if (side.loads)
                accelerators.load(side.role, side.size, fill);
        PartialCounts partial;
        scheduler.count({sides[0].role, sides[1].role},
                        std::max(sides[0].size.points, sides[1].size.points), partial,
                        [&](unsigned) {
                            const auto done = static_cast<double>(partial.done.count());
                            channel.send(Reply{Reply::progress, done / slice_count});
                        });
        channel.send(Reply{Reply::counted});
        channel.send_bytes(std::as_bytes(std::span(partial.counts)));
    }
}

int run() try {
    if (struct stat input{}; fstat(STDIN_FILENO, &input) != 0 || !S_ISSOCK(input.st_mode)) {
        warn("only the Python module runs tpacf-offload: see tpacf(3)");
        return 2;
    }
    const Channel channel(STDIN_FILENO);
    try {
        find_provider();
        serve(channel);
    } catch (const Channel::Closed &) {
        return 0;
    } catch (const std::exception &failure) {
        const bool refused = dynamic_cast<const UsageFailure *>(&failure) != nullptr;
        channel.send(Reply{refused ? Reply::refused : Reply::failed});
        channel.send_text(failure.what());
    }
    return 1;
} catch (const Channel::Closed &) {
    return 1; // Nobody is left to tell.
}

} // namespace
} // namespace softhfi::tpacf

int main() { // NOLINT(bugprone-exception-escape): only if stderr fails
    return softhfi::tpacf::run();
}
