// Holds an RDMA device to the rules of verbs, as rdma-core's manual pages give them. It links only
// libibverbs, and uses the first device. It prints "ok NAME" or "not ok NAME" for each test.
//
// usage: rules [--list] [PREFIX...]
// It takes the tests whose names begin with a PREFIX, or all of them.
#include "tests/prov/clients/rules/rule.hpp"

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <filesystem>
#include <thread>
#include <vector>

namespace softhfi::rules {
namespace {

struct Rule {
    std::string name;
    void (*body)();
};

std::vector<Rule> &all_rules() {
    static std::vector<Rule> rules;
    return rules;
}

ibv_device *first_device = nullptr;
std::atomic<unsigned> failures = 0;

std::string located(const std::string &what, Where where) {
    return std::filesystem::path(where.file_name()).filename().string() + ':' +
           std::to_string(where.line()) + ": " + what;
}

void run(const Rule &rule) {
    const unsigned before = failures;
    try {
        rule.body();
    } catch (const std::exception &failure) {
        std::printf("# %s\n", failure.what());
        ++failures;
    }
    std::printf("%s %s\n", failures == before ? "ok" : "not ok", rule.name.c_str());
    std::fflush(stdout);
}

int run_on_first_device(const std::vector<Rule> &rules) {
    ibv_device **const list = ibv_get_device_list(nullptr);
    first_device = list != nullptr ? list[0] : nullptr;
    // With this context open, the device does not start anew for each test.
    ibv_context *const context = first_device != nullptr ? ibv_open_device(first_device) : nullptr;
    if (context == nullptr) {
        std::fputs("rules: no RDMA device opens\n", stderr);
        return 2;
    }
    std::printf("device %s\n", ibv_get_device_name(first_device));
    std::ranges::for_each(rules, run);
    ibv_close_device(context);
    ibv_free_device_list(list);
    return failures == 0 ? 0 : 1;
}

} // namespace

bool list_rule(const char *name, void (*body)(), Where where) {
    all_rules().push_back({std::filesystem::path(where.file_name()).stem() / name, body});
    return true;
}

void report_failure(const std::string &what, Where where) {
    std::printf("# %s\n", located(what, where).c_str());
    ++failures;
}

void require(bool condition, const char *what, Where where) {
    if (!condition)
        throw std::runtime_error(located(std::string("needed ") + what, where));
}

void wait_until(const std::function<bool()> &condition, const char *what, Where where) {
    const auto deadline = std::chrono::steady_clock::now() + 30s;
    while (!condition()) {
        require(std::chrono::steady_clock::now() < deadline, what, where);
        std::this_thread::sleep_for(20us); // Other tests share the CPUs.
    }
}

void linger() {
    std::this_thread::sleep_for(50ms);
}

ibv_device &device() {
    return *first_device;
}

bool on_soft_roce() {
    return std::string_view(ibv_get_device_name(first_device)).starts_with("rxe");
}

} // namespace softhfi::rules

int main(int argc, char **argv) {
    using namespace softhfi::rules;
    std::vector<std::string> prefixes(argv + 1, argv + argc);
    const bool lists = std::erase(prefixes, "--list") > 0;
    if (prefixes.empty())
        prefixes.emplace_back();
    std::vector<Rule> chosen;
    for (const std::string &prefix : prefixes) {
        const size_t before = chosen.size();
        std::ranges::copy_if(all_rules(), std::back_inserter(chosen),
                             [&](const Rule &rule) { return rule.name.starts_with(prefix); });
        if (chosen.size() == before) {
            std::fprintf(stderr, "rules: no test's name begins with %s\n", prefix.c_str());
            return 2;
        }
    }
    if (!lists)
        return run_on_first_device(chosen);
    for (const Rule &rule : chosen)
        std::puts(rule.name.c_str());
}
