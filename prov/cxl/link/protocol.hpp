// The messages of CXL.cache and CXL.mem. Opcodes are CXL 1.1's; their packing is our own.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string>

namespace softhfi::cxl {

constexpr size_t line_bytes = 64;
using Line = std::array<std::byte, line_bytes>;

// A device's own memory lies here in the host's address space, far above any region.
constexpr uint64_t device_memory_line = uint64_t{1} << 40;

enum class Direction : uint8_t { h2d, d2h };
constexpr Direction opposite(Direction direction) noexcept {
    return direction == Direction::h2d ? Direction::d2h : Direction::h2d;
}

// Each keeps its own order, and has its own credits.
enum class Channel : uint8_t {
    response,
    data,
    memory,      // M2S Req and S2M NDR
    memory_data, // M2S RwD and S2M DRS
    request,     // from the host, always a snoop
};
constexpr unsigned channel_count = 5;
constexpr bool carries_data(Channel channel) noexcept {
    return channel == Channel::data || channel == Channel::memory_data;
}

enum class Request : uint8_t {
    rd_curr = 0x01,
    rd_own = 0x02,
    rd_shared = 0x03,
    rd_any = 0x04,
    rd_own_no_data = 0x05,
    itom_wr = 0x06,
    mem_wr = 0x07,
    cl_flush = 0x08,
    clean_evict = 0x09,
    dirty_evict = 0x0A,
    clean_evict_no_data = 0x0B,
    wo_wr_inv = 0x0C,
    wo_wr_inv_f = 0x0D,
    wr_inv = 0x0E,
    cache_flushed = 0x10,
};
constexpr bool is_request(unsigned opcode) noexcept {
    return (opcode >= 0x01 && opcode <= 0x0E) || opcode == 0x10;
}
constexpr bool returns_data(Request request) noexcept {
    return request <= Request::rd_any;
}
constexpr bool is_evict(Request request) noexcept {
    return request >= Request::clean_evict && request <= Request::clean_evict_no_data;
}
constexpr bool is_weak_write(Request request) noexcept {
    return request == Request::wo_wr_inv || request == Request::wo_wr_inv_f;
}
constexpr bool is_write(Request request) noexcept {
    return request == Request::itom_wr || request == Request::mem_wr ||
           request == Request::wr_inv || is_weak_write(request);
}

enum class Response : uint8_t {
    write_pull = 1,
    go = 4,
    go_write_pull = 5,
    ext_cmp = 6,
    go_write_pull_drop = 8,
    fast_go_write_pull = 13,
    go_err_write_pull = 15,
};
enum class Go : uint8_t { shared = 1, exclusive = 2, invalid = 3, error = 4, modified = 6 };

enum class Snoop : uint8_t { data = 1, invalidate = 2, current = 3 };
enum class SnoopResponse : uint8_t {
    s_hit_se = 0x01,
    i_hit_i = 0x04,
    i_hit_se = 0x05,
    v_hit_v = 0x06,
    s_fwd_m = 0x07,
    i_fwd_m = 0x0F,
    v_fwd_v = 0x16,
};

enum class MemoryRequest : uint8_t { mem_inv = 0, mem_rd = 1, mem_rd_fwd = 3, mem_wr_fwd = 4 };
enum class MemoryWrite : uint8_t { mem_wr = 1, mem_wr_ptl = 2 };
enum class MemoryCompletion : uint8_t { cmp = 0, cmp_s = 1, cmp_e = 2 };
constexpr size_t bias_page_bytes = 4096; // of a device's memory

// A message is the first 3, 4 or 10 bytes of these two fields, by its channel.
struct Message {
    // What extra() holds on the channels with data, and in an NDR.
    static constexpr unsigned bogus = 1, poison = 2, partial = 4;
    static constexpr unsigned maps =
        8; // in a MemRd: the host will keep the page, and may modify it

    uint32_t head = 0; // bits 2:0 channel + 1, 7:3 opcode, 19:8 id, 31:20 extra
    uint64_t line = 0; // address bits 51:6

    // `id` is the CQID, UQID or tag. A GO has its state in `extra`, and a pull its UQID.
    template <class Opcode> static constexpr Message make(Channel channel, Opcode opcode,
                                                          unsigned id, unsigned extra = 0,
                                                          uint64_t line = 0) noexcept {
        return {(static_cast<unsigned>(channel) + 1) | static_cast<unsigned>(opcode) << 3 |
                    id << 8 | extra << 20,
                line};
    }

    [[nodiscard]] Channel channel() const noexcept { return static_cast<Channel>((head & 7) - 1); }
    template <class Opcode = unsigned> [[nodiscard]] Opcode opcode() const noexcept {
        return static_cast<Opcode>((head >> 3) & 31);
    }
    [[nodiscard]] unsigned id() const noexcept { return (head >> 8) & 0xFFF; }
    [[nodiscard]] unsigned extra() const noexcept { return head >> 20; }
    [[nodiscard]] bool has(unsigned flag) const noexcept { return (extra() & flag) != 0; }
};
constexpr unsigned id_count = 4096;
constexpr unsigned opcode_count = 32;

using PackedSizes = std::array<uint8_t, channel_count>; // in bytes
constexpr size_t addressed_size = 10;
constexpr PackedSizes packed_sizes(Direction direction) noexcept {
    return direction == Direction::h2d ? PackedSizes{4, 3, 10, 10, 10}
                                       : PackedSizes{3, 3, 3, 3, 10};
}

// The part of one line that a range of bytes covers.
struct Piece {
    uint64_t line = 0;
    uint8_t offset = 0;
    uint8_t size = line_bytes;

    static Piece first_of(uint64_t start, uint64_t length) noexcept {
        const uint64_t skipped = start % line_bytes;
        return {start / line_bytes, static_cast<uint8_t>(skipped),
                static_cast<uint8_t>(std::min(length, line_bytes - skipped))};
    }
    [[nodiscard]] bool whole() const noexcept { return size == line_bytes; }
};

constexpr uint64_t all_bytes = ~uint64_t{0};

// A message's data, wherever it lies.
struct Data {
    const std::byte *bytes; // a line's worth
    uint64_t enables;       // a bit for each byte that counts

    void write_to(std::byte *line) const noexcept;
};

struct Payload {
    Line bytes;
    uint64_t enables;

    static Payload of(Piece piece, const std::byte *from) noexcept;
    [[nodiscard]] Data data() const noexcept { return {bytes.data(), enables}; }
};

// The protocol's rules. Only the checks switch one off, to show what goes wrong without it.
struct Rules {
    bool snoop_pushes_go = true;    // a snoop never overtakes an earlier GO
    bool go_waits_for_snoop = true; // no GO goes to a device whose snoop of that line is open
    bool snoops = true;
};

// Takes what arrives on the channels. Throws an Error if the sender broke the protocol.
class Receiver {
public:
    virtual void receive(Message message) = 0;
    virtual void receive(Message message, Data data) = 0;

protected:
    ~Receiver() = default;
};
[[noreturn, gnu::cold]] void protocol_error(const char *what);

// Collects all of an agent's state that affects what it does next, so that a search can tell states
// apart.
class Fingerprint {
public:
    virtual void add(uint64_t value) = 0;
    virtual void add(const Line &line) = 0;

protected:
    ~Fingerprint() = default;
};

const char *channel_name(Direction direction, Channel channel) noexcept;
const char *opcode_name(Direction direction, Channel channel, unsigned opcode) noexcept; // or null
std::string message_name(Direction direction, Message message);                          // "GO-S"

} // namespace softhfi::cxl
