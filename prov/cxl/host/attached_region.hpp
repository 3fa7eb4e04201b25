#pragma once

#include "prov/cxl/host/host_channel.hpp"
#include "prov/cxl/host/region_view.hpp"

#include <list>

namespace softhfi::cxl {

// A region whose home is another process, and the thread that obeys that home (host_channel.hpp
// draws the exchanges). Once the home has gone it is plain shared memory, apart from its poison.
class AttachedRegion final : public RegionView, private Driver::Client {
public:
    // Is told what happens to the jobs on one accelerator, under the lock.
    class JobListener {
    public:
        virtual void take(const HostMessage &news, std::string_view text) noexcept = 0;
        virtual void home_lost(const std::string &why, size_t poisoned_lines) noexcept = 0;

    protected:
        ~JobListener() = default;
    };
    struct Answer {
        HostMessage message;
        std::string text;
    };

    // How long a home may take to let a host in, as when it is stopped.
    static constexpr Time usual_welcome_limit = std::chrono::seconds(60);

    explicit AttachedRegion(std::string_view handle, Time welcome_limit = usual_welcome_limit);
    ~AttachedRegion() override;

    std::vector<uint64_t> poisoned() override;
    CounterSet count() override;
    CounterSet count(unsigned port) override;
    Breakdown port_time(unsigned port) override;
    std::string handle() override { return handle_; }
    Driver &driver() noexcept override { return driver_; }

    // ---- With the lock.

    // Throws the home's error, or ENOTCONN if the home has gone. It gives up the lock meanwhile.
    Answer call(HostMessage request, std::string_view text = {});
    void tell(const HostMessage &message);
    uint64_t add_listener(JobListener &listener); // returns the number of its queue
    void remove_listener(uint64_t queue) noexcept { listeners_.erase(queue); }

private:
    // What the home sends when a host connects.
    struct Welcome {
        Welcome(std::string_view name, Time limit);

        std::string handle;
        Descriptor socket;
        HostMessage message;
        std::array<Descriptor, 2> files; // the region's memory, and the snoop filter
    };

    explicit AttachedRegion(Welcome welcome);

    bool hold(Lines lines, Access access) override;
    bool unhold(Lines lines, Access access) override;
    void unpoison(Lines lines) override;

    bool progress() noexcept override { return std::exchange(had_event_, false); }
    void handle_events() noexcept override;
    bool arm_wakeup() noexcept override { return !had_event_; }
    void disarm_wakeup() noexcept override {}
    Driver::IdlePolicy idle_policy() noexcept override { return Driver::IdlePolicy::rest; }

    std::optional<Answer> try_call(HostMessage request, std::string_view text = {});
    void take(const HostMessage &message, std::string_view text);
    void expose(const HostMessage &order) noexcept;
    void take_fault(PageGuard::Fault fault);
    void resume_alone(PageGuard::Fault fault) noexcept;
    void lose_home() noexcept;
    void poison_stale_lines();

    std::string handle_;
    Descriptor filter_memory_;
    Mapping filter_;
    std::unique_ptr<PageGuard> guard_;
    Descriptor events_;
    std::optional<HostChannel> channel_; // until the home has gone
    uint64_t last_id_ = 0;
    std::map<uint64_t, Answer> answers_;
    std::map<uint64_t, JobListener *> listeners_;
    std::list<std::pair<Lines, Access>> held_;
    std::list<PageGuard::Fault> faults_; // that the home has yet to resume
    PoisonedLines poisoned_;             // empty while there is a home, which has the list
    bool had_event_ = false;
    Driver driver_{*this, Driver::Movable::own_thread};
};

} // namespace softhfi::cxl
