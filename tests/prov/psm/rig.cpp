#include "tests/prov/psm/rig.hpp"

namespace softhfi::test {

Buffer patterned(size_t size, uint64_t seed) {
    Buffer bytes((size + 7) / 8 * 8);
    uint64_t word = seed * 0x9E3779B97F4A7C15 + 1;
    for (size_t at = 0; at < size; at += 8, word = word * 6364136223846793005 + 1442695040888963407)
        std::memcpy(&bytes[at], &word, 8);
    bytes.resize(size);
    return bytes;
}

Buffer sealed(packet::Header header, Bytes payload) {
    std::array<std::byte, packet::max_trailer_bytes> trailer{};
    header.set_payload_size(payload.size());
    const size_t size = packet::seal(header, payload, trailer.data());
    Buffer bytes;
    packet::Frame{{bytes_of(header), payload, Bytes(trailer).first(size)}}.append_to(bytes);
    return bytes;
}

Node::Node(Address at, std::unique_ptr<wire::PacketWire> wire, const Clock &clock,
           const Setup &setup)
    : address(at), key_(setup.parameters.job_key) {
    hfi::AdapterSetup hardware{.address = at,
                               .parameters = setup.parameters,
                               .key = key_,
                               .clock = clock,
                               .waker = nobody_,
                               .counters = counters,
                               .wire = std::move(wire),
                               .config = setup.config};
    engine = std::make_unique<psm::Engine>(std::move(hardware), pool, regions, setup.tuning);
}

Node::~Node() {
    engine = nullptr;
    while (!queue_.entries.empty())
        pool.requests.destroy(queue_.entries.pop_front());
}

psm::Operation Node::operation(uint32_t options, uint64_t tag, uint64_t data) {
    return {{.context = &outcomes_.emplace_back(), .data = data, .tag = tag},
            &sink_,
            options | psm::option::report,
            0};
}

Outcome &Node::send(const Node &to, const IoList &data, uint64_t tag, uint32_t options,
                    uint64_t cq_data) {
    const psm::Operation what = operation(
        options | psm::option::tagged | (cq_data != 0 ? psm::option::has_data : 0), tag, cq_data);
    Outcome &outcome = outcome_of(what.entry);
    if (const int status = engine->send(peer(to), what, data))
        outcome = {.done = true, .error = -status};
    return outcome;
}

psm::Request &Node::wanted(const IoList &into, const psm::Pattern &pattern) {
    const psm::Operation what = operation(psm::option::tagged, pattern.tag);
    psm::Request &request = pool.requests.make(what.entry, what.sink, what.options);
    request.set_pieces(into);
    request.ignore = pattern.ignore;
    request.peer = pattern.source;
    return request;
}

Outcome &Node::receive(const IoList &into, const psm::Pattern &pattern, unsigned context) {
    psm::Request &request = wanted(into, pattern);
    Outcome &outcome = outcome_of(request.entry);
    engine->receiver.matcher(context).post(request);
    if (pattern.source != 0)
        engine->expect(engine->peer(Address::of_key(pattern.source)));
    return outcome;
}

bool Node::poll() {
    bool moved = engine->progress();
    for (; !queue_.entries.empty(); moved = true) {
        psm::Request &request = queue_.entries.pop_front();
        Outcome &outcome = outcome_of(request.entry);
        // A second completion of one operation must not pass for a success.
        outcome = {true, outcome.done ? EALREADY : request.error, request.entry,
                   Address::of_key(request.peer),
                   request.error == psm::error_truncated ? request.excess : 0};
        pool.requests.destroy(request);
    }
    return moved;
}

Node &Rig::add_at(Address address, Setup setup) {
    setup.tuning.connecting.seed += ++made_;
    return nodes.emplace_back(address, network.attach(address), clock, setup);
}

void Rig::kill(const Node &node) {
    nodes.remove_if([&](const Node &each) { return &each == &node; });
}

void Rig::close(const Node &node) {
    psm::Engine &engine = *node.engine;
    engine.stop_receiving();
    run_until([&] { return engine.drained(); });
    engine.say_farewell();
    run_until([&] { return engine.parted(); });
    kill(node);
}

bool Rig::run_until(const std::function<bool()> &done, Time limit) {
    const Time end = clock.now() + limit;
    for (Time idle{}; !done();) {
        if (clock.now() >= end)
            return false;
        bool moved = false;
        for (Node &node : nodes)
            if (std::ranges::count(asleep, &node) == 0)
                moved |= node.poll();
        const Time step = moved ? 200ns : std::min<Time>(1us + idle / 4, 5ms);
        idle = moved ? 0ns : idle + step;
        clock.advance(step);
    }
    return true;
}

bool Rig::finish(const std::vector<const Outcome *> &outcomes, Time limit) {
    return run_until([&] { return std::ranges::all_of(outcomes, &Outcome::done); }, limit) &&
           std::ranges::all_of(outcomes, &Outcome::succeeded);
}

void Rig::intercept(std::function<bool(Address, packet::Header &, Time &)> see) {
    network.filter = [see = std::move(see)](Address from, Address, Buffer &bytes, Time &delay) {
        packet::Header header{};
        Bytes payload;
        if (Bytes whole = bytes; packet::unseal(whole, header, payload) != packet::Damage::none)
            return;
        const packet::Header before = header;
        if (!see(from, header, delay))
            bytes.clear();
        else if (header != before)
            bytes = sealed(header, payload);
    };
}

} // namespace softhfi::test
