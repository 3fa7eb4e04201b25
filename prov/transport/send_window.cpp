#include "prov/transport/send_window.hpp"

#include <algorithm>

namespace softhfi::transport {
namespace {

using State = SendWindow::Record::State;

constexpr uint64_t reordering_tolerated = 3;
constexpr Time idle_restart = std::chrono::milliseconds(20); // the receiver forgets its senders

} // namespace

bool SendWindow::has_room(size_t payload, Time now) noexcept {
    if (records_.empty()) {
        if (now - last_sent_ > idle_restart)
            advertised_ = std::min<size_t>(advertised_, first_window_);
        return true;
    }
    const size_t cost = window_cost(payload);
    return lost_ == 0 && records_.size() < window_packets &&
           flying_ + cost <= congestion_.bytes() && unacknowledged_ + cost <= advertised_;
}

bool SendWindow::filling(size_t payload) const noexcept {
    return 2 * (unacknowledged_ + window_cost(payload)) >
               std::min(congestion_.bytes(), advertised_) ||
           2 * records_.size() > window_packets;
}

bool SendWindow::reserve(size_t payload) noexcept try {
    Record record{};
    record.payload.reserve(payload);
    records_.push_back(std::move(record));
    return true;
} catch (const std::bad_alloc &) {
    return false;
}

void SendWindow::add(const Header &header, Bytes payload, void *context, Time now) noexcept {
    Record &record = records_.back();
    record.header = header;
    record.payload.assign(payload.begin(), payload.end());
    record.context = context;
    record.sent_at = now;
    record.serial = ++serial_;
    unacknowledged_ += window_cost(payload.size());
    flying_ += window_cost(payload.size());
    last_sent_ = now;
}

SendWindow::Record *SendWindow::to_resend() noexcept {
    if (lost_ == 0)
        return nullptr;
    Record &record = *std::ranges::find(records_, State::lost, &Record::state);
    const bool blocks_all = &record == &records_.front();
    return blocks_all || flying_ + window_cost(record.payload.size()) <= congestion_.bytes() ||
                   flying_ == 0
               ? &record
               : nullptr;
}

void SendWindow::resent(Record &record, Time now) noexcept {
    --lost_;
    flying_ += window_cost(record.payload.size());
    record.state = State::flying;
    record.resent = true;
    record.serial = ++serial_;
    last_sent_ = record.sent_at = now;
}

void SendWindow::arrived(Record &record, Time now, std::optional<Time> &sample) noexcept {
    const State was = std::exchange(record.state, State::arrived);
    const size_t cost = window_cost(record.payload.size());
    if (was == State::lost)
        --lost_;
    if (was != State::flying)
        return;
    flying_ -= cost;
    newest_arrived_ = std::max(newest_arrived_, record.serial);
    sample = record.resent ? std::nullopt : std::optional(now - record.sent_at); // Karn's rule
    congestion_.on_delivery(cost, record.sent_at);
}

void SendWindow::acknowledge(const Ack &ack, Time now,
                             const std::function<void(void *)> &acknowledged) noexcept {
    const uint32_t count = psn_distance(first_psn_, ack.next_psn);
    if (count > records_.size())
        return; // overtaken by a later one
    advertised_ = ack.window;
    congestion_.set_ceiling(ack.window);
    if (ack.congested)
        congestion_.on_becn(now);
    std::optional<Time> sample;
    for (uint32_t i = 0; i < count; ++i) {
        Record &record = records_.front();
        arrived(record, now, sample);
        unacknowledged_ -= window_cost(record.payload.size());
        void *context = record.context;
        records_.pop_front();
        if (context != nullptr)
            acknowledged(context);
    }
    first_psn_ = ack.next_psn;
    for (size_t bit = 0; bit < ack.selective.size() * 8 && bit + 1 < records_.size(); ++bit)
        if ((ack.selective[bit / 8] >> bit % 8 & std::byte{1}) != std::byte{})
            arrived(records_[bit + 1], now, sample);

    if (sample && ack.check == 0)
        measure(std::max(*sample - ack.delay, Time{}));
    if (ack.check != 0 || !ack.selective.empty())
        find_losses(std::max(ack.check,
                             newest_arrived_ - std::min(newest_arrived_, reordering_tolerated - 1)),
                    now);
}

void SendWindow::find_losses(uint64_t before, Time now) noexcept {
    for (Record &record : records_) {
        if (record.state != State::flying || record.serial >= before)
            continue;
        record.state = State::lost;
        flying_ -= window_cost(record.payload.size());
        ++lost_;
        congestion_.on_loss(record.sent_at, now);
    }
}

// As TCP does, but a peer that was away for a while must not make us slow to notice losses.
void SendWindow::measure(Time round_trip) noexcept {
    least_round_trip_ = std::min(least_round_trip_, round_trip);
    if (!std::exchange(measured_, true)) {
        smoothed_ = std::min(round_trip, smoothed_);
        variation_ = smoothed_ / 2;
    }
    round_trip = std::min(round_trip, 2 * patience() + std::chrono::microseconds(10));
    variation_ += (abs(round_trip - smoothed_) - variation_) / 4;
    smoothed_ += (round_trip - smoothed_) / 8;
    congestion_.set_round_trip(least_round_trip_, smoothed_);
}

} // namespace softhfi::transport
