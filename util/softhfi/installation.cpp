#include "softhfi/installation.hpp"

#include <filesystem>

namespace softhfi::command {
namespace {

using std::filesystem::path;

// A configured directory, moved as far as this command has been from the configured bindir.
path relocated(const path &configured, const path &command_directory) {
    const path route =
        configured.lexically_normal().lexically_relative(path(SOFTHFI_BINDIR).lexically_normal());
    const path moved = (command_directory / route).lexically_normal();
    // If bindir is a symbolic link, the route from where it leads may end nowhere.
    return !exists(moved) && exists(configured) && exists(path(SOFTHFI_BINDIR)) &&
                   equivalent(command_directory, SOFTHFI_BINDIR)
               ? configured
               : moved;
}

} // namespace

Installation::Installation() {
    const path directory = std::filesystem::read_symlink("/proc/self/exe").parent_path();
    directory_ = directory;
    const path top = directory.parent_path().parent_path();
    if (directory == top / "util/softhfi" && exists(top / "config.status"))
        build_tree_ = top;
}

std::string Installation::provider_directory() const {
    if (!build_tree_.empty())
        return build_tree_ + "/prov/.libs";
    return relocated(SOFTHFI_LIBDIR "/libfabric", directory_);
}

std::string Installation::provider() const {
    return provider_directory() + "/libsofthfi-fi.so";
}

std::string Installation::program(const std::string &path_in_build_tree) const {
    if (!build_tree_.empty())
        return path(build_tree_) / path_in_build_tree;
    return relocated(SOFTHFI_PKGLIBEXECDIR, directory_) / path(path_in_build_tree).filename();
}

} // namespace softhfi::command
