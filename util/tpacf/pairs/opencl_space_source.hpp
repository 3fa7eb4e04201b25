#pragma once

namespace softhfi::pairs {

// A work group counts one item: some leaves of the own tree against a subtree of the other. Each
// 32 work items take a leaf and hold a point each. They go down the other tree by one path and read
// the same partner at once, so on a GPU a read is a broadcast and none waits for another's walk.
// The group adds its pairs up in local memory, and then adds each bin once to the result.
//
// The structures mirror the C++ ones of the same names, and bin_of() mirrors Binning::bin_of().
// Every branch on the Count is taken alike by all work items.
constexpr const char *opencl_space_source = R"(
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL FP_CONTRACT OFF

typedef struct { double x, y, z; } Vector;
typedef struct { double x[32], y[32], z[32]; } Leaf;
typedef struct { Vector low, high; uint points, first_leaf, child, patch; } Node;
typedef struct { uint first, leaves, subtree, images; } Item;
typedef struct { double low, high; uint first_edge, first_guide, shift, least; } Axis;
typedef struct {
    Axis rows, columns;
    Vector box;
    double reach2;
    uint mode, los, width, bins, copies, same, by_patch, weighted;
} Count;
enum { S, SMU, RPPI };
enum { X, Y, Z, MIDPOINT };

double inner_product(Vector a, Vector b) {
    return (a.x * b.x + a.y * b.y) + a.z * b.z;
}

double along(Vector s, uint los) {
    const double part = los == X ? s.x : los == Y ? s.y : s.z;
    return part * part;
}

double across(Vector s, uint los) {
    const double one = los == X ? s.y : s.x, two = los == Z ? s.y : s.z;
    return one * one + two * two;
}

double gap(double low, double high, double other_low, double other_high, double shift) {
    return fmax(0.0, fmax((low - other_high) - shift, shift - (high - other_low)));
}

bool within_reach(Count count, Node own, Node other, Vector shift) {
    const Vector s = {gap(own.low.x, own.high.x, other.low.x, other.high.x, shift.x),
                      gap(own.low.y, own.high.y, other.low.y, other.high.y, shift.y),
                      gap(own.low.z, own.high.z, other.low.z, other.high.z, shift.z)};
    if (count.mode != RPPI || count.los == MIDPOINT)
        return inner_product(s, s) <= count.reach2;
    return across(s, count.los) < count.rows.high && along(s, count.los) < count.columns.high;
}

// The value is within the axis. Its guide nearly always leaves nothing to search.
uint bin_among(Axis axis, global const double *edges, global const ushort2 *guides, double value) {
    const uint cell = sub_sat((uint)(as_ulong(value) >> 32) >> axis.shift, axis.least);
    const ushort2 guide = guides[axis.first_guide + cell];
    uint low = guide.x, high = guide.y;
    while (low < high) {
        const uint middle = (low + high + 1) / 2;
        const bool above = value >= edges[axis.first_edge + middle];
        low = above ? middle : low;
        high = above ? high : middle - 1;
    }
    return low;
}

// This gives -1 for a pair that is in no bin.
int bin_of(Count count, global const double *edges, global const ushort2 *guides, Vector a,
           Vector b, Vector shift) {
    const Vector s = {(a.x - b.x) - shift.x, (a.y - b.y) - shift.y, (a.z - b.z) - shift.z};
    const double s2 = inner_product(s, s);
    if (s2 > count.reach2)
        return -1;
    double first = s2, second = 0;
    if (count.mode != S && count.los == MIDPOINT) {
        const Vector l = {a.x + b.x, a.y + b.y, a.z + b.z};
        const double l2 = inner_product(l, l), product = inner_product(s, l);
        second = l2 > 0 ? fmin(product * product / l2, s2) : 0;
        first = count.mode == RPPI ? s2 - second : s2;
    } else if (count.mode != S) {
        second = along(s, count.los);
        first = count.mode == RPPI ? across(s, count.los) : s2;
    }
    if (first < count.rows.low || first >= count.rows.high)
        return -1;
    const uint row = bin_among(count.rows, edges, guides, first);
    if (count.mode == S)
        return row;
    if (count.mode == SMU) {
        second = s2 > 0 ? second / s2 : 0;
        if (second == 1 && count.columns.high == 1)
            return (row + 1) * count.width - 1;
    }
    if (second < count.columns.low || second >= count.columns.high)
        return -1;
    return row * count.width + bin_among(count.columns, edges, guides, second);
}

// OpenCL 1.2 has no atomic addition of doubles, and no pointer into either kind of memory.
#define ADD_WEIGHT(cell, weight)                                                       \
    for (ulong seen = *(cell), old = ~seen; seen != old;)                              \
        old = seen, seen = atom_cmpxchg(cell, old, as_ulong(as_double(old) + (weight)))

// A cell of the result is a number of pairs, and then the bits of their weight.
void add_to_cell(Count count, volatile global ulong *result, uint row, uint bin, ulong pairs,
                 double weight) {
    volatile global ulong *cell = result + 2 * ((size_t)row * count.bins + bin);
    atom_add(cell, pairs);
    if (count.weighted)
        ADD_WEIGHT(cell + 1, weight);
}

void add_to_result(Count count, global ulong *result, uint2 patches, uint bin, ulong pairs,
                   double weight) {
    add_to_cell(count, result, 0, bin, pairs, weight);
    if (count.by_patch && patches.x == patches.y) {
        add_to_cell(count, result, 1 + 2 * patches.x, bin, pairs, weight);
    } else if (count.by_patch) {
        add_to_cell(count, result, 2 + 2 * patches.x, bin, pairs, weight);
        add_to_cell(count, result, 2 + 2 * patches.y, bin, pairs, weight);
    }
}

// Each bin has count.copies cells in local memory, so that few work items meet at one. With none,
// the bins are too many for it, and so many that work items seldom meet in the result.
kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void count_pairs(global const Item *items, Count count, global const double *edges,
                 global const ushort2 *guides, global const uint *share,
                 global const Node *own_nodes, global const Leaf *own_leaves,
                 global const double *own_weights, global const Node *nodes,
                 global const Leaf *leaves, global const double *weights, global ulong *result,
                 local ulong *room) {
    const Item item = items[get_group_id(0)];
    const uint worker = get_local_id(0), lane = worker % 32, cells = count.bins * count.copies;
    const uint2 patches = {own_nodes[share[item.first]].patch, nodes[item.subtree].patch};
    volatile local ulong *cell_weights = room;
    volatile local uint *cell_pairs = (local uint *)(room + (count.weighted ? cells : 0));
    for (uint cell = worker; cell < cells; cell += GROUP) {
        cell_pairs[cell] = 0;
        if (count.weighted)
            cell_weights[cell] = 0;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    for (uint turn = worker / 32; turn < item.leaves; turn += GROUP / 32) {
        const Node own = own_nodes[share[item.first + turn]];
        if (lane >= own.points)
            continue;
        global const Leaf *mine = own_leaves + own.first_leaf;
        const Vector a = {mine->x[lane], mine->y[lane], mine->z[lane]};
        const double own_weight = own_weights ? own_weights[32 * (size_t)own.first_leaf + lane] : 1;
        for (int image = 0; image < 27; ++image) {
            if ((item.images >> image & 1) == 0)
                continue;
            const Vector shift = {(image / 9 - 1) * count.box.x, (image / 3 % 3 - 1) * count.box.y,
                                  (image % 3 - 1) * count.box.z};
            uint stack[16]; // deeper than a subtree of an item
            uint depth = 0;
            for (stack[depth++] = item.subtree; depth > 0;) {
                const Node other = nodes[stack[--depth]];
                if ((count.same && other.first_leaf > own.first_leaf) ||
                    !within_reach(count, own, other, shift))
                    continue;
                if (other.child != 0) {
                    stack[depth++] = other.child + 1;
                    stack[depth++] = other.child;
                    continue;
                }
                global const Leaf *leaf = leaves + other.first_leaf;
                const bool itself = count.same && other.first_leaf == own.first_leaf;
                for (uint j = 0, end = itself ? lane : other.points; j < end; ++j) {
                    const Vector b = {leaf->x[j], leaf->y[j], leaf->z[j]};
                    const int bin = bin_of(count, edges, guides, a, b, shift);
                    if (bin < 0)
                        continue;
                    const double weight =
                        weights ? own_weight * weights[32 * (size_t)other.first_leaf + j] : own_weight;
                    if (count.copies == 0) {
                        add_to_result(count, result, patches, bin, 1, weight);
                        continue;
                    }
                    const uint cell = bin * count.copies + (lane & (count.copies - 1));
                    atomic_inc(cell_pairs + cell);
                    if (count.weighted)
                        ADD_WEIGHT(cell_weights + cell, weight);
                }
            }
        }
    }

    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint bin = worker; count.copies > 0 && bin < count.bins; bin += GROUP) {
        ulong pairs = 0;
        double weight = 0;
        for (uint cell = bin * count.copies; cell < (bin + 1) * count.copies; ++cell) {
            pairs += cell_pairs[cell];
            weight += count.weighted ? as_double(cell_weights[cell]) : 0;
        }
        if (pairs != 0)
            add_to_result(count, result, patches, bin, pairs, weight);
    }
}
)";

} // namespace softhfi::pairs
