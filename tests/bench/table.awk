# Prints each figure's median for each contender, and the first contender's lead: the median, over
# the rounds, of its ratio to a rival within the round, against the rival for which that is least.
# Rates (units with a slash) are better when higher, all else when lower. Fails if a goal is missed.

$1 == "target" { target[$2] = $3; unmeasured[$2] }
$1 == "limit"  { limit[$2] = $3; unmeasured[$2] }

$1 == "figure" {
    rounds = $2
    if (!($3 in is_label)) { is_label[$3]; labels[++label_count] = $3 }
    if (!($4 in unit)) { unit[$4] = $6; figures[++figure_count] = $4 }
    value[$2, $3, $4] = $5
    delete unmeasured[$4]
}

function median(sample,    i, j, held) {
    for (i = 2; i <= rounds; i++)
        for (j = i; j > 1 && sample[j - 1] > sample[j]; j--) {
            held = sample[j]; sample[j] = sample[j - 1]; sample[j - 1] = held
        }
    return (sample[int((rounds + 1) / 2)] + sample[int(rounds / 2) + 1]) / 2
}

function typical(label, figure,    round, sample) {
    for (round = 1; round <= rounds; round++)
        sample[round] = value[round, label, figure] + 0
    return median(sample)
}

function lead_over(rival, figure,    round, ratio, sample) {
    for (round = 1; round <= rounds; round++) {
        ratio = value[round, labels[1], figure] / value[round, rival, figure]
        sample[round] = index(unit[figure], "/") ? ratio : 1 / ratio
    }
    return median(sample)
}

function verdict(goal, met) {
    printf "  %s: %s", goal, met ? "met" : "MISSED"
    if (!met) failed = 1
}

END {
    printf "%-36s", ""
    for (l = 1; l <= label_count; l++) printf "%10s", labels[l]
    print (label_count > 1 ? "      lead" : "")

    for (f = 1; f <= figure_count; f++) {
        figure = figures[f]
        printf "%-36s", figure " (" unit[figure] ")"
        for (l = 1; l <= label_count; l++) printf "%10.3f", typical(labels[l], figure)
        for (l = 2; l <= label_count; l++)
            if (l == 2 || lead_over(labels[l], figure) < lead) lead = lead_over(labels[l], figure)
        if (label_count > 1) printf "%10.2f", lead
        if (figure in target) verdict("at least " target[figure], lead >= target[figure])
        if (figure in limit)
            verdict("at most " limit[figure], typical(labels[1], figure) <= limit[figure])
        print ""
    }
    for (figure in unmeasured) { print figure ": not measured"; failed = 1 }
    exit failed
}
