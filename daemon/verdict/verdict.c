#include "daemon/verdict/verdict.h"

#include <math.h>

#include "probes/statistics.h"

#define MARGIN_DEVIATIONS 4.0
/* Noise widens a margin only so far, or an erratic GPU would excuse itself. */
#define MARGIN_MOST_FACTOR 4.0
/* A raised finding clears only well inside the margin, so a reading on the line does not flap. */
#define CLEARING_SHARE 0.75

bool conditions_power_capped(const struct conditions *conditions) {
    return conditions->power_limit_watts > 0 && conditions->power_limit_watts < conditions->default_power_limit_watts;
}

bool conditions_capped(const struct conditions *conditions) {
    bool involuntary = conditions->hot || conditions->power_braked || conditions->slowed;
    return !involuntary &&
           (conditions->clock_capped || (conditions->power_throttled && conditions_power_capped(conditions)));
}

double verdict_margin(const struct check *check, const struct baseline *baseline, double spread) {
    double noise = baseline->value > 0 ? baseline->noise : spread;
    return fmin(fmax(MARGIN_DEVIATIONS * noise, check->least_margin),
                fmin(MARGIN_MOST_FACTOR * check->least_margin, 0.5));
}

static enum yardstick first_missed(const struct check *check, const struct track *track,
                                   const struct evidence *evidence) {
    double margin = verdict_margin(check, &track->baseline, evidence->spread), floor = check->limit_floor;
    if (track->streak.raised) {
        floor *= 1 + (1 - CLEARING_SHARE) * margin;
        margin *= CLEARING_SHARE;
    }
    if (evidence->value < floor * evidence->limit)
        return YARDSTICK_LIMIT;
    if (evidence->value < (1 - margin) * evidence->siblings)
        return YARDSTICK_SIBLINGS;
    if (evidence->value < (1 - margin) * track->baseline.value)
        return YARDSTICK_BASELINE;
    return YARDSTICK_NONE;
}

static void streak_count(struct streak *streak, bool low) {
    streak->against = low != streak->raised ? streak->against + 1 : 0;
    if (streak->against == STREAK_ROUNDS)
        *streak = (struct streak){.raised = low};
}

/* A baseline never falls, so decay cannot drag it along. It rises only by clear steps, so noise cannot ratchet it up.
 */
static bool learn(const struct check *check, struct track *track, double value, const char *driver) {
    track->window[track->window_count++] = value;
    if (track->window_count < LEARNING_ROUNDS)
        return false;
    track->window_count = 0;

    struct summary recent = statistics_summarise(track->window, LEARNING_ROUNDS);
    struct baseline *baseline = &track->baseline;
    baseline->noise = baseline->value > 0 ? 0.9 * baseline->noise + 0.1 * recent.spread : recent.spread;
    if (recent.median > baseline->value * (1 + check->least_margin / 2)) {
        baseline->value = recent.median;
        STRING_SET(baseline->driver, driver);
    }
    return true;
}

static bool excused(const struct check *check, const struct conditions *conditions) {
    return check->kind == CHECK_CLOCKED && conditions_capped(conditions);
}

/* Returns whether the link is below what it could be. */
static bool judge_link(struct verdict *verdict, const struct conditions *now) {
    bool reduced = (now->link_width > 0 && now->link_width < now->link_width_max) ||
                   (now->link_generation > 0 && now->link_generation < now->link_generation_max);
    streak_count(&verdict->link, reduced);
    if (reduced)
        verdict->link_conditions = *now;
    return reduced;
}

bool verdict_judge(struct verdict *verdict, const struct observation *observation) {
    const struct conditions *conditions = &observation->conditions;
    bool any_low = judge_link(verdict, conditions), changed = verdict->quarantine_rounds > 0;
    const struct check *check;

    for (size_t i = 0; (check = check_at(i)); i++) {
        const struct evidence *evidence = &observation->evidence[i];
        struct track *track = &verdict->tracks[i];
        track->siblings = evidence->siblings;
        if (evidence->value <= 0)
            continue;
        enum yardstick missed = excused(check, conditions) ? YARDSTICK_NONE : first_missed(check, track, evidence);
        streak_count(&track->streak, missed != YARDSTICK_NONE);
        if (missed != YARDSTICK_NONE) {
            any_low = true;
            track->yardstick = missed;
            track->shortfall = *evidence;
            track->conditions = *conditions;
        }
    }
    verdict->conditions = *conditions;
    verdict->passed |= !any_low;

    bool healthy = !any_low && !verdict_degraded(verdict) && verdict->quarantine_rounds == 0;
    for (size_t i = 0; healthy && (check = check_at(i)); i++)
        if (observation->evidence[i].value > 0 && !excused(check, conditions))
            changed |= learn(check, &verdict->tracks[i], observation->evidence[i].value, conditions->driver);
    if (verdict->quarantine_rounds > 0)
        verdict->quarantine_rounds--;
    return changed;
}

void verdict_quarantine(struct verdict *verdict, const char *wrong_result) {
    /* It stays failed through the last of the clean rounds. */
    verdict->quarantine_rounds = QUARANTINE_ROUNDS + 1;
    STRING_SET(verdict->wrong_result, wrong_result);
}

bool verdict_degraded(const struct verdict *verdict) {
    for (size_t i = 0; i < CHECKS_MAX; i++)
        if (verdict->tracks[i].streak.raised)
            return true;
    return verdict->link.raised;
}
