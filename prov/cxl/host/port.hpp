#pragma once

#include "prov/cxl/host/counter_set.hpp"
#include "prov/cxl/host/home_agent.hpp"
#include "prov/cxl/host/job_queue.hpp"
#include "prov/cxl/host/memory_port.hpp"
#include "prov/cxl/link/connection.hpp"
#include "prov/cxl/link/doorbells.hpp"
#include "prov/cxl/link/driver.hpp"
#include "prov/cxl/link/timeline.hpp"

namespace softhfi::cxl {

class MappedMemory;

// How long a closing port waits for a device that returns none of its modified lines.
constexpr Time usual_close_limit = std::chrono::seconds(10);

enum class Space : uint8_t { config, registers, memory, durable };

// The host's end of one device's link.
class Port final : private Receiver, private IoReceiver {
public:
    // Sends the handshake to the other end of `socket`.
    Port(unsigned index, Descriptor socket, const Handshake &handshake, HomeAgent &home,
         Driver &driver);
    virtual ~Port() = default;

    [[nodiscard]] unsigned index() const noexcept { return index_; }

    // ---- For any thread, without the region's lock. They throw ENOTCONN once the device has gone.

    void await_device(Time timeout = never); // or throws ETIMEDOUT
    void arbitrate(const Arbiter::Settings &settings);
    void read(Space space, uint64_t offset, MutableBytes into);
    void write(Space space, uint64_t offset, Bytes from);
    void ring(uint64_t value);
    uint64_t wait_for_doorbell(Time timeout);

    // ---- With the lock.

    [[nodiscard]] bool gone() const noexcept { return gone_; }
    void check_device() const;
    void listen(JobQueue *jobs) noexcept { jobs_ = gone_ ? nullptr : jobs; }
    // Null unless the device is an accelerator that has not gone.
    [[nodiscard]] JobQueue *jobs() const noexcept { return jobs_; }
    Connection &connection() noexcept { return connection_; }
    // The socket to watch: the first one until the handshake is done, and then the lifeline.
    [[nodiscard]] int descriptor() const noexcept { return socket_.get(); }
    void handle_events(int events) noexcept; // an epoll set, in which it keeps descriptor()
    bool progress() noexcept;
    // Gives the device the host's stores to its memory, takes back what the device has modified,
    // and serves it no more. It gives up if the device does nothing for `limit`. It may give up the
    // lock meanwhile.
    void take_back_lines(Time limit);
    void lose(const char *why) noexcept;
    void count(CounterSet &totals) const;
    // The modelled time of the device's work, and of the host's accesses to the device's memory.
    [[nodiscard]] Breakdown time() const noexcept;

private:
    friend class MappedMemory;

    // CXL.io requests whose completions are awaited.
    struct IoTransfer {
        IoPacket::Kind kind{};
        uint64_t offset = 0;
        MutableBytes bytes;
        unsigned pending = 0;
        int error = 0;
    };

    Port(unsigned index, Descriptor socket, const Handshake &handshake, HomeAgent &home,
         Driver &driver, const Descriptor &memory);

    void receive(Message message) override;
    void receive(Message message, Data data) override;
    void receive(const IoPacket &packet) override;

    // These take the turn themselves.
    void transfer(bool store, Space space, uint64_t offset, MutableBytes bytes);
    void check_range(Space space, uint64_t offset, uint64_t length);
    uint64_t memory_bytes();
    uint64_t mappable_bytes();

    // These need it.
    void transfer_io(IoTransfer transfer);
    void transfer_memory(MemoryPort::Transfer transfer);

    unsigned index_;
    LinkSettings settings_;
    HomeAgent &home_;
    Driver &driver_;
    Descriptor socket_;
    Connection connection_;
    MemoryPort memory_;
    Timeline host_timeline_{settings_};
    std::mutex turn_; // for transfers; taken before the region's lock
    std::optional<uint64_t> memory_bytes_;
    MappedMemory *mapping_ = nullptr; // changes only with both the turn and the lock
    IoTransfer *io_ = nullptr;
    Doorbells doorbells_{connection_.link()};
    JobQueue *jobs_ = nullptr;
    bool connected_ = false;
    bool closing_ = false;
    bool gone_ = false;
    std::string why_gone_;
};

} // namespace softhfi::cxl
