#include "util/fabric/workload/psm_workload.hpp"

#include "prov/psm/engine.hpp"
#include "util/common/failure.hpp"
#include "util/fabric/model/gateway.hpp"

namespace softhfi::fabric {
namespace {

constexpr unsigned max_under_way = 2;     // messages, from each sender
constexpr size_t receive_bytes = 4 << 20; // that a process lets its peers have on the way

// A process on a host, with the provider's whole stack below libfabric. It makes progress when a
// packet arrives or a message is due. It also polls at intervals, to run its timers and to notice
// room in its HFI.
class Process final : Gateway::Client, Clock, psm::Observer {
public:
    using Step = std::function<void(Process &)>;

    Process(Model &model, Gateway &gateway, Address name, uint64_t seed, Step step)
        : address(name), model_(model), gateway_(gateway), step_(std::move(step)),
          timer_(model.simulator().events, Phase::control, [this] { run(); }),
          engine({.address = name,
                  .parameters = parameters_,
                  .key = key_,
                  .clock = *this,
                  .waker = waker_,
                  .counters = counters,
                  .wire = std::make_unique<Wire>(*this)},
                 pool, regions_, {.connecting = {.seed = seed}}) {
        engine.set_observer(this);
    }

    void attach(NodeId hfi, size_t virtual_fabric) {
        gateway_.attach(address, hfi, virtual_fabric, *this);
        timer_.set(model_.now());
    }
    void wake_by(Ticks time) { timer_.set_by(time); }

private:
    class Wire final : public wire::PacketWire {
    public:
        explicit Wire(Process &process) noexcept : process_(process) {}

        size_t send(const wire::Path &path, wire::Frames frames) noexcept override {
            size_t taken = 0;
            for (; taken < frames.size() && process_.gateway_.has_room(process_.address); ++taken) {
                std::vector<std::byte> bytes;
                bytes.reserve(frames[taken].size());
                frames[taken].append_to(bytes);
                process_.gateway_.send(process_.address, path.to, std::move(bytes));
            }
            return taken;
        }
        bool receive(Listener &listener) noexcept override {
            const auto arrivals = std::exchange(process_.arrivals_, {});
            for (const auto &[from, packet] : arrivals)
                listener.datagram(from, packet);
            return !arrivals.empty();
        }
        [[nodiscard]] uint32_t mtu(Address /*to*/) const noexcept override {
            return process_.gateway_.datagram_bytes();
        }
        [[nodiscard]] size_t capacity() const noexcept override { return receive_bytes; }
        [[nodiscard]] bool has_credits() const noexcept override { return true; }

    private:
        Process &process_;
    };

    [[nodiscard]] Time now() const noexcept override {
        return std::chrono::floor<Time>(model_.now());
    }
    void gone(Address /*peer*/) override {} // nobody leaves
    void on_note(psm::Peer & /*from*/, Bytes /*text*/) noexcept override {}
    void on_loss(psm::Peer &peer, int /*error*/) noexcept override {
        if (on_peer_lost)
            on_peer_lost(peer.address());
    }
    void deliver(Address from, Bytes packet, Ticks waited) override {
        if (on_packet)
            on_packet(packet.size(), waited);
        arrivals_.emplace_back(from, std::vector(packet.begin(), packet.end()));
        timer_.set(model_.now());
    }

    void run() {
        constexpr Ticks poll_interval = 500ns;
        constexpr unsigned most_polls = 16;
        for (unsigned poll = 0; poll < most_polls; ++poll) {
            step_(*this);
            if (!engine.progress() && arrivals_.empty())
                break;
        }
        timer_.set_by(model_.now() + poll_interval);
    }

public:
    const Address address;
    Counters counters;
    psm::RequestPool pool;
    psm::CompletionQueue completions;
    const psm::Sink sink{&completions};
    std::function<void(size_t bytes, Ticks waited)> on_packet;
    std::function<void(Address peer)> on_peer_lost;

private:
    Model &model_;
    Gateway &gateway_;
    Step step_;
    Timer timer_;
    std::vector<std::pair<Address, std::vector<std::byte>>> arrivals_;
    Parameters parameters_{.peer_timeout = 50ms}; // so that a flow which is cut off ends soon
    JobKey key_{"simulation"};
    Waker waker_;
    psm::MemoryRegions regions_;

public:
    psm::Engine engine;
};

// A message's contents follow from its tag.
void fill_message(std::vector<std::byte> &bytes, size_t size, uint64_t tag) {
    bytes.resize(size);
    Rng(tag).fill(bytes);
}

// Each sender is a process with a few messages under way, and each receiving host runs one
// receiving process. A receive is posted when its send starts.
class PsmWorkload final : public Workload {
public:
    PsmWorkload(Model &model, const Flow &flow) : Workload(model, flow), gateway_(model) {
        for (size_t index = 0; index < flow.from.size(); ++index) {
            Process &process = start(flow.from[index], [this, index](Process &own) {
                reap(own);
                send_what_is_due(index);
            });
            process.on_peer_lost = [this, index](Address peer) { give_up(index, peer); };
            senders_.push_back({&process, model.now()});
        }
        for (const NodeId hfi : flow.to) {
            if (receivers_.contains(hfi))
                continue;
            receivers_[hfi] = &start(hfi, [this](Process &process) { reap(process); });
            receivers_[hfi]->on_packet = [this](size_t bytes, Ticks waited) {
                count_packet(flits_for(bytes), waited);
            };
        }
    }

