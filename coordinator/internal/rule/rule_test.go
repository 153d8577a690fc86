package rule

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/furrow-dev/furrow/coordinator/internal/finding"
)

// conditions lists, by code, the suspicions that are true.
type conditions map[finding.Code][]Suspicion

func blocker(scope string) []Suspicion {
	return []Suspicion{{Scope: scope, Finding: finding.Finding{Severity: finding.Blocker, Subject: scope}}}
}

func testRules() []Rule[conditions] {
	rules := []Rule[conditions]{
		{Code: "Symptom", CausedBy: []finding.Code{"Cause", "Slow"}},
		{Code: "Cause"},
		{Code: "Slow", HoldOff: time.Minute},
		{Code: "Stalled", LastResort: true},
	}
	for i, rule := range rules {
		rules[i].Check = func(in conditions) []Suspicion { return in[rule.Code] }
	}
	return rules
}

func shown(result Result) []string {
	names := []string{}
	for _, f := range result.Findings {
		names = append(names, string(f.Code)+" "+f.Subject)
	}
	return names
}

func TestCausesHideSymptoms(t *testing.T) {
	warning := []Suspicion{{Scope: "a", Finding: finding.Finding{Severity: finding.Warning, Subject: "a"}}}
	for name, c := range map[string]struct {
		in   conditions
		want []string
	}{
		"on the same node":         {conditions{"Cause": blocker("a"), "Symptom": blocker("a")}, []string{"Cause a"}},
		"not on another node":      {conditions{"Cause": blocker("a"), "Symptom": blocker("b")}, []string{"Symptom b", "Cause a"}},
		"for the whole cluster":    {conditions{"Cause": blocker(""), "Symptom": blocker("b")}, []string{"Cause "}},
		"during their hold-off":    {conditions{"Slow": blocker("a"), "Symptom": blocker("a")}, []string{}},
		"not when only a warning":  {conditions{"Cause": warning, "Symptom": blocker("a")}, []string{"Symptom a", "Cause a"}},
		"any hides a last resort":  {conditions{"Symptom": blocker("a"), "Stalled": blocker("b")}, []string{"Symptom a"}},
		"a last resort when alone": {conditions{"Cause": warning, "Stalled": blocker("b")}, []string{"Stalled b", "Cause a"}},
	} {
		if diff := cmp.Diff(c.want, shown(Apply(testRules(), c.in, Clock{Now: time.Now()}))); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestHoldOffNeedsAnUnbrokenCondition(t *testing.T) {
	clock := Clock{Now: time.Now()}
	pass := func(after time.Duration, in conditions) int {
		clock.Now = clock.Now.Add(after)
		result := Apply(testRules(), in, clock)
		clock.Suspected = result.Suspected
		return len(result.Findings)
	}
	slow := conditions{"Slow": blocker("a")}
	got := []int{pass(0, slow), pass(59*time.Second, slow), pass(0, nil), pass(time.Second, slow), pass(time.Minute, slow), pass(0, nil)}
	if diff := cmp.Diff([]int{0, 0, 0, 0, 1, 0}, got); diff != "" {
		t.Errorf("findings in each pass (-want +got):\n%s", diff)
	}

	clock.HoldOff = func(finding.Code, time.Duration) time.Duration { return 0 }
	if pass(0, slow) != 1 {
		t.Error("a hold-off set to zero still holds")
	}
}
