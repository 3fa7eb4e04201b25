// softhfi predict: see softhfi_predict(7).

#include "prov/base/error.hpp"
#include "prov/base/random.hpp"
#include "prov/wire/fabric_socket.hpp"
#include "util/fabric/cli/commands.hpp"
#include "util/fabric/cli/output.hpp"
#include "util/fabric/cli/server.hpp"
#include "util/fabric/cli/sources.hpp"
#include "util/fabric/driver/process_states.hpp"
#include "util/fabric/predict/job.hpp"
#include "util/fabric/predict/result.hpp"

#include <fcntl.h>
#include <fstream>
#include <iostream>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

namespace softhfi::fabric {
namespace {

constexpr auto progress_interval = 10s;

void say(const std::string &text) {
    std::fputs(text.c_str(), stderr);
}

// What no launcher or runtime may choose by this machine's cores.
void set_environment(uint32_t ranks_per_host) {
    setenv("SOFTHFI_RANKS_PER_HOST", std::to_string(ranks_per_host).c_str(), 1);
    setenv("OMPI_MCA_mpi_yield_when_idle", "0", 1);
    for (const auto &[name, value] :
         {std::pair("OMPI_MCA_rmaps_base_oversubscribe", "1"),
          {"PRTE_MCA_rmaps_default_mapping_policy", "slot:oversubscribe"},
          {"OMPI_MCA_hwloc_base_binding_policy", "none"},
          {"PRTE_MCA_hwloc_default_binding_policy", "none"},
          {"OMP_WAIT_POLICY", "passive"}}) // spinning would count as computing
        setenv(name, value, 0);
}

void check_outputs(const Options &options) {
    const PredictOptions &own = options.predict;
    const std::array outputs{own.json, own.trace, own.record};
    const std::string replayed = own.replays() ? *own.compute : "";
    for (const std::string &output : outputs) {
        if (output.empty())
            continue;
        check_writable(output);
        for (const std::string &input : {options.fabric.value_or(""), own.host, replayed})
            if (!input.empty() && writes_over_input(output, input))
                fail<UsageFailure>("{} is an input, and would be written over", output);
        for (const std::string &other : outputs)
            if (&other != &output && !other.empty() && writes_over_output(output, other))
                fail<UsageFailure>("{} is named for two outputs", output);
    }
}

std::string replay_command(const Options &options, uint64_t seed) {
    const PredictOptions &own = options.predict;
    std::string line = "softhfi predict";
    for (const auto &[option, value] :
         {std::pair<const char *, std::string>("--fabric", options.fabric.value_or("")),
          {"--variant", options.variant},
          {"--host", own.host},
          {"--ranks-per-host", own.ranks_per_host > 1 ? std::to_string(own.ranks_per_host) : ""},
          {"--compute", own.compute.value_or("")}})
        if (!value.empty())
            line += fmt::format(" {} {}", option, shell_word(value));
    line += fmt::format(" --explore 1 --seed {} --", seed);
    for (const std::string &word : options.words)
        line += ' ' + shell_word(word);
    return line;
}

std::string progress_text(const Driver &driver, const Prediction &prediction,
                          WallClock::duration elapsed) {
    std::string text =
        fmt::format("softhfi: {} modelled after {} s, with {} packets among {} ranks",
                    time_text(seconds(prediction.time_until(driver.now()))), elapsed / 1s,
                    prediction.packets(), driver.processes().size());
    for (const Process &process : driver.processes()) {
        if (process.state == Process::State::running &&
            activity_of(process.pid) == Activity::stopped)
            return text + fmt::format("; rank {} is stopped\n", process.rank);
        if (process.is_timed() && process.waits(Stance::away))
            return text + fmt::format("; rank {} waits outside MPI\n", process.rank);
    }
    return text + '\n';
}

// The inputs of a prediction, read once for all its runs.
class Predictor {
public:
    struct Run {
        Json result;
        int wait_status = 0;
    };

    explicit Predictor(const Options &options)
        : options_(options), own_(options.predict), plan_(plan_of(options)) {
        using packet::Compute;
        const std::string compute = own_.compute.value_or(own_.explore ? "none" : "measured");
        if (!own_.record.empty() && (compute != "measured" || own_.explore))
            fail<UsageFailure>("--record needs --compute measured, and cannot go with --explore");
        if (own_.replays())
            replayed_ = Recording::read(compute);
        settings_ = {.host = own_.host.empty() ? HostProfile::xeon() : HostProfile::read(own_.host),
                     .predicting = true,
                     .ranks_per_host = own_.ranks_per_host,
                     .compute = replayed_           ? Compute::replayed
                                : compute == "none" ? Compute::none
                                                    : Compute::measured,
                     .recording = !own_.record.empty(),
                     .tracing = !own_.trace.empty()};
    }

    [[nodiscard]] uint64_t first_seed() const { return options_.seed.value_or(plan_.seed); }

