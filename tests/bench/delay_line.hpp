#pragma once

// A long link between two network namespaces, for kernels that have no netem. Each end is a tunnel,
// and a process holds every packet for a while on its way from one to the other. The frames
// are jumbo ones, so that this process is not the bottleneck.

#include "tests/support/host.hpp"
#include "tests/support/network.hpp"

#include <chrono>
#include <cstring>
#include <fcntl.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <optional>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

namespace softhfi::bench {

class DelayLine {
public:
    using Clock = std::chrono::steady_clock;

    // `other` has called become_host().
    DelayLine(const test::Process &other, Clock::duration one_way) {
        other.await();
        const int far = open_tunnel();
        test::shell("ip link set wire0 netns " + std::to_string(other.pid()));
        const int near = open_tunnel();
        forwarder_.emplace([&](test::Link &) { forward({{{near, far}, {far, near}}}, one_way); });
        test::raise_wire(other, mtu);
    }

private:
    static constexpr int mtu = 9000;
    static constexpr int queue_packets = 10'000;

    struct Packet {
        Clock::time_point due;
        std::vector<char> bytes;
    };
    struct Direction {
        int from;
        int to;
        std::deque<Packet> held;
    };

    static int open_tunnel() {
        const int tunnel = test::sys(open("/dev/net/tun", O_RDWR | O_NONBLOCK | O_CLOEXEC));
        ifreq request{};
        std::strcpy(request.ifr_name, "wire0");
        request.ifr_flags = IFF_TUN | IFF_NO_PI;
        test::sys(ioctl(tunnel, TUNSETIFF, &request));
        test::shell("ip link set wire0 txqueuelen " + std::to_string(queue_packets));
        return tunnel;
    }

    // Returns once either end has gone.
    static void forward(std::array<Direction, 2> directions, Clock::duration delay) {
        test::sys(setpriority(PRIO_PROCESS, 0, PRIO_MIN)); // the endpoints spin on every core
        std::vector<char> buffer(mtu);
        for (;;) {
            Clock::time_point next = Clock::now() + delay;
            for (auto &[from, to, held] : directions) {
                for (ssize_t size = 0; (size = read(from, buffer.data(), buffer.size())) > 0;)
                    held.push_back({Clock::now() + delay, {buffer.begin(), buffer.begin() + size}});
                for (; !held.empty() && held.front().due <= Clock::now(); held.pop_front())
                    if (write(to, held.front().bytes.data(), held.front().bytes.size()) < 0)
                        test::require_eq(errno, EIO); // that end is not up yet
                if (!held.empty())
                    next = std::min(next, held.front().due);
            }
            std::array<pollfd, 2> news{
                {{directions[0].from, POLLIN}, {directions[1].from, POLLIN}}};
            const timespec wait{0, std::max(next - Clock::now(), Clock::duration{}).count()};
            ppoll(news.data(), news.size(), &wait, nullptr);
            if (((news[0].revents | news[1].revents) & POLLERR) != 0)
                return;
        }
    }

    std::optional<test::Process> forwarder_;
};

} // namespace softhfi::bench
