package diagnosis

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/addons"
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
)

func runbook(t *testing.T) string {
	t.Helper()
	text, err := os.ReadFile("../../../docs/runbook.md")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestRunbookHasOneHeadingForEachCode(t *testing.T) {
	var headings []finding.Code
	for _, match := range regexp.MustCompile(`(?m)^## (.*)$`).FindAllStringSubmatch(runbook(t), -1) {
		headings = append(headings, finding.Code(match[1]))
	}
	codes := slices.Sorted(slices.Values(Codes()))
	if slices.Sort(headings); !slices.Equal(headings, codes) {
		t.Errorf("the runbook has\n%v\nand the rules have\n%v", headings, codes)
	}
}

// short writes a duration as the cluster file would: 2m, not 2m0s.
func short(d time.Duration) string {
	return strings.Replace(d.String(), "m0s", "m", 1)
}

func TestRunbookListsTheHoldOffsAndDeadlines(t *testing.T) {
	text := runbook(t)
	for _, rule := range Rules() {
		_, section, _ := strings.Cut(text, "\n## "+string(rule.Code)+"\n")
		section, _, _ = strings.Cut(section, "\n## ")
		if rule.HoldOff > 0 && !strings.Contains(strings.Join(strings.Fields(section), " "), "Hold-off "+short(rule.HoldOff)) {
			t.Errorf("the hold-off of %s, %s, is not listed", rule.Code, rule.HoldOff)
		}
	}
	for _, kind := range steps.Kinds() {
		if slices.Contains(addons.Names(), string(kind)) && Deadline(kind) == Deadline(steps.Addon) {
			continue
		}
		if !regexp.MustCompile(fmt.Sprintf("(?m)^\\| %s \\|.*`%s`", short(Deadline(kind)), kind)).MatchString(text) {
			t.Errorf("the deadline of %s, %s, is not listed", kind, Deadline(kind))
		}
	}
}

func TestCausesAreRulesAndFormNoCycle(t *testing.T) {
	causes := map[finding.Code][]finding.Code{}
	for _, rule := range Rules() {
		causes[rule.Code] = rule.CausedBy
	}
	// Two findings that hid each other would be a silent stall.
	var walk func(path []finding.Code)
	cleared := map[finding.Code]bool{}
	walk = func(path []finding.Code) {
		code := path[len(path)-1]
		if cleared[code] {
			return
		}
		for _, cause := range causes[code] {
			if _, known := causes[cause]; !known {
				t.Errorf("%s is caused by %s, which no rule raises", code, cause)
			} else if slices.Contains(path, cause) {
				t.Errorf("a cycle: %v", append(path, cause))
			} else {
				walk(append(slices.Clip(path), cause))
			}
		}
		cleared[code] = true
	}
	for _, code := range Codes() {
		walk([]finding.Code{code})
	}
}
