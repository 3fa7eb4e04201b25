// An MPI program that checks every result. It prints "ok NAME" for each case, or aborts.
//
// usage: mpirun -n 2+ checked [PREFIX...] [-PREFIX...]
//        checked --list [PREFIX...] [-PREFIX...]
// It takes the cases whose names begin with a PREFIX (all, if none is given) but with no -PREFIX.

#include "tests/mpi/check.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>

namespace {

using namespace softhfi::mpi;

Cases all_cases() {
    Cases all;
    for (const Cases &some : {send_cases(), matching_cases(), datatype_cases(), collective_cases(),
                              corner_cases(), thread_cases(), window_cases()})
        all.insert(all.end(), some.begin(), some.end());
    return all;
}

Cases chosen_cases(const std::vector<std::string_view> &words) {
    const auto leaves_out = [](std::string_view word) { return word.starts_with('-'); };
    const auto names = [&](std::string_view word, const Case &which) {
        return std::string_view(which.name).starts_with(word.substr(leaves_out(word) ? 1 : 0));
    };
    Cases cases = all_cases();
    for (const std::string_view word : words) {
        if (std::ranges::none_of(cases, [&](const Case &which) { return names(word, which); })) {
            std::fprintf(stderr, "checked: no case matches %s\n", std::string(word).c_str());
            std::exit(2);
        }
    }
    std::erase_if(cases, [&](const Case &which) {
        bool wanted = std::ranges::all_of(words, leaves_out);
        for (const std::string_view word : words) {
            if (names(word, which) && leaves_out(word))
                return true;
            wanted = wanted || names(word, which);
        }
        return !wanted;
    });
    return cases;
}

} // namespace

int main(int argc, char **argv) {
    const std::vector<std::string_view> words(argv + 1, argv + argc);
    if (!words.empty() && words[0] == "--list") {
        for (const Case &which : chosen_cases({words.begin() + 1, words.end()}))
            std::puts(which.name);
        return 0;
    }

    const Cases cases = chosen_cases(words);
    const int wanted =
        std::ranges::any_of(cases, &Case::threaded) ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
    int provided = 0;
    MPI_Init_thread(&argc, &argv, wanted, &provided);
    expect(provided >= wanted, "MPI_THREAD_MULTIPLE");
    World world{};
    MPI_Comm_rank(MPI_COMM_WORLD, &world.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &world.size);
    expect(world.size >= 2, "at least two ranks");

    for (const Case &which : cases) {
        MPI_Comm_dup(MPI_COMM_WORLD, &world.comm);
        which.run(world);
        MPI_Barrier(world.comm);
        MPI_Comm_free(&world.comm);
        if (world.rank == 0) {
            std::printf("ok %s\n", which.name);
            std::fflush(stdout);
        }
    }
    MPI_Finalize();
}
