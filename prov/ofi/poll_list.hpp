#pragma once

#include "prov/base/descriptor.hpp"
#include "prov/psm/engine.hpp"

#include <map>

namespace softhfi::ofi {

class EndpointCore;

// The endpoints that a domain's progress polls. Where there are many, the idle ones rest, and cost
// nothing. A resting endpoint is polled again when the application uses it, when its next timer is
// due, or when its descriptors, which are all in one epoll set, say that a peer has sent.
class PollList {
public:
    // An endpoint's place in the list. It has all the memory that resting needs.
    class Entry final : public Hook<>, transport::Poller {
    public:
        explicit Entry(EndpointCore &owner);

        EndpointCore &core;
        psm::Engine *engine = nullptr;

    private:
        friend class PollList;
        using Sleepers = std::multimap<Time, Entry *>; // by when they must wake

        void resume_polling() noexcept override;

        PollList *list_ = nullptr;
        uint64_t operations_ = 0; // as last counted
        Time idle_since_{};
        Sleepers::node_type node_; // empty while it rests
        Sleepers::iterator place_; // while it rests
    };

    explicit PollList(const Clock &clock) noexcept : clock_(clock) {}

    void add(Entry &entry, psm::Engine &engine) noexcept;
    void remove(Entry &entry) noexcept;

    // The engine, if there is just one.
    psm::Engine *only_engine() noexcept { return size_ == 1 ? awake_.front().engine : nullptr; }
    List<Entry> &awake() noexcept { return awake_; }
    // True if a resting endpoint must wake before the service thread would look of its own accord.
    [[nodiscard]] bool soon_due() const noexcept;
    Time next_deadline() noexcept; // as psm::Engine's

    // Each of these returns whether anything moved.
    bool progress() noexcept {
        bool moved = false;
        for (const Entry &entry : awake_)
            moved |= entry.engine->progress();
        if (size_ > most_always_polled && ++polls_ % polls_between_reviews == 0)
            moved |= review(false);
        return moved;
    }
    bool full_progress() noexcept; // also looks at sockets

private:
    static constexpr size_t most_always_polled = 4;
    static constexpr unsigned polls_between_reviews = 16;

    bool review(bool thoroughly) noexcept;
    bool wake_those_due(Time now) noexcept;
    void rest(Entry &entry, Time now) noexcept;
    bool watch_descriptors(Entry &entry, int operation) noexcept;

    const Clock &clock_;
    List<Entry> awake_;
    Entry::Sleepers sleepers_;
    size_t size_ = 0;
    unsigned polls_ = 0;
    Time next_look_{}; // at the sleepers
    Time short_rests_end_{};
    Descriptor events_;
};

} // namespace softhfi::ofi
