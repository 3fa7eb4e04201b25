// Sends one message between two endpoints whose traffic class is bulk data.

#include <array>
#include <cstdio>
#include <cstdlib>
#include <rdma/fi_cm.h>
#include <rdma/fi_endpoint.h>

namespace {

void must(ssize_t result) {
    if (result < 0) {
        std::fprintf(stderr, "bulk: %s\n", fi_strerror(static_cast<int>(-result)));
        std::exit(1);
    }
}

} // namespace

int main() {
    fi_info *hints = fi_allocinfo();
    hints->caps = FI_MSG;
    hints->ep_attr->type = FI_EP_RDM;
    hints->tx_attr->tclass = FI_TC_BULK_DATA;
    fi_info *info = nullptr;
    must(fi_getinfo(FI_VERSION(1, 17), nullptr, nullptr, 0, hints, &info));

    fid_fabric *fabric = nullptr;
    fid_domain *domain = nullptr;
    fid_av *vector = nullptr;
    fid_cq *queue = nullptr;
    fid_ep *sender = nullptr;
    fid_ep *receiver = nullptr;
    fi_av_attr vector_attributes{};
    fi_cq_attr queue_attributes{.format = FI_CQ_FORMAT_CONTEXT, .wait_obj = FI_WAIT_UNSPEC};
    must(fi_fabric(info->fabric_attr, &fabric, nullptr));
    must(fi_domain(fabric, info, &domain, nullptr));
    must(fi_av_open(domain, &vector_attributes, &vector, nullptr));
    must(fi_cq_open(domain, &queue_attributes, &queue, nullptr));
    for (fid_ep **endpoint : {&sender, &receiver}) {
        must(fi_endpoint(domain, info, endpoint, nullptr));
        must(fi_ep_bind(*endpoint, &vector->fid, 0));
        must(fi_ep_bind(*endpoint, &queue->fid, FI_SEND | FI_RECV));
        must(fi_enable(*endpoint));
    }

    std::array<char, 64> name{};
    size_t size = name.size();
    fi_addr_t to = 0;
    must(fi_getname(&receiver->fid, name.data(), &size));
    must(fi_av_insert(vector, name.data(), 1, &to, 0, nullptr));
    decltype(name) echo{};
    must(fi_recv(receiver, echo.data(), echo.size(), nullptr, FI_ADDR_UNSPEC, nullptr));
    must(fi_send(sender, name.data(), name.size(), nullptr, to, nullptr));
    for (int ends = 0; ends < 2; ++ends) {
        fi_cq_entry entry{};
        must(fi_cq_sread(queue, &entry, 1, nullptr, -1));
    }

    for (fid *object :
         {&sender->fid, &receiver->fid, &queue->fid, &vector->fid, &domain->fid, &fabric->fid})
        must(fi_close(object));
    fi_freeinfo(info);
    fi_freeinfo(hints);
    return echo == name ? 0 : 1;
}
