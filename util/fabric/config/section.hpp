#pragma once

#include "util/common/failure.hpp"
#include "util/fabric/config/text.hpp"

#include <algorithm>
#include <set>
#include <span>
#include <toml++/toml.h>

namespace softhfi::fabric {

using Names = std::initializer_list<std::string_view>;

toml::table parse_toml(const std::string &text, const std::string &path);

// A failure whose message already starts with a file and a line.
class LocatedError : public Failure {
public:
    using Failure::Failure;
};

// A TOML table with a variant's changes applied. It checks types and ranges, finds keys that were
// never read, and puts the file and line before every error.
class Section {
public:
    Section(const std::string &path, std::string name, const toml::table *base,
            const toml::table *changes)
        : path_(&path), name_(std::move(name)), tables_{changes, base} {}

    [[nodiscard]] const std::string &name() const noexcept { return name_; }

    const toml::node *find(std::string_view key) {
        asked_.emplace(key);
        for (const toml::table *table : tables_)
            if (const toml::node *node = table != nullptr ? table->get(key) : nullptr)
                return node;
        return nullptr;
    }

    // Runs `step`. If that fails, the error gets the line of the node or key, or else of the table.
    decltype(auto) at(const toml::node *node, auto &&step) const {
        try {
            return step();
        } catch (const LocatedError &) {
            throw;
        } catch (const std::runtime_error &error) { // a Failure, or a file that is unreadable
            fail(node, error.what());
        }
    }
    decltype(auto) at(std::string_view key, auto &&step) { return at(find(key), step); }

    // FILE:LINE of a node, or failing that, of the table.
    [[nodiscard]] std::string place(const toml::node *node = nullptr) const {
        for (const toml::table *table : {tables_[1], tables_[0]})
            node = node != nullptr ? node : table;
        const unsigned line = node != nullptr ? std::max(node->source().begin.line, 1U) : 1;
        return fmt::format("{}:{}", *path_, line);
    }
    [[noreturn]] void fail(const toml::node *node, std::string_view cause) const {
        throw LocatedError(fmt::format("{}: {}", place(node), cause));
    }

    template <class Number>
    Number number(std::string_view key, Number fallback, Number least, Number most) {
        const toml::node *node = find(key);
        return node != nullptr ? number(*node, key, least, most) : fallback;
    }
    template <class Number> [[nodiscard]] Number
    number(const toml::node &node, std::string_view key, Number least, Number most) const {
        const auto value = node.is_number() ? node.value<Number>() : std::nullopt;
        if (value && *value >= least && *value <= most)
            return *value;
        fail(&node, fmt::format("{} must be a {}number from {} to {}", key,
                                std::is_integral_v<Number> ? "whole " : "", least, most));
    }

    bool flag(std::string_view key, bool fallback) {
        const toml::node *node = find(key);
        if (node != nullptr && !node->is_boolean())
            fail(node, fmt::format("{} must be true or false", key));
        return node != nullptr ? node->as_boolean()->get() : fallback;
    }

    [[nodiscard]] std::string text(const toml::node &node, std::string_view key) const {
        if (!node.is_string())
            fail(&node, fmt::format("{} must be text in quotes", key));
        return node.as_string()->get();
    }
    std::string text(std::string_view key) { return text(required(key), key); }

    const toml::node &required(std::string_view key) {
        if (const toml::node *node = find(key))
            return *node;
        fail(nullptr, fmt::format("{} lacks {}", title(), key));
    }

    Ticks time(std::string_view key, Ticks fallback, std::string_view least = "0s",
               std::string_view most = "3600s") {
        const toml::node *node = find(key);
        if (node == nullptr)
            return fallback;
        if (!node->is_string())
            fail(node, fmt::format("{} must be a time in quotes, such as \"100us\"", key));
        const Ticks value = at(node, [&] { return parse_time(text(key)); });
        if (value < parse_time(least) || value > parse_time(most))
            fail(node, fmt::format("{} must be from {} to {}", key, least, most));
        return value;
    }

    // The index of the key's value among `names`; by default, the first.
    template <class Choice>
    Choice choice(std::string_view key, std::span<const std::string_view> names) {
        const auto found =
            find(key) != nullptr ? std::ranges::find(names, text(key)) : names.begin();
        if (found == names.end())
            fail(find(key),
                 fmt::format("{} must be one of {}, not \"{}\"", key, listed(names), text(key)));
        return static_cast<Choice>(found - names.begin());
    }

    // The items of an array, or a lone value.
    std::vector<const toml::node *> items(std::string_view key) {
        std::vector<const toml::node *> result;
        const toml::node *node = find(key);
        if (node != nullptr && node->is_array())
            for (const toml::node &item : *node->as_array())
                result.push_back(&item);
        else if (node != nullptr)
            result.push_back(node);
        return result;
    }

    [[nodiscard]] Section section(const toml::node &node, std::string_view key) const {
        return {*path_, std::string(key), table(&node, key), nullptr};
    }
    Section section(std::string_view key) {
        asked_.emplace(key);
        const auto within = [&](const toml::table *outer) {
            return table(outer != nullptr ? outer->get(key) : nullptr, key);
        };
        return {*path_, std::string(key), within(tables_[1]), within(tables_[0])};
    }

    // The tables in this one, in the order of the file.
    std::vector<Section> sections() {
        std::set<std::pair<toml::source_position, std::string_view>> keys;
        for (const toml::table *table : {tables_[1], tables_[0]})
            if (table != nullptr)
                for (const auto &[key, value] : *table)
                    if (asked_.emplace(key.str()).second)
                        keys.emplace(value.source().begin, key.str());
        std::vector<Section> result;
        result.reserve(keys.size());
        for (const auto &[position, key] : keys)
            result.push_back(section(key));
        return result;
    }

    // Fails on any key that was never read. If the variant changes the key that `kind` names, the
    // file's own keys are exempt, since they may belong to the earlier kind.
    void refuse_other_keys(std::string_view kind = {}) const {
        const auto kind_in = [&](const toml::table *table) {
            return table != nullptr ? (*table)[kind].value<std::string>() : std::nullopt;
        };
        const auto changed = kind.empty() ? std::nullopt : kind_in(tables_[0]);
        const bool replaced = changed && changed != kind_in(tables_[1]);
        for (const toml::table *table : {tables_[0], replaced ? nullptr : tables_[1]})
            if (table != nullptr)
                for (const auto &[key, value] : *table)
                    if (!asked_.contains(key.str()))
                        fail(&value, fmt::format("unknown key \"{}\": {} takes {}", key.str(),
                                                 title(), listed(asked_)));
    }

private:
    [[nodiscard]] std::string title() const { return name_.empty() ? "the file" : name_; }

    [[nodiscard]] const toml::table *table(const toml::node *node, std::string_view key) const {
        if (node != nullptr && !node->is_table())
            fail(node, fmt::format("{} must be a table", key));
        return node != nullptr ? node->as_table() : nullptr;
    }

    static std::string listed(const auto &names) {
        std::string list;
        for (const auto &name : names)
            list.append(list.empty() ? "" : ", ").append(name);
        return list;
    }

    const std::string *path_;
    std::string name_;
    std::array<const toml::table *, 2> tables_; // the first that has a key counts
    std::set<std::string, std::less<>> asked_;
};

} // namespace softhfi::fabric
