#include "prov/clients/verbs/send_queue.hpp"

#include "prov/clients/verbs/address_handle.hpp"

#include <algorithm>
#include <bit>

namespace softhfi::verbs {
namespace {

std::span<const ibv_sge> list_of(const ibv_send_wr &request) noexcept {
    return {request.sg_list, static_cast<size_t>(request.num_sge)};
}

ibv_wc_opcode completion_opcode(ibv_wr_opcode opcode) noexcept {
    switch (opcode) {
    case IBV_WR_RDMA_WRITE:
    case IBV_WR_RDMA_WRITE_WITH_IMM:
        return IBV_WC_RDMA_WRITE;
    case IBV_WR_RDMA_READ:
        return IBV_WC_RDMA_READ;
    case IBV_WR_ATOMIC_CMP_AND_SWP:
        return IBV_WC_COMP_SWAP;
    case IBV_WR_ATOMIC_FETCH_AND_ADD:
        return IBV_WC_FETCH_ADD;
    default:
        return IBV_WC_SEND;
    }
}

} // namespace

SendQueue::SendQueue(const ibv_qp &pair, const ibv_qp_init_attr_ex &attributes)
    : depth(attributes.cap.max_send_wr), sges(std::max(attributes.cap.max_send_sge, 1U)),
      inline_bytes(attributes.cap.max_inline_data), signals_all(attributes.sq_sig_all != 0),
      pair_(pair), completions_(CompletionQueue::of(attributes.send_cq)) {
    require(depth <= limits::queue_depth && sges <= limits::sges &&
                inline_bytes <= limits::inline_bytes,
            EINVAL, "the send queue is larger than the device allows");
    requests_.resize(std::bit_ceil(depth));
    lists_.resize(requests_.size() * sges);
    inline_data_.resize(requests_.size() * inline_bytes);
}

void SendQueue::check(const ibv_send_wr &request, size_t ahead) const {
    require(request.opcode <= IBV_WR_ATOMIC_FETCH_AND_ADD, EOPNOTSUPP,
            "the device has no such operation");
    require((request.send_flags & IBV_SEND_IP_CSUM) == 0, EOPNOTSUPP, "there are no checksums");
    if (pair_.qp_type == IBV_QPT_UD) {
        require(request.opcode == IBV_WR_SEND || request.opcode == IBV_WR_SEND_WITH_IMM, EINVAL,
                "a UD queue pair can only send");
        require(request.wr.ud.ah != nullptr, EINVAL, "the datagram has no address handle");
    }
    require(list_of(request).size() <= sges, EINVAL,
            "the request has more entries than max_send_sge");
    if ((request.send_flags & IBV_SEND_INLINE) != 0) {
        require(request.opcode < IBV_WR_RDMA_READ, EINVAL, "only sends and writes can be inline");
        require(total_length(list_of(request)) <= inline_bytes, EINVAL,
                "the request is longer than max_inline_data");
    }
    require(posted_ + ahead - released_ < depth, ENOMEM,
            "the send queue is full until a signalled request's completion has been polled");
}

void SendQueue::push(const ibv_send_wr &request) noexcept {
    const size_t place = posted_++ & (requests_.size() - 1);
    SendRequest &entry = requests_[place];
    entry.id = request.wr_id;
    entry.opcode = request.opcode;
    entry.flags = request.send_flags | (signals_all ? IBV_SEND_SIGNALED : 0);
    entry.length = total_length(list_of(request));
    entry.immediate = request.imm_data;
    if (entry.has(IBV_SEND_INLINE)) {
        std::byte *next = inline_data_.data() + place * inline_bytes;
        entry.list = {};
        entry.inline_data = next;
        for (const ibv_sge &part : list_of(request))
            next = std::copy_n(reinterpret_cast<const std::byte *>(part.addr), part.length, next);
    } else {
        ibv_sge *const list = &lists_[place * sges];
        entry.list = {list, std::ranges::copy(list_of(request), list).out};
    }
    if (pair_.qp_type == IBV_QPT_UD) {
        entry.path = static_cast<const AddressHandle *>(request.wr.ud.ah)->path;
        entry.remote_qpn = request.wr.ud.remote_qpn;
        entry.key = request.wr.ud.remote_qkey;
    } else if (entry.is_atomic()) {
        entry.address = request.wr.atomic.remote_addr;
        entry.key = request.wr.atomic.rkey;
        entry.operands = {request.wr.atomic.compare_add, request.wr.atomic.swap};
    } else {
        entry.address = request.wr.rdma.remote_addr;
        entry.key = request.wr.rdma.rkey;
    }
}

bool SendQueue::complete(ibv_wc_status status) {
    SendRequest &request = (*this)[completed_++];
    request.exposed.clear();
    if (status == IBV_WC_SUCCESS && !request.has(IBV_SEND_SIGNALED))
        return true;
    const ibv_wc completion{.wr_id = request.id,
                            .status = status,
                            .opcode = completion_opcode(request.opcode),
                            .byte_len = static_cast<uint32_t>(request.length),
                            .qp_num = pair_.qp_num};
    return completions_->push(completion, false, {&released_, completed_});
}

void SendQueue::clear() noexcept {
    while (completed_ < posted_)
        (*this)[completed_++].exposed.clear();
    completions_->forget(released_);
    posted_ = completed_ = released_ = 0;
}

} // namespace softhfi::verbs
