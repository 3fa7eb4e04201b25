#pragma once

#include <string>

namespace softhfi::command {

// Where this command's companions are. They are found from its own place, so an installation can
// be moved, and a build tree serves as one.
class Installation {
public:
    Installation();

    [[nodiscard]] std::string provider_directory() const;
    [[nodiscard]] std::string provider() const;
    [[nodiscard]] std::string program(const std::string &path_in_build_tree) const;

private:
    std::string directory_;  // the one that holds this command
    std::string build_tree_; // empty if installed
};

} // namespace softhfi::command
