#include "util/fabric/topology/groups.hpp"

#include <algorithm>
#include <bitset>
#include <set>

namespace softhfi::fabric {
namespace {

// Switches are numbered from 0 here, without the hosts that may lie between them in the graph.
class GroupFinder {
public:
    explicit GroupFinder(const Graph &graph) : node_count_(graph.nodes.size()) {
        std::vector<unsigned> number(graph.nodes.size());
        for (NodeId node = 0; node < graph.nodes.size(); ++node) {
            number[node] = count();
            if (graph.nodes[node].is_switch)
                nodes_.push_back(node);
        }
        joined_.resize(count());
        neighbours_.resize(count());
        for (unsigned at = 0; at < count(); ++at) {
            bool has_hosts = false;
            graph.for_each_cable(nodes_[at], [&](uint8_t, End peer) {
                if (!graph.is_switch(peer)) {
                    has_hosts = true;
                } else if (!joined_[at][number[peer.node]]) {
                    joined_[at].set(number[peer.node]);
                    neighbours_[at].push_back(number[peer.node]);
                }
            });
            std::ranges::sort(neighbours_[at]);
            all_have_hosts_ &= has_hosts;
        }
    }

    Groups find() {
        // Where every switch has a cable to every other, the shortest paths need no help.
        const auto meets_all = [&](const Switches &each) { return each.size() + 1 == count(); };
        if (std::ranges::all_of(neighbours_, meets_all) || !(by_shared_neighbours() || by_search()))
            return {};
        Groups groups(node_count_, no_group);
        for (unsigned at = 0; at < count(); ++at)
            groups[nodes_[at]] = group_[at];
        return groups;
    }

private:
    using Switches = std::vector<unsigned>;

    [[nodiscard]] unsigned count() const noexcept { return static_cast<unsigned>(nodes_.size()); }

    // The ends of a local cable share the rest of their group as neighbours, and those of a global
    // cable mostly share fewer. This also finds groups of unequal sizes, or with a cable missing.
    bool by_shared_neighbours() {
        std::vector<std::vector<size_t>> shared(count());
        std::set<size_t, std::greater<>> thresholds;
        for (unsigned at = 0; at < count(); ++at)
            for (const unsigned other : neighbours_[at])
                thresholds.insert(shared[at].emplace_back((joined_[at] & joined_[other]).count()));
        thresholds.erase(0);
        return std::ranges::any_of(thresholds, [&](size_t threshold) {
            group_.assign(count(), no_group);
            std::vector<size_t> sizes;
            for (unsigned first = 0; first < count(); ++first) {
                if (group_[first] != no_group)
                    continue;
                group_[first] = static_cast<unsigned>(sizes.size());
                Switches members{first};
                for (size_t next = 0; next < members.size(); ++next) {
                    const unsigned at = members[next];
                    for (size_t index = 0; index < shared[at].size(); ++index)
                        if (const unsigned other = neighbours_[at][index];
                            shared[at][index] >= threshold && group_[other] == no_group)
                            group_[members.emplace_back(other)] = group_[first];
                }
                sizes.push_back(members.size());
            }
            return is_nearly_whole(sizes);
        });
    }

    // A real fabric may lack a few cables, so nine tenths of each kind are enough.
    [[nodiscard]] bool is_nearly_whole(const std::vector<size_t> &sizes) const {
        if (sizes.size() < 2 || std::ranges::min(sizes) < 3)
            return false;
        size_t local = 0;
        size_t wanted = 0;
        std::set<std::pair<unsigned, unsigned>> global;
        for (unsigned at = 0; at < count(); ++at) {
            wanted += sizes[group_[at]] - 1;
            for (const unsigned other : neighbours_[at]) {
                if (group_[other] == group_[at])
                    ++local;
                else
                    global.emplace(group_[at], group_[other]);
            }
        }
        return 10 * local >= 9 * wanted &&
               10 * global.size() >= 9 * sizes.size() * (sizes.size() - 1);
    }

    // Tries groups of one size, for a whole dragonfly whose global cables form triangles too. The
    // first try follows the order of the switches, which is usually right. Many rings and trees
    // could be cut into pairs, so pairs must number four or more, and all have hosts.
    bool by_search() {
        constexpr size_t most_steps = 1 << 20; // for each size
        const size_t smallest = all_have_hosts_ && count() >= 8 ? 2 : 3;
        const size_t degree = std::ranges::min(neighbours_, {}, &Switches::size).size();
        for (size_ = std::min<size_t>(degree + 1, count() / 2); size_ >= smallest; --size_) {
            group_.assign(count(), no_group);
            steps_left_ = most_steps;
            if (count() % size_ == 0 && start_group(0))
                return true;
        }
        return false;
    }

    // The recursion is at most as deep as there are switches and groups.
    // NOLINTBEGIN(misc-no-recursion)
    bool start_group(unsigned group) {
        const auto first =
            static_cast<unsigned>(std::ranges::find(group_, no_group) - group_.begin());
        Switches members;
        return first == count() || add_member(group, members, first);
    }

    bool add_member(unsigned group, Switches &members, unsigned added) {
        group_[members.emplace_back(added)] = group;
        if (members.size() == size_) {
            if (may_meet_all_groups(group, members) && start_group(group + 1))
                return true;
        } else {
            for (const unsigned other : neighbours_[members.front()]) {
                if (steps_left_ == 0)
                    break;
                --steps_left_;
                const auto joins = [&](unsigned member) { return joined_[other].test(member); };
                if (other > added && group_[other] == no_group &&
                    std::ranges::all_of(members, joins) && add_member(group, members, other))
                    return true;
            }
        }
        group_[added] = no_group;
        members.pop_back();
        return false;
    }
    // NOLINTEND(misc-no-recursion)

    // Whether a new group has a cable to each earlier one, and enough left for the later ones.
    [[nodiscard]] bool may_meet_all_groups(unsigned group, const Switches &members) const {
        std::bitset<max_switches> met;
        size_t left = 0;
        for (const unsigned member : members) {
            for (const unsigned other : neighbours_[member]) {
                if (group_[other] == no_group)
                    ++left;
                else
                    met.set(group_[other]);
            }
        }
        return met.count() == group + 1 && met.count() + left >= count() / size_;
    }

    size_t node_count_;
    std::vector<NodeId> nodes_;
    std::vector<Switches> neighbours_;
    std::vector<std::bitset<max_switches>> joined_;
    bool all_have_hosts_ = true;
    Groups group_;
    size_t size_ = 0;
    size_t steps_left_ = 0;
};

} // namespace

Groups find_groups(const Graph &graph) {
    return GroupFinder(graph).find();
}

} // namespace softhfi::fabric
