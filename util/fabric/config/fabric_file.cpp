#include "util/fabric/config/settings.hpp"
#include "util/fabric/config/topology_section.hpp"
#include "util/fabric/topology/groups.hpp"
#include "util/fabric/topology/ibnetdiscover.hpp"

#include <unistd.h>

namespace softhfi::fabric {
namespace {

constexpr int64_t file_version = 1;
constexpr std::string_view default_fabric = R"(version = 1
topology = {kind = "fat-tree", hosts = 16, hosts_per_leaf = 4, uplinks = 2, spines = 2})";

// KIND:SIZE as a file would say it, or nothing if `source` names no generator.
std::string generator_text(std::string_view source) {
    const std::vector<std::string_view> parts = split(source, ':');
    const std::string_view kind = parts.front();
    const bool torus = kind == "torus";
    if (parts.size() != 2 || !(torus || kind == "switch" || kind == "fat-tree" ||
                               kind == "director" || kind == "dragonfly"))
        return {};
    std::string size;
    for (const std::string_view part : torus ? split(parts[1], 'x') : std::vector{parts[1]}) {
        const auto number = parse<int64_t>(part);
        if (!number)
            fail("{}: expected a size, as in fat-tree:64 or torus:4x4", source);
        size += fmt::format("{}{}", size.empty() ? "" : ",", *number);
    }
    size = torus ? "size = [" + size + "]" : (kind == "director" ? "ports = " : "hosts = ") + size;
    return fmt::format("topology = {{kind = \"{}\", {}}}\nversion = {}", kind, size, file_version);
}

// The length of the comment or the string that starts `text`.
size_t skipped_length(std::string_view text) {
    const char quote = text.front();
    if (quote == '#')
        return std::min(text.find('\n'), text.size());
    const std::string triple(3, quote);
    const std::string_view mark = text.substr(0, text.starts_with(triple) ? triple.size() : 1);
    size_t end = mark.size();
    while (end < text.size() && !text.substr(end).starts_with(mark))
        end += quote == '"' && text[end] == '\\' ? 2 : 1;
    return std::min(text.find_first_not_of(quote, end), text.size());
}

// The parser recurses once for each part of a dotted key, and sets no limit.
void limit_key_depth(std::string_view text, const std::string &path) {
    constexpr unsigned most_parts = 16;
    unsigned parts = 1;
    for (size_t at = 0; at < text.size();) {
        const char letter = text[at];
        if (letter == '\n' || letter == '=' || letter == ',')
            parts = 1;
        if (letter == '.' && ++parts > most_parts)
            fail("{}:{}: a key may have at most {} parts", path,
                 std::ranges::count(text.substr(0, at), '\n') + 1, most_parts);
        const bool opaque = letter == '#' || letter == '"' || letter == '\'';
        at += opaque ? skipped_length(text.substr(at)) : 1;
    }
}

} // namespace

toml::table parse_toml(const std::string &text, const std::string &path) {
    limit_key_depth(text, path);
    try {
        return toml::parse(text);
    } catch (const toml::parse_error &error) {
        fail("{}:{}: {}", path, error.source().begin.line, error.description());
    }
}

FabricFile::FabricFile(std::string text, std::string path)
    : text_(std::move(text)), path_(std::move(path)) {}

FabricFile::FabricFile(const std::string &source) : path_(source) {
    if (access(source.c_str(), F_OK) != 0)
        text_ = source.empty() ? default_fabric : generator_text(source);
    if (text_.empty())
        text_ = read_text(source);
}

std::vector<std::string> FabricFile::variants() const {
    std::vector<std::string> names;
    if (looks_like_ibnetdiscover(text_))
        return names;
    const toml::table table = parse_toml(text_, path_);
    for (const Section &variant : Section(path_, {}, &table, nullptr).section("variant").sections())
        names.push_back(variant.name());
    return names;
}

Plan FabricFile::plan(const std::string &variant) const {
    Plan plan{.variant = variant};
    const bool discovered = looks_like_ibnetdiscover(text_);
    const toml::table table = discovered ? toml::table{} : parse_toml(text_, path_);
    const toml::table *changes = table["variant"][variant].as_table();
    if (!variant.empty() && changes == nullptr)
        fail("{}: there is no variant \"{}\"", path_, variant);
    Section file(path_, {}, &table, changes);
    if (discovered) {
        plan.topology = read_ibnetdiscover(text_, path_);
    } else {
        const toml::node *version = file.find("version");
        if (version == nullptr || version->value_exact<int64_t>() != file_version)
            file.fail(version, fmt::format("expected version = {}, the only version that this "
                                           "program reads, or the output of ibnetdiscover",
                                           file_version));
        file.find("variant");
        file.required("topology");
        Section section = file.section("topology");
        file.at("topology", [&] {
            plan.topology = read_topology(section, path_);
            section.refuse_other_keys("kind");
            plan.topology.check_complete();
        });
    }
    if (plan.topology.groups.empty() && plan.topology.torus.empty())
        plan.topology.groups = find_groups(plan.topology.graph());
    read_settings(file, plan);
    file.refuse_other_keys();
    return plan;
}

} // namespace softhfi::fabric
