// The host's half of CXL.cache. One line has one transaction at a time.
//
//   device A             home agent             device B, which has the line in M
//   RdOwn ------------->            SnpInv --->
//                                   <---------- RspIFwdM and data, in either order
//   <------------------- GO-M and data
//
//   DirtyEvict -------->                        If a snoop took the line meanwhile, the pull is
//   <------------------- GO_WritePull           still answered, and the data is dropped as bogus.
//   data -------------->
//
// The link loses and repeats nothing. Before the host closes a port, it snoops the lines that the
// device owns. When a device dies, its open transactions end, and lines that only it may have had
// up to date are poisoned.
#pragma once

#include "prov/cxl/host/snoop_filter.hpp"
#include "prov/cxl/link/outbox.hpp"
#include "prov/cxl/link/unwritten_lines.hpp"

#include <map>
#include <optional>
#include <set>

namespace softhfi::cxl {

enum class Access : uint8_t { none, read, write };

struct Lines {
    uint64_t first = 0;
    uint64_t end = 0;

    static Lines covering(uint64_t offset, uint64_t length) noexcept {
        return {offset / line_bytes, (offset + length + line_bytes - 1) / line_bytes};
    }
    [[nodiscard]] bool contains(uint64_t line) const noexcept {
        return line >= first && line < end;
    }
    bool operator==(const Lines &) const = default;
};

class PoisonedLines : public std::set<uint64_t> {
public:
    [[nodiscard]] bool touch(Lines lines) const noexcept {
        const auto first = lower_bound(lines.first);
        return first != end() && *first < lines.end;
    }
    [[nodiscard]] std::vector<uint64_t> offsets_below(uint64_t limit) const {
        std::vector<uint64_t> offsets;
        for (auto line = begin(); line != end() && *line * line_bytes < limit; ++line)
            offsets.push_back(*line * line_bytes);
        return offsets;
    }
};

class HomeAgent;

// The host's processors, as far as the home agent knows them.
class Processors {
public:
    enum class Admission : uint8_t {
        granted,
        delayed, // the request waits for HomeAgent::reconsider()
        refused, // the device is answered with an error
    };

    // Whether devices may have this access to a line.
    virtual Admission admit(uint64_t line, Access access) = 0;
    // Is called when the host, or a device's write, has cleared the poison of these lines.
    virtual void poison_cleared(const HomeAgent & /*home*/, Lines /*lines*/) noexcept {}

protected:
    ~Processors() = default;
};

// It has no clock, thread or link, and can be copied, so that a search can try all of its states.
class HomeAgent {
public:
    struct Counts {
        uint64_t filtered = 0;    // requests that needed no snoop
        uint64_t delayed = 0;     // requests that waited for another, or for the host
        uint64_t host_snoops = 0; // for lines that the host wanted
        uint64_t page_snoops = 0; // for lines that only shared a page with those
        uint64_t bogus_data = 0;
    };

    HomeAgent(std::byte *memory, uint64_t lines, Processors &processors, unsigned ports,
              Rules rules = {});

    Outbox &outbox(unsigned port) noexcept { return outboxes_[port]; }
    [[nodiscard]] const Outbox &outbox(unsigned port) const noexcept { return outboxes_[port]; }

    // These take a message from a port. They throw if the device broke the protocol.
    void receive(unsigned port, Message message);
    void receive(unsigned port, Message message, Data data);

    // An orderly close takes three steps. First, this forgets the port's unanswered requests and
    // returns the lines that it owns. The caller must pass on no more of its requests.
    std::vector<uint64_t> stop_serving(unsigned port);
    // Second, this snoops some of those lines and removes those that are back. Call it until it
    // returns true, when memory has everything that the device wrote.
    bool take_back(unsigned port, std::vector<uint64_t> &lines);
    // Last, or at a death, this forgets the device. Returns how many lines that has poisoned.
    size_t detach(unsigned port, const UnwrittenLines &unwritten = {});

    // Snoops whatever stands in the way of the host's access, a few hundred lines at a time.
    // Returns the first line that is not yet clear; call again from there until that is the end.
    // Meanwhile admit() must delay conflicting requests. Lines outside `wanted` are counted as
    // the cost of a page's granularity.
    uint64_t recall(Lines lines, Access access, Lines wanted);
    void reconsider(Lines lines);
    [[nodiscard]] bool unused(Lines lines) const noexcept; // no device holds or is getting any

