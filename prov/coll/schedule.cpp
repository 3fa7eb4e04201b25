#include "prov/coll/schedule.hpp"

#include <bit>

namespace softhfi::coll {

Schedule::Schedule(const Call &call, size_t rank, size_t members)
    : call_(call), rank_(rank), members_(members), size_(call.count * psm::size_of(call.type)) {
    const MutableBytes result = part(call.result, 0);
    switch (call.kind) {
    case Kind::barrier:
        barrier();
        break;
    case Kind::broadcast:
        broadcast(result, call.root);
        break;
    case Kind::reduce:
    case Kind::allreduce: {
        const size_t root = call.kind == Kind::reduce ? call.root : 0;
        const MutableBytes total = reduce(part(call.data, 0), root);
        if (rank == root)
            rounds.back().steps.push_back({result, total.data(), false});
        if (call.kind == Kind::allreduce)
            broadcast(result, root);
        break;
    }
    case Kind::reduce_scatter:
        scatter(reduce({part(call.data, 0).data(), size_ * members}, 0).data(), 0);
        break;
    case Kind::scatter:
        scatter(call.data, call.root);
        break;
    case Kind::alltoall:
    case Kind::allgather:
    case Kind::gather:
        exchange();
        break;
    }
}

MutableBytes Schedule::part(const void *buffer, size_t index) const noexcept {
    return {static_cast<std::byte *>(const_cast<void *>(buffer)) + index * size_, size_};
}

void Schedule::perform(const Step &step) const noexcept {
    if (step.combines)
        psm::apply(call_.op, call_.type, step.to.size() / psm::size_of(call_.type), step.to.data(),
                   step.from, nullptr, nullptr, psm::Sharing::alone);
    else if (!step.to.empty())
        std::memmove(step.to.data(), step.from, step.to.size());
}

void Schedule::barrier() {
    for (size_t distance = 1; distance < members_; distance *= 2)
        rounds.push_back({{{false, (rank_ + members_ - distance) % members_, {}},
                           {true, (rank_ + distance) % members_, {}}}});
}

// In both trees, members are numbered from the root, and clearing the lowest set bit of a member's
// number gives its parent's.
void Schedule::broadcast(MutableBytes buffer, size_t root) {
    const size_t place = (rank_ + members_ - root) % members_;
    const size_t span = place == 0 ? std::bit_ceil(members_) : place & -place;
    if (place != 0)
        rounds.push_back({{{false, (place - span + root) % members_, buffer}}});
    Round &children = rounds.emplace_back();
    for (size_t distance = span / 2; distance > 0; distance /= 2)
        if (place + distance < members_)
            children.transfers.push_back({true, (place + distance + root) % members_, buffer});
}

// Returns where the root will have the total.
MutableBytes Schedule::reduce(MutableBytes data, size_t root) {
    const size_t place = (rank_ + members_ - root) % members_;
    const size_t span = place == 0 ? std::bit_ceil(members_) : place & -place;
    const MutableBytes total = scratch(data.size());
    const MutableBytes incoming = scratch(span > 1 ? data.size() : 0);
    rounds.push_back({{}, {{total, data.data(), false}}});
    for (size_t distance = 1; distance < span && place + distance < members_; distance *= 2)
        rounds.push_back({{{false, (place + distance + root) % members_, incoming}},
                          {{total, incoming.data(), true}}});
    if (place != 0)
        rounds.push_back({{{true, (place - span + root) % members_, total}}});
    return total;
}

void Schedule::scatter(const void *data, size_t root) {
    Round &round = rounds.emplace_back();
    if (rank_ != root)
        return round.transfers.push_back({false, root, part(call_.result, 0)});
    for (size_t member = 0; member < members_; ++member)
        if (member != root)
            round.transfers.push_back({true, member, part(data, member)});
    round.steps.push_back({part(call_.result, 0), part(data, root).data(), false});
}

void Schedule::exchange() {
    const auto collects = [&](size_t member) {
        return call_.kind != Kind::gather || member == call_.root;
    };
    const auto meant_for = [&](size_t member) {
        return part(call_.data, call_.kind == Kind::alltoall ? member : 0);
    };
    Round &round = rounds.emplace_back();
    for (size_t distance = 1; distance < members_; ++distance) {
        const size_t from = (rank_ + members_ - distance) % members_;
        const size_t to = (rank_ + distance) % members_;
        if (collects(rank_))
            round.transfers.push_back({false, from, part(call_.result, from)});
        if (collects(to))
            round.transfers.push_back({true, to, meant_for(to)});
    }
    if (collects(rank_))
        round.steps.push_back({part(call_.result, rank_), meant_for(rank_).data(), false});
}

} // namespace softhfi::coll
