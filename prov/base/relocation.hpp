#pragma once

#include <filesystem>

namespace softhfi {

// Where a configured directory now is, for a file that was to be installed in `home` and is `here`.
inline std::filesystem::path relocated(const std::filesystem::path &configured,
                                       const std::filesystem::path &home,
                                       const std::filesystem::path &here) {
    const std::filesystem::path moved =
        (here / configured.lexically_normal().lexically_relative(home.lexically_normal()))
            .lexically_normal();
    // If `home` is a symbolic link, the route from where it leads may end nowhere.
    std::error_code unreadable;
    return !exists(moved, unreadable) && exists(configured, unreadable) &&
                   equivalent(here, home, unreadable)
               ? configured
               : moved;
}

inline std::filesystem::path program_directory() {
    return std::filesystem::read_symlink("/proc/self/exe").parent_path();
}

} // namespace softhfi
