#include "util/cxl/verify/state_search.hpp"

#include "prov/base/error.hpp"
#include "prov/cxl/device/cache.hpp"
#include "prov/cxl/host/home_agent.hpp"

#include <deque>
#include <unordered_set>
#include <utility>

namespace softhfi::cxl {
namespace {

// Every write has a version of its own, which is the line's first bytes.
using Version = uint32_t;

Version version_in(const Line &line) noexcept {
    Version version = 0;
    std::memcpy(&version, line.data(), sizeof version);
    return version;
}

struct Action {
    enum class Effect : uint8_t { none, reads, swaps, stores, writes_through };

    const char *name;
    Effect effect;
    Operation::Kind kind;
    Request request;
    uint8_t size;
};

constexpr Action by_hand(const char *name, Action::Effect effect, Request request, uint8_t size) {
    return {name, effect, Operation::Kind::request, request, size};
}

// Loads send RdShared, swaps RdOwn, stores RdOwnNoData, and evictions one of their three.
constexpr size_t basic_actions = 3;
constexpr auto actions = [] {
    using enum Action::Effect;
    return std::to_array<Action>({
        {"loads", reads, Operation::Kind::load, {}, 4},
        {"writes", swaps, Operation::Kind::atomic, {}, 4},
        {"evicts", none, Operation::Kind::evict, {}, 0},
        {"writes the whole line", stores, Operation::Kind::store, {}, 64},
        by_hand("sends RdCurr", reads, Request::rd_curr, 4),
        by_hand("sends RdOwn", reads, Request::rd_own, 4),
        by_hand("sends RdAny", reads, Request::rd_any, 4),
        by_hand("sends RdOwnNoData", none, Request::rd_own_no_data, 0),
        by_hand("sends ItoMWr", writes_through, Request::itom_wr, 64),
        by_hand("sends MemWr", writes_through, Request::mem_wr, 64),
        by_hand("sends CLFlush", none, Request::cl_flush, 0),
        by_hand("sends CleanEvict", none, Request::clean_evict, 0),
        by_hand("sends CleanEvictNoData", none, Request::clean_evict_no_data, 0),
        by_hand("sends WOWrInv", writes_through, Request::wo_wr_inv, 4),
        by_hand("sends WOWrInvF", writes_through, Request::wo_wr_inv_f, 64),
        by_hand("sends WrInv", writes_through, Request::wr_inv, 4),
        by_hand("sends CacheFlushed", none, Request::cache_flushed, 0),
    });
}();

// A device's program.
struct Program {
    const Action *action = nullptr; // under way
    Outcome outcome;
    Line bytes{};
    Atomic atomic;
    Version writing = 0; // until that write has taken effect
    Version sent = 0;    // what the home agent answered its read with
    bool dead = false;
};

// All that is not the protocol's own state. The agents point into the explorer's one copy of it.
struct World {
    Line memory{};
    Version current = 0;  // what any read must now give
    Version snapshot = 0; // what an owner had at a SnpCur; it may go on writing meanwhile
    Version newest = 0;
    Access wanted = Access::none; // by the host
    bool holding = false;
    std::array<Program, SearchScope::max_devices> programs;
};

struct Agents {
    HomeAgent home;
    std::vector<Cache> caches;
};

struct Move {
    enum class Kind : uint8_t { act, die, acquire, write, to_device, to_host, recall, release };

    Kind kind;
    uint8_t device = 0;
    uint8_t which = 0; // the action, access or channel

    // The others are choices, which nobody need ever make.
    [[nodiscard]] bool is_progress() const noexcept { return kind >= Kind::to_device; }
};

// The protocol never looks at data, so all that matters of a version is which others it equals.
class Key final : public Fingerprint {
public:
    Key(std::string &text, const World &world, const Program &program) noexcept
        : text_(text), world_(world), program_(program) {}
    virtual ~Key() = default;

