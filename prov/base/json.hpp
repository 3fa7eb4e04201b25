#pragma once

#include <concepts>
#include <optional>
#include <string>
#include <string_view>

namespace softhfi {

// Writes the little JSON that the provider has to say, without a library in every rank.
class JsonObject {
public:
    JsonObject &add(const char *name, std::integral auto value) {
        if constexpr (std::same_as<decltype(value), bool>)
            return raw(name, value ? "true" : "false");
        else
            return raw(name, std::to_string(value));
    }
    JsonObject &add(const char *name, const JsonObject &value) { return raw(name, value.text()); }
    // Anything but printable ASCII that needs no escape becomes '?'.
    JsonObject &add(const char *name, std::string_view text) {
        std::string quoted(1, '"');
        for (const char c : text)
            quoted += c < ' ' || c > '~' || c == '"' || c == '\\' ? '?' : c;
        return raw(name, quoted + '"');
    }
    template <class T> JsonObject &add(const char *name, const std::optional<T> &value) {
        return value ? add(name, *value) : raw(name, "null");
    }
    // An array of the objects that make(item) gives.
    JsonObject &add(const char *name, auto &&items, auto &&make) {
        std::string array;
        for (auto &&item : items)
            array += (array.empty() ? "" : ",") + make(item).text();
        return raw(name, '[' + array + ']');
    }

    [[nodiscard]] std::string text() const { return '{' + members_ + '}'; }

private:
    JsonObject &raw(const char *name, std::string_view value) {
        members_.append(members_.empty() ? "\"" : ",\"").append(name).append("\":").append(value);
        return *this;
    }

    std::string members_;
};

} // namespace softhfi
