#include "util/tpacf/backend/cluster.hpp"

#include "util/tpacf/failure.hpp"

#include <cstring>

namespace softhfi::tpacf {
namespace {

enum Tag : uint8_t {
    plan_tag,
    workers_tag,
    load_tag,
    piece_tag,
    outcome_tag,
    failure_tag,
    stop_tag,
    stopped_tag
};

// A message is a structure and then an array. Every rank runs the same program.
struct WorkerEntry {
    std::array<char, 48> name;
    unsigned threads;
    bool is_reference;
};
struct LoadHead {
    Role role;
    SetSize size;
};
struct PieceHead {
    size_t worker;
    Piece piece;
};
struct OutcomeHead {
    size_t worker;
    Outcome::Status status;
};

template <class Head, class Item = char>
std::string encode(const Head &head, const std::vector<Item> &items = {}) {
    std::string bytes(reinterpret_cast<const char *>(&head), sizeof head);
    if (!items.empty())
        bytes.append(reinterpret_cast<const char *>(items.data()), items.size() * sizeof(Item));
    return bytes;
}

template <class Head, class Item = char>
std::pair<Head, std::vector<Item>> decode(const std::string &bytes) {
    std::pair<Head, std::vector<Item>> parts;
    static_assert(std::is_trivially_copyable_v<Head>);
    std::memcpy(static_cast<void *>(&parts.first), bytes.data(), sizeof(Head));
    parts.second.resize((bytes.size() - sizeof(Head)) / sizeof(Item));
    std::copy(bytes.begin() + sizeof(Head), bytes.end(),
              reinterpret_cast<char *>(parts.second.data()));
    return parts;
}

Ranks::Message await_message(const Ranks &ranks) {
    for (const Backoff backoff;; backoff.wait())
        if (auto message = ranks.receive())
            return std::move(*message);
}

void pass_on_failure(const Ranks::Message &message) {
    if (message.tag == failure_tag)
        fail("rank {}: {}", message.from, message.bytes);
}

unsigned threads_of(const Ranks &ranks, const Settings &settings) noexcept {
    return settings.threads != 0 ? settings.threads : ranks.own_cpus();
}

void share(const Ranks &ranks, const SetBuffers &buffers) {
    for (const std::span<std::byte> bytes : {buffers.points, buffers.weights, buffers.patches})
        ranks.broadcast(bytes);
}

class WorkerRank {
public:
    WorkerRank(const Ranks &ranks, const Settings &settings) : ranks_(ranks), settings_(settings) {}

    void run() {
        for (Backoff backoff;;) {
            const std::optional<Ranks::Message> message = ranks_.receive();
            if (message && message->tag == stop_tag)
                break;
            if (message && message->tag == load_tag)
                load(decode<LoadHead>(message->bytes).first);
            if (step(message))
                backoff = {};
            else
                backoff.wait();
        }
        accelerators_.reset();
        Ranks::send(0, stopped_tag, {});
    }

private:
    // True if anything happened.
    bool step(const std::optional<Ranks::Message> &message) {
        try {
            if (message && message->tag == plan_tag)
                open(message->bytes);
            if (message && message->tag == piece_tag) {
                const PieceHead head = decode<PieceHead>(message->bytes).first;
                accelerators_->start(head.worker, head.piece);
            }
            const auto outcome = accelerators_ ? accelerators_->poll() : std::nullopt;
            if (outcome)
                Ranks::send(0, outcome_tag,
                            encode(OutcomeHead{outcome->worker, outcome->status}, outcome->counts));
            return message || outcome;
        } catch (const std::exception &failure) {
            Ranks::send(0, failure_tag, failure.what());
            return false;
        }
    }