    ~PsmWorkload() override {
        for (Process &process : processes_)
            while (!process.completions.entries.empty())
                process.pool.requests.destroy(process.completions.entries.pop_front());
    }

    [[nodiscard]] bool finished() const override { return messages_.empty(); }

    const FlowResult &result() override {
        totals().resent = totals().becns = 0;
        for (const Process &process : processes_) {
            totals().resent += process.counters.retransmits + process.counters.windows_repaired;
            totals().becns += process.counters.becn_received;
        }
        return totals();
    }

private:
    struct Sender {
        Process *process;
        Ticks due;
        unsigned under_way = 0;
    };
    struct Message {
        uint64_t tag;
        size_t sender;
        Process *receiver;
        Ticks created;
        unsigned open_ends = 2;
        std::vector<std::byte> sent;
        std::vector<std::byte> received;
    };

    Process &start(NodeId hfi, Process::Step step) {
        const Address address{INADDR_LOOPBACK, static_cast<uint16_t>(processes_.size() + 1)};
        Process &process =
            processes_.emplace_back(model(), gateway_, address, rng().next(), std::move(step));
        process.attach(hfi, flow().virtual_fabric);
        return process;
    }

    void send_what_is_due(size_t index) {
        const Sender &sender = senders_[index];
        const Ticks now = model().now();
        while (now < stop() && sender.under_way < max_under_way) {
            if (now < sender.due)
                return sender.process->wake_by(sender.due);
            if (!send(index))
                return;
        }
    }

    bool send(size_t index) {
        constexpr uint32_t options = psm::option::report | psm::option::tagged;
        Sender &sender = senders_[index];
        Process &process = *sender.process;
        Process &receiver = *receivers_[next_receiver(index)];
        const Ticks now = model().now();
        const uint64_t tag = ++totals().sent;
        const Ticks created = flow().load >= 1 ? now : sender.due;
        Message &message = messages_[tag] = {tag, index, &receiver, created};
        sender.due = flow().load >= 1
                         ? now
                         : sender.due + next_gap(flit_time(model().plan().hardware.link_gbps) *
                                                 flits_for(flow().size + packet::overhead_bytes));
        fill_message(message.sent, flow().size, tag);
        if (process.engine.send(process.engine.peer(receiver.address),
                                {{&message, 0, 0, nullptr, 0, tag}, &process.sink, options, 0},
                                {message.sent.data(), message.sent.size()}) != 0) {
            messages_.erase(tag); // it shows as sent and not delivered
            return false;
        }
        ++sender.under_way;
        message.received.resize(flow().size);
        psm::Request &receive = receiver.pool.requests.make(
            psm::Completion{&message, is_receive, flow().size, message.received.data(), 0, tag},
            &receiver.sink, options);
        receive.ignore = 0;
        receiver.engine.receiver.matcher(0).post(receive);
        return true;
    }

    // A receive from any source would wait for ever, so it is cancelled. One that has already been
    // matched fails by itself.
    static void cancel_receive(Message &message) {
        message.receiver->engine.receiver.matcher(0).cancel(&message);
    }

    // A small send completes before it is acknowledged, so it may be lost without an error.
    void give_up(size_t sender, Address receiver) {
        for (auto &[tag, message] : messages_)
            if (message.sender == sender && message.receiver->address == receiver)
                cancel_receive(message);
    }

    void reap(Process &process) {
        while (!process.completions.entries.empty()) {
            psm::Request &request = process.completions.entries.pop_front();
            Message &message = *static_cast<Message *>(request.entry.context);
            const bool received = (request.entry.flags & is_receive) != 0;
            if (received && request.error == 0)
                count_message(message);
            if (!received && request.error != 0)
                cancel_receive(message);
            process.pool.requests.destroy(request);
            if (--message.open_ends == 0) {
                Sender &sender = senders_[message.sender];
                --sender.under_way;
                if (sender.process != &process)
                    sender.process->wake_by(model().now());
                messages_.erase(message.tag);
            }
        }
    }

    void count_message(const Message &message) {
        ++(message.received == message.sent ? totals().delivered : totals().damaged);
        count_item(message.created);
    }

    static constexpr uint64_t is_receive = 1 << 10;

    Gateway gateway_;
    std::map<uint64_t, Message> messages_;
    std::vector<Sender> senders_;
    std::deque<Process> processes_;
    std::map<NodeId, Process *> receivers_;
};

} // namespace

void check_psm_flow(const Plan &plan, const Flow &flow) {
    constexpr uint64_t most_bytes = 1 << 30;
    constexpr size_t most_processes = 1024;
    if (flow.from.size() + flow.to.size() > most_processes ||
        uint64_t{flow.size} * flow.from.size() * 2 * max_under_way > most_bytes)
        fail("{}: the PSM flow {} may have {} senders and receivers, and {} MiB of buffers, of "
             "which each sender takes {} times its size",
             flow.origin, flow.name, most_processes, most_bytes >> 20, 2 * max_under_way);
    const Lids lids(plan.topology.graph(), plan.policy);
    try {
        for (const std::vector<NodeId> *hfis : {&flow.from, &flow.to})
            for (const NodeId hfi : *hfis)
                Gateway::check_place(plan, hfi, lids.of_node[hfi], flow.virtual_fabric);
    } catch (const Failure &error) {
        fail("{}: {}", flow.origin, error.what());
    }
}

std::unique_ptr<Workload> psm_workload(Model &model, const Flow &flow) {
    return std::make_unique<PsmWorkload>(model, flow);
}

} // namespace softhfi::fabric
