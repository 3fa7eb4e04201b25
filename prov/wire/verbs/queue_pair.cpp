#include "prov/wire/verbs/queue_pair.hpp"

#include <algorithm>
#include <fcntl.h>
#include <numeric>

namespace softhfi::wire {
namespace {

constexpr uint32_t queue_key = 0x53484649; // "SHFI"; the top bit would need privilege
constexpr size_t receive_pool_bytes = 2 << 20;
constexpr uint32_t wanted_inline_bytes = 256;

// The device writes a global route header before each datagram, which we start on a cache line.
constexpr size_t route_header_bytes = sizeof(ibv_grh);
constexpr size_t receive_headroom = 64;

uint32_t receive_slots_of(const RdmaDevice &device) {
    ibv_device_attr limits{};
    if (const int error = ibv_query_device(device.context.get(), &limits))
        fail_verb(error, "asking for the RDMA device's limits");
    return std::min<uint32_t>(receive_pool_bytes / device.port.mtu(),
                              static_cast<uint32_t>(std::min(limits.max_qp_wr, limits.max_cqe)));
}

} // namespace

QueuePair::QueuePair(const RdmaDevice &device, Counters &counters)
    : counters_(counters), mtu_(device.port.mtu()), receive_slots_(receive_slots_of(device)),
      buffers_(size_t{send_slots} * mtu_ + receive_slots_ * (receive_headroom + mtu_)),
      domain_(own(ibv_alloc_pd(device.context.get()), "making a protection domain")),
      mr_(own(ibv_reg_mr(domain_.get(), buffers_.data(), buffers_.bytes().size(),
                         IBV_ACCESS_LOCAL_WRITE),
              "registering buffers")),
      channel_(own(ibv_create_comp_channel(device.context.get()), "making a completion channel")),
      sent_(own(ibv_create_cq(device.context.get(), send_slots, nullptr, nullptr, 0),
                "making a completion queue")),
      received_(own(ibv_create_cq(device.context.get(), static_cast<int>(receive_slots_), nullptr,
                                  channel_.get(), 0),
                    "making a completion queue")),
      spent_(receive_slots_) {
    for (const int fd : fds())
        checked(fcntl(fd, F_SETFL, O_NONBLOCK), "fcntl");
    create_pair();
    make_ready(device.port.number);
    std::iota(spent_.begin(), spent_.end(), 0);
    post_receives();
    if (failure_ != nullptr)
        throw Error(EIO, failure_);
}

// The only way to learn how much a device takes inline is to try.
void QueuePair::create_pair() {
    for (uint32_t wanted = wanted_inline_bytes;; wanted = wanted > 32 ? wanted - 32 : 0) {
        ibv_qp_init_attr attributes{.send_cq = sent_.get(),
                                    .recv_cq = received_.get(),
                                    .cap = {.max_send_wr = send_slots,
                                            .max_recv_wr = receive_slots_,
                                            .max_send_sge = 1,
                                            .max_recv_sge = 1,
                                            .max_inline_data = wanted},
                                    .qp_type = IBV_QPT_UD};
        pair_.reset(ibv_create_qp(domain_.get(), &attributes));
        most_inline_ = attributes.cap.max_inline_data;
        if (pair_)
            return;
        if (wanted == 0)
            fail_to_lock(errno, "making a UD queue pair");
    }
}

void QueuePair::make_ready(uint8_t port) {
    ibv_qp_attr attributes{.qkey = queue_key, .port_num = port};
    for (const auto &[state, mask] :
         {std::pair<ibv_qp_state, int>{IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY},
          {IBV_QPS_RTR, 0},
          {IBV_QPS_RTS, IBV_QP_SQ_PSN}}) {
        attributes.qp_state = state;
        if (const int error = ibv_modify_qp(pair_.get(), &attributes, IBV_QP_STATE | mask))
            fail_verb(error, "starting the queue pair");
    }
}

ibv_ah *QueuePair::new_handle(ibv_ah_attr attributes) {
    handles_.push_back(own(ibv_create_ah(domain_.get(), &attributes), "making an address handle"));
    ++counters_.address_handles;
    return handles_.back().get();
}

std::byte *QueuePair::next_buffer() noexcept {
    if (sends_ - sends_done_ == send_slots) {
        post();
        reap_sends();
    }
    if (sends_ - sends_done_ == send_slots)
        return nullptr;
    return buffers_.data() + sends_ % send_slots * mtu_;
}

void QueuePair::stage(Destination to, size_t size, uint32_t immediate) noexcept {
    pieces_[staged_] = {reinterpret_cast<uintptr_t>(buffers_.data() + sends_ % send_slots * mtu_),
                        static_cast<uint32_t>(size), mr_->lkey};
    const bool inlined = size <= most_inline_;
    const bool signalled = ++sends_ % signal_interval == 0;
    requests_[staged_] = {.wr_id = sends_,
                          .next = requests_.data() + staged_ + 1,
                          .sg_list = &pieces_[staged_],
                          .num_sge = 1,
                          .opcode = IBV_WR_SEND_WITH_IMM,
                          .send_flags = (inlined ? unsigned{IBV_SEND_INLINE} : 0) |
                                        (signalled ? unsigned{IBV_SEND_SIGNALED} : 0),
                          .imm_data = immediate,
                          .wr = {.ud = {to.handle, to.number, queue_key}}};
    ++counters_.verbs_sends;
    counters_.verbs_inline += inlined ? 1 : 0;
    counters_.verbs_signalled += signalled ? 1 : 0;
    if (++staged_ == batch)
        post();
}

void QueuePair::post() noexcept {
    if (staged_ == 0)
        return;
    requests_[std::exchange(staged_, 0) - 1].next = nullptr;
    ibv_send_wr *refused = nullptr;
    ++counters_.verbs_posts;
    if (failure_ == nullptr && ibv_post_send(pair_.get(), requests_.data(), &refused) != 0)
        failure_ = "the RDMA device refuses to send";
}

void QueuePair::reap_sends() noexcept {
    std::array<ibv_wc, send_slots / signal_interval> done; // NOLINT: the device fills it
    const int count = ibv_poll_cq(sent_.get(), done.size(), done.data());
    for (const ibv_wc &each : std::span(done).first(static_cast<size_t>(std::max(count, 0)))) {
        sends_done_ = each.wr_id;
        if (each.status != IBV_WC_SUCCESS && failure_ == nullptr)
            failure_ = ibv_wc_status_str(each.status);
    }
    if (count < 0)
        failure_ = "the RDMA device has failed";
    if (failure_ != nullptr)
        sends_done_ = sends_;
}

std::byte *QueuePair::receive_buffer(uint64_t slot) const noexcept {
    return buffers_.data() + size_t{send_slots} * mtu_ + slot * (receive_headroom + mtu_) +
           receive_headroom;
}

void QueuePair::post_receives() noexcept {
    while (!spent_.empty()) {
        std::array<ibv_recv_wr, batch> requests; // NOLINT: set as used
        std::array<ibv_sge, batch> pieces;       // NOLINT
        size_t count = 0;
        for (; count < batch && !spent_.empty(); ++count, spent_.pop_back()) {
            const uint64_t slot = spent_.back();
            pieces[count] = {reinterpret_cast<uintptr_t>(receive_buffer(slot) - route_header_bytes),
                             static_cast<uint32_t>(route_header_bytes + mtu_), mr_->lkey};
            requests[count] = {slot, requests.data() + count + 1, &pieces[count], 1};
        }
        requests[count - 1].next = nullptr;
        if (ibv_recv_wr *refused = nullptr;
            ibv_post_recv(pair_.get(), requests.data(), &refused) != 0)
            failure_ = "the RDMA device refuses buffers";
    }
}

void QueuePair::fetch() noexcept {
    if (fetched_ > 0 || failure_ != nullptr)
        return;
    if (spent_.size() >= batch)
        post_receives();
    std::array<ibv_wc, batch> done; // NOLINT: the device fills it
    const int count = ibv_poll_cq(received_.get(), batch, done.data());
    if (count < 0)
        failure_ = "the RDMA device has failed";
    for (const ibv_wc &each : std::span(done).first(static_cast<size_t>(std::max(count, 0)))) {
        spent_.push_back(each.wr_id);
        if (each.status == IBV_WC_WR_FLUSH_ERR)
            failure_ = ibv_wc_status_str(each.status);
        else if (each.status == IBV_WC_SUCCESS && (each.wc_flags & IBV_WC_WITH_IMM) != 0 &&
                 each.byte_len >= route_header_bytes)
            arrivals_[fetched_++] = {
                {receive_buffer(each.wr_id), each.byte_len - route_header_bytes}, each.imm_data};
    }
}

std::span<const QueuePair::Arrival> QueuePair::poll() noexcept {
    fetch();
    if (fetched_ == 0 && sends_ - sends_done_ >= signal_interval)
        reap_sends(); // while there is nothing better to do
    return std::span(arrivals_).first(std::exchange(fetched_, 0));
}

void QueuePair::take_events() noexcept {
    ibv_cq *queue = nullptr;
    for (void *unused = nullptr; ibv_get_cq_event(channel_.get(), &queue, &unused) == 0;)
        ibv_ack_cq_events(queue, 1);
    // A port that goes down may come back, and PSM's timeout deals with one that does not.
    ibv_async_event event{};
    for (; ibv_get_async_event(domain_->context, &event) == 0; ibv_ack_async_event(&event))
        if (event.event_type == IBV_EVENT_DEVICE_FATAL || event.event_type == IBV_EVENT_QP_FATAL ||
            event.event_type == IBV_EVENT_CQ_ERR)
            failure_ = ibv_event_type_str(event.event_type);
}

bool QueuePair::arm() noexcept {
    ibv_req_notify_cq(received_.get(), 0);
    fetch(); // what came before that gives no event
    return fetched_ == 0;
}

} // namespace softhfi::wire
