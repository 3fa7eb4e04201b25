#pragma once

#include "prov/clients/verbs/context.hpp"

namespace softhfi::verbs {

class Responder;

// A receive that has been taken from its queue.
struct Receive {
    [[nodiscard]] std::span<const ibv_sge> list() const noexcept { return {sges.data(), count}; }

    uint64_t id;
    size_t count;
    std::array<ibv_sge, limits::sges> sges;
};

// The receives of one queue pair, or of several that share them.
class ReceiveQueue {
public:
    ReceiveQueue(const ibv_pd &protection, uint32_t most_receives, uint32_t most_sges);
    virtual ~ReceiveQueue() = default;

    void post(const ibv_recv_wr &request);
    [[nodiscard]] bool empty() const noexcept { return count_ == 0; }
    virtual void take(Receive &receive); // from a queue that is not empty
    void clear() noexcept { count_ = 0; }

    // A responder that has found the queue empty is resumed at the next call of feed().
    void add_starved(Responder &responder);
    void remove_starved(Responder &responder) noexcept { std::erase(starved_, &responder); }
    void feed();

    const ibv_pd &domain;
    const uint32_t depth, sges;

protected:
    [[nodiscard]] uint32_t count() const noexcept { return count_; }

private:
    struct Entry {
        uint64_t id;
        size_t count;
    };

    std::vector<Entry> entries_;
    std::vector<ibv_sge> lists_;
    uint32_t first_ = 0, count_ = 0;
    std::deque<Responder *> starved_;
};

class SharedReceiveQueue final : public ibv_srq, public Object, public ReceiveQueue {
public:
    SharedReceiveQueue(ProtectionDomain &protection, const ibv_srq_init_attr &attributes);

    void take(Receive &receive) override;
    void modify(const ibv_srq_attr &attributes, int mask);
    [[nodiscard]] ibv_srq_attr attributes() const noexcept { return {depth, sges, limit_}; }

private:
    Use<ProtectionDomain> protection_;
    uint32_t limit_ = 0; // The queue raises one event when it holds fewer than this.
};

} // namespace softhfi::verbs
