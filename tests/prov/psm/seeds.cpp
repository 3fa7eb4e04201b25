#include "tests/prov/psm/seeds.hpp"

#include "tests/prov/psm/simulation.hpp"

Test(simulation, random_runs_agree_with_the_model_of_matching) {
    softhfi::test::expect_seeds_to_pass(softhfi::test::simulate);
}

Test(simulation, a_seed_replays_exactly) {
    softhfi::test::expect_seeds_to_replay(softhfi::test::simulate, 10);
}
