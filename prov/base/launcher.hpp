#pragma once

#include <charconv>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <optional>

namespace softhfi {

// This process's rank in its job, if a launcher has said.
inline std::optional<uint32_t> launcher_rank() noexcept {
    for (const char *variable : {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"}) {
        const char *text = std::getenv(variable);
        uint32_t rank = 0;
        if (text != nullptr &&
            std::from_chars(text, text + std::strlen(text), rank).ec == std::errc{})
            return rank;
    }
    return std::nullopt;
}

} // namespace softhfi
