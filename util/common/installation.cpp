#include "util/common/installation.hpp"

#include "prov/base/relocation.hpp"

namespace softhfi {

using std::filesystem::path;

Installation::Installation(Home home)
    : home_(home == Home::bin ? SOFTHFI_BINDIR : SOFTHFI_PKGLIBEXECDIR) {
    const path directory = program_directory();
    directory_ = directory;
    const path top = directory.parent_path().parent_path();
    if (directory.parent_path() == top / "util" && exists(top / "config.status"))
        build_tree_ = top;
}

std::string Installation::provider_directory() const {
    if (!build_tree_.empty())
        return build_tree_ + "/prov/.libs";
    return relocated(SOFTHFI_LIBDIR "/libfabric", home_, directory_);
}

std::string Installation::provider() const {
    return provider_directory() + "/libsofthfi-fi.so";
}

std::string Installation::program(const std::string &path_in_build_tree) const {
    if (!build_tree_.empty())
        return path(build_tree_) / path_in_build_tree;
    return relocated(SOFTHFI_PKGLIBEXECDIR, home_, directory_) /
           path(path_in_build_tree).filename();
}

std::string Installation::scenario_directory() const {
    if (!build_tree_.empty())
        return canonical(path(build_tree_) / "util/fabric/scenarios.link");
    return relocated(SOFTHFI_SCENARIODIR, home_, directory_);
}

} // namespace softhfi
