#include "util/tpacf/library/offloader.hpp"

#include "util/tpacf/failure.hpp"
#include "util/tpacf/library/channel.hpp"

#include <utility>

namespace softhfi::tpacf {
namespace {

Reply next_reply(const Channel &channel) {
    const auto reply = channel.receive<Reply>();
    if (reply.kind == Reply::refused)
        throw Failure(channel.receive_text());
    if (reply.kind == Reply::failed)
        throw std::runtime_error(channel.receive_text());
    return reply;
}

void send_set(const Channel &channel, const Arrays &arrays, bool by_angle) {
    const Catalogue directions = by_angle ? Arrays{arrays.points}.catalogue(true) : Catalogue();
    channel.send_bytes(std::as_bytes(by_angle ? std::span(directions.points) : arrays.points));
    channel.send_bytes(std::as_bytes(arrays.weights));
    channel.send_bytes(std::as_bytes(arrays.patches));
}

} // namespace

Counts Offloader::count(const Plan &plan, unsigned threads, Set a, Set b,
                        const OnProgress &on_progress) {
    double done = 0;
    const Channel channel(socket_, [&] { on_progress(done); });
    if (!std::exchange(opened_, true)) {
        channel.send(threads);
        channel.send_text(engines_);
        channel.send_text(plan.encoded());
        next_reply(channel);
    }

    const auto side_of = [&](Set set) {
        const bool loads = std::exchange(loaded_[set.role], set.arrays) != set.arrays;
        return Order::Side{set.role, loads, set.size()};
    };
    const Order order{{side_of(a), side_of(b)}};
    channel.send(order);
    for (const Order::Side &side : order.sides)
        if (side.loads)
            send_set(channel, *loaded_[side.role], !plan.binning);

    for (Reply reply{}; (reply = next_reply(channel)).kind == Reply::progress;)
        done = reply.done;
    Counts counts(plan.cells());
    channel.receive_bytes(std::as_writable_bytes(std::span(counts)));
    return counts;
}

} // namespace softhfi::tpacf
