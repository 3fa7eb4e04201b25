#pragma once

#include "prov/cxl/device/cache.hpp"
#include "prov/cxl/device/config_space.hpp"
#include "prov/cxl/device/memory.hpp"
#include "prov/cxl/link/connection.hpp"
#include "prov/cxl/link/doorbells.hpp"
#include "prov/cxl/link/driver.hpp"

#include <deque>

namespace softhfi::cxl {

struct DeviceShape {
    CacheShape cache;
    uint64_t memory_bytes = 0;
    const char *memory_file = nullptr;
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

    // The region, or the job queue: the range is the caller's to check. `first` gives the kind and
    // the target of the first line's operation.
    void access(Operation first, uint64_t offset, uint64_t length);
    void flush(uint64_t offset, uint64_t length);
    LineState line_state(uint64_t line);

    void access_memory(Request request, uint64_t offset, std::byte *bytes, uint64_t length);
    void set_bias(uint64_t offset, uint64_t length, bool device);
    void access_registers(bool store, uint64_t offset, std::byte *bytes, uint64_t length);

    void ring(uint64_t value);
    uint64_t wait_for_doorbell(Time timeout);

    // A job's id is its index in the queue.
    size_t wait_for_job(Time timeout);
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

    bool progress() noexcept override;
    void handle_events() noexcept override;
    bool arm_wakeup() noexcept override;
    void disarm_wakeup() noexcept override { connection_.disarm_wakeup(); }
    Driver::IdlePolicy idle_policy() noexcept override;

    void receive(Message message) override;
    void receive(Message message, Data data) override;
    void receive(const IoPacket &packet) override;
    IoPacket complete(const IoPacket &request);

    void lose_host(const char *why) noexcept;
    void check_host() const;
    void check_cache() const;
    void check_memory(uint64_t offset, uint64_t length) const;
    void run(Operation next, uint64_t offset, uint64_t length);
    void transfer(DeviceMemory::Transfer transfer);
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
