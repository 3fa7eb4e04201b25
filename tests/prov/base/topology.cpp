#include "prov/base/topology.hpp"

#include <criterion/criterion.h>
#include <filesystem>
#include <fstream>

namespace {

// The quota that is found in a made-up /proc and /sys.
std::optional<double> quota_given(std::initializer_list<std::array<const char *, 2>> files) {
    std::string root = std::filesystem::temp_directory_path() / "softhfi-XXXXXX";
    cr_assert_not_null(mkdtemp(root.data()));
    for (const auto &[name, text] : files) {
        std::filesystem::create_directories(std::filesystem::path(root + name).parent_path());
        std::ofstream(root + name) << text;
    }
    const std::optional<double> quota = softhfi::cpu_quota(root);
    std::filesystem::remove_all(root);
    return quota;
}

} // namespace

Test(topology, the_tightest_quota_of_a_cgroup_and_its_ancestors_counts) {
    const auto quota = quota_given({{"/proc/self/cgroup", "0::/job/step\n"},
                                    {"/sys/fs/cgroup/job/cpu.max", "50000 100000\n"},
                                    {"/sys/fs/cgroup/job/step/cpu.max", "200000 100000\n"}});
    cr_expect(quota == 0.5);
}

Test(topology, a_container_finds_its_version_1_quota_at_the_mount) {
    const auto quota =
        quota_given({{"/proc/self/cgroup", "5:cpuset:/x\n4:cpu,cpuacct:/docker/abc\n"},
                     {"/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "150000\n"},
                     {"/sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}});
    cr_expect(quota == 1.5);
}

Test(topology, no_limit_is_no_quota) {
    const auto quota =
        quota_given({{"/proc/self/cgroup", "0::/\n"}, {"/sys/fs/cgroup/cpu.max", "max 100000\n"}});
    cr_expect_not(quota.has_value());
}
