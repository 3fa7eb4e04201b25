#pragma once

#include "prov/base/address.hpp"
#include "prov/base/io_list.hpp"
#include "prov/packet/host_costs.hpp"

#include <array>
#include <optional>
#include <string_view>

// What passes between a served fabric and its clients, on a Unix socket that keeps the bounds of
// messages. Each side checks that the other is the same user. The socket's closing tells either
// side that the other has ended.
//
//   operator                              driver
//   Opening(command), words ------------>
//                 <---------------------- Answer, then text until the socket closes
//
//   process                               driver
//   Join -------------------------------> places it on a host
//                 <---------------------- Answer; then Welcome with the bell, or why not
//
// From then on a message holds Records. The process has a clock of its own, and the two take turns:
//
//   open, close, packet ----------------> each happens in the model at its time stamp
//   wait -------------------------------> runs the model, as far as all the clocks allow
//                 <---------------------- packet, gone: each with the time at which it shows
//                 <---------------------- resume: the time now, and how far the news is complete
//
// A process never stamps anything earlier than it has already stamped or been told. The model runs
// only up to the least such time, so nothing arrives in anybody's past.
//
// A process that is busy elsewhere would hold the model back. The driver then sends it a Bell, on a
// second socket, and a thread of the provider takes its turns until it returns.
namespace softhfi::packet {

constexpr uint32_t fabric_protocol = 3;
constexpr size_t max_fabric_message = 65536;

// libfabric's FI_TC_* labels, by which an endpoint may pick its virtual fabric.
enum class TrafficClass : uint8_t {
    unspecified,
    best_effort,
    low_latency,
    dedicated_access,
    bulk_data,
    scavenger,
    network_control,
};
constexpr std::array<std::string_view, 7> traffic_class_names{
    "none",      "best-effort", "low-latency",    "dedicated-access",
    "bulk-data", "scavenger",   "network-control"};

struct Opening {
    enum class Kind : uint32_t { join, command };

    uint32_t protocol = fabric_protocol;
    Kind kind = Kind::join;
};

struct Join {
    static constexpr uint32_t no_rank = ~uint32_t{0};

    Opening opening;
    uint32_t rank = no_rank; // in its job, if the launcher says
    uint16_t job = 0;        // the J_KEY of its job key
    uint16_t starting = 0;   // it is in MPI_Init
};

struct Answer {
    uint32_t error = 0; // an errno value
    uint32_t text_bytes = 0;
};

enum class Compute : uint8_t { measured, none, replayed };

// The bell comes with it, and for Compute::replayed, memory that holds the rank's ComputeEntries.
struct Welcome {
    HostCosts costs{};
    Ticks now{};
    uint64_t exploration = 0; // the seed of the variations, or 0 for none
    uint64_t replay_entries = 0;
    uint32_t rank = 0;
    uint32_t datagram_bytes = 0;
    Compute compute = Compute::measured;
    bool predicting = false;  // the ranks wait for each other at the end
    bool shares_host = false; // with other ranks, which may share memory with it
    bool recording = false;
    bool tracing = false;
};

// A stretch of computing in a recording.
struct ComputeEntry {
    uint32_t site;   // where in the program it ended
    uint32_t closes; // 1 if that was a call of MPI that does not merely poll
    int64_t ns;
};
static_assert(sizeof(ComputeEntry) == 16);

struct Record {
    enum class Kind : uint8_t {
        // Either side sends this one. The address is the other endpoint's, and the packet follows.
        packet,

        // A process sends these.
        open,      // `value` is its TrafficClass, and the name of a virtual fabric follows
        close,     // of an endpoint
        advance,   // its clock has reached the stamp
        wait,      // a Wait follows
        interrupt, // `value` is the turn whose wait should end
        end,       // its program has ended, and its Spent follows
        caveat,    // `value` is a Caveat
        failure,   // text follows
        report,    // a part of the answer to Resume::describe follows
        compute,   // a ComputeEntry follows
        span,      // a call of MPI ends: the time at which it began follows, and then its name

        // The driver sends these.
        opened,  // P_Keys follow: the one to send with, and then its port's others
        refused, // text follows
        gone,    // nobody has that address any more
        resume,  // `value` is a Resume, and a Turn follows
    };

    static Record of(Kind kind, Ticks time, uint32_t endpoint = 0, Address address = {}) noexcept {
        return {time, endpoint, address.host.ipv4(), address.port, kind};
    }
    [[nodiscard]] Address address() const noexcept { return {host, port}; }

    Ticks time{};
    uint32_t endpoint = 0; // a process numbers its own
    uint32_t host = 0;
    uint16_t port = 0;
    Kind kind = Kind::packet;
    bool local = false; // an arriving packet is from a rank on the same host
    // For a packet that is sent, this is how many ns later the adapter can start on it.
    uint32_t value = 0;
    uint64_t size = 0; // of what follows
};
static_assert(sizeof(Record) == 32);

constexpr size_t max_record_body = max_fabric_message - sizeof(Record);

// Takes the next record off a message, and returns what follows it. Empty if it is not all there.
inline std::optional<Bytes> take_record(Bytes &message, Record &record) noexcept {
    if (!take(message, record) || record.size > message.size())
        return std::nullopt;
    const Bytes body = message.first(record.size);
    message = message.subspan(body.size());
    return body;
}

// Where a process's time has gone. It waited for the rest.
struct Spent {
    Ticks computing{};
    Ticks software{};
};

// A wait ends at `until`. A packet that makes a header entry ends it sooner, but not before `from`.
struct Wait {
    enum class Stance : uint8_t {
        timed,    // it goes on at `until`, whatever happens
        spinning, // the same, but it has done nothing except poll for very long
        blocked,  // in a call of MPI that only a message or another rank can end
        launcher, // in a call of MPI that waits for something outside the fabric
        started,  // at the end of MPI_Init, until the job's other ranks are too
        finished, // in MPI_Finalize, until the job's other ranks are too
        away,     // the program is outside the provider, and an interrupt says when it is back
    };

    Ticks from{};
    Ticks until = never;
    // These two end it only if time gets there for some other reason. At `glance` it looks whether
    // its call can go on without a message.
    Ticks keepalive = never;
    Ticks glance = never;
    Spent spent;
    Stance stance = Stance::timed;
    bool fruitless = false; // nothing has happened in it since its last wait
    bool declared = false;  // it is away in a wait of the provider's, which only a packet can end
    bool may_call = false;  // another of its threads may yet call MPI
};

enum class Resume : uint8_t {
    due,         // its time or a packet has come
    nudged,      // nothing else can happen, so it should look once more
    released,    // the other ranks have started or finished too
    interrupted, // as it asked
    describe,    // it should report what it waits for, and wait again
};

struct Turn {
    Ticks horizon{}; // all that arrives before this has come
    // What the time of day and the monotonic clock read as the latest program started.
    int64_t realtime_s = 0;
    int64_t monotonic_s = 0;
};

// Why a run may not repeat, or may be wrong.
enum class Caveat : uint8_t { threads, launcher, spin, stalled, outside, file_io, replay, no_mpi };

struct Bell {
    enum class Kind : uint32_t {
        catch_up, // charge what the program has computed so far
        go_away,  // let the model run on without the program
    };

    Kind kind;
    uint32_t turn; // how often the process has been resumed; a bell of an earlier turn is void
};

} // namespace softhfi::packet
