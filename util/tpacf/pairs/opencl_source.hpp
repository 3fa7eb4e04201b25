#pragma once

namespace softhfi::pairs {

// An item counts one leaf's pairs below one edge, and goes down the other tree from a root. Its
// LANES work items share the leaf's points and all take the same path, so on a GPU none waits for
// another. The structures and the bounds mirror the C++ ones of the same names.
constexpr const char *opencl_source = R"(
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#pragma OPENCL FP_CONTRACT OFF

typedef struct { double x, y, z; } Point;
typedef struct { double squared, chord, cos_half; } Edge;
typedef union { double lane[32]; double4 quad[8]; } Lanes;
typedef struct { Lanes x, y, z; } Leaf;
typedef struct __attribute__((aligned(64))) {
    Point centre;
    double radius, weight;
    uint points, first_leaf, end_leaf, child, patch;
} Node;
typedef struct { ulong pairs; double weight, angle; } Sum;
typedef struct { uint leaf_node, root, edge; } Item;
enum { SAME = 1, OWN_WEIGHTS = 2, OTHER_WEIGHTS = 4, ANGLES = 8 };

double squared_chord(Point a, Point b) {
    const double x = a.x - b.x, y = a.y - b.y, z = a.z - b.z;
    return (x * x + y * y) + z * z;
}

long4 quad_below(Point a, global const Leaf *b, uint quad, double limit) {
    const double4 x = a.x - b->x.quad[quad], y = a.y - b->y.quad[quad], z = a.z - b->z.quad[quad];
    return (x * x + y * y) + z * z < limit;
}

double all_below(Edge edge, double radii) {
    const double bound = edge.chord - SLACK - radii * (edge.cos_half + edge.chord / 4 * radii);
    return bound * fabs(bound);
}

double none_beyond(Edge edge, double radii) {
    const double bound = edge.chord + SLACK + radii * edge.cos_half;
    return bound * bound;
}

Point point_of(global const Leaf *leaf, uint lane) {
    return (Point){leaf->x.lane[lane], leaf->y.lane[lane], leaf->z.lane[lane]};
}

// These give one point's pairs with a leaf. Without weights, `weights` is null.

Sum sum_below(Point point, global const Leaf *leaf, global const Lanes *weights, double limit) {
    int4 pairs = 0;
    double4 weight = 0;
    if (weights) {
        for (uint quad = 0; quad < 8; ++quad) {
            const long4 below = quad_below(point, leaf, quad, limit);
            pairs -= convert_int4(below);
            weight += select((double4)0, weights->quad[quad], below);
        }
    } else {
#if GROUP > LANES // a GPU is faster if this is not unrolled whole
#pragma unroll 2
#endif
        for (uint quad = 0; quad < 8; ++quad)
            pairs -= convert_int4(quad_below(point, leaf, quad, limit));
    }
    const int count = pairs.x + pairs.y + pairs.z + pairs.w;
    return (Sum){count, weights ? weight.x + weight.y + weight.z + weight.w : count, 0};
}

Sum sum_between(Point point, global const Leaf *leaf, global const Lanes *weights, uint lanes,
                double low, double high, bool angles) {
    Sum sum = {0, 0, 0};
    for (uint lane = 0; lane < lanes; ++lane) {
        const double squared = squared_chord(point, point_of(leaf, lane));
        if (squared < low || squared >= high)
            continue;
        sum.pairs += 1;
        sum.weight += weights ? weights->lane[lane] : 1;
        if (angles)
            sum.angle += 2 * asin(fmin(1.0, sqrt(squared) / 2));
    }
    return sum;
}

void add(Sum *total, Sum sum, double weight) {
    total->pairs += sum.pairs;
    total->weight += sum.weight * weight;
    total->angle += sum.angle;
}

// Sums each item's pairs below its edge. With ANGLES every pair must be visited, so it leaves out
// those below the edge before.
kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void sum_pairs(global const Item *items, uint count, uint flags, global const Edge *edges,
               global const Node *own_nodes, global const Leaf *own_leaves,
               global const Lanes *own_weights, global const Node *nodes,
               global const Leaf *leaves, global const Lanes *all_weights, global Sum *sums) {
    const uint index = get_global_id(0) / LANES, first_lane = get_local_id(0) % LANES;
    const Item item = items[min(index, count - 1)]; // the last group may be short
    const Node own = own_nodes[item.leaf_node];
    const bool same = flags & SAME, angles = flags & ANGLES;
    const Edge high = edges[item.edge];
    const Edge low = angles ? edges[item.edge - 1] : (Edge){0, 0, 1};

    Sum total = {0, 0, 0};
    Sum whole = {0, 0, 0}; // of the nodes that are wholly below the edge
    uint stack[32];        // deeper than a tree of 2^31 points
    uint depth = 0;
    for (stack[depth++] = item.root; depth > 0;) {
        const Node other = nodes[stack[--depth]];
        const double apart = squared_chord(own.centre, other.centre);
        const double radii = own.radius + other.radius;
        if ((same && other.first_leaf >= own.end_leaf) || apart > none_beyond(high, radii) ||
            (angles && apart < all_below(low, radii)))
            continue;
        const bool overlap = same && other.end_leaf > own.first_leaf;
        if (!angles && !overlap && apart < all_below(high, radii)) {
            add(&whole, (Sum){other.points, other.weight, 0}, 1);
            continue;
        }
        if (other.child != 0) {
            stack[depth++] = other.child + 1;
            stack[depth++] = other.child;
            continue;
        }

        global const Leaf *leaf = leaves + other.first_leaf;
        global const Lanes *weights = flags & OTHER_WEIGHTS ? all_weights + other.first_leaf : 0;
        const double outer = none_beyond(high, other.radius);
        const double inner = all_below(high, other.radius);
        for (uint lane = first_lane; lane < own.points; lane += LANES) {
            const Point point = point_of(own_leaves + own.first_leaf, lane);
            const double away = squared_chord(point, other.centre);
            if (away > outer)
                continue;
            Sum sum = {other.points, other.weight, 0};
            if (angles || overlap)
                sum = sum_between(point, leaf, weights, overlap ? lane : other.points, low.squared,
                                  high.squared, angles);
            else if (away >= inner)
                sum = sum_below(point, leaf, weights, high.squared);
            add(&total, sum, flags & OWN_WEIGHTS ? own_weights[own.first_leaf].lane[lane] : 1);
        }
    }

    local Sum totals[GROUP];
    totals[get_local_id(0)] = total;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (first_lane == 0 && index < count) {
        Sum sum = {whole.pairs * own.points, whole.weight * own.weight, 0};
        for (uint lane = 0; lane < LANES; ++lane)
            add(&sum, totals[get_local_id(0) + lane], 1);
        sums[index] = sum;
    }
}
)";

} // namespace softhfi::pairs
