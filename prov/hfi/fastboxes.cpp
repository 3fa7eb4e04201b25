#include "prov/hfi/fastboxes.hpp"

#include <algorithm>

namespace softhfi::hfi {

Fastboxes::Fastboxes(Address name, wire::ShmSetup setup, const JobKey &key, const Clock &clock,
                     Client &client, Ingress &ingress, Counters &counters)
    : wire_(name, std::move(setup), key, clock), port_(wire_.port()), client_(client),
      ingress_(ingress), counters_(counters), pool_(port_) {
    // Connecting and disconnecting must not fail half way for want of memory. Each entry of `held_`
    // has at least one buffer.
    channels_.reserve(wire::max_local_peers);
    held_.reserve(wire::eager_buffer_count);
    just_cooled_.reserve(size_t{2} * most_hot);
}

Channel *Fastboxes::find(Address peer) const noexcept {
    const wire::ShmWire::Link link = wire_.find(peer);
    return link && link->bell() < channels_.size() ? channels_[link->bell()] : nullptr;
}

bool Fastboxes::connect(Channel &channel) {
    const wire::ShmWire::Link link = wire_.connect(channel.address());
    if (!link)
        return false;
    attach(channel, link);
    if (link->greeted())
        greeted(link);
    return true;
}

void Fastboxes::attach(Channel &channel, const wire::ShmWire::Link &link) {
    channels_.resize(std::max<size_t>(channels_.size(), link->bell() + 1));
    channels_[link->bell()] = &channel;
    channel.link = link;
    channel.pio.attach(link->outgoing(), pool_, counters_);
    client_.link_up(channel);
}

void Fastboxes::greeted(const wire::ShmWire::Link &link) {
    Channel &channel = client_.channel(link->address());
    if (channel.link != link) {
        client_.link_replaced(channel);
        attach(channel, link);
    }
    channel.queue.attach(link->incoming(), link->port());
    client_.link_accepted(channel);
    ring_own_bell(channel);
    ++counters_.peers_connected;
}

// What a peer wrote before it went is still delivered.
void Fastboxes::ended(wire::ShmLink &link, int error) {
    Channel *channel = link.bell() < channels_.size() ? channels_[link.bell()] : nullptr;
    if (channel == nullptr)
        return;
    if (channel->queue.attached())
        drain(*channel, wire::fastbox_blocks, client_);
    client_.link_down(*channel, error);
}

void Fastboxes::disconnect(Channel &channel) noexcept {
    for (unsigned i = 0; i < hot_count_; ++i)
        if (hot_[i].channel == &channel)
            cool(i);
    channels_[channel.link->bell()] = nullptr;
    wire_.abandon(*channel.link);
    channel.queue.detach();
    if (const BufferSet buffers = channel.pio.detach(); buffers.any())
        held_.push_back({channel.link, buffers});
    channel.link = nullptr;
}

void Fastboxes::reject(Channel &channel) noexcept {
    ++counters_.header_errors;
    client_.garbled(channel);
}

void Fastboxes::return_credits(Channel &channel) noexcept {
    channel.queue.return_credits();
    ++counters_.credit_returns;
    counters_.wakeups += channel.link->wake() ? 1 : 0; // it may be waiting for them
}

void Fastboxes::ring_own_bell(const Channel &channel) noexcept {
    port_.bells[channel.link->bell()].store(1, std::memory_order_relaxed);
    port_.rung.store(1, std::memory_order_relaxed);
}

bool Fastboxes::answer_doorbells() noexcept {
    // The exchanges pair with ShmLink::ring(): either we see its entry, or its ring comes after.
    port_.rung.exchange(0);
    bool moved = false;
    for (size_t bell = 0; bell < channels_.size(); ++bell)
        if (port_.bells[bell].load(std::memory_order_relaxed) != 0 &&
            port_.bells[bell].exchange(0) != 0 && channels_[bell] != nullptr)
            moved |= look_at(*channels_[bell]);
    return moved;
}

bool Fastboxes::look_at(Channel &channel) noexcept {
    if (!channel.queue.attached() || channel.hot || channel.queue.peek() == 0)
        return false;
    if (hot_count_ < most_hot) {
        hot_[hot_count_++] = {&channel, channel.queue.position()};
        channel.hot = true;
        channel.queue.set_watched(true);
    }
    const bool moved = drain(channel, poll_budget, client_);
    if (!channel.hot && channel.queue.peek() != 0)
        ring_own_bell(channel);
    return moved;
}

void Fastboxes::cool(unsigned index) noexcept {
    Channel &channel = *hot_[index].channel;
    channel.hot = false;
    channel.queue.set_watched(false);
    ring_own_bell(channel); // for one more look now, and one at the next sweep
    if (just_cooled_.size() < 2 * most_hot)
        just_cooled_.push_back(channel.link->bell());
    hot_[index] = hot_[--hot_count_];
}

bool Fastboxes::sweep(size_t queues) noexcept {
    for (const unsigned bell : just_cooled_)
        if (channels_[bell] != nullptr)
            ring_own_bell(*channels_[bell]);
    just_cooled_.clear();
    for (unsigned i = hot_count_; i-- > 0;) {
        const uint32_t position = hot_[i].channel->queue.position();
        if (std::exchange(hot_[i].position, position) == position)
            cool(i);
    }
    bool moved = false;
    for (size_t left = std::min(queues, channels_.size()); left > 0; --left) {
        Channel *channel = channels_[swept_++ % channels_.size()];
        if (channel == nullptr || channel->ignored)
            continue;
        channel->pio.refresh();
        channel->pio.repay();
        if (channel->pio.halted() || (channel->queue.attached() && !channel->queue.sane()))
            reject(*channel);
        else
            moved |= look_at(*channel);
    }
    return moved;
}

bool Fastboxes::full_progress() noexcept {
    const bool moved = wire_.full_progress(*this);
    std::erase_if(held_, [&](const HeldBuffers &held) {
        if (held.link->released())
            for (uint8_t buffer = 0; buffer < wire::eager_buffer_count; ++buffer)
                if (held.buffers[buffer])
                    pool_.give_back(buffer);
        return held.link->released();
    });
    return moved;
}

bool Fastboxes::prepare_to_sleep() noexcept {
    while (hot_count_ > 0)
        cool(0);
    wire_.prepare_to_sleep();
    return !answer_doorbells();
}

} // namespace softhfi::hfi