    void add(uint64_t value) override {
        for (; value >= 0x80; value >>= 7)
            text_.push_back(static_cast<char>(value | 0x80));
        text_.push_back(static_cast<char>(value));
    }
    void add(const Line &line) override {
        const Version version = version_in(line);
        add((version == world_.current ? 1 : 0) + (version == program_.sent ? 2 : 0) +
            (version == program_.writing ? 4 : 0) + (version == world_.snapshot ? 8 : 0));
    }

private:
    std::string &text_;
    const World &world_;
    const Program &program_;
};

class Explorer final : private Processors {
public:
    explicit Explorer(const SearchScope &scope)
        : scope_(scope),
          agents_{HomeAgent(world_.memory.data(), 1, *this, scope.devices, scope.rules),
                  std::vector(scope.devices, Cache({line_bytes, 1, 1}))} {
        host_write();
    }
    virtual ~Explorer() = default;

    SearchResult run();

private:
    struct State {
        Agents agents;
        World world;
        uint32_t node;
    };
    struct Node {
        uint32_t parent;
        Move move;
    };

    Admission admit(uint64_t /*line*/, Access access) override {
        const bool free = world_.wanted == Access::none ||
                          (world_.wanted == Access::read && access == Access::read);
        return free ? Admission::granted : Admission::delayed;
    }
    void load(const State &state) {
        agents_ = state.agents;
        world_ = state.world;
    }
    [[nodiscard]] bool poisoned() const noexcept { return !agents_.home.poisoned().empty(); }

    [[nodiscard]] std::vector<Move> moves() const;
    [[nodiscard]] bool has_work() const noexcept;
    void host_write() noexcept;
    void act(unsigned device, const Action &action);
    void make(Move move);
    std::string step(Move move);
    bool sent_stale(unsigned device, uint32_t queued_before);
    std::string settle(Program &program);
    [[nodiscard]] std::string inspect() const;
    const std::string &key();
    [[nodiscard]] std::string narrate(Move move) const;
    void report(const std::string &violation, const State &start, uint32_t node,
                std::optional<Move> last);

