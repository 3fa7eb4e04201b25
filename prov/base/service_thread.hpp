#pragma once

#include "base/gate.hpp"

namespace softhfi {

// Puts a gate in the care of the process's service thread, which runs while there is any such
// gate. It sleeps with all signals blocked, and tends a gate's tenant when one of its descriptors
// has news or the application has left it alone for a while.
//
// Do not hold the gate while making or destroying this.
class Service {
public:
    explicit Service(Gate &gate);
    Service(const Service &) = delete;
    Service &operator=(const Service &) = delete;
    ~Service();

    void watch(int fd) const;
    void forget(int fd) const noexcept;

    // Ends the thread although gates remain, because the process is exiting.
    static void stop() noexcept;

private:
    Gate &gate_;
    int events_ = -1; // the thread's epoll set
};

} // namespace softhfi
