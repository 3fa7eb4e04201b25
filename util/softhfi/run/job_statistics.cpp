#include "util/softhfi/run/job_statistics.hpp"

#include "prov/base/descriptor.hpp"
#include "prov/base/error.hpp"
#include "util/common/files.hpp"
#include "util/common/json.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fcntl.h>
#include <fstream>
#include <memory>
#include <sys/stat.h>
#include <unistd.h>

namespace softhfi::command {
namespace {

constexpr int document_version = 1;
constexpr int line_version = 1;

// Ranks append to the file by name, and it is read back and rewritten. That rules out pipes and
// devices, and a file that also takes the job's output.
bool can_hold_statistics(const std::string &path) {
    struct stat file{};
    if (stat(path.c_str(), &file) != 0)
        return true;
    for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {
        struct stat output{};
        if (fstat(stream, &output) == 0 && output.st_dev == file.st_dev &&
            output.st_ino == file.st_ino)
            return false;
    }
    return S_ISREG(file.st_mode);
}

// Adds an endpoint's counters to the totals, and says whether the line was an endpoint's.
bool add_endpoint(const Json &endpoint, Json &totals) {
    if (!endpoint.is_object() || endpoint.value("version", Json()) != line_version ||
        !endpoint.contains("counters") || !endpoint["counters"].is_object())
        return false;
    for (const auto &[name, count] : endpoint["counters"].items()) {
        if (!count.is_number_unsigned())
            return false;
        totals[name] = totals.value(name, uint64_t{0}) + count.get<uint64_t>();
    }
    return true;
}

bool shows_traffic(const Json &totals) {
    constexpr std::array counters{"tiny_sent",       "short_sent",        "eager_sent",
                                  "rendezvous_sent", "messages_received", "rma_writes",
                                  "rma_reads",       "atomics",           "remote_accesses"};
    return std::ranges::any_of(
        counters, [&](const char *name) { return totals.value(name, uint64_t{0}) > 0; });
}

} // namespace

JobStatistics::JobStatistics(const std::string &path) {
    const std::string what = "--stats " + path;
    if (!can_hold_statistics(path))
        throw Error(EINVAL, what + ": expected an ordinary file, apart from the job's output");
    const Descriptor file(
        checked(open(path.c_str(), O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0666), what.c_str()));
    const std::unique_ptr<char, void (*)(void *)> real(realpath(path.c_str(), nullptr), std::free);
    checked(real ? 0 : -1, what.c_str());
    path_ = real.get();
}

JobSummary JobStatistics::gather() const {
    std::ifstream lines(path_);
    checked(lines ? 0 : -1, path_.c_str());
    Json totals = Json::object();
    Json endpoints = Json::array();
    for (std::string line; std::getline(lines, line);) {
        Json endpoint = Json::parse(line, nullptr, false);
        if (!add_endpoint(endpoint, totals))
            throw Error(EINVAL, path_ + ":" + std::to_string(endpoints.size() + 1) +
                                    ": not an endpoint's counters, so the file is left as it is");
        endpoint.erase("version");
        endpoints.push_back(std::move(endpoint));
    }

    const Json document{
        {"version", document_version}, {"totals", totals}, {"endpoints", endpoints}};
    write_file(path_, document.dump(2) + '\n');
    return {endpoints.size(), shows_traffic(totals)};
}

} // namespace softhfi::command
