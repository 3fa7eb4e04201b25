#pragma once

#include "prov/base/gate.hpp"
#include "prov/base/waker.hpp"

namespace softhfi {

// Registers a gate with the process's service thread, which runs while any gate is registered. The
// thread sleeps with all signals blocked. It makes progress for a gate's client when one of its
// descriptors becomes readable, or when the application has not called for a while.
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
    void watch_report_requests(int fd) override;
    void forget(int fd) noexcept override;
    void wake_soon() noexcept override;

    // For a process that exits with gates still registered. Ends the thread, and then lets the
    // clients deliver what they still owe.
    static void stop() noexcept;

private:
    Gate &gate_;
    int events_ = -1; // the thread's epoll set
};

} // namespace softhfi
