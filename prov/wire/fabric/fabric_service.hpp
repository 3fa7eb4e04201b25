#pragma once

#include "prov/base/service_thread.hpp"
#include "prov/wire/fabric/timekeeper.hpp"

namespace softhfi::wire {

// Puts a gate under the Timekeeper, which makes its progress in virtual time. The process's service
// thread, which runs on the wall's time, is left with what changes nothing in the model: answering
// `softhfi top`. It also sees to the exit.
class FabricService final : public Waker, Gate::Client {
public:
    explicit FabricService(Gate &gate) : gate_(gate) { keeper_.add(gate); }
    FabricService(const FabricService &) = delete;
    FabricService &operator=(const FabricService &) = delete;
    ~FabricService() override { keeper_.remove(gate_); }

    void watch_report_requests(int fd) override { service_.watch_report_requests(fd); }
    void forget(int fd) noexcept override { service_.forget(fd); }

private:
    bool full_progress() noexcept override {
        if (!own_gate_.take_report_request())
            return false;
        if (!gate_.seize(std::chrono::milliseconds(100))) {
            own_gate_.request_report();
            return false;
        }
        gate_.client().answer_report_requests();
        gate_.release();
        return false;
    }
    void arm_wakeups() noexcept override {}
    bool progress_exit() noexcept override { return keeper_.progress_exit(gate_); }

    Timekeeper &keeper_ = Timekeeper::of_process();
    Gate &gate_;
    Gate own_gate_{*this, Locking::spin};
    Service service_{own_gate_};
};

} // namespace softhfi::wire
