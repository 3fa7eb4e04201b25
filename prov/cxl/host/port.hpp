#pragma once

#include "prov/cxl/host/counter_set.hpp"
#include "prov/cxl/host/home_agent.hpp"
#include "prov/cxl/host/memory_port.hpp"
#include "prov/cxl/link/connection.hpp"
#include "prov/cxl/link/doorbells.hpp"
#include "prov/cxl/link/driver.hpp"

namespace softhfi::cxl {

enum class Space : uint8_t { config, registers, memory, durable };

// Is told how jobs end, with the region's lock held.
class JobListener {
public:
    virtual void job_done(size_t job_id, int error) = 0; // throws if there is no such job
    virtual void device_lost(const std::string &why, size_t poisoned_lines) noexcept = 0;

protected:
    ~JobListener() = default;
};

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
    void listen(JobListener *listener) noexcept { listener_ = listener; }
    Connection &connection() noexcept { return connection_; }
    // The socket to watch: the first one until the handshake is done, and then the lifeline.
    [[nodiscard]] int descriptor() const noexcept { return socket_.get(); }
    void handle_events(int events) noexcept; // an epoll set, in which it keeps descriptor()
    bool progress() noexcept;
    // Takes back what the device has modified, and serves it no more. It gives up if the device
    // returns nothing for `limit`. It may give up the lock meanwhile.
    void take_back_lines(Time limit);
    void lose(const char *why) noexcept;
    void count(CounterSet &totals) const;

private:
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

    void transfer(bool store, Space space, uint64_t offset, MutableBytes bytes);
    void transfer_io(IoTransfer transfer);
    void check_range(Space space, uint64_t offset, uint64_t length);

    unsigned index_;
    LinkSettings settings_;
    HomeAgent &home_;
    Driver &driver_;
    Descriptor socket_;
    Connection connection_;
    MemoryPort memory_;
    std::mutex turn_; // for transfers; taken before the region's lock
    std::optional<uint64_t> memory_bytes_;
    IoTransfer *io_ = nullptr;
    Doorbells doorbells_{connection_.link()};
    JobListener *listener_ = nullptr;
    bool connected_ = false;
    bool closing_ = false;
    bool gone_ = false;
    std::string why_gone_;
};

} // namespace softhfi::cxl
