// Rank 0 writes, adds to and reads a word of rank 1 by verbs, while rank 1 waits in a barrier.

#include <infiniband/verbs.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

struct Card {
    uint64_t address;
    uint32_t rkey, qpn, lid;
};

static uint64_t word;
static struct ibv_cq *queue;
static struct ibv_qp *pair;
static struct ibv_mr *region;
static struct Card cards[2];

static void check(int failed, const char *what) {
    if (failed) {
        fprintf(stderr, "%s has failed\n", what);
        exit(1);
    }
}

static void connect_to_other(int rank) {
    const unsigned remote =
        IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC;
    struct ibv_context *context = ibv_open_device(ibv_get_device_list(NULL)[0]);
    check(context == NULL, "ibv_open_device");
    struct ibv_pd *domain = ibv_alloc_pd(context);
    region = ibv_reg_mr(domain, &word, sizeof word, IBV_ACCESS_LOCAL_WRITE | remote);
    queue = ibv_create_cq(context, 4, NULL, NULL, 0);
    pair = ibv_create_qp(
        domain, &(struct ibv_qp_init_attr){NULL, queue, queue, NULL, {1, 1, 1, 1}, IBV_QPT_RC, 1});
    struct ibv_port_attr port;
    check(region == NULL || pair == NULL || ibv_query_port(context, 1, &port) != 0, "setting up");
    const struct Card own = {(uintptr_t)&word, region->rkey, pair->qp_num, port.lid};
    MPI_Allgather(&own, sizeof own, MPI_BYTE, cards, sizeof own, MPI_BYTE, MPI_COMM_WORLD);

    struct ibv_qp_attr to = {.path_mtu = IBV_MTU_4096,
                             .dest_qp_num = cards[1 - rank].qpn,
                             .qp_access_flags = remote,
                             .ah_attr = {.dlid = (uint16_t)cards[1 - rank].lid, .port_num = 1},
                             .max_rd_atomic = 1,
                             .max_dest_rd_atomic = 1,
                             .port_num = 1,
                             .timeout = 14,
                             .retry_cnt = 7};
    const int masks[] = {IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
                         IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                             IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
                         IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                             IBV_QP_MAX_QP_RD_ATOMIC};
    for (int step = 0; step < 3; ++step) {
        to.qp_state = IBV_QPS_INIT + step;
        check(ibv_modify_qp(pair, &to, IBV_QP_STATE | masks[step]), "ibv_modify_qp");
    }
    MPI_Barrier(MPI_COMM_WORLD);
}

static void carry_out(enum ibv_wr_opcode opcode) {
    struct ibv_sge own = {(uintptr_t)&word, sizeof word, region->lkey};
    struct ibv_send_wr request = {.sg_list = &own, .num_sge = 1, .opcode = opcode};
    if (opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
        request.wr.atomic.remote_addr = cards[1].address;
        request.wr.atomic.rkey = cards[1].rkey;
        request.wr.atomic.compare_add = 2;
    } else {
        request.wr.rdma.remote_addr = cards[1].address;
        request.wr.rdma.rkey = cards[1].rkey;
    }
    struct ibv_send_wr *refused = NULL;
    check(ibv_post_send(pair, &request, &refused), "ibv_post_send");
    struct ibv_wc completion;
    int count = 0;
    while (count == 0)
        count = ibv_poll_cq(queue, 1, &completion);
    check(count < 0 || completion.status != IBV_WC_SUCCESS, "a request");
}

int main(void) {
    int rank = 0;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    connect_to_other(rank);
    if (rank == 0) {
        word = 40;
        carry_out(IBV_WR_RDMA_WRITE);
        carry_out(IBV_WR_ATOMIC_FETCH_AND_ADD);
        const double start = MPI_Wtime();
        carry_out(IBV_WR_RDMA_READ);
        printf("{\"read\": %lu, \"round_trip_us\": %g}\n", word, (MPI_Wtime() - start) * 1e6);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
