/* Made-up rounds for the verdict's tests. */
#pragma once

#include "tests/unit/unit.h"

/* What every reading is while nothing is wrong. */
#define NORMAL 1e12

/* One reading at `share` of normal and the others normal. No limit and no siblings are known. */
static inline struct observation round_with(const char *check, double share) {
    struct observation observation = {.conditions = {.driver = "580.1"}};
    for (size_t i = 0; check_at(i); i++)
        observation.evidence[i].value = NORMAL;
    observation.evidence[check_named(check)].value *= share;
    return observation;
}

static inline enum health health(const struct verdict *verdict) {
    return health_of(verdict, &(struct fault){0});
}

/* Judges the same round so many times. */
static inline enum health after(int rounds, struct observation observation, struct verdict *verdict) {
    for (int i = 0; i < rounds; i++)
        verdict_judge(verdict, &observation);
    return health(verdict);
}

/* Of a GPU that has learned its baselines. */
static inline struct verdict seasoned(void) {
    struct verdict verdict = {0};
    after(LEARNING_ROUNDS, round_with("memory", 1), &verdict);
    return verdict;
}

static inline struct observation under_clock_cap(struct observation observation) {
    observation.conditions.clock_capped = true;
    observation.conditions.sm_hertz = 1.2e9;
    observation.conditions.rated_sm_hertz = 2e9;
    return observation;
}

static inline struct observation at_power_limit(struct observation observation, double limit_watts) {
    observation.conditions.power_throttled = true;
    observation.conditions.power_limit_watts = limit_watts;
    observation.conditions.default_power_limit_watts = 700;
    return observation;
}

static inline struct observation on_link(struct observation observation, double generation, double width) {
    observation.conditions.link_generation = generation;
    observation.conditions.link_width = width;
    observation.conditions.link_generation_max = 5;
    observation.conditions.link_width_max = 16;
    return observation;
}