    SearchScope scope_;
    World world_;
    Agents agents_;
    std::vector<Node> nodes_;
    std::array<std::string, SearchScope::max_devices> views_;
    std::string key_;
    SearchResult result_;
};

std::vector<Move> Explorer::moves() const {
    using Kind = Move::Kind;
    std::vector<Move> found;
    for (uint8_t device = 0; device < static_cast<uint8_t>(scope_.devices); ++device) {
        const Program &program = world_.programs[device];
        if (program.dead)
            continue;
        for (uint8_t channel = 0; channel < static_cast<uint8_t>(channel_count); ++channel) {
            if (((agents_.home.outbox(device).ready() >> channel) & 1) != 0)
                found.push_back({Kind::to_device, device, channel});
            if (((agents_.caches[device].outbox().ready() >> channel) & 1) != 0)
                found.push_back({Kind::to_host, device, channel});
        }
        const size_t choices = scope_.all_requests ? actions.size() : basic_actions;
        for (size_t action = 0; action < choices && program.action == nullptr; ++action)
            found.push_back({Kind::act, device, static_cast<uint8_t>(action)});
        if (scope_.deaths)
            found.push_back({Kind::die, device});
    }
    if (world_.wanted == Access::none) {
        found.push_back({Kind::acquire, 0, static_cast<uint8_t>(Access::read)});
        found.push_back({Kind::acquire, 0, static_cast<uint8_t>(Access::write)});
    } else {
        found.push_back({world_.holding ? Kind::release : Kind::recall});
    }
    if (world_.holding && world_.wanted == Access::write)
        found.push_back({Kind::write});
    return found;
}

bool Explorer::has_work() const noexcept {
    return world_.wanted != Access::none || !agents_.home.idle() ||
           std::ranges::any_of(world_.programs, &Program::action);
}

void Explorer::host_write() noexcept {
    world_.current = ++world_.newest;
    std::memcpy(world_.memory.data(), &world_.current, sizeof world_.current);
}

void Explorer::act(unsigned device, const Action &action) {
    Program &program = world_.programs[device] = {&action};
    if (action.effect > Action::Effect::reads) {
        program.writing = ++world_.newest;
        program.atomic = {Atomic::Kind::swap, program.writing};
        std::memcpy(program.bytes.data(), &program.writing, sizeof program.writing);
    }
    void *target = program.bytes.data();
    if (action.kind == Operation::Kind::atomic)
        target = &program.atomic;
    const Operation operation{
        {0, 0, action.size}, action.kind, action.request, target, &program.outcome};
    if (!agents_.caches[device].try_start(operation) || program.outcome.error == EPERM)
        program = {};
}

void Explorer::make(Move move) {
    HomeAgent &home = agents_.home;
    Cache &cache = agents_.caches[move.device];
    switch (move.kind) {
    case Move::Kind::act:
        return act(move.device, actions[move.which]);
    case Move::Kind::die:
        home.detach(move.device);
        cache = Cache({line_bytes, 1, 1});
        world_.programs[move.device] = {.dead = true};
        return;
    case Move::Kind::acquire:
        world_.wanted = static_cast<Access>(move.which);
        return;
    case Move::Kind::write:
        return host_write();
    case Move::Kind::to_device:
        return home.outbox(move.device).deliver(static_cast<Channel>(move.which), cache);
    case Move::Kind::to_host: {
        HomePort port(home, move.device);
        return cache.outbox().deliver(static_cast<Channel>(move.which), port);
    }
    case Move::Kind::recall:
        world_.holding = home.recall({0, 1}, world_.wanted, {0, 1}) == 1;
        return;
    case Move::Kind::release:
        world_.wanted = Access::none;
        world_.holding = false;
        return home.reconsider({0, 1});
    }
}

// Judges an action that has just ended.
std::string Explorer::settle(Program &program) {
    using Effect = Action::Effect;
    const Program ended = std::exchange(program, {});
    const Effect effect = ended.action->effect;
    if (ended.outcome.error != 0)
        return std::ranges::any_of(world_.programs, &Program::dead) ? "" : "an access failed";
    if (effect == Effect::reads &&
        version_in(ended.bytes) != (ended.sent != 0 ? ended.sent : world_.current))
        return "stale read";
    if (effect == Effect::swaps && ended.atomic.previous != world_.current)
        return "stale read";
    if (ended.writing != 0)
        world_.current = ended.writing;
    return {};
}

// Judges the data, if any, that the home agent has just queued for a device.
bool Explorer::sent_stale(unsigned device, uint32_t queued_before) {
    const Outbox &outbox = agents_.home.outbox(device);
    if (outbox.payloads(Channel::data).size() <= queued_before ||
        outbox.messages(Channel::data)[queued_before].has(Message::poison))
        return false;
    Program &program = world_.programs[device];
    program.sent = version_in(outbox.payloads(Channel::data)[queued_before].bytes);
    if (program.action->request == Request::rd_curr &&
        std::exchange(world_.snapshot, 0) == program.sent)
        return false;
    return program.sent != world_.current;
}

// Returns the violation that the move brings about, if any.
std::string Explorer::step(Move move) {
    std::array<uint32_t, SearchScope::max_devices> queued{};
    for (unsigned device = 0; device < scope_.devices; ++device)
        queued[device] = agents_.home.outbox(device).payloads(Channel::data).size();
    const auto responses = [&]() -> auto & {
        return agents_.caches[move.device].outbox().messages(Channel::response);
    };
    const uint32_t responded = responses().size();
    try {
        make(move);
    } catch (const Error &error) {
        return error.what();
    }

    for (Program &program : world_.programs)
        if (program.writing == version_in(world_.memory))
            world_.current = std::exchange(program.writing, 0);
    std::string violation;
    for (unsigned device = 0; device < scope_.devices; ++device)
        if (sent_stale(device, queued[device]))
            violation = "stale read";
    for (Program &program : world_.programs)
        if (program.action != nullptr && program.outcome.pending == 0)
            violation += settle(program);
    if (responses().size() > responded) {
        const auto response = responses()[responded].opcode<SnoopResponse>();
        if (response == SnoopResponse::v_fwd_v || response == SnoopResponse::v_hit_v)
            world_.snapshot = world_.current;
    }
    const std::string standing = inspect();
    return standing.empty() ? violation : standing;
}

// One writer or many readers, and every copy is current.
std::string Explorer::inspect() const {
    std::string held;
    bool stale = world_.holding && !poisoned() && version_in(world_.memory) != world_.current;
    if (world_.holding)
        held += world_.wanted == Access::write ? 'M' : 'S';
    for (const Cache &cache : agents_.caches) {
        if (cache.state(0) == LineState::invalid)
            continue;
        held += "ISEM"[static_cast<size_t>(cache.state(0))];
        stale |= version_in(cache.contents(0)) != world_.current;
    }
    std::ranges::sort(held);
    if (held.size() > 1 && held.front() != 'S')
        return std::string(1, held[0]) + " and " + held[1];
    return stale ? "stale read" : "";
}

// Devices are alike, so states that differ only in which is which are one.
const std::string &Explorer::key() {
    for (unsigned device = 0; device < scope_.devices; ++device) {
        const Program &program = world_.programs[device];
        views_[device].clear();
        Key view(views_[device], world_, program);
        view.add(program.action == nullptr ? 0 : 1 + (program.action - actions.data()));
        view.add((program.dead ? 1 : 0) + (program.writing != 0 ? 2 : 0) +
                 (program.sent != 0 ? 4 : 0));
        view.add(world_.memory);
        agents_.caches[device].add_to(view);
        agents_.home.add_to(device, 0, view);
    }
    std::sort(views_.begin(), views_.begin() + std::min<size_t>(scope_.devices, views_.size()));
    key_.assign({static_cast<char>(world_.wanted), static_cast<char>(world_.holding)});
    for (const std::string &view : views_)
        key_.append(1, static_cast<char>(view.size())).append(view);
    return key_;
}

std::string Explorer::narrate(Move move) const {
    const std::string device = "device " + std::to_string(move.device + 1);
    const auto channel = static_cast<Channel>(move.which);
    switch (move.kind) {
    case Move::Kind::act:
        return device + ' ' + actions[move.which].name;
    case Move::Kind::die:
        return device + " dies";
    case Move::Kind::acquire:
        return static_cast<Access>(move.which) == Access::read ? "host wants to read"
                                                               : "host wants to write";
    case Move::Kind::write:
        return "host writes";
    case Move::Kind::to_device:
        return device + " gets " +
               message_name(Direction::h2d, agents_.home.outbox(move.device).messages(channel)[0]);
    case Move::Kind::to_host:
        return "host gets " +
               message_name(Direction::d2h,
                            agents_.caches[move.device].outbox().messages(channel)[0]) +
               " from " + device;
    case Move::Kind::recall:
        return "host recalls the line";
    default:
        return "host releases the line";
    }
}

void Explorer::report(const std::string &violation, const State &start, uint32_t node,
                      std::optional<Move> last) {
    if (result_.violations.contains(violation))
        return;
    std::deque<Move> path;
    if (last)
        path.push_back(*last);
    for (; node != 0; node = nodes_[node].parent)
        path.push_front(nodes_[node].move);
    load(start);
    std::vector<std::string> &describe_path = result_.violations[violation];
    for (const Move move : path) {
        describe_path.push_back(narrate(move));
        step(move);
    }
}

SearchResult Explorer::run() {
    const State start{agents_, world_, 0};
    std::unordered_set<std::string> seen{key()};
    std::deque<State> frontier{start};
    nodes_.push_back({});
    for (; !frontier.empty(); frontier.pop_front()) {
        const State &from = frontier.front();
        load(from);
        const std::string here = key();
        bool stuck = has_work();
        for (const Move move : moves()) {
            load(from);
            ++result_.steps;
            const std::string violation = step(move);
            stuck &= !move.is_progress() || (violation.empty() && key() == here);
            if (!violation.empty()) {
                report(violation, start, from.node, move);
            } else if (seen.insert(key()).second) {
                frontier.push_back({agents_, world_, static_cast<uint32_t>(nodes_.size())});
                nodes_.push_back({from.node, move});
            }
        }
        if (stuck)
            report("deadlock", start, from.node, std::nullopt);
    }
    result_.states = seen.size();
    return result_;
}

} // namespace

SearchResult search(const SearchScope &scope) {
    if (scope.devices < 1 || scope.devices > SearchScope::max_devices)
        throw Error(EINVAL, "a search has 1 to 3 devices");
    return Explorer(scope).run();
}

} // namespace softhfi::cxl
