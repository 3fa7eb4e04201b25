#include "util/tpacf/stats/survey.hpp"

#include "util/tpacf/failure.hpp"
#include "util/tpacf/stats/digest.hpp"

#include <algorithm>
#include <softhfi/pairs.h>
#include <utility>

namespace softhfi::tpacf {
namespace {

std::string digest_of(const Catalogue &catalogue) {
    Digest digest;
    digest.add(catalogue.points).add(catalogue.weights).add(catalogue.patches);
    for (const std::string &label : catalogue.labels.names())
        digest.add(label);
    return digest.text();
}

void renumber(Catalogue &catalogue, const std::vector<uint16_t> &numbers) {
    for (uint16_t &patch : catalogue.patches)
        patch = numbers[patch];
}

Arrays arrays_in(const Catalogue &catalogue) noexcept {
    return {catalogue.points, catalogue.weights, catalogue.patches};
}

// Numeric labels sort by value, and come before the others.
auto label_order(const std::string &label) {
    const auto number = parse_number(label);
    return std::tuple(!number, number.value_or(0), label);
}

} // namespace

Survey::Survey(const Settings &settings, size_t budget, IsStored is_stored)
    : settings_(settings), budget_(budget), is_stored_(std::move(is_stored)),
      box_fit_(settings.space ? settings.space->box : std::nullopt) {
    // The jackknife's patches come from the first random set, so that is read first.
    const std::array order = settings.jackknife > 0 ? std::array{randoms, randoms2, data, data2}
                                                    : std::array{data, data2, randoms, randoms2};
    std::optional<SavedPatches> saved;
    if (!settings.load_regions.empty())
        patches_ = saved.emplace(SavedPatches::read(settings.load_regions)).patches();
    if (settings.jackknife > 0 && settings.has_uniform_randoms())
        grid_.emplace(*settings.space->box, settings.jackknife);
    for (size_t patch = 1; patch <= (saved ? patches_->size() : settings.jackknife); ++patch)
        names_.push_back(std::to_string(patch));
    for (const Role role : order) {
        const std::span paths = settings.files[role];
        const size_t joined = settings.readings[role].files_joined;
        for (size_t first = 0; first < paths.size(); first += joined) {
            const std::span files = paths.subspan(first, joined);
            scan(sources_[role].emplace_back(
                Source{role, joined_name(files), {files.begin(), files.end()}}));
        }
    }
    if (!settings.readings[data].patches.empty())
        unite_labels();
    if (saved)
        check_fit(*saved);
}

// Catalogues that are crossed may cover different sky, so the patches need only fit one of them.
void Survey::check_fit(const SavedPatches &saved) const {
    const auto misfit = saved.misfit(*peek_sky(first_set()));
    if (!misfit || (settings_.has(randoms) && settings_.has(randoms2) &&
                    !saved.misfit(*peek_sky(sources_[randoms2][0]))))
        return;
    fail("the regions in {} do not fit {}: {}. Make new ones with --jackknife and --save-regions",
         settings_.load_regions, first_set().path, *misfit);
}

bool Survey::weighted() const noexcept {
    return std::ranges::any_of(roles, [&](Role role) {
        return settings_.has(role) && !settings_.readings[role].weights.empty();
    });
}

Point Survey::place_among_patches(const Point &point) const noexcept {
    return settings_.space && settings_.on_sky() ? direction_of(point) : point;
}

// Randoms of weight 0 do not shape the patches. They did in tpacf 0.1.0, so a checkpoint that was
// made with those patches keeps them.
void Survey::make_patches(Catalogue &first_set) {
    if (is_stored_ && !settings_.space && std::ranges::count(first_set.weights, 0.0) > 0) {
        patches_.emplace(first_set.points, settings_.jackknife);
        assign_patches(first_set);
        if (is_stored_(digest_of(first_set)))
            return;
    }
    std::vector<Point> points;
    points.reserve(first_set.points.size());
    for (size_t row = 0; row < first_set.points.size(); ++row)
        if (first_set.weight(row) != 0)
            points.push_back(place_among_patches(first_set.points[row]));
    patches_.emplace(points, settings_.jackknife);
}

void Survey::assign_patches(Catalogue &catalogue) const {
    if (!patches_ && !grid_)
        return;
    catalogue.patches.resize(catalogue.points.size());
    std::ranges::transform(catalogue.points, catalogue.patches.begin(), [&](const Point &point) {
        return grid_ ? grid_->of(point) : patches_->of(place_among_patches(point));
    });
}

void Survey::scan(Source &source) {
    Catalogue catalogue = read_joined(source.files, settings_.readings[source.role]);
    box_fit_.add(catalogue.points, source.path);
    if (settings_.jackknife > 0 && !patches_ && !grid_)
        make_patches(catalogue);
    assign_patches(catalogue);
    const bool is_first = sources_[source.role].size() == 1;
    if (settings_.estimates() && settings_.on_sky()) {
        const size_t size = is_first ? first_sample : later_sample;
        source.sample = settings_.space ? sample_of(arrays_in(catalogue).catalogue(true), size)
                                        : sample_of(catalogue, size);
    }
    source.length_unit = catalogue.length_unit;
    source.size = catalogue.points.size();
    source.labels = catalogue.labels.names();
    source.sum_weights(catalogue, settings_.finds_regions() ? names_.size() : source.labels.size());

    source.summary = fmt::format("{:?}, {} points", source.path, source.size);
    if (!catalogue.weights.empty())
        source.summary += fmt::format(" of total weight {}", source.moments.weight);
    if (!settings_.readings[source.role].cuts.empty())
        source.summary += fmt::format(", {} rows cut", catalogue.rows_cut);
    if (catalogue.rows_skipped > 0) {
        const std::string skipped = fmt::format("skipped {} bad row{}", catalogue.rows_skipped,
                                                catalogue.rows_skipped == 1 ? "" : "s");
        source.summary += ", " + skipped;
        warn("{}: {}, the first at {}", source.path, skipped, catalogue.first_bad_row);
    }
    source.summary += "; " + catalogue.columns;

    const bool hold = source.size <= budget_ || is_first || !can_be_read_again(source.files);
    budget_ -= std::min(budget_, source.size);
    if (!hold || !settings_.checkpoint.empty())
        source.digest = digest_of(catalogue);
    if (hold)
        source.held = std::make_shared<Catalogue>(std::move(catalogue));
}

void Survey::unite_labels() {
    for (const auto &sources : sources_)
        for (const Source &source : sources)
            for (const std::string &label : source.labels)
                if (numbers_.try_emplace(label).second)
                    names_.push_back(label);
    if (names_.size() < 2 || names_.size() > SOFTHFI_PAIRS_MAX_REGIONS)
        fail("a jackknife takes from 2 to {} regions, and --regions gives {}",
             SOFTHFI_PAIRS_MAX_REGIONS, names_.size());
    std::ranges::sort(names_, {}, label_order);
    for (size_t patch = 0; patch < names_.size(); ++patch)
        numbers_[names_[patch]] = static_cast<uint16_t>(patch);

    for (auto &sources : sources_) {
        for (Source &source : sources) {
            const auto own = std::exchange(source.by_patch, std::vector<Moments>(names_.size()));
            const std::vector<uint16_t> numbers = patch_numbers(source);
            for (size_t i = 0; i < own.size(); ++i)
                source.by_patch[numbers[i]] = own[i];
            for (SampledPoint &point : source.sample)
                point.patch = numbers[point.patch];
            if (source.held)
                renumber(*source.held, numbers);
        }
    }
}

// The survey's number for each of a file's own labels.
std::vector<uint16_t> Survey::patch_numbers(const Source &source) const {
    std::vector<uint16_t> numbers(source.labels.size());
    std::ranges::transform(source.labels, numbers.begin(),
                           [&](const std::string &label) { return numbers_.at(label); });
    return numbers;
}

std::shared_ptr<const Catalogue> Survey::peek(const Source &source) const {
    if (source.held)
        return source.held;
    Catalogue catalogue = read_joined(source.files, settings_.readings[source.role]);
    assign_patches(catalogue);
    if (digest_of(catalogue) != source.digest)
        fail("{} has changed since the run began", source.path);
    if (!source.labels.empty())
        renumber(catalogue, patch_numbers(source));
    return std::make_shared<Catalogue>(std::move(catalogue));
}

std::shared_ptr<const Arrays> Survey::peek_arrays(const Source &source) const {
    const std::shared_ptr<const Catalogue> catalogue = peek(source);
    const auto both =
        std::make_shared<std::pair<Arrays, decltype(catalogue)>>(arrays_in(*catalogue), catalogue);
    return {both, &both->first};
}

std::shared_ptr<const Catalogue> Survey::peek_sky(const Source &source) const {
    return settings_.space ? std::make_shared<Catalogue>(peek_arrays(source)->catalogue(true))
                           : peek(source);
}

std::shared_ptr<const Catalogue> Survey::take(const Source &source) {
    std::shared_ptr<const Catalogue> catalogue = peek(source);
    std::vector<Source> &sources = sources_[source.role];
    sources[static_cast<size_t>(&source - sources.data())].held.reset();
    return catalogue;
}

std::vector<Term> terms_of(const Survey &survey) {
    return terms_of(survey.sources(), survey.patch_names().size(),
                    std::bind_front(&Survey::peek, &survey));
}

} // namespace softhfi::tpacf
