/* Sensitivity and false alarms under real noise. h100_rounds.csv has the judged readings of an H100, a round a row. */
#include "daemon/support/file.h"
#include "probes/statistics.h"
#include "tests/unit/rounds.h"

enum { ROWS_MAX = 2048, SETTLING_ROUNDS = 200, YEAR_ROUNDS = 365 * 24 * 60, NODE_GPUS = 8 };

#define LOSS 0.025

static struct {
    double rows[ROWS_MAX][CHECKS_MAX];
    size_t count;
} recording;

static int read_recording(void **state) {
    TEXT(content);
    size_t columns[CHECKS_MAX], column_count = 0;
    assert_int_equal(file_read(UNIT_DIRECTORY "/h100_rounds.csv", MIB, &content), 0);
    char *rest = content.data;
    for (char *header = strsep(&rest, "\n"); header && column_count < CHECKS_MAX;)
        columns[column_count++] = check_named(strsep(&header, ",\r"));
    for (; rest && *rest && recording.count < ROWS_MAX; recording.count++) {
        for (size_t i = 0; i < column_count; i++) {
            recording.rows[recording.count][columns[i]] = strtod(rest, &rest);
            assert_true(recording.rows[recording.count][columns[i]] > 0);
            rest += strspn(rest, ",\n");
        }
    }
    assert_true(recording.count >= SETTLING_ROUNDS);
    return 0;
}

/* The recording is a loop. */
static struct observation recorded(size_t row) {
    struct observation observation = {0};
    for (size_t i = 0; i < CHECKS_MAX; i++)
        observation.evidence[i].value = recording.rows[row % recording.count][i];
    return observation;
}

/* The readings that one cause lowers together: the memory, the clock, and each kind of unit. */
static const char *const causes[][4] = {
    {"memory"},
    {"fp32", "fp64", "tensor"},
    {"fp32", "fp32_per_cycle"},
    {"fp64", "fp64_per_cycle"},
    {"tensor", "tensor_per_cycle"},
};

static enum health replay(struct verdict *verdict, size_t row, const char *const *lowered, double loss) {
    struct observation observation = recorded(row);
    for (; lowered && *lowered; lowered++)
        observation.evidence[check_named(*lowered)].value *= 1 - loss;
    return after(1, observation, verdict);
}

static struct verdict learned_before(size_t row, size_t rounds) {
    struct verdict verdict = {0};
    for (size_t i = row + recording.count - rounds; i < row + recording.count; i++)
        assert_int_equal(replay(&verdict, i, NULL, 0), HEALTH_OK);
    return verdict;
}

static bool flagged_in_three_rounds(struct verdict verdict, size_t row, const char *const *lowered) {
    for (size_t round = 0; round < 3; round++)
        replay(&verdict, row + round, lowered, LOSS);
    return verdict_degraded(&verdict);
}

/* The links' margins are wider than the loss, on purpose. */
static bool judged_closely(size_t check) {
    return check_at(check)->kind != CHECK_LINK && recording.rows[0][check] > 0;
}

static void a_loss_is_flagged_within_three_rounds_wherever_it_begins(void **state) {
    for (size_t row = 0; row < recording.count; row++) {
        struct verdict verdict = learned_before(row, SETTLING_ROUNDS);
        for (size_t cause = 0; cause < COUNT_OF(causes); cause++)
            if (!flagged_in_three_rounds(verdict, row, causes[cause]))
                fail_msg("cause %zu was missed from row %zu on", cause, row);
    }
}

/* The first baseline may lie a little low, and the recorded tensor rate once steps up by 0.8%, which hides as much. */
static void one_reading_alone_against_a_new_baseline_is_nearly_always_flagged(void **state) {
    for (size_t check = 0; check_at(check); check++) {
        const char *const lowered[] = {check_at(check)->name, NULL};
        size_t missed = 0;
        for (size_t row = 0; judged_closely(check) && row < recording.count; row++)
            missed += !flagged_in_three_rounds(learned_before(row, LEARNING_ROUNDS), row, lowered);
        assert_in_range(missed, 0, recording.count / 50);
    }
}

static void slow_decay_is_flagged_within_three_rounds_of_passing_that_loss(void **state) {
    static const size_t paces[] = {60, 24 * 60UL, 30UL * 24 * 60}; /* rounds until the loss is reached */
    struct generator generator = {1};
    for (size_t cause = 0; cause < COUNT_OF(causes); cause++) {
        for (size_t pace = 0; pace < COUNT_OF(paces); pace++) {
            size_t row = draw(&generator) % recording.count, rounds = paces[pace];
            struct verdict verdict = learned_before(row, SETTLING_ROUNDS);
            for (size_t round = 0; round < rounds + 3; round++) {
                double loss = LOSS * (double)round / (double)rounds;
                assert_true(replay(&verdict, row + round, causes[cause], loss) == HEALTH_OK || loss > LOSS / 4);
            }
            if (!verdict_degraded(&verdict))
                fail_msg("a decay by cause %zu over %zu rounds was missed", cause, rounds);
        }
    }
}

/* Of seven others, the median is one of the middle two of all eight. */
static void compare_siblings(struct observation *observations, size_t check) {
    double sorted[NODE_GPUS];
    for (size_t gpu = 0; gpu < NODE_GPUS; gpu++)
        sorted[gpu] = observations[gpu].evidence[check].value;
    double middle = statistics_median(sorted, NODE_GPUS);
    for (size_t gpu = 0; gpu < NODE_GPUS; gpu++) {
        struct evidence *evidence = &observations[gpu].evidence[check];
        evidence->siblings = sorted[NODE_GPUS / 2 - (evidence->value > middle)];
    }
}

/* Each GPU plays stretches of the recording, four rows long on average, so that its bad rounds also meet in orders that
 * the recording does not have. */
static void a_year_of_eight_gpus_raises_no_alarm(void **state) {
    static struct verdict verdicts[NODE_GPUS];
    static struct observation observations[NODE_GPUS];
    struct generator generator = {2};
    size_t rows[NODE_GPUS] = {0};
    for (size_t round = 0; round < YEAR_ROUNDS; round++) {
        for (size_t gpu = 0; gpu < NODE_GPUS; gpu++) {
            rows[gpu] = (draw(&generator) % 4 ? rows[gpu] + 1 : draw(&generator)) % recording.count;
            observations[gpu] = recorded(rows[gpu]);
        }
        for (size_t check = 0; check_at(check); check++)
            if (judged_closely(check))
                compare_siblings(observations, check);
        for (size_t gpu = 0; gpu < NODE_GPUS; gpu++) {
            verdict_judge(&verdicts[gpu], &observations[gpu]);
            if (!verdict_degraded(&verdicts[gpu]))
                continue;
            struct findings findings;
            findings_collect(&verdicts[gpu], &(struct fault){0}, "", &findings);
            fail_msg("in round %zu: %s", round, findings.items[0].text);
        }
    }
}

int test_replay(void) {
    const struct CMUnitTest replays[] = {
        cmocka_unit_test(a_loss_is_flagged_within_three_rounds_wherever_it_begins),
        cmocka_unit_test(one_reading_alone_against_a_new_baseline_is_nearly_always_flagged),
        cmocka_unit_test(slow_decay_is_flagged_within_three_rounds_of_passing_that_loss),
        cmocka_unit_test(a_year_of_eight_gpus_raises_no_alarm),
    };
    return cmocka_run_group_tests(replays, read_recording, NULL);
}
