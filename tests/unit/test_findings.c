/* What an operator is told. */
#include "tests/unit/rounds.h"

static struct finding only_finding(const struct verdict *verdict) {
    struct findings findings;
    findings_collect(verdict, &(struct fault){0}, "", &findings);
    assert_int_equal(findings.count, 1);
    return findings.items[0];
}

static struct finding finding_for(struct observation observation) {
    struct verdict verdict = seasoned();
    after(STREAK_ROUNDS, observation, &verdict);
    return only_finding(&verdict);
}

static struct observation under_new_driver(struct observation observation) {
    memcpy(observation.conditions.driver, "590.2", sizeof "590.2");
    return observation;
}

static void a_finding_states_reading_yardstick_cause_and_next_step(void **state) {
    struct finding finding = finding_for(round_with("memory", 0.9));
    assert_string_equal(finding.check, "memory");
    assert_int_equal(finding.health, HEALTH_DEGRADED);
    assert_string_equal(finding.text,
                        "memory bandwidth is 900 GB/s, 10.0% below its own baseline (1000 GB/s); up to 2.0% is normal");
    assert_contains(finding.cause, "Nothing in the telemetry");
    assert_contains(finding.action, "Drain the node");
}

static void a_finding_never_quotes_a_loss_within_its_margin(void **state) {
    struct verdict verdict = seasoned();
    after(3, round_with("memory", 0.97), &verdict);
    after(3, round_with("memory", 0.983), &verdict);
    assert_contains(only_finding(&verdict).text, "3.0% below");
}

static void the_likely_cause_is_named(void **state) {
    struct observation slow = round_with("fp32", 0.9), hot = slow, braked = slow, one_sm = slow;
    struct observation low_clock = under_clock_cap(slow);
    hot.conditions.hot = true;
    hot.conditions.celsius = 91;
    braked.conditions.power_braked = true;
    one_sm.evidence[check_named("fp32")].slowest_sm = 17;
    one_sm.evidence[check_named("fp32")].slowest_sm_ratio = 1.11;
    low_clock.conditions.clock_capped = false;
    assert_contains(finding_for(hot).cause, "Thermal throttling, at 91 C");
    assert_contains(finding_for(braked).cause, "power brake");
    assert_contains(finding_for(one_sm).cause, "SM 17 takes 11.0% longer");
    assert_contains(finding_for(low_clock).cause, "1200 of 2000 MHz");
    assert_contains(finding_for(at_power_limit(slow, 700)).cause, "power limit");
    assert_contains(finding_for(on_link(round_with("h2d", 0.5), 5, 16)).cause, "PCIe link (generation 5, x16)");
    assert_contains(finding_for(on_link(round_with("h2d", 1), 5, 8)).text, "generation 5 x8");
}

static void a_loss_that_came_with_a_driver_is_laid_to_it(void **state) {
    struct verdict verdict = seasoned();
    after(5 * LEARNING_ROUNDS, under_new_driver(round_with("memory", 0.985)), &verdict);
    after(3, under_new_driver(round_with("memory", 0.97)), &verdict);
    assert_contains(only_finding(&verdict).cause, "from 580.1 to 590.2");
    assert_contains(only_finding(&verdict).action, "gpupulse reset");
}

static void a_driver_that_reached_the_baseline_is_not_blamed_later(void **state) {
    struct verdict verdict = seasoned();
    after(LEARNING_ROUNDS, under_new_driver(round_with("memory", 1)), &verdict);
    after(3, under_new_driver(round_with("memory", 0.9)), &verdict);
    assert_contains(only_finding(&verdict).cause, "Nothing in the telemetry");
}

static void caps_are_reported_as_caps(void **state) {
    struct finding clock = finding_for(under_clock_cap(round_with("fp32", 0.6)));
    struct finding power = finding_for(at_power_limit(round_with("fp32", 0.6), 300));
    assert_string_equal(clock.text, "the SM clock is capped at 1200 of 2000 MHz");
    assert_string_equal(power.text, "power is capped at 300 of 700 W");
    assert_int_equal(health_worse(clock.health, power.health), HEALTH_OK);
}

static void faults_of_the_set_up_do_not_blame_the_gpu(void **state) {
    struct verdict verdict = seasoned();
    for (uint32_t kind = FAULT_NONE + 1; kind < FAULT_KINDS; kind++) {
        struct finding finding;
        struct fault fault = {kind, "why"};
        bool of_setup = fault_descriptions[kind].of_setup;
        finding_of_fault(&fault, "copy", &finding);
        assert_string_equal(finding.text, "in step copy: why");
        assert_contains(finding.cause, fault_descriptions[kind].cause);
        assert_int_equal(strstr(finding.cause, "not of the GPU") != NULL, of_setup);
        assert_int_equal(health_of(&verdict, &fault), of_setup ? HEALTH_UNKNOWN : HEALTH_FAILED);
    }
}

static void everything_at_once_fits_with_the_worst_first(void **state) {
    struct verdict verdict = seasoned();
    struct observation observation = on_link(at_power_limit(under_clock_cap(round_with("memory", 1)), 300), 1, 1);
    struct findings findings;
    size_t checks = 0;
    observation.conditions.hot = observation.conditions.remap_pending = true;
    for (; check_at(checks); checks++)
        observation.evidence[checks].value /= 4;
    after(3, observation, &verdict);
    verdict_quarantine(&verdict, "wrong result on SM 3");
    findings_collect(&verdict, &(struct fault){FAULT_TIMEOUT, "hung"}, "fma", &findings);
    assert_in_range(findings.count, checks + 6, COUNT_OF(findings.items));
    assert_string_equal(findings.items[0].text, "wrong result on SM 3");
    for (const struct finding *finding = findings.items + 1; finding < findings.items + findings.count; finding++)
        assert_int_equal(health_worse(finding[-1].health, finding->health), finding[-1].health);
}

int test_findings(void) {
    const struct CMUnitTest findings[] = {
        cmocka_unit_test(a_finding_states_reading_yardstick_cause_and_next_step),
        cmocka_unit_test(a_finding_never_quotes_a_loss_within_its_margin),
        cmocka_unit_test(the_likely_cause_is_named),
        cmocka_unit_test(a_loss_that_came_with_a_driver_is_laid_to_it),
        cmocka_unit_test(a_driver_that_reached_the_baseline_is_not_blamed_later),
        cmocka_unit_test(caps_are_reported_as_caps),
        cmocka_unit_test(faults_of_the_set_up_do_not_blame_the_gpu),
        cmocka_unit_test(everything_at_once_fits_with_the_worst_first),
    };
    return cmocka_run_group_tests(findings, NULL, NULL);
}
