#include "prov/cxl/device/cache.hpp"

#include "prov/base/error.hpp"

#include <bit>
#include <utility>

namespace softhfi::cxl {
namespace {

using Kind = Operation::Kind;

constexpr size_t max_cache_bytes = size_t{1} << 30;

// GCC makes a short memcpy of unknown size a `rep movs`, which is slow to start.
inline void copy_bytes(void *to, const void *from, size_t size) noexcept {
    if (size == sizeof(uint64_t))
        std::memcpy(to, from, sizeof(uint64_t));
    else if (size != 0)
        std::memmove(to, from, size);
}

inline void copy_piece(void *to, const void *from, Piece piece) noexcept {
    if (piece.whole())
        std::memcpy(to, from, line_bytes);
    else
        copy_bytes(to, from, piece.size);
}

constexpr bool loads(Kind kind) noexcept {
    return kind == Kind::load || kind == Kind::streamed_load;
}

constexpr Request evict_for(LineState state) noexcept {
    if (state == LineState::modified)
        return Request::dirty_evict;
    return state == LineState::exclusive ? Request::clean_evict : Request::clean_evict_no_data;
}

constexpr bool allowed(Request request, LineState state) noexcept {
    switch (request) {
    case Request::rd_own:
    case Request::rd_own_no_data:
        return state <= LineState::shared;
    case Request::clean_evict:
    case Request::clean_evict_no_data:
        return state == LineState::shared || state == LineState::exclusive;
    case Request::dirty_evict:
        return state == LineState::modified;
    default:
        return state == LineState::invalid;
    }
}

void fail(const Operation &operation, int error) noexcept {
    if (operation.outcome != nullptr && operation.outcome->error == 0)
        operation.outcome->error = error;
}

void tally(const Operation &operation, Request request) noexcept {
    if (operation.outcome != nullptr && operation.outcome->work != nullptr)
        operation.outcome->work->add(request, operation.piece);
}

} // namespace

void Atomic::apply(std::byte *at, size_t size) noexcept {
    uint64_t found = 0;
    copy_bytes(&found, at, size);
    const uint64_t result = [&] {
        switch (kind) {
        case Kind::add:
            return found + operand;
        case Kind::bit_and:
            return found & operand;
        case Kind::bit_or:
            return found | operand;
        case Kind::bit_xor:
            return found ^ operand;
        case Kind::compare_swap:
            return std::memcmp(&found, &previous, size) == 0 ? operand : found;
        default:
            return operand;
        }
    }();
    copy_bytes(at, &result, size);
    previous = found;
}

void CacheShape::validate() const {
    if (ways < 1 || ways > 64)
        throw Error(EINVAL, "a cache has 1 to 64 ways");
    if (bytes > max_cache_bytes || bytes % (ways * line_bytes) != 0 ||
        !std::has_single_bit(bytes / (ways * line_bytes)))
        throw Error(EINVAL, "a cache's size is its ways x 64 x a power of two, up to 1 GiB");
}

Cache::Cache(CacheShape shape)
    : ways_((shape.validate(), static_cast<uint32_t>(shape.ways))),
      set_mask_(shape.bytes / line_bytes / shape.ways - 1),
      tracker_mask_(static_cast<uint32_t>(shape.trackers - 1)),
      tags_(shape.bytes / line_bytes, no_line), status_(tags_.size()), lines_(tags_.size()),
      trackers_(2 * shape.trackers), evicted_(shape.trackers), past_snoops_(shape.trackers) {}

uint32_t Cache::find(uint64_t line) const noexcept {
    if (occupied_ != 0)
        for (size_t way = set_of(line), end = way + ways_; way != end; ++way)
            if (tags_[way] == line)
                return static_cast<uint32_t>(way);
    return no_way;
}

LineState Cache::state(uint64_t line) const noexcept {
    const uint32_t way = find(line);
    return way == no_way ? LineState::invalid : status_[way].state;
}

std::vector<uint64_t> Cache::resident_lines() const {
    std::vector<uint64_t> lines;
    std::ranges::remove_copy(tags_, std::back_inserter(lines), no_line);
    return lines;
}

void Cache::vacate(uint32_t way) noexcept {
    tags_[way] = no_line;
    status_[way] = {};
    --occupied_;
}

inline bool Cache::issue(const Operation &operation, Request request, uint32_t id, uint32_t way) {
    Tracker &tracker = trackers_[id];
    if (tracker.awaited != 0)
        return false;
    uint8_t awaited = Tracker::go;
    if (request == Request::rd_curr)
        awaited = Tracker::data;
    else if (returns_data(request))
        awaited |= Tracker::data;
    else if (is_weak_write(request))
        awaited |= Tracker::pull | Tracker::completion;
    else if (is_write(request) || request == Request::dirty_evict ||
             request == Request::clean_evict)
        awaited |= Tracker::pull;
    tracker.operation = operation;
    tracker.begin(request, awaited, way);
    ++open_;
    if (operation.outcome != nullptr)
        ++operation.outcome->pending;
    tally(operation, request);
    outbox_.push(Message::make(Channel::request, request, id, 0, operation.piece.line));
    return true;
}

bool Cache::evict(const Operation &operation, Request request, uint32_t way) {
    const uint32_t id = evict_id(operation.piece.line);
    if (!issue(operation, request, id))
        return false;
    trackers_[id].state = status_[way].state;
    if (request != Request::clean_evict_no_data)
        evicted_[id & tracker_mask_] = lines_[way];
    vacate(way);
    ++evicting_;
    ++counts_.evictions;
    return true;
}

// An empty way of the line's set, or else the least recently used. Empty ones are the oldest. A way
// that is still being filled is waited for, so that the choice does not depend on how quickly the
// host answers. One that another thread is filling is passed over, since the host may hold its
// line.
inline uint32_t Cache::choose_victim(const Operation &operation) const noexcept {
    const auto oldest_way = [&](bool even_reserved) {
        uint32_t victim = no_way;
        uint64_t oldest = UINT64_MAX;
        for (size_t way = set_of(operation.piece.line), end = way + ways_; way != end; ++way) {
            const uint64_t last_use =
                status_[way].reserved && !even_reserved ? UINT64_MAX : status_[way].last_use;
            victim = last_use < oldest ? static_cast<uint32_t>(way) : victim;
            oldest = std::min(last_use, oldest);
        }
        return victim;
    };
    const uint32_t victim = oldest_way(true);
    if (!status_[victim].reserved) [[likely]]
        return victim;
    const Outcome *filling = trackers_[request_id(tags_[victim])].operation.outcome;
    const bool ours = filling != nullptr && operation.outcome != nullptr &&
                      filling->thread == operation.outcome->thread;
    return ours ? no_way : oldest_way(false);
}

uint32_t Cache::make_room(const Operation &operation) {
    const uint32_t victim = choose_victim(operation);
    if (victim == no_way)
        return no_way;
    if (tags_[victim] != no_line) {
        const Request request = evict_for(status_[victim].state);
        if (!evict({{tags_[victim]}}, request, victim))
            return no_way;
        tally(operation, request);
    }
    tags_[victim] = operation.piece.line;
    ++occupied_;
    return victim;
}

bool Cache::fetch(const Operation &operation, Request request, uint32_t way) {
    const uint32_t id = request_id(operation.piece.line);
    if (trackers_[id].awaited != 0 || (way == no_way && (way = make_room(operation)) == no_way))
        return false;
    status_[way].reserved = true;
    status_[way].last_use = ++uses_;
    status_[way].ticket = operation.outcome != nullptr ? operation.outcome->ticket : 0;
    if (unpaid_snoops_.lines != 0) [[unlikely]]
        pay_for_snoop(operation);
    return issue(operation, request, id, way);
}

inline void Cache::perform(const Operation &operation, uint32_t way) noexcept {
    std::byte *at = lines_[way].data() + operation.piece.offset;
    const bool overwrites =
        operation.kind == Kind::store || operation.kind == Kind::streamed_store ||
        (operation.request == Request::rd_own_no_data && operation.piece.whole());
    if (operation.kind == Kind::atomic)
        static_cast<Atomic *>(operation.target)->apply(at, operation.piece.size);
    else if (overwrites)
        copy_piece(at, operation.target, operation.piece);
    else
        copy_piece(operation.target, at, operation.piece);
    if (overwrites || operation.kind == Kind::atomic) {
        status_[way].state = LineState::modified;
        unwritten_.remove(operation.piece.line);
    }
}

bool Cache::start_request(const Operation &operation, uint32_t way) {
    const Request request = operation.request;
    const LineState now = way == no_way ? LineState::invalid : status_[way].state;
    if (request == Request::cache_flushed ? occupied_ != 0 : !allowed(request, now)) {
        fail(operation, EPERM);
        return true;
    }
    if (request == Request::cache_flushed && !idle())
        return false;
    if (is_evict(request))
        return evict(operation, request, way);
    if (request != Request::rd_curr && request <= Request::rd_own_no_data)
        return fetch(operation, request, way);
    return issue(operation, request, request_id(operation.piece.line));
}

inline bool Cache::serve_from(uint32_t way, const Operation &operation) noexcept {
    if (status_[way].state < (loads(operation.kind) ? LineState::shared : LineState::exclusive))
        return false;
    perform(operation, way);
    status_[way].last_use = ++uses_;
    ++counts_.hits;
    return true;
}

// A line that has a way, and has not reserved it, has no request open.
bool Cache::try_hit(const Operation &operation) noexcept {
    const uint32_t way = find(operation.piece.line);
    return way != no_way && operation.kind < Kind::evict && !status_[way].reserved &&
           status_[way].ticket == 0 && serve_from(way, operation);
}

bool Cache::try_start(const Operation &operation) {
    const uint64_t line = operation.piece.line;
    const uint32_t id = request_id(line);
    if (trackers_[id].tracks(line) || trackers_[evict_id(line)].tracks(line))
        return false;
    const uint32_t way = find(line);
    const LineState now = way == no_way ? LineState::invalid : status_[way].state;
    if (way != no_way && operation.outcome != nullptr)
        operation.outcome->follows = std::max(operation.outcome->follows, status_[way].ticket);
    if (operation.kind == Kind::request)
        return start_request(operation, way);
    if (operation.kind == Kind::evict)
        return now == LineState::invalid || evict(operation, evict_for(now), way);

    if (way != no_way && serve_from(way, operation))
        return true;
    bool started = false;
    if (operation.kind == Kind::streamed_load)
        started = issue(operation, Request::rd_curr, id);
    else if (operation.kind == Kind::streamed_store && now == LineState::invalid)
        started = issue(operation, Request::wr_inv, id);
    else if (loads(operation.kind))
        started = fetch(operation, Request::rd_shared, way);
    else
        started = fetch(operation,
                        operation.piece.whole() ? Request::rd_own_no_data : Request::rd_own, way);
    counts_.misses += started ? 1 : 0;
    return started;
}

uint64_t Cache::start_streaming(const Operation &first, uint64_t count) {
    uint64_t begun = 0;
    for (; begun < count; ++begun) {
        const uint64_t line = first.piece.line + begun;
        const uint32_t id = request_id(line);
        Tracker &tracker = trackers_[id];
        if (tracker.awaited != 0 || find(line) != no_way ||
            (evicting_ != 0 && trackers_[evict_id(line)].tracks(line)))
            break;
        tracker.operation = first;
        tracker.operation.piece.line = line;
        tracker.operation.target = static_cast<std::byte *>(first.target) + begun * line_bytes;
        tracker.begin(Request::rd_curr, Tracker::data, no_way);
        outbox_.push(Message::make(Channel::request, Request::rd_curr, id, 0, line));
    }
    open_ += begun;
    first.outcome->pending += begun;
    if (first.outcome->work != nullptr)
        first.outcome->work->add(Exchange::snapshot, begun);
    counts_.misses += begun;
    return begun;
}

// The GO and any data are here. False if the tracker has had to go on with another request.
bool Cache::fill(Tracker &tracker) {
    const uint32_t way = std::exchange(tracker.way, no_way);
    const Operation &operation = tracker.operation;
    Way &status = status_[way];
    // The device now owns a line but has no data for it, so it can only give it back.
    const bool without_data = tracker.request == Request::rd_own_no_data &&
                              !operation.piece.whole() && status.state == LineState::invalid;
    status.reserved = false;
    // Only a request by hand gets ownership without writing. If it does write, perform() undoes
    // this.
    if (operation.kind == Kind::request && tracker.state >= LineState::exclusive)
        unwritten_.add(operation.piece.line);
    if (!tracker.failed && !without_data) {
        status.state = tracker.state;
        perform(operation, way);
    }
    if (status.state == LineState::invalid)
        vacate(way);
    if (tracker.failed || !without_data)
        return true;
    tracker.request = Request::clean_evict_no_data;
    tracker.awaited = Tracker::go;
    outbox_.push(Message::make(Channel::request, tracker.request, request_id(operation.piece.line),
                               0, operation.piece.line));
    return false;
}

inline void Cache::advance(Tracker &tracker, uint8_t arrived) {
    tracker.awaited &= ~arrived;
    if (tracker.awaited != 0 || (tracker.way != no_way && !fill(tracker)))
        return;
    --open_;
    if (&tracker > &trackers_[tracker_mask_])
        --evicting_;
    if (tracker.failed) [[unlikely]]
        fail(tracker.operation, EIO);
    const SnoopNote note = outbox_.take_snoop_note(&tracker - trackers_.data());
    if (Outcome *outcome = tracker.operation.outcome) {
        --outcome->pending;
        if (note != SnoopNote::none) [[unlikely]]
            outcome->snooped.add(note == SnoopNote::dirty);
    }
    if (tracker.deferred_snoop != 0) [[unlikely]]
        take_snoop({tracker.deferred_snoop, tracker.operation.piece.line});
}

inline Cache::Tracker &Cache::tracker_of(Message message, uint8_t awaited) {
    if (message.id() >= trackers_.size() || (trackers_[message.id()].awaited & awaited) != awaited)
        protocol_error("the host answered what the device never asked");
    return trackers_[message.id()];
}

void Cache::take_go(Message message) {
    Tracker &tracker = tracker_of(message, Tracker::go);
    const auto granted = static_cast<Go>(message.extra());
    tracker.failed |= granted == Go::error;
    tracker.state = granted == Go::shared      ? LineState::shared
                    : granted == Go::exclusive ? LineState::exclusive
                    : granted == Go::modified  ? LineState::modified
                                               : LineState::invalid;
    advance(tracker, Tracker::go);
}

void Cache::take_pull(Message message) {
    const auto response = message.opcode<Response>();
    const uint8_t arrived =
        response == Response::write_pull ? Tracker::pull : Tracker::pull | Tracker::go;
    Tracker &tracker = tracker_of(message, arrived);
    tracker.failed |= response == Response::go_err_write_pull;
    if (!is_evict(tracker.request)) {
        outbox_.push(Message::make(Channel::data, 0, message.extra()),
                     Payload::of(tracker.operation.piece,
                                 static_cast<const std::byte *>(tracker.operation.target)));
    } else if (response != Response::go_write_pull_drop) {
        const bool snooped = tracker.request == Request::dirty_evict
                                 ? tracker.state != LineState::modified
                                 : tracker.state == LineState::invalid;
        outbox_.push(Message::make(Channel::data, 0, message.extra(), snooped ? Message::bogus : 0),
                     evicted_[message.id() & tracker_mask_].data());
    }
    advance(tracker, arrived);
}

void Cache::remember_snoop(uint64_t line, bool dirty) noexcept {
    unpaid_snoops_.add(dirty);
    past_snoops_[request_id(line)] = {line, dirty};
}

// A miss on a line that a snoop took could not begin before that snoop, so it pays for it. This is
// how two sides that take turns through a flag are charged.
void Cache::pay_for_snoop(const Operation &operation) noexcept {
    PastSnoop &past = past_snoops_[request_id(operation.piece.line)];
    if (past.line != operation.piece.line || operation.outcome == nullptr)
        return;
    operation.outcome->snooped.add(past.dirty);
    --unpaid_snoops_.lines;
    unpaid_snoops_.dirty -= past.dirty ? 1 : 0;
    past = {};
}

Snooped Cache::take_unpaid_snoops() noexcept {
    if (unpaid_snoops_.lines != 0)
        std::ranges::fill(past_snoops_, PastSnoop{});
    return std::exchange(unpaid_snoops_, {});
}

void Cache::answer_snoop(Message snoop, LineState &state, const Line &contents) {
    using enum SnoopResponse;
    const auto kind = snoop.opcode<Snoop>();
    const bool dirty = state == LineState::modified;
    SnoopResponse response = i_hit_i;
    if (state == LineState::invalid) {
    } else if (kind == Snoop::current) {
        response = dirty ? v_fwd_v : v_hit_v;
    } else if (kind == Snoop::data) {
        response = dirty ? s_fwd_m : s_hit_se;
        state = LineState::shared;
    } else {
        response = dirty ? i_fwd_m : i_hit_se;
        state = LineState::invalid;
    }
    remember_snoop(snoop.line, dirty);
    outbox_.push(Message::make(Channel::response, response, snoop.id()));
    if (dirty)
        outbox_.push(Message::make(Channel::data, 0, snoop.id()), contents.data());
}

void Cache::take_snoop(Message snoop) {
    const uint32_t way = find(snoop.line);
    Tracker &request = trackers_[request_id(snoop.line)];
    Tracker &eviction = trackers_[evict_id(snoop.line)];
    if (eviction.tracks(snoop.line)) {
        answer_snoop(snoop, eviction.state, evicted_[request_id(snoop.line)]);
    } else if (way == no_way) {
        remember_snoop(snoop.line, false);
        outbox_.push(Message::make(Channel::response, SnoopResponse::i_hit_i, snoop.id()));
    } else if (request.tracks(snoop.line) && request.awaited == Tracker::data && !request.failed) {
        if (request.state >= LineState::exclusive)
            request.deferred_snoop = snoop.head;
        else
            answer_snoop(snoop, request.state, lines_[way]);
    } else {
        answer_snoop(snoop, status_[way].state, lines_[way]);
        if (status_[way].state == LineState::invalid && !status_[way].reserved)
            vacate(way);
    }
}

void Cache::receive(Message message) {
    if (message.channel() == Channel::request)
        take_snoop(message);
    else if (message.opcode<Response>() == Response::go)
        take_go(message);
    else if (message.opcode<Response>() == Response::ext_cmp)
        advance(tracker_of(message, Tracker::completion), Tracker::completion);
    else
        take_pull(message);
}

void Cache::receive(Message message, Data data) {
    Tracker &tracker = tracker_of(message, Tracker::data);
    const Operation &operation = tracker.operation;
    if (message.has(Message::poison)) [[unlikely]]
        tracker.failed = true;
    else if (tracker.way != no_way)
        std::memcpy(lines_[tracker.way].data(), data.bytes, line_bytes);
    else
        copy_piece(operation.target, data.bytes + operation.piece.offset, operation.piece);
    advance(tracker, Tracker::data);
}

void Cache::abandon(int error) noexcept {
    for (Tracker &tracker : trackers_) {
        if (tracker.awaited != 0 && tracker.operation.outcome != nullptr) {
            fail(tracker.operation, error);
            --tracker.operation.outcome->pending;
        }
        tracker = {};
    }
    std::ranges::fill(tags_, no_line);
    std::ranges::fill(status_, Way{});
    occupied_ = open_ = evicting_ = 0;
}

void Cache::add_to(Fingerprint &fingerprint) const {
    for (size_t way = 0; way < tags_.size(); ++way) {
        fingerprint.add(2 * static_cast<uint64_t>(status_[way].state) +
                        (status_[way].reserved ? 1 : 0));
        if (status_[way].state != LineState::invalid)
            fingerprint.add(lines_[way]);
    }
    for (size_t id = 0; id < trackers_.size(); ++id) {
        const Tracker &tracker = trackers_[id];
        fingerprint.add(tracker.awaited);
        if (tracker.awaited == 0)
            continue;
        fingerprint.add(static_cast<uint64_t>(tracker.request));
        fingerprint.add(2 * static_cast<uint64_t>(tracker.state) + (tracker.failed ? 1 : 0));
        fingerprint.add(tracker.deferred_snoop);
        if (id > tracker_mask_ && tracker.request != Request::clean_evict_no_data)
            fingerprint.add(evicted_[id & tracker_mask_]);
        else if (tracker.way != no_way && (tracker.awaited & Tracker::data) == 0)
            fingerprint.add(lines_[tracker.way]);
    }
    outbox_.add_to(fingerprint);
}

} // namespace softhfi::cxl
