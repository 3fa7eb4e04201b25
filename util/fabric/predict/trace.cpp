#include "util/fabric/predict/trace.hpp"

#include <fmt/format.h>

namespace softhfi::fabric {
namespace {

using packet::Opcode;

// Perfetto keeps 0 for itself, and takes thread ids to be unique among all processes.
constexpr uint64_t fabric_process = 1;
constexpr uint64_t first_thread_track = 1 << 24;

uint64_t process_of(uint32_t rank) noexcept {
    return uint64_t{rank} + 2;
}

const char *protocol_of(Opcode opcode) noexcept {
    switch (opcode) {
    case Opcode::tiny:
    case Opcode::short_message:
    case Opcode::eager:
        return "eager";
    case Opcode::rts:
        return "rendezvous";
    case Opcode::am_request:
        return "one-sided";
    default:
        return nullptr;
    }
}

uint32_t message_bytes(const packet::Header &header) noexcept {
    using TinyLength = packet::LittleField<36, 23, 16>;
    using Length = packet::LittleField<48>;
    return header.opcode() == Opcode::tiny ? header.get<TinyLength>() : header.get<Length>();
}

} // namespace

Trace::Trace(const Model &model)
    : model_(model), text_(R"({"displayTimeUnit":"ns","traceEvents":[)") {
    text_ += json_line({{"name", "process_name"},
                        {"ph", "M"},
                        {"pid", fabric_process},
                        {"args", {{"name", "link loads"}}}});
    const Topology &topology = model.topology();
    for (NodeId node = 0; node < topology.size(); ++node)
        model.node(node).for_each_port([&](const Port &port) {
            const End end{node, port.number()};
            gauges_.push_back(
                {&port, topology.name(end) + " to " + topology.name(topology.graph().peer(end))});
        });
}

void Trace::add(const Json &event) {
    if (!is_full())
        text_.append(",\n").append(json_line(event));
}

void Trace::name_track(const char *what, uint64_t process, uint64_t thread,
                       const std::string &name) {
    add({{"name", what},
         {"ph", "M"},
         {"pid", process},
         {"tid", thread},
         {"args", {{"name", name}}}});
}

void Trace::started(const Process &process, Ticks time) {
    if (!start_)
        sampled_ = *(start_ = time);
    const uint64_t id = process_of(process.rank);
    name_track("process_name", id, id,
               fmt::format("rank {} on {}", process.rank, model_.topology().name(process.hfi)));
    name_track("thread_name", id, id, "messages");
}

void Trace::call(const Process &process, uint32_t thread, std::string_view name, Ticks from,
                 Ticks to) {
    const auto [track, fresh] =
        threads_.try_emplace({process.rank, thread}, first_thread_track + threads_.size());
    if (fresh)
        name_track("thread_name", process_of(process.rank), track->second, "MPI");
    add({{"name", name},
         {"cat", "mpi"},
         {"ph", "X"},
         {"pid", process_of(process.rank)},
         {"tid", track->second},
         {"ts", microseconds(from)},
         {"dur", seconds(to - from) * 1e6}});
}

// An arrow needs a slice at each end.
void Trace::mark_message(const JobObserver::Packet &packet, uint64_t id, bool arrival) {
    const Opcode opcode = packet.header.opcode();
    const uint64_t process = process_of(arrival ? packet.to : packet.from);
    const Json place{
        {"cat", "message"}, {"pid", process}, {"tid", process}, {"ts", microseconds(packet.time)}};
    Json slice{{"name", arrival ? fmt::format("from rank {}", packet.from)
                                : fmt::format("to rank {}", packet.to)},
               {"ph", "X"},
               {"dur", 0.001},
               {"args", {{"protocol", protocol_of(opcode)}}}};
    if (opcode != Opcode::am_request)
        slice["args"]["bytes"] = message_bytes(packet.header);
    Json arrow{{"name", "message"}, {"ph", arrival ? "f" : "s"}, {"bp", "e"}, {"id", id}};
    for (Json *event : {&slice, &arrow}) {
        event->update(place);
        add(*event);
    }
}

void Trace::sent(const JobObserver::Packet &packet) {
    const MessageKey key{packet.from, packet.to, packet.header.get<packet::bth::Psn>()};
    if (protocol_of(packet.header.opcode()) != nullptr &&
        under_way_.try_emplace(key, messages_ + 1).second)
        mark_message(packet, ++messages_, false);
}

void Trace::arrives(const JobObserver::Packet &packet) {
    if (protocol_of(packet.header.opcode()) == nullptr)
        return;
    if (const auto found =
            under_way_.extract({packet.from, packet.to, packet.header.get<packet::bth::Psn>()}))
        mark_message(packet, found.mapped(), true);
}

// The job's length is not known beforehand, so the samples lie a share of the time so far apart.
void Trace::advanced(Ticks time) {
    if (start_ && time - sampled_ >= std::max<Ticks>(2us, (time - *start_) / 256))
        sample_loads(time);
}

void Trace::sample_loads(Ticks time) {
    if (!start_ || time <= sampled_)
        return;
    for (Gauge &gauge : gauges_) {
        // A packet counts whole as it starts, so what does not fit is left for the next sample.
        const Ticks busy =
            std::clamp(gauge.port->transmitter.busy_time() - gauge.busy, Ticks{}, time - sampled_);
        gauge.busy += busy;
        const int64_t percent = std::lround(100 * seconds(busy) / seconds(time - sampled_));
        if (std::exchange(gauge.percent, percent) != percent)
            add({{"name", gauge.name},
                 {"cat", "link"},
                 {"ph", "C"},
                 {"pid", fabric_process},
                 {"ts", microseconds(sampled_)},
                 {"args", {{"percent", percent}}}});
    }
    sampled_ = time;
}

std::string Trace::finish() && {
    return std::move(text_) + "]}\n";
}

} // namespace softhfi::fabric
