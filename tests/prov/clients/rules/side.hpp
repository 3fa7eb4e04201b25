#pragma once

#include "tests/prov/clients/rules/rule.hpp"

#include <array>
#include <memory>
#include <optional>
#include <vector>

namespace softhfi::rules {

using Bytes = std::vector<uint8_t>;
using List = std::vector<ibv_sge>;

// Bytes that differ from seed to seed and from place to place. None is 0.
Bytes pattern(size_t size, uint64_t seed);

// SoftHFI changes its way above 128 and 8192 bytes, less its headers for the first.
inline constexpr std::array<uint32_t, 11> sizes{0,   1,    8,    104,  105,    128,
                                                129, 4097, 8192, 8193, 300'001};
inline constexpr std::array<uint32_t, 2> short_and_long{64, 20'000};

constexpr unsigned remote_access =
    IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;
constexpr unsigned full_access = IBV_ACCESS_LOCAL_WRITE | remote_access;
constexpr uint32_t usual_qkey = 0x1234'5678;
constexpr uint32_t grh_bytes = sizeof(ibv_grh);

struct Destroyer {
    void operator()(ibv_context *object) const { expect_eq(ibv_close_device(object), 0); }
    void operator()(ibv_pd *object) const { expect_eq(ibv_dealloc_pd(object), 0); }
    void operator()(ibv_mr *object) const { expect_eq(ibv_dereg_mr(object), 0); }
    void operator()(ibv_ah *object) const { expect_eq(ibv_destroy_ah(object), 0); }
    void operator()(ibv_cq *object) const { expect_eq(ibv_destroy_cq(object), 0); }
    void operator()(ibv_srq *object) const { expect_eq(ibv_destroy_srq(object), 0); }
    void operator()(ibv_qp *object) const { expect_eq(ibv_destroy_qp(object), 0); }
    void operator()(ibv_comp_channel *object) const {
        expect_eq(ibv_destroy_comp_channel(object), 0);
    }
};
template <class T> using Owned = std::unique_ptr<T, Destroyer>;

template <class T> Owned<T> own(T *object, Where where = Where::current()) {
    require(object != nullptr, "an object to be made", where);
    return Owned<T>(object);
}

// The errno of a call that should have made nothing, or 0 if it did make something.
template <class T> int refusal(T *object) {
    return Owned<T>(object) ? 0 : errno;
}

struct Options {
    ibv_qp_type type = IBV_QPT_RC;
    uint32_t depth = 16;
    int completions = 255;
    size_t memory = 64 << 10;
    bool shares_receives = false;
    bool signals_all = false;
    uint64_t operations = 0; // for ibv_wr_*(), and with extended completion queues
    unsigned access = remote_access;
    uint8_t responder_resources = 4;
    uint8_t timeout = 17; // 0.54 s
    uint8_t retry_cnt = 7;
    uint8_t rnr_retry = 7;
    uint8_t min_rnr_timer = 12; // 0.64 ms
    bool uses_gid = false;      // even where a LID would do
};

// A place in a peer's memory.
struct Remote {
    uint64_t address;
    uint32_t key;

    Remote operator+(uint64_t offset) const { return {address + offset, key}; }
};

// What a program tells its peer.
struct Card {
    ibv_gid gid;
    uint16_t lid;
    uint32_t qpn;
    Remote memory;
};

struct Request {
    ibv_wr_opcode opcode = IBV_WR_SEND;
    List list;
    Remote remote{};
    uint64_t id = 0;
    unsigned flags = IBV_SEND_SIGNALED;
    uint32_t immediate = 0;
    uint64_t compare_add = 0, swap = 0;
    ibv_ah *path = nullptr; // This and the rest are for a datagram.
    uint32_t qpn = 0, qkey = usual_qkey;
};

// One end of an exchange: a context of its own, a queue pair in RESET, and some registered zeros.
class Side {
public:
    explicit Side(const Options &chosen = {});

    [[nodiscard]] Owned<ibv_qp> make_qp() const; // with the same queues
    [[nodiscard]] Owned<ibv_mr> register_again(unsigned access);
    [[nodiscard]] Card card() const;
    [[nodiscard]] ibv_ah_attr path_to(const Card &peer) const;

    // These act on `qp`, unless they are given another.
    void to_init(ibv_qp *other = nullptr) const;
    void to_rtr(const Card &peer, ibv_qp *other = nullptr) const;
    void to_rts(ibv_qp *other = nullptr) const;
    void connect(const Card &peer, ibv_qp *other = nullptr) const; // all three
    [[nodiscard]] int try_post(const Request &request, ibv_qp *other = nullptr) const;
    void post(const Request &request, Where where = Where::current()) const;
    [[nodiscard]] int try_receive(List list, uint64_t id = 0) const;
    void receive(List list, uint64_t id = 0, Where where = Where::current()) const;

    [[nodiscard]] int move_to(ibv_qp_state next) const; // with no attributes
    [[nodiscard]] ibv_qp_state state() const;
    void await_state(ibv_qp_state wanted, Where where = Where::current()) const;

    // These wait for the next completion, and expect its status.
    ibv_wc sent(ibv_wc_status status = IBV_WC_SUCCESS, Where where = Where::current()) const;
    ibv_wc received(ibv_wc_status status = IBV_WC_SUCCESS, Where where = Where::current()) const;
    void expect_no_completion(Where where = Where::current()) const;

    // Expects that the next asynchronous event is of this type, or that there is none.
    ibv_async_event expect_event(std::optional<ibv_event_type> type,
                                 Where where = Where::current()) const;

    [[nodiscard]] ibv_sge part(size_t offset, uint32_t length) const;
    [[nodiscard]] Remote remote(size_t offset = 0) const { return card().memory + offset; }
    void put(size_t offset, const Bytes &bytes);
    [[nodiscard]] Bytes get(size_t offset, size_t length) const;
    [[nodiscard]] uint64_t &word(size_t offset);
    [[nodiscard]] bool is_untouched() const;

    Options options;
    Bytes memory;
    Owned<ibv_context> context;
    Owned<ibv_pd> pd;
    Owned<ibv_mr> mr;
    Owned<ibv_comp_channel> channel;
    Owned<ibv_cq> sends, receives;
    Owned<ibv_srq> srq;
    Owned<ibv_qp> qp;

private:
    [[nodiscard]] Owned<ibv_cq> make_cq();

    ibv_port_attr port_{};
    ibv_gid gid_{};
    uint8_t gid_index_ = 0;
};

// Two sides that are ready to send to each other.
struct Pair {
    explicit Pair(const Options &both = {}) : Pair(both, both) {}
    Pair(const Options &first, const Options &second) : a(first), b(second) {
        a.connect(b.card());
        b.connect(a.card());
    }

    Side a, b;
};

bool is_readable(int descriptor);

// ibv_wc_status has these for a bad local key and a short receive. Soft-RoCE tells neither apart
// from any other malformed request.
inline ibv_wc_status local_key_error() {
    return unless_soft_roce(IBV_WC_LOC_PROT_ERR, IBV_WC_LOC_QP_OP_ERR);
}
inline ibv_wc_status short_receive_error() {
    return unless_soft_roce(IBV_WC_LOC_LEN_ERR, IBV_WC_LOC_QP_OP_ERR);
}

} // namespace softhfi::rules
