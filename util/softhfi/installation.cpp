#include "softhfi/installation.hpp"

#include "base/relocation.hpp"

namespace softhfi::command {

using std::filesystem::path;

Installation::Installation() {
    const path directory = program_directory();
    directory_ = directory;
    const path top = directory.parent_path().parent_path();
    if (directory == top / "util/softhfi" && exists(top / "config.status"))
        build_tree_ = top;
}

std::string Installation::provider_directory() const {
    if (!build_tree_.empty())
        return build_tree_ + "/prov/.libs";
    return relocated(SOFTHFI_LIBDIR "/libfabric", SOFTHFI_BINDIR, directory_);
}

std::string Installation::provider() const {
    return provider_directory() + "/libsofthfi-fi.so";
}

std::string Installation::program(const std::string &path_in_build_tree) const {
    if (!build_tree_.empty())
        return path(build_tree_) / path_in_build_tree;
    return relocated(SOFTHFI_PKGLIBEXECDIR, SOFTHFI_BINDIR, directory_) /
           path(path_in_build_tree).filename();
}

} // namespace softhfi::command
