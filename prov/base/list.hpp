#pragma once

namespace softhfi {

// Base of whatever goes in a List. An item in several lists has a hook for each, with its own Tag.
template <class Tag = void> struct Hook {
    Hook *previous;
    Hook *next;
};

// An intrusive doubly linked list. It allocates nothing and owns nothing.
template <class T, class Tag = void> class List {
    using Link = Hook<Tag>;

public:
    // The item in hand may be removed during iteration.
    class Iterator {
    public:
        explicit Iterator(Link *at) noexcept : at_(at), next_(at->next) {}
        T &operator*() const noexcept { return static_cast<T &>(*at_); }
        void operator++() noexcept { *this = Iterator(next_); }
        bool operator==(const Iterator &other) const noexcept { return at_ == other.at_; }

    private:
        friend class List;

        Link *at_;
        Link *next_;
    };

    List() noexcept = default;
    List(const List &) = delete;
    List &operator=(const List &) = delete;

    [[nodiscard]] bool empty() const noexcept { return ends_.next == &ends_; }
    T &front() noexcept { return static_cast<T &>(*ends_.next); }
    T &back() noexcept { return static_cast<T &>(*ends_.previous); }
    T *after(T &item) noexcept {
        Link *next = static_cast<Link &>(item).next;
        return next != &ends_ ? static_cast<T *>(next) : nullptr;
    }
    Iterator begin() noexcept { return Iterator(ends_.next); }
    Iterator end() noexcept { return Iterator(&ends_); }

    // The start of the longest run of items at the back that all satisfy `holds`.
    Iterator suffix(auto &&holds) noexcept {
        Link *at = &ends_;
        while (at->previous != &ends_ && holds(static_cast<T &>(*at->previous)))
            at = at->previous;
        return Iterator(at);
    }

    void push_back(T &item) noexcept {
        Link &link = item;
        Link *last = ends_.previous;
        link.previous = last;
        link.next = &ends_;
        last->next = &link;
        ends_.previous = &link;
    }

    T &pop_front() noexcept {
        T &item = front();
        Link *second = ends_.next->next;
        ends_.next = second;
        second->previous = &ends_;
        return item;
    }

    // Drops all the items before `first` without touching them, so they may already have been
    // destroyed.
    void start_at(Iterator first) noexcept {
        ends_.next = first.at_;
        first.at_->previous = &ends_;
    }

    static void remove(T &item) noexcept {
        const Link &link = item;
        Link *before = link.previous;
        Link *after = link.next;
        before->next = after;
        after->previous = before;
    }

private:
    Link ends_{&ends_, &ends_};
};

} // namespace softhfi