    [[nodiscard]] const PoisonedLines &poisoned() const noexcept { return poisoned_; }
    void clear_poison(Lines lines);

    // Moves the snoop filter to zeroed memory that other processes can read. If this process dies,
    // at whatever instruction, every line that is stale in memory has an entry that says so.
    void move_filter(SnoopFilter::Entry *to) noexcept {
        filter_.move_to(to, used_.first, used_.end);
    }

    [[nodiscard]] bool has_waiting() const noexcept { return !waiting_.empty(); }
    [[nodiscard]] bool idle() const noexcept {
        return waiting_.empty() && free_ids_.size() == transactions_.size();
    }
    [[nodiscard]] const Counts &counts() const noexcept { return counts_; }

    // Adds all the state that concerns one port and one line.
    void add_to(unsigned port, uint64_t line, Fingerprint &fingerprint) const;

private:
    static constexpr uint8_t nobody = max_ports; // a recall, or a request whose device has died

    struct Demand {
        uint64_t line = 0;
        uint16_t cqid = 0;
        uint8_t port = nobody;
        Request request{};
    };

    struct Transaction {
        enum class Phase : uint8_t { closed, snooping, pulling };

        Demand demand;
        Phase phase = Phase::closed;
        Ports snooped = 0;   // have yet to respond
        Ports forwarder = 0; // said that data follows
        bool has_data = false;
        bool keeps_data = false; // of the pull
    };

    [[nodiscard]] bool has_free_id() const noexcept {
        return !free_ids_.empty() || transactions_.size() < id_count;
    }
    void note_use(uint64_t line) noexcept {
        used_ = {std::min(used_.first, line), std::max(used_.end, line + 1)};
    }
    unsigned open(const Demand &demand, Transaction::Phase phase);
    void close(unsigned id);
    Transaction &transaction_of(Message message);

    [[nodiscard]] bool is_plain(uint64_t line) const noexcept { // memory has it, up to date
        return line < filter_.lines() && !filter_[line].owned && !filter_[line].busy &&
               !filter_[line].poisoned;
    }
    void take_request(const Demand &demand);
    void serve(const Demand &demand);
    void delay(const Demand &demand);
    [[nodiscard]] bool is_snooping(const Demand &demand) const noexcept;
    unsigned snoop(const Demand &demand, Ports ports, Snoop kind);
    void take_response(unsigned port, Message message);
    void conclude_snoops(unsigned id);

    void send_line(const Demand &demand);
    void answer(const Demand &demand, bool dirty);
    void answer_read(const Demand &demand, bool dirty);
    void answer_evict(const Demand &demand);
    void refuse(const Demand &demand);
    void pull(const Demand &demand, Response response, bool keeps_data);
    void take_pulled(unsigned id, Message message, Data data);
    void respond(const Demand &demand, Response response, unsigned extra = 0);
    void go(const Demand &demand, Go state);
    void poison(uint64_t line);
    void forget_requests(unsigned port);

    std::byte *memory_;
    Processors *processors_;
    Rules rules_;
    SnoopFilter filter_;
    Lines used_{UINT64_MAX, 0}; // no entry outside has ever been held or busy
    std::vector<Outbox> outboxes_;
    std::vector<Transaction> transactions_; // by UQID
    std::vector<uint16_t> free_ids_;
    std::multimap<uint64_t, Demand> waiting_; // by line, and then by arrival
    std::array<uint16_t, max_ports> waiting_from_{};
    bool short_of_ids_ = false; // some requests wait only for a free UQID
    PoisonedLines poisoned_;
    Counts counts_;
};

// One port's view of a home agent.
class HomePort final : public Receiver {
public:
    HomePort(HomeAgent &home, unsigned port) noexcept : home_(home), port_(port) {}
    virtual ~HomePort() = default;

    void receive(Message message) override { home_.receive(port_, message); }
    void receive(Message message, Data data) override { home_.receive(port_, message, data); }

private:
    HomeAgent &home_;
    unsigned port_;
};

} // namespace softhfi::cxl
