//go:build linux

package probe

import (
	"fmt"
	"testing"
	"time"
)

// holderTimeline probes for twenty seconds an address whose holder answers when told to, and returns
// each new verdict with its time.
func holderTimeline(target arpTarget, answers func(probe int, now time.Duration) bool) string {
	target.socket = &arpSocket{}
	timeline, last := "", ""
	for probe := 0; target.due < 20*time.Second; probe++ {
		now := target.due
		target.advance(now)
		if answers(probe, now) {
			target.answered("mac")
		}
		if verdict := target.verdict(); verdict != nil && fmt.Sprint(verdict.GetMacs()) != last {
			last = fmt.Sprint(verdict.GetMacs())
			timeline += fmt.Sprintf("%v %s;", now, last)
		}
	}
	return timeline
}

func TestARPVerdicts(t *testing.T) {
	for name, test := range map[string]struct {
		answers func(int, time.Duration) bool
		want    string
	}{
		"nobody":                    {func(int, time.Duration) bool { return false }, "600ms [];"},
		"the first replies lost":    {func(probe int, _ time.Duration) bool { return probe >= 2 }, "600ms [mac];"},
		"two of three replies lost": {func(probe int, _ time.Duration) bool { return probe%3 == 0 }, "600ms [mac];"},
		"the holder leaves":         {func(_ int, now time.Duration) bool { return now <= 3*time.Second }, "600ms [mac];5.4s [];"},
		"a holder comes":            {func(_ int, now time.Duration) bool { return now > 3*time.Second }, "600ms [];4s [mac];"},
	} {
		if got := holderTimeline(arpTarget{interval: arpOften}, test.answers); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestARPWatchesARareAddressCloselyOnceItIsHeld(t *testing.T) {
	held := func(_ int, now time.Duration) bool { return now > time.Second && now < 13*time.Second }
	got := holderTimeline(arpTarget{interval: arpSeldom, idleInterval: arpRarely}, held)
	if want := "600ms [];12s [mac];18.4s [];"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestARPKeepsFewAnswers(t *testing.T) {
	target := &arpTarget{interval: arpOften, socket: &arpSocket{}, settled: true}
	for i := range 1000 {
		target.answered(fmt.Sprint(i))
	}
	if got := len(target.verdict().GetMacs()); got != maxMACs {
		t.Errorf("kept %d MACs, want %d", got, maxMACs)
	}
}
