#include "util/tpacf/run/checkpoint.hpp"

#include "util/common/files.hpp"
#include "util/tpacf/failure.hpp"
#include "util/tpacf/stats/digest.hpp"

#include <algorithm>
#include <fcntl.h>
#include <fstream>
#include <sstream>
#include <sys/file.h>
#include <unistd.h>

namespace softhfi::tpacf {
namespace {

constexpr std::string_view manifest_title = "tpacf checkpoint 1\n";
constexpr std::string_view counts_title = "tpacf counts 1\n";

std::optional<std::string> stored_text(const std::string &path) {
    const std::ifstream file(path);
    if (!file)
        return {};
    return (std::ostringstream() << file.rdbuf()).str();
}

std::string input_line(const std::string &digest) {
    return fmt::format("input {}\n", digest);
}

std::string checksum_of(std::string_view text) {
    return Digest().add(text).text() + "\n";
}

} // namespace

Checkpoint::Checkpoint(const Settings &settings, const Bins &bins, const Survey &survey,
                       std::string slicing)
    : directory_(settings.checkpoint), slicing_(std::move(slicing)),
      cells_(bins.size() * (1 + 2 * survey.patch_names().size())) {
    Digest digest;
    if (const auto &binning = bins.binning())
        digest.add(mode_names[static_cast<size_t>(binning->mode())])
            .add(line_of_sight_names[static_cast<size_t>(binning->los())])
            .add(binning->box().value_or(pairs::Vector{}))
            .add(binning->edges())
            .add(binning->edges2());
    else
        digest.add(bins.squared_chords());
    for (const std::string &name : survey.patch_names())
        digest.add(name);
    settings_digest_ = digest.text();

    make_directory(directory_);
    lock_ = open(directory_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    try {
        if (flock(lock_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
            fail("the checkpoint {} is in use by another run", directory_);
        update_manifest(settings, survey);
    } catch (...) {
        close(lock_);
        throw;
    }
}

Checkpoint::~Checkpoint() {
    close(lock_);
}

bool Checkpoint::has_input(const std::string &directory, const std::string &digest) {
    return stored_text(directory + "/manifest").value_or("").find(input_line(digest)) !=
           std::string::npos;
}

// A directory is tied to its random sets, so that their RR can be reused with new data. If the run
// has no randoms, the directory is tied to the data.
void Checkpoint::update_manifest(const Settings &settings, const Survey &survey) const {
    const std::string path = directory_ + "/manifest";
    const std::string head = fmt::format("{}settings {}\n", manifest_title, settings_digest_);
    const std::optional<std::string> old = stored_text(path);
    if (old && !old->starts_with(manifest_title))
        fail("{} is not a checkpoint that this version of tpacf can read", directory_);
    if (old && !old->starts_with(head))
        fail("the checkpoint {} was made with other bins or regions: use another directory",
             directory_);

    std::string manifest = old.value_or(head);
    bool shares_randoms = false;
    const Source *new_data = nullptr;
    for (const Role role : roles) {
        for (const Source &source : survey.sources(role)) {
            const std::string line = input_line(source.digest);
            const bool known = old && old->find(line) != std::string::npos;
            const bool is_random = role == randoms || role == randoms2;
            shares_randoms = shares_randoms || (known && is_random);
            new_data = !known && !is_random ? &source : new_data;
            manifest += known ? "" : line;
        }
    }
    if (old && !shares_randoms && (new_data != nullptr || settings.has_randoms()))
        fail("the checkpoint {} was made from other input or regions: use another directory",
             directory_);
    if (old && new_data != nullptr)
        warn("the checkpoint {} was made from other data than {}, so only RR is reused", directory_,
             new_data->path);
    write_file(path, manifest);
}

std::string Checkpoint::path_of(const Term &term, bool angles) const {
    Digest digest;
    digest.add(settings_digest_).add(std::array{angles}).add(term.a->digest);
    if (term.b != nullptr)
        digest.add(term.b->digest);
    return fmt::format("{}/{}.counts", directory_, digest.text());
}

PartialCounts Checkpoint::load(const Term &term, bool angles) const {
    const std::string path = path_of(term, angles);
    const std::optional<std::string> text = stored_text(path);
    if (!text)
        return {};
    const size_t checked_size = text->size() - std::min(text->size(), checksum_of("").size());
    if (!text->starts_with(counts_title) ||
        !text->ends_with(checksum_of(text->substr(0, checked_size)))) {
        warn("{} is damaged, so its pairs are counted again", path);
        unlink(path.c_str());
        return {};
    }
    std::istringstream lines(text->substr(counts_title.size()));
    std::string slicing;
    PartialCounts partial{{}, Counts(cells_)};
    lines >> slicing >> partial.done;
    for (softhfi_pairs_bin &cell : partial.counts)
        lines >> cell.pairs >> cell.weight >> cell.angle;
    if (lines && (partial.done.all() || slicing == slicing_))
        return partial;
    if (warned_of_.insert(path).second)
        warn("{} was begun by an engine that slices its work otherwise, so its pairs are counted "
             "again",
             path);
    return {};
}

void Checkpoint::save(const Term &term, bool angles, const PartialCounts &partial) const {
    std::string text = fmt::format("{}{}\n{}\n", counts_title, slicing_, partial.done.to_string());
    for (const softhfi_pairs_bin &cell : partial.counts)
        text += fmt::format("{} {} {}\n", cell.pairs, cell.weight, cell.angle);
    write_file(path_of(term, angles), text + checksum_of(text));
}

} // namespace softhfi::tpacf
