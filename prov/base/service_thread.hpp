#pragma once

#include "prov/base/gate.hpp"
#include "prov/base/waker.hpp"

namespace softhfi {

// Puts a gate in the care of the process's service thread, which runs while there is any such
// gate. It sleeps with all signals blocked, and tends a gate's client when one of its descriptors
// has news or the application has left it alone for a while.
//
// Do not hold the gate while making or destroying this.
class Service final : public Waker {
public:
    explicit Service(Gate &gate);
    Service(const Service &) = delete;
    Service &operator=(const Service &) = delete;
    ~Service() override;

    void watch(int fd) override;
    void watch_once(int fd) noexcept override;
    void watch_report_requests(int fd); // as watch(), and the gate is told that it was this one
    void forget(int fd) noexcept override;
    void wake_soon() noexcept override;

    // Ends the thread although gates remain, because the process is exiting.
    static void stop() noexcept;

private:
    Gate &gate_;
    int events_ = -1; // the thread's epoll set
};

} // namespace softhfi
