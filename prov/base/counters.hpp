#pragma once

#include <cstdint>

namespace softhfi {

// One endpoint's counters, the busiest first so that they share a cache line. The names are
// public: they appear in the statistics, and fi_softhfi(7) explains each.
#define SOFTHFI_COUNTERS(X)                                                                        \
    X(tiny_sent)                                                                                   \
    X(pio_packets)                                                                                 \
    X(pio_blocks)                                                                                  \
    X(header_entries)                                                                              \
    X(messages_received)                                                                           \
    X(pio_bytes)                                                                                   \
    X(eager_bytes)                                                                                 \
    X(messages_unexpected)                                                                         \
    X(short_sent)                                                                                  \
    X(eager_sent)                                                                                  \
    X(rendezvous_sent)                                                                             \
    X(rma_writes)                                                                                  \
    X(rma_reads)                                                                                   \
    X(atomics)                                                                                     \
    X(remote_accesses)                                                                             \
    X(access_errors)                                                                               \
    X(pressure_notices)                                                                            \
    X(credit_returns)                                                                              \
    X(credit_stalls)                                                                               \
    X(doorbells)                                                                                   \
    X(wakeups)                                                                                     \
    X(eager_buffers)                                                                               \
    X(inline_payloads)                                                                             \
    X(rsm_hits)                                                                                    \
    X(sdma_requests)                                                                               \
    X(sdma_descriptors)                                                                            \
    X(sdma_packets)                                                                                \
    X(sdma_bytes)                                                                                  \
    X(ahg_headers)                                                                                 \
    X(tid_windows)                                                                                 \
    X(tid_entries)                                                                                 \
    X(tid_bytes)                                                                                   \
    X(windows_pushed)                                                                              \
    X(windows_pulled)                                                                              \
    X(windows_revoked)                                                                             \
    X(windows_repaired)                                                                            \
    X(headers_suppressed)                                                                          \
    X(generation_errors)                                                                           \
    X(sequence_errors)                                                                             \
    X(tid_errors)                                                                                  \
    X(jkey_errors)                                                                                 \
    X(pkey_errors)                                                                                 \
    X(header_errors)                                                                               \
    X(send_errors)                                                                                 \
    X(packets_sent)                                                                                \
    X(packets_received)                                                                            \
    X(datagrams_sent)                                                                              \
    X(verbs_sends)                                                                                 \
    X(verbs_inline)                                                                                \
    X(verbs_signalled)                                                                             \
    X(verbs_posts)                                                                                 \
    X(address_handles)                                                                             \
    X(short_packets)                                                                               \
    X(icrc_errors)                                                                                 \
    X(hcrc_errors)                                                                                 \
    X(stray_packets)                                                                               \
    X(window_stalls)                                                                               \
    X(duplicates)                                                                                  \
    X(out_of_order)                                                                                \
    X(retransmits)                                                                                 \
    X(acks_sent)                                                                                   \
    X(error_checks)                                                                                \
    X(fecn_received)                                                                               \
    X(becn_received)                                                                               \
    X(faults_injected)                                                                             \
    X(peers_connected)                                                                             \
    X(peers_failed)                                                                                \
    X(peers_refused)                                                                               \
    X(yields)

struct Counters {
#define SOFTHFI_DECLARE(name) uint64_t name = 0;
    SOFTHFI_COUNTERS(SOFTHFI_DECLARE)
#undef SOFTHFI_DECLARE

    // Calls visit(name, value) for each counter.
    void for_each(auto &&visit) const {
#define SOFTHFI_VISIT(name) visit(#name, name);
        SOFTHFI_COUNTERS(SOFTHFI_VISIT)
#undef SOFTHFI_VISIT
    }
};

} // namespace softhfi