    void open(const std::string &bytes) {
        accelerators_.emplace(CxlDomain(), settings_.accelerators, threads_of(ranks_, settings_),
                              Plan::decoded(bytes));
        std::vector<WorkerEntry> entries;
        for (const Worker &worker : accelerators_->workers()) {
            WorkerEntry &entry =
                entries.emplace_back(WorkerEntry{{}, worker.threads, worker.is_reference});
            worker.name.copy(entry.name.data(), entry.name.size() - 1);
        }
        Ranks::send(0, workers_tag, encode(ranks_.own(), entries));
    }

    // The others would wait in the broadcast for ever, so a failure here ends the job.
    void load(const LoadHead &head) {
        try {
            accelerators_->load(head.role, head.size,
                                [&](const SetBuffers &buffers) { share(ranks_, buffers); });
        } catch (const std::exception &failure) {
            warn("rank {}: {}", ranks_.own(), failure.what());
            Ranks::abort();
        }
    }

    const Ranks &ranks_;
    const Settings &settings_;
    std::optional<Accelerators> accelerators_;
};

} // namespace

void run_worker_rank(const Ranks &ranks, const Settings &settings) {
    WorkerRank(ranks, settings).run();
}

Cluster::~Cluster() {
    send_to_all(stop_tag, {});
    own_.reset();
    for (int serving = ranks_.count() - 1; serving > 0;)
        serving -= await_message(ranks_).tag == stopped_tag ? 1 : 0;
}

void Cluster::send_to_all(int tag, std::string_view bytes) const {
    for (int rank = 1; rank < ranks_.count(); ++rank)
        Ranks::send(rank, tag, bytes);
}

void Cluster::open(const Settings &settings, const Plan &plan) {
    send_to_all(plan_tag, plan.encoded());
    own_.emplace(domain_.get(), settings.accelerators, threads_of(ranks_, settings), plan);

    std::vector<std::vector<Worker>> by_rank(static_cast<size_t>(ranks_.count()));
    by_rank[0] = own_->workers();
    for (int answers = 1; answers < ranks_.count(); ++answers) {
        const Ranks::Message message = await_message(ranks_);
        pass_on_failure(message);
        const auto [rank, entries] = decode<int, WorkerEntry>(message.bytes);
        for (const WorkerEntry &entry : entries)
            by_rank[rank].push_back({entry.name.data(), entry.threads, entry.is_reference});
    }
    for (size_t rank = 0; rank < by_rank.size(); ++rank) {
        first_worker_.push_back(workers_.size());
        for (Worker &worker : by_rank[rank]) {
            worker.name += by_rank.size() > 1 ? fmt::format(" of rank {}", rank) : "";
            if (worker.is_reference != own_->workers()[0].is_reference)
                fail<UsageFailure>("the reference engine cannot share its work with another");
            workers_.push_back(worker);
        }
    }
}

void Cluster::load(Role role, const Catalogue &catalogue) {
    const SetSize size{catalogue.points.size(), !catalogue.weights.empty(),
                       !catalogue.patches.empty()};
    own_->load(role, size, [&](const SetBuffers &buffers) {
        buffers.fill(catalogue);
        send_to_all(load_tag, encode(LoadHead{role, size}));
        share(ranks_, buffers);
    });
}

void Cluster::start(size_t worker, const Piece &piece) {
    const auto after = std::ranges::upper_bound(first_worker_, worker);
    const auto rank = static_cast<int>(after - first_worker_.begin() - 1);
    if (rank == 0)
        own_->start(worker, piece);
    else
        Ranks::send(rank, piece_tag, encode(PieceHead{worker - first_worker_[rank], piece}));
}

std::optional<Outcome> Cluster::poll() {
    const std::optional<Ranks::Message> message = ranks_.receive();
    if (!message)
        return own_->poll();
    pass_on_failure(*message);
    auto [head, counts] = decode<OutcomeHead, softhfi_pairs_bin>(message->bytes);
    return Outcome{first_worker_[message->from] + head.worker, head.status, std::move(counts)};
}

} // namespace softhfi::tpacf
