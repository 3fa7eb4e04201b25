#pragma once

#include "prov/cxl/device/cache.hpp"
#include "prov/cxl/device/config_space.hpp"
#include "prov/cxl/device/job_clock.hpp"
#include "prov/cxl/device/memory.hpp"
#include "prov/cxl/link/connection.hpp"
#include "prov/cxl/link/doorbells.hpp"
#include "prov/cxl/link/driver.hpp"

#include <deque>
#include <map>

namespace softhfi::cxl {

struct DeviceShape {
    CacheShape cache;
    uint64_t memory_bytes = 0;
    const char *memory_file = nullptr;
};

// An operation on each line of a range. It gives the kind, and the target of the first line.
struct RangeOperation {
    Operation first;
    uint64_t offset = 0;
    uint64_t length = 0;
};

// A device at the end of a link to another process. Any thread may call it. Calls return when they
// are done, and throw an Error if they fail.
class Device final : private Driver::Client, private Receiver, private IoReceiver {
public:
    Device(const Descriptor &socket, const DeviceShape &shape);
    virtual ~Device();
    void close(); // writes everything back

    [[nodiscard]] uint64_t region_bytes() const noexcept { return port_.handshake.region_bytes; }
    [[nodiscard]] uint64_t job_queue() const noexcept { return port_.handshake.job_queue; }

    // The region, or the job queue: the range is the caller's to check.
    void access(RangeOperation &&range);
    void flush(uint64_t offset, uint64_t length);
    LineState line_state(uint64_t line);

    // These return a ticket as soon as every request is queued. collect() takes it back.
    uint32_t start(std::span<const RangeOperation> ranges);
    uint32_t start_memory(Request request, uint64_t offset, std::byte *bytes, uint64_t length);
    // False if the access has not ended and `wait` is not set. Throws the access's own error.
    bool collect(uint64_t ticket, bool wait);

    void compute(double ns);
    double modelled_ns();
    [[nodiscard]] bool pcie() const noexcept { return port_.handshake.link.pcie != 0; }

    void access_memory(Request request, uint64_t offset, std::byte *bytes, uint64_t length);
    void set_bias(uint64_t offset, uint64_t length, bool device);
    void access_registers(bool store, uint64_t offset, std::byte *bytes, uint64_t length);

    void ring(uint64_t value);
    uint64_t wait_for_doorbell(Time timeout);

    // A job's id is its index in the queue.
    size_t wait_for_job(Time timeout);
    // Waits for the accesses that have been started. Throws if one of them has failed unnoticed.
    void finish_accesses();
    void end_job(size_t job_id, int error);
    [[nodiscard]] bool cancelled(size_t job_id) const noexcept {
        return cancelled_[job_id].load(std::memory_order_relaxed) ||
               gone_.load(std::memory_order_relaxed);
    }

private:
    // What the host sends when the port opens.
    struct HostOffer {
        explicit HostOffer(const Descriptor &socket);

        Handshake handshake;
        Descriptor memory;
        Descriptor wake_fd;
    };

    // A write-back of the whole cache, which ends with CacheFlushed.
    struct WriteBack {
        std::vector<uint64_t> lines;
        Outcome outcome;
        bool reported = false;
    };

    // An access whose ticket the program has.
    struct Started {
        Outcome outcome;
        Schedule schedule;
        bool settled = false;  // its answers have come, so its schedule is final
        bool overdue = false;  // a poll has waited for them before
        bool finished = false; // finish_accesses() has waited for it
    };
    using Tickets = std::map<uint32_t, Started>;

    bool progress() noexcept override;
    void handle_events() noexcept override;
    bool arm_wakeup() noexcept override;
    void disarm_wakeup() noexcept override { connection_.disarm_wakeup(); }
    Driver::IdlePolicy idle_policy() noexcept override;
    [[nodiscard]] Time deadline() const noexcept override { return expected_back_; }

    void receive(Message message) override;
    void receive(Message message, Data data) override;
    void receive(const IoPacket &packet) override;
    IoPacket complete(const IoPacket &request);

    void lose_host(const char *why) noexcept;
    void check_host() const;
    void check_cache() const;
    void check_memory(uint64_t offset, uint64_t length) const;
    void check_outcome(int error) const;
    bool try_hit(RangeOperation &range) noexcept;
    void issue(RangeOperation &range, Outcome &outcome);
    void begin(RangeOperation &range, Outcome &outcome, Work &work);
    Schedule schedule_of(const Outcome &outcome, const Work &work) noexcept;
    Schedule charge(const Outcome &outcome, const Work &work) noexcept;
    void finish(const Outcome &outcome, const Work &work);
    Tickets new_ticket();
    Started &started(uint64_t ticket);
    bool await_answers(uint32_t ticket, Time timeout);
    void settle(Started &access) noexcept;
    Work transfer(DeviceMemory::Transfer transfer);
    bool evict_some(std::vector<uint64_t> &lines, Outcome &outcome);
    bool continue_write_back();
    template <class Item> Item take(std::deque<Item> &queue, Time timeout);

    HostOffer port_;
    Cache cache_;
    DeviceMemory memory_;
    std::mutex memory_turn_; // taken before the driver
    ConfigSpace config_;
    std::array<std::byte, io_space_bytes> registers_{};
    Connection connection_;
    JobClock clock_{port_.handshake.link, connection_.times()};
    Tickets started_;
    uint32_t last_ticket_ = 0;
    std::atomic<bool> uses_tickets_{false}; // until it does, ending a job needs no search
    Time expected_back_ = never; // until then, the host need not wake our thread: see start()
    Descriptor lifeline_;
    std::optional<WriteBack> write_back_;
    Doorbells doorbells_{connection_.link()};
    std::deque<size_t> jobs_;
    std::array<std::atomic<bool>, JobRecord::queue_depth> cancelled_{};
    std::atomic<bool> gone_{false};
    bool newly_gone_ = false;
    std::string why_gone_;
    Driver driver_{*this, Driver::Movable::any_thread};
};

} // namespace softhfi::cxl