    // The descriptors are as Job takes them.
    Run run(uint64_t seed, int input = -1, int output = -1) {
        plan_.seed = seed;
        settings_.exploration = own_.explore ? seed + 1 : 0;
        Model model(plan_);
        Recording recording;
        std::optional<Trace> trace;
        if (settings_.tracing)
            trace.emplace(model);
        Prediction prediction(model, replayed_ ? &*replayed_ : nullptr,
                              settings_.recording ? &recording : nullptr,
                              trace ? &*trace : nullptr);
        const int status = run_job(model, prediction, input, output);
        if (!prediction.failure().empty())
            throw Failure(prediction.failure());
        if (status == 0 && prediction.ranks().empty())
            fail("no rank used SoftHFI, so there is nothing to predict");

        Run run{result_json(prediction, status != 0, seed), status};
        if (trace && trace->is_full())
            print_warning(fmt::format("the trace stops early, at its limit of {} MiB",
                                      Trace::most_bytes >> 20));
        if (!own_.json.empty())
            write_file(own_.json, json_line(run.result) + '\n');
        if (trace)
            write_file(own_.trace, std::move(*trace).finish());
        if (settings_.recording && status == 0)
            write_file(own_.record, recording.bytes());
        return run;
    }

private:
    // Returns the wait status, which for a job that we have stopped is that of exit(1).
    int run_job(Model &model, Prediction &prediction, int input, int output) const {
        const std::string name = fmt::format("predict-{:016x}", random_token());
        setenv(name_variable, name.c_str(), 1);
        Driver driver(model, settings_, prediction);
        Server server(model, wire::listen_as_fabric(name), driver,
                      [&](const std::string &why) { prediction.fail_with(why); });
        std::optional<Job> job(std::in_place, options_.words, input, output);
        allow_all_descriptors();

        const auto stuck = [&] {
            return !prediction.failure().empty() || !prediction.deadlock().is_null();
        };
        const auto began = WallClock::now();
        auto progress_due = began + progress_interval;
        const auto look = [&] {
            if (const auto now = WallClock::now(); now >= progress_due) {
                progress_due = now + progress_interval;
                say(progress_text(driver, prediction, now - began));
            }
            return stuck();
        };
        for (; !job->wait_status() && !stuck(); job->take_news())
            server.run(job->news(), look, 1s);
        if (stuck())
            job->stop();
        const int status = stuck() ? W_EXITCODE(EXIT_FAILURE, 0) : *job->wait_status();
        const int interruption = job->interruption();
        job.reset();
        if (interruption != 0)
            end_as(W_EXITCODE(0, interruption));
        if (!stuck()) // the last that the ranks have sent
            server.run({}, [&] { return driver.processes().empty() || stuck(); }, 1ms);
        return status;
    }

    const Options &options_;
    const PredictOptions &own_;
    Plan plan_;
    DriverSettings settings_;
    std::optional<Recording> replayed_;
};

// Each run reads the same input, and only one that goes wrong shows its output.
int explore(const Options &options, Predictor &predictor) {
    const uint64_t count = *options.predict.explore;
    const uint64_t first = predictor.first_seed();
    const off_t input_start = lseek(STDIN_FILENO, 0, SEEK_CUR);
    const int nothing = checked(open("/dev/null", O_RDONLY | O_CLOEXEC), "/dev/null");
    const int output = checked(memfd_create("softhfi-output", MFD_CLOEXEC), "memfd_create");
    auto progress_due = WallClock::now() + progress_interval;
    for (uint64_t seed = first; seed - first < count; ++seed) {
        const bool rewound =
            !isatty(STDIN_FILENO) && lseek(STDIN_FILENO, input_start, SEEK_SET) >= 0;
        checked(ftruncate(output, lseek(output, 0, SEEK_SET)), "ftruncate");
        const Predictor::Run run =
            count == 1 ? predictor.run(seed) : predictor.run(seed, rewound ? -1 : nothing, output);
        if (run.wait_status != 0) {
            std::cerr << std::ifstream(fmt::format("/proc/self/fd/{}", output)).rdbuf();
            if (run.result["ranks"].empty())
                fail("the command failed before any rank had started");
            say(fmt::format("{}Seed {} has found this. To replay it:\n  {}\n",
                            result_text(run.result), seed, replay_command(options, seed)));
            return EXIT_FAILURE;
        }
        if (WallClock::now() >= progress_due) {
            progress_due = WallClock::now() + progress_interval;
            say(fmt::format("softhfi: {} of {} seeds have passed\n", seed - first + 1, count));
        }
    }
    say(fmt::format("No failure or deadlock under seeds {} to {}.\n", first, first + count - 1));
    return EXIT_SUCCESS;
}

} // namespace

int predict_command(const Options &options) {
    if (options.words.empty())
        fail<UsageFailure>("expected -- and then a command");
    Predictor predictor(options);
    check_outputs(options);
    set_environment(options.predict.ranks_per_host);
    if (options.predict.explore)
        return explore(options, predictor);
    const Predictor::Run run = predictor.run(predictor.first_seed());
    if (!run.result["ranks"].empty())
        say(result_text(run.result));
    end_as(run.wait_status);
}

} // namespace softhfi::fabric
