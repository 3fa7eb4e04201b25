#include "prov/ofi/monitor.hpp"

#include "prov/base/launcher.hpp"
#include "prov/ofi/address_vector.hpp"
#include "prov/psm/report.hpp"
#include "prov/wire/monitor_socket.hpp"

namespace softhfi::ofi {
namespace {

JsonObject describe_endpoint(const EndpointCore *core) {
    return psm::report(*core->engine(),
                       [&](Address peer) {
                           return core->vector() != nullptr ? core->vector()->table.find(peer)
                                                            : std::nullopt;
                       })
        .add("serial", core->serial); // an address may be used again
}

} // namespace

void Monitor::open(Host &host, Waker &service) noexcept {
    if (listener_)
        return;
    try {
        rank_ = launcher_rank();
        listener_ = host.listen_for_report_requests();
        if (listener_)
            service.watch_report_requests(listener_.get());
    } catch (const std::exception &error) {
        warn("softhfi top will not see this domain: %s", error.what());
        listener_ = {};
    }
}

std::string Monitor::report(std::span<EndpointCore *const> cores, Time now) const {
    return JsonObject()
        .add("version", wire::report_version)
        .add("time_ns", now.count())
        .add("rank", rank_)
        .add("endpoints", cores, describe_endpoint)
        .text();
}

void Monitor::answer(std::span<EndpointCore *const> cores, Time now) const noexcept {
    try {
        wire::answer_report_requests(listener_, [&] { return report(cores, now); });
    } catch (const std::exception &error) {
        warn("cannot answer softhfi top: %s", error.what());
    }
}

} // namespace softhfi::ofi
