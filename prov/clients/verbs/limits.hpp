// What softhfi0 can do. ibv_query_device() reports these, and softhfi_verbs(7) lists them.
#pragma once

#include <cstddef>
#include <cstdint>

namespace softhfi::verbs::limits {

constexpr uint32_t endpoints = 64; // Each serves 256 queue pairs.
constexpr uint32_t queue_pairs = endpoints * 256;
constexpr uint32_t queue_depth = 16384;
constexpr uint32_t shared_queue_depth = 65536;
constexpr uint32_t completions = (1U << 22) - 1;
constexpr uint32_t sges = 16;
constexpr uint32_t inline_bytes = 1024;
constexpr uint32_t reads_in_flight = 64;
constexpr uint32_t objects = 1U << 20; // of a context, and memory regions of a process
constexpr uint64_t message_bytes = 1ULL << 31;
constexpr uint32_t datagram_bytes = 4096;

} // namespace softhfi::verbs::limits
