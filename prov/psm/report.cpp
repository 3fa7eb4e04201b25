#include "prov/psm/report.hpp"

#include "prov/base/statistics.hpp"

#include <charconv>

namespace softhfi::psm {
namespace {

struct Listing {
    void add(auto &&make) {
        if (++count <= most_listed)
            items.push_back(make());
    }

    size_t count = 0;
    std::vector<JsonObject> items;
};

// As text, since JSON's readers lose the low bits of a large number. An untagged message has none.
std::optional<std::string> tag_text(bool tagged, uint64_t bits) {
    if (!tagged)
        return std::nullopt;
    std::array<char, 16> digits{};
    const std::string text(digits.begin(),
                           std::to_chars(digits.begin(), digits.end(), bits, 16).ptr);
    return "0x" + std::string(digits.size() - text.size(), '0') + text;
}

std::optional<std::string> address_text(uint64_t key) {
    return key == 0 ? std::nullopt : std::optional(Address::of_key(key).text());
}

void list_matcher(Engine &engine, unsigned context, Matcher &matcher, Listing &posted,
                  Listing &unexpected) {
    for (const bool tagged : {false, true}) {
        for (const Request &request : matcher.posted(tagged).all())
            posted.add([&] {
                return JsonObject()
                    .add("context", context)
                    .add("peer", address_text(request.peer))
                    .add("tag", tag_text(tagged, request.entry.tag))
                    .add("ignore", tag_text(tagged, request.ignore))
                    .add("bytes", request.entry.size);
            });
        for (const Message &message : matcher.unexpected(tagged).all()) {
            if (!engine.receiver.keeps(message)) // the matcher is shared
                continue;
            unexpected.add([&] {
                return JsonObject()
                    .add("context", context)
                    .add("peer", address_text(message.envelope.source))
                    .add("tag", tag_text(tagged, message.envelope.tag))
                    .add("bytes", message.envelope.size);
            });
        }
    }
}

// `request` may also be a Sender::Refusal.
void list_operation(Listing &into, const Peer &peer, const auto &request, const char *waits) {
    const uint64_t flags = request.entry.flags;
    into.add([&] {
        return JsonObject()
            .add("operation", (flags & flag::atomic) != 0    ? "atomic"
                              : (flags & flag::rma) != 0     ? "rma"
                              : (flags & flag::receive) != 0 ? "receive"
                                                             : "send")
            .add("peer", peer.address().text())
            .add("tag", tag_text((request.options & option::tagged) != 0, request.entry.tag))
            .add("bytes", request.entry.size)
            .add("waits_for", waits);
    });
}

void list_operations(Listing &into, Peer &peer) {
    if (peer.assembly.request != nullptr)
        list_operation(into, peer, *peer.assembly.request, "data");
    peer.unacknowledged().for_each_context([&](const void *request) {
        list_operation(into, peer, *static_cast<const Request *>(request), "acknowledgement");
    });
    for (const Request &request : peer.awaiting)
        list_operation(into, peer, request, "reply");
    for (const Request &request : peer.backlog)
        list_operation(into, peer, request, peer.live() ? "turn" : "connection");
}

const char *state_of(const Peer &peer) noexcept {
    switch (peer.state) {
    case Peer::State::connecting:
        return "connecting";
    case Peer::State::live:
        return peer.accepted() ? "connected" : "connecting";
    case Peer::State::draining:
        return "closing";
    case Peer::State::closed:
        break;
    }
    return peer.departed ? "closed" : peer.endings > 0 ? "failed" : "unconnected";
}

JsonObject describe_peer(const Peer &peer, const IndexOf &index_of) {
    constexpr std::array pressures{"none", "payload", "envelopes"};
    const char *wire = peer.wire_name();
    return JsonObject()
        .add("address", peer.address().text())
        .add("index", index_of(peer.address()))
        .add("state", state_of(peer))
        .add("wire", wire != nullptr ? std::optional(wire) : std::nullopt)
        .add("queued", peer.backlog_size)
        .add("unacknowledged", peer.unacknowledged().size())
        .add("unexpected", peer.held_messages)
        .add("pressure", pressures[static_cast<size_t>(peer.pressure)]);
}

// Those that we are waiting for, or that we keep waiting, come first.
std::vector<Peer *> peers_by_interest(Engine &engine) {
    std::vector<uint64_t> sources;
    engine.receiver.for_each_source([&](uint64_t source) { sources.push_back(source); });
    std::ranges::sort(sources);
    std::vector<Peer *> peers;
    engine.peers.for_each([&](Peer &peer) { peers.push_back(&peer); });
    std::ranges::sort(peers, {}, &Peer::key);
    std::ranges::stable_partition(peers, [&](const Peer *peer) {
        return peer->backlog_size + peer->unfinished + peer->transfers + peer->held_messages +
                       peer->unacknowledged().size() >
                   0 ||
               std::ranges::binary_search(sources, peer->key);
    });
    return peers;
}

} // namespace

JsonObject report(Engine &engine, const IndexOf &index_of) {
    Listing posted;
    Listing unexpected;
    for (unsigned context = 0; context < hfi::message_contexts; ++context)
        if (Matcher *matcher = engine.receiver.existing_matcher(context))
            list_matcher(engine, context, *matcher, posted, unexpected);

    Listing pending;
    engine.rendezvous_sender.for_each([&](const Peer &peer, const Request &request, bool granted) {
        list_operation(pending, peer, request,
                       granted                                  ? "data"
                       : (request.entry.flags & flag::rma) != 0 ? "reply"
                                                                : "match");
    });
    for (const Inbound &transfer : engine.rendezvous_receiver.transfers())
        list_operation(pending, transfer.peer, transfer.request, "data");
    if (const Sender::Refusal *refusal = engine.sender.standing_refusal())
        if (const Peer *peer = engine.peers.find(Address::of_key(refusal->peer)))
            list_operation(pending, *peer, *refusal, "room");
    Listing peers;
    for (Peer *peer : peers_by_interest(engine)) {
        list_operations(pending, *peer);
        peers.add([&] { return describe_peer(*peer, index_of); });
    }

    JsonObject depths;
    JsonObject whole;
    whole.add("address", engine.transport.adapter().address().text());
    for (const auto &[name, listing] : {std::pair{"posted", &posted},
                                        {"unexpected", &unexpected},
                                        {"pending", &pending},
                                        {"peers", &peers}}) {
        depths.add(name, listing->count);
        whole.add(name, listing->items, std::identity());
    }
    return whole.add("depths", depths).add("counters", counters_json(engine.counters));
}

} // namespace softhfi::psm
