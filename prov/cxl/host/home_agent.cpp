#include "prov/cxl/host/home_agent.hpp"

#include <bit>
#include <span>

namespace softhfi::cxl {
namespace {

using Admission = Processors::Admission;

constexpr unsigned recall_batch = 256;
constexpr uint64_t prefetch_distance = 32; // lines

// What a request needs of the host's processors.
constexpr Access access_for(Request request) noexcept {
    if (request == Request::rd_curr || request == Request::rd_shared)
        return Access::read;
    return is_evict(request) || request == Request::cl_flush ? Access::none : Access::write;
}

constexpr Snoop snoop_for(Request request) noexcept {
    if (request == Request::rd_curr)
        return Snoop::current;
    const bool shares = request == Request::rd_shared || request == Request::rd_any;
    return shares ? Snoop::data : Snoop::invalidate;
}

// Sharers are disturbed only to invalidate them.
Ports in_the_way(SnoopFilter::Entry entry, Snoop kind) noexcept {
    return kind == Snoop::invalidate || entry.owned ? entry.holders : 0;
}

void drop_holder(SnoopFilter::Entry &entry, unsigned port) noexcept {
    entry.holders &= ~port_bit(port);
    entry.owned = entry.owned && entry.holders != 0;
}

} // namespace

HomeAgent::HomeAgent(std::byte *memory, uint64_t lines, Processors &processors, unsigned ports,
                     Rules rules)
    : memory_(memory), processors_(&processors), rules_(rules), filter_(lines),
      outboxes_(ports, Outbox(Direction::h2d, rules)) {}

unsigned HomeAgent::open(const Demand &demand, Transaction::Phase phase) {
    if (free_ids_.empty()) {
        free_ids_.push_back(static_cast<uint16_t>(transactions_.size()));
        transactions_.emplace_back();
    }
    const unsigned id = free_ids_.back();
    free_ids_.pop_back();
    transactions_[id] = {demand, phase};
    if (demand.line < filter_.lines()) {
        filter_[demand.line].busy = true;
        note_use(demand.line);
    }
    return id;
}

void HomeAgent::close(unsigned id) {
    const uint64_t line = transactions_[id].demand.line;
    transactions_[id] = {};
    free_ids_.push_back(static_cast<uint16_t>(id));
    if (line < filter_.lines())
        filter_[line].busy = false;
}

HomeAgent::Transaction &HomeAgent::transaction_of(Message message) {
    if (message.id() >= transactions_.size() ||
        transactions_[message.id()].phase == Transaction::Phase::closed)
        protocol_error("it answered what the host never asked");
    return transactions_[message.id()];
}

void HomeAgent::respond(const Demand &demand, Response response, unsigned extra) {
    outboxes_[demand.port].push(Message::make(Channel::response, response, demand.cqid, extra));
}

void HomeAgent::go(const Demand &demand, Go state) {
    respond(demand, Response::go, static_cast<unsigned>(state));
}

void HomeAgent::pull(const Demand &demand, Response response, bool keeps_data) {
    const unsigned id = open(demand, Transaction::Phase::pulling);
    transactions_[id].keeps_data = keeps_data;
    respond(demand, response, id);
}

inline void HomeAgent::send_line(const Demand &demand) {
    const std::byte *line = memory_ + demand.line * line_bytes;
    __builtin_prefetch(line + prefetch_distance * line_bytes);
    outboxes_[demand.port].push(Message::make(Channel::data, 0, demand.cqid), line);
}

// The data and its GO are queued together, so no snoop is queued between them.
inline void HomeAgent::answer_read(const Demand &demand, bool dirty) {
    SnoopFilter::Entry &entry = filter_[demand.line];
    if (entry.poisoned) [[unlikely]] {
        refuse(demand);
        return;
    }
    if (demand.request != Request::rd_own_no_data)
        send_line(demand);
    if (demand.request == Request::rd_curr)
        return;

    note_use(demand.line);
    entry.holders |= port_bit(demand.port);
    const bool alone = entry.holders == port_bit(demand.port);
    entry.owned = demand.request == Request::rd_any ? alone : demand.request != Request::rd_shared;
    if (!entry.owned)
        go(demand, Go::shared);
    else
        go(demand, dirty && returns_data(demand.request) ? Go::modified : Go::exclusive);
}

void HomeAgent::answer_evict(const Demand &demand) {
    SnoopFilter::Entry &entry = filter_[demand.line];
    const bool owner = entry.owned && (entry.holders & port_bit(demand.port)) != 0;
    if (demand.request == Request::dirty_evict)
        pull(demand, Response::go_write_pull, owner);
    else if (demand.request == Request::clean_evict)
        respond(demand, Response::go_write_pull_drop);
    else
        go(demand, Go::invalid);
    // A modified line is busy before it ceases to be owned, as move_filter() promises.
    std::atomic_signal_fence(std::memory_order_seq_cst);
    drop_holder(entry, demand.port);
}

// No other device is in the way any more. `dirty`: one of them gave up modified data.
inline void HomeAgent::answer(const Demand &demand, bool dirty) {
    if (demand.request <= Request::rd_own_no_data)
        answer_read(demand, dirty);
    else if (is_evict(demand.request))
        answer_evict(demand);
    else if (demand.request == Request::cl_flush)
        go(demand, Go::invalid);
    else if (demand.request == Request::wr_inv)
        pull(demand, Response::write_pull, true);
    else if (is_weak_write(demand.request))
        pull(demand, Response::fast_go_write_pull, true);
    else
        pull(demand, Response::go_write_pull, true);
}

// Answers with an error, for a line that is poisoned, that does not exist, or that the host cannot
// give up.
void HomeAgent::refuse(const Demand &demand) {
    if (returns_data(demand.request)) {
        Line ones;
        ones.fill(std::byte{0xFF});
        outboxes_[demand.port].push(Message::make(Channel::data, 0, demand.cqid, Message::poison),
                                    ones.data());
    }
    if (demand.request == Request::wr_inv)
        pull(demand, Response::write_pull, false);
    else if (is_write(demand.request))
        pull(demand, Response::go_err_write_pull, false);
    else if (demand.request != Request::rd_curr)
        go(demand, Go::error);
}

unsigned HomeAgent::snoop(const Demand &demand, Ports ports, Snoop kind) {
    const unsigned id = open(demand, Transaction::Phase::snooping);
    transactions_[id].snooped = ports;
    for (unsigned left = ports; left != 0; left &= left - 1)
        outboxes_[std::countr_zero(left)].push(
            Message::make(Channel::request, kind, id, 0, demand.line));
    return std::popcount(ports);
}

bool HomeAgent::is_snooping(const Demand &demand) const noexcept {
    return std::ranges::any_of(transactions_, [&](const Transaction &open) {
        return open.demand.line == demand.line && (open.snooped & port_bit(demand.port)) != 0;
    });
}

void HomeAgent::delay(const Demand &demand) {
    if (++waiting_from_[demand.port] > id_count)
        protocol_error("it has more requests open than there are CQIDs");
    waiting_.emplace(demand.line, demand);
}

inline void HomeAgent::serve(const Demand &demand) {
    if (!has_free_id()) [[unlikely]] {
        short_of_ids_ = true;
        delay(demand);
        return;
    }
    if (demand.line >= filter_.lines()) [[unlikely]] {
        refuse(demand);
        return;
    }
    const SnoopFilter::Entry entry = filter_[demand.line];
    const Snoop kind = snoop_for(demand.request);
    const Ports others = is_evict(demand.request) || !rules_.snoops
                             ? 0
                             : in_the_way(entry, kind) & ~port_bit(demand.port);
    // Waiting here is what keeps a GO from following a snoop, and a snoop from following another.
    const bool blocked = entry.busy && (rules_.go_waits_for_snoop || others != 0 ||
                                        is_evict(demand.request) || !is_snooping(demand));
    const Access access = access_for(demand.request);
    const Admission admission = blocked                  ? Admission::delayed
                                : access == Access::none ? Admission::granted
                                                         : processors_->admit(demand.line, access);
    if (admission == Admission::delayed) {
        delay(demand);
    } else if (admission == Admission::refused) [[unlikely]] {
        refuse(demand);
    } else if (others != 0) {
        snoop(demand, others, kind);
    } else {
        ++counts_.filtered;
        answer(demand, false);
    }
}

void HomeAgent::reconsider(Lines lines) {
    if (waiting_.empty())
        return;
    if (short_of_ids_ && free_ids_.size() >= id_count / 2) {
        short_of_ids_ = false;
        lines = {0, UINT64_MAX};
    }
    const auto first = waiting_.lower_bound(lines.first);
    const auto end = waiting_.lower_bound(lines.end);
    std::vector<Demand> demands;
    for (auto waiter = first; waiter != end; ++waiter) {
        demands.push_back(waiter->second);
        --waiting_from_[waiter->second.port];
    }
    waiting_.erase(first, end);
    for (const Demand &demand : demands)
        serve(demand);
}

void HomeAgent::conclude_snoops(unsigned id) {
    const Transaction done = transactions_[id];
    if (done.snooped != 0 || (done.forwarder != 0 && !done.has_data))
        return;
    close(id);
    if (done.demand.port != nobody) {
        outboxes_[done.demand.port].note_snoop(done.demand.cqid, done.has_data);
        answer(done.demand, done.has_data);
    }
    reconsider({done.demand.line, done.demand.line + 1});
}

[[gnu::noinline]] void HomeAgent::take_response(unsigned port, Message message) {
    Transaction &open = transaction_of(message);
    if ((open.snooped & port_bit(port)) == 0)
        protocol_error("it answered a snoop that it was not sent");
    SnoopFilter::Entry &entry = filter_[open.demand.line];
    using enum SnoopResponse;
    const auto response = message.opcode<SnoopResponse>();
    if (response == i_hit_i || response == i_hit_se || response == i_fwd_m)
        drop_holder(entry, port);
    else if (response == s_hit_se || response == s_fwd_m)
        entry.owned = false;
    else if (response != v_hit_v && response != v_fwd_v)
        protocol_error("a snoop response has no such opcode");
    if (response == i_fwd_m || response == s_fwd_m || response == v_fwd_v)
        open.forwarder = port_bit(port);
    open.snooped &= ~port_bit(port);
    conclude_snoops(message.id());
}

void HomeAgent::receive(unsigned port, Message message) {
    if (message.channel() != Channel::request) {
        take_response(port, message);
        return;
    }
    if (!is_request(message.opcode())) [[unlikely]]
        protocol_error("a request has no such opcode");
    const Demand demand{message.line, static_cast<uint16_t>(message.id()),
                        static_cast<uint8_t>(port), message.opcode<Request>()};
    // This fast path for streams does what serve() would do.
    if (demand.request == Request::rd_curr && is_plain(demand.line) &&
        processors_->admit(demand.line, Access::read) == Admission::granted) {
        ++counts_.filtered;
        send_line(demand);
        return;
    }
    take_request(demand);
}

[[gnu::noinline]] void HomeAgent::take_request(const Demand &demand) {
    if (demand.request == Request::cache_flushed) { // the filter knows already
        go(demand, Go::invalid);
        return;
    }
    if (is_evict(demand.request) && demand.line >= filter_.lines()) [[unlikely]]
        protocol_error("it evicted a line that does not exist");
    const size_t waited = waiting_.size();
    serve(demand);
    counts_.delayed += waiting_.size() - waited;
}

void HomeAgent::take_pulled(unsigned id, Message message, Data data) {
    const Transaction done = transactions_[id];
    const uint64_t line = done.demand.line;
    if (message.has(Message::bogus)) {
        ++counts_.bogus_data;
    } else if (done.keeps_data) {
        data.write_to(memory_ + line * line_bytes);
        if (filter_[line].poisoned && data.enables == all_bytes)
            clear_poison({line, line + 1});
    }
    close(id);
    if (done.demand.request == Request::wr_inv)
        go(done.demand, done.keeps_data ? Go::invalid : Go::error);
    else if (is_weak_write(done.demand.request))
        respond(done.demand, Response::ext_cmp);
    reconsider({line, line + 1});
}

void HomeAgent::receive(unsigned port, Message message, Data data) {
    Transaction &open = transaction_of(message);
    if (open.phase == Transaction::Phase::pulling && open.demand.port == port) {
        take_pulled(message.id(), message, data);
        return;
    }
    const bool from_owner =
        open.forwarder == port_bit(port) ||
        ((open.snooped & port_bit(port)) != 0 && filter_[open.demand.line].owned);
    if (!from_owner || open.has_data)
        protocol_error("it sent data that the host did not ask for");
    data.write_to(memory_ + open.demand.line * line_bytes);
    open.has_data = true;
    conclude_snoops(message.id());
}

uint64_t HomeAgent::recall(Lines lines, Access access, Lines wanted) {
    const Snoop kind = access == Access::write ? Snoop::invalidate : Snoop::data;
    uint64_t unsettled = lines.end;
    unsigned seen = 0;
    for (uint64_t line = std::max(lines.first, used_.first);
         line < std::min(lines.end, used_.end) && seen < recall_batch; ++line) {
        const SnoopFilter::Entry entry = filter_[line];
        const Ports holders = rules_.snoops ? in_the_way(entry, kind) : 0;
        if (holders == 0 && !entry.busy)
            continue;
        if (seen++ == 0)
            unsettled = line;
        if (!entry.busy && has_free_id())
            (wanted.contains(line) ? counts_.host_snoops : counts_.page_snoops) +=
                snoop({line}, holders, kind);
    }
    return unsettled;
}

bool HomeAgent::unused(Lines lines) const noexcept {
    for (uint64_t line = lines.first; line < lines.end; ++line)
        if (filter_[line].holders != 0 || filter_[line].busy)
            return false;
    return true;
}

void HomeAgent::poison(uint64_t line) {
    filter_[line].poisoned = true;
    poisoned_.insert(line);
}

void HomeAgent::clear_poison(Lines lines) {
    for (auto line = poisoned_.lower_bound(lines.first);
         line != poisoned_.end() && *line < lines.end; line = poisoned_.erase(line))
        filter_[*line].poisoned = false;
    processors_->poison_cleared(*this, lines);
}

void HomeAgent::forget_requests(unsigned port) {
    std::erase_if(waiting_, [&](const auto &waiter) { return waiter.second.port == port; });
    waiting_from_[port] = 0;
    for (Transaction &open : transactions_)
        if (open.phase == Transaction::Phase::snooping && open.demand.port == port)
            open.demand.port = nobody;
}

// A forgotten eviction loses nothing, since the device answers a snoop from the evicted copy.
std::vector<uint64_t> HomeAgent::stop_serving(unsigned port) {
    forget_requests(port);
    std::vector<uint64_t> owned;
    for (uint64_t line = used_.first; line < used_.end; ++line)
        if (filter_[line].owned && filter_[line].holders == port_bit(port))
            owned.push_back(line);
    return owned;
}

bool HomeAgent::take_back(unsigned port, std::vector<uint64_t> &lines) {
    const auto owns = [&](uint64_t line) {
        return filter_[line].owned && filter_[line].holders == port_bit(port);
    };
    while (!lines.empty() && !owns(lines.back()))
        lines.pop_back();
    for (const uint64_t line : std::span(lines).last(std::min<size_t>(lines.size(), recall_batch)))
        if (owns(line) && !filter_[line].busy && has_free_id())
            counts_.host_snoops += snoop({line}, port_bit(port), Snoop::invalidate);
    return lines.empty() && std::ranges::none_of(transactions_, [&](const Transaction &open) {
               return open.phase == Transaction::Phase::pulling
                          ? open.demand.port == port
                          : open.forwarder == port_bit(port) && !open.has_data;
           });
}

size_t HomeAgent::detach(unsigned port, const UnwrittenLines &unwritten) {
    const Ports dead = port_bit(port);
    const size_t poisoned_before = poisoned_.size();
    forget_requests(port);
    for (uint64_t line = used_.first; line < used_.end; ++line) {
        SnoopFilter::Entry &entry = filter_[line];
        if ((entry.holders & dead) == 0)
            continue;
        if (entry.owned && !unwritten.contains(line))
            poison(line);
        drop_holder(entry, port);
    }

    std::vector<unsigned> snooping;
    for (unsigned id = 0; id < transactions_.size(); ++id) {
        Transaction &open = transactions_[id];
        if (open.phase == Transaction::Phase::pulling && open.demand.port == port) {
            // Only WrInv is pulled before the device is told that it has happened.
            if (open.keeps_data && open.demand.request != Request::wr_inv)
                poison(open.demand.line);
            close(id);
        } else if (open.phase == Transaction::Phase::snooping) {
            if (open.forwarder == dead && !open.has_data)
                poison(open.demand.line);
            open.forwarder &= ~dead;
            open.snooped &= ~dead;
            snooping.push_back(id);
        }
    }
    for (const unsigned id : snooping)
        conclude_snoops(id);
    reconsider({0, UINT64_MAX});
    outboxes_[port] = Outbox(Direction::h2d, rules_);
    return poisoned_.size() - poisoned_before;
}

void HomeAgent::add_to(unsigned port, uint64_t line, Fingerprint &fingerprint) const {
    const auto mine = [&](Ports ports) { return (ports & port_bit(port)) != 0; };
    const auto add_flags = [&](auto... flags) {
        uint64_t word = 1;
        ((word = 2 * word + (flags ? 1 : 0)), ...);
        fingerprint.add(word);
    };
    const SnoopFilter::Entry entry = filter_[line];
    add_flags(mine(entry.holders), entry.owned, entry.busy, entry.poisoned);
    for (const Transaction &open : transactions_) {
        if (open.phase == Transaction::Phase::closed)
            continue;
        add_flags(open.phase == Transaction::Phase::pulling, open.demand.port == port,
                  mine(open.snooped), mine(open.forwarder), open.has_data, open.keeps_data);
        fingerprint.add(static_cast<uint64_t>(open.demand.request));
    }
    fingerprint.add(0);
    for (const auto &[where, demand] : waiting_)
        fingerprint.add(demand.port == port ? static_cast<uint64_t>(demand.request) + 1 : 1);
    fingerprint.add(0);
    outboxes_[port].add_to(fingerprint);
}

} // namespace softhfi::cxl
