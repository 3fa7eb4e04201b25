#include "prov/transport/connection.hpp"

namespace softhfi::transport {

// The probe has the second half of the timeout, so a host that falls silent under a stopped peer
// also fails after one timeout.
Time Connection::discount_stop(const wire::PacketWire &over, Time silence, Time timeout) noexcept {
    const Time half = timeout / 2;
    if (silence < half)
        stop_probe = nullptr;
    else if (!stop_probe)
        stop_probe = over.probe_for_stop(address(), half);
    else if (stop_probe->is_stopped())
        return half;
    return silence;
}

} // namespace softhfi::transport
