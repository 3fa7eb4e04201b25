#include "util/cxl/verify/check_suite.hpp"

#include "util/cxl/verify/litmus.hpp"
#include "util/cxl/verify/state_search.hpp"
#include "util/cxl/verify/stress.hpp"

#include <cstdio>

namespace softhfi::cxl {
namespace {

using Depth = CheckSettings::Depth;
using std::to_string;

constexpr Rules no_snoops{.snoops = false};

class Checker {
public:
    explicit Checker(const CheckSettings &settings) noexcept
        : settings_(settings), scale_(settings.depth == Depth::quick    ? 1
                                      : settings.depth == Depth::normal ? 5
                                                                        : 25) {}

    bool run() {
        searches();
        const uint64_t seed = settings_.seed;
        litmus("seeded", [&](Rules rules) { return litmus_seeded(seed, 1000 * scale_, rules); });
        attempt("random accesses against a flat memory", [&] {
            const CounterSet counts = random_run(seed, 20'000 * scale_);
            return to_string(20'000 * scale_) + " accesses, " +
                   to_string(counts["device_evictions"]) + " evictions, " +
                   to_string(counts["bogus_data"]) + " of them overtaken by a snoop, " +
                   to_string(counts["crc_errors"]) + " damaged flits";
        });
        in_processes("acquires", Region::Mode::explicit_acquire);
        if (Testbed::best_mode() == Region::Mode::faults)
            in_processes("plain accesses", Region::Mode::faults);
        else
            say("skip", "processes with plain accesses", "this system forbids userfaultfd");
        return passed_;
    }

private:
    static void say(const char *verdict, const std::string &name, const std::string &detail) {
        std::printf("%-4s %s: %s\n", verdict, name.c_str(), detail.c_str());
        (void)std::fflush(stdout);
    }

    // The body returns what it saw, or throws what was wrong.
    void attempt(const std::string &name, auto &&body) {
        try {
            say("ok", name, body());
        } catch (const Error &error) {
            say("FAIL", name, error.what());
            passed_ = false;
        }
    }

    static std::string describe_path(const std::vector<std::string> &steps) {
        std::string text;
        for (const std::string &step : steps)
            text += "\n         " + step;
        return text;
    }

    void search_clean(const std::string &name, const SearchScope &scope) {
        attempt("search, " + name, [&] {
            const SearchResult result = search(scope);
            if (const auto first = result.violations.begin(); first != result.violations.end())
                throw Error(EIO, first->first + describe_path(first->second));
            return to_string(result.states) + " states, with no breach or deadlock";
        });
    }

    void search_violation(const std::string &rule, Rules rules, const std::string &violation) {
        attempt("search without the rule that " + rule, [&] {
            const SearchResult result = search({.all_requests = false, .rules = rules});
            const auto found = result.violations.find(violation);
            if (found == result.violations.end())
                throw Error(EIO, "it should have found " + violation);
            return "finds " + violation + " after " + to_string(found->second.size()) + " steps" +
                   (settings_.verbose ? describe_path(found->second) : "");
        });
    }

    void searches() {
        search_clean("2 devices, all 15 requests and deaths", {.deaths = true});
        if (settings_.depth != Depth::quick)
            search_clean("3 devices that load, write, evict and die",
                         {.devices = 3, .all_requests = false, .deaths = true});
        search_violation("a snoop pushes GO", {.snoop_pushes_go = false}, "M and S");
        search_violation("GO waits for a snoop", {.go_waits_for_snoop = false}, "M and M");
    }

    void litmus(const std::string &how, auto &&suite) {
        attempt("litmus, " + how, [&] {
            std::string seen;
            for (const LitmusResult &result : suite(Rules{})) {
                if (result.forbidden_seen != 0)
                    throw Error(EIO, result.name + std::string(" gave its forbidden outcome"));
                seen += (seen.empty() ? "" : ", ") + std::string(result.name) + ' ' +
                        to_string(result.outcomes.size()) + '/' + to_string(result.allowed);
            }
            return "only allowed outcomes (" + seen + ')';
        });
        attempt("litmus, " + how + ", without snoops", [&] {
            std::string failed;
            for (const LitmusResult &result : suite(no_snoops))
                if (result.forbidden_seen != 0)
                    failed += (failed.empty() ? "" : ", ") + std::string(result.name);
            if (failed.empty())
                throw Error(EIO, "the tests should have failed");
            return "fails as it should (" + failed + ')';
        });
    }

    void in_processes(const std::string &how, Region::Mode mode) {
        litmus("processes with " + how, [&](Rules rules) {
            return litmus_in_processes(mode, rules.snoops ? 60 * scale_ : 30, rules);
        });
        litmus("two hosts and two devices with " + how, [&](Rules rules) {
            return litmus_across_hosts(mode, rules.snoops ? 60 * scale_ : 30, rules);
        });
        attempt("one counter and five bytes of one line, processes with " + how, [&] {
            const CounterSet counts = contention(mode, 40 * scale_);
            return "exact totals, after " + to_string(counts["RspIFwdM"] + counts["RspSFwdM"]) +
                   " handovers of the modified line";
        });
    }

    CheckSettings settings_;
    unsigned scale_;
    bool passed_ = true;
};

} // namespace

bool check(const CheckSettings &settings) {
    return Checker(settings).run();
}

} // namespace softhfi::cxl
