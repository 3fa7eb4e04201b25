#pragma once

#include <string>

namespace softhfi {

// Where the rest of SoftHFI is. Everything is found from the running program's own place, so an
// installation can be moved, and a build tree serves as one.
class Installation {
public:
    // Where the running program is installed.
    enum class Home { bin, libexec };

    explicit Installation(Home home = Home::bin);

    [[nodiscard]] std::string provider_directory() const;
    [[nodiscard]] std::string provider() const;
    [[nodiscard]] std::string program(const std::string &path_in_build_tree) const;
    [[nodiscard]] std::string scenario_directory() const;

private:
    const char *home_;       // the directory that configure chose for this program
    std::string directory_;  // the one that holds it now
    std::string build_tree_; // empty if installed
};

} // namespace softhfi
