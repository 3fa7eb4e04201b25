#include "prov/wire/stop_probe.hpp"

#include "prov/wire/bound_port.hpp"

#include <netinet/tcp.h>
#include <unistd.h>

namespace softhfi::wire {
namespace {

// Our listeners announce this odd segment size. Some other program's, which might well leave a
// connection open, is then not taken for a stopped endpoint.
constexpr uint32_t marking_segment_bytes = 331;
constexpr uint32_t most_option_bytes = 40;

class TcpStopProbe final : public StopProbe {
public:
    TcpStopProbe(const IpAddress &own, Address peer, Time patience)
        : socket_(checked(socket_for(peer, SOCK_STREAM), "socket")) {
        const int fd = socket_.get();
        set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
        set_option(fd, SOL_TCP, TCP_KEEPIDLE, 1);
        set_option(fd, SOL_TCP, TCP_KEEPINTVL, 1);
        set_option(
            fd, SOL_TCP, TCP_USER_TIMEOUT,
            static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(patience).count()));
        if (with_address(bind, fd, {own, 0}) == 0)
            with_address(connect, fd, peer); // its outcome shows in the connection's state
    }

    bool is_stopped() noexcept override { return connection_state() == TCP_ESTABLISHED; }
    bool found_endpoint() noexcept override {
        const int state = connection_state();
        return state == TCP_ESTABLISHED || state == TCP_CLOSE_WAIT;
    }

private:
    // TCP_CLOSE unless the other end is one of our listeners.
    [[nodiscard]] int connection_state() const noexcept {
        tcp_info info{};
        socklen_t size = sizeof info;
        const bool ours = getsockopt(socket_.get(), SOL_TCP, TCP_INFO, &info, &size) == 0 &&
                          info.tcpi_snd_mss <= marking_segment_bytes &&
                          info.tcpi_snd_mss >= marking_segment_bytes - most_option_bytes;
        return ours ? int{info.tcpi_state} : int{TCP_CLOSE};
    }

    Descriptor socket_;
};

} // namespace

Descriptor bind_for_stop_probes(Address own) {
    Descriptor listener(checked(socket_for(own, SOCK_STREAM), "socket"));
    set_option(listener.get(), SOL_SOCKET, SO_REUSEADDR, 1);
    set_option(listener.get(), SOL_TCP, TCP_MAXSEG, marking_segment_bytes);
    if (with_address(bind, listener.get(), own) != 0)
        return {};
    return listener;
}

bool listen_for_stop_probes(const Descriptor &listener) noexcept {
    return listener && listen(listener.get(), SOMAXCONN) == 0;
}

void answer_stop_probes(const Descriptor &listener) noexcept {
    // A flood of connections must not hold up progress.
    for (int left = SOMAXCONN + 1; listener && left > 0; --left) {
        const int caller = accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC);
        if (caller < 0)
            return;
        close(caller);
    }
}

std::unique_ptr<StopProbe> probe_by_tcp(const IpAddress &own, Address peer, Time patience) noexcept
    try {
    return std::make_unique<TcpStopProbe>(own, peer, patience);
} catch (const std::exception &) {
    return nullptr;
}

} // namespace softhfi::wire
