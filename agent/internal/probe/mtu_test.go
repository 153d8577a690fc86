//go:build linux

package probe

import "testing"

func TestSearchMTU(t *testing.T) {
	for name, test := range map[string]struct {
		passes func(call, size int) bool
		want   int
	}{
		"healthy":              {func(_, _ int) bool { return true }, 1500},
		"narrow":               {func(_, size int) bool { return size <= 1450 }, 1450},
		"one byte short":       {func(_, size int) bool { return size < 1500 }, 1499},
		"dead":                 {func(_, _ int) bool { return false }, 0},
		"dies in the search":   {func(call, size int) bool { return size < 1500 && call < 4 }, 0},
		"starts in the search": {func(call, _ int) bool { return call > 1 }, 0},
	} {
		calls := 0
		if got := searchMTU(1500, func(size int) bool { calls++; return test.passes(calls, size) }); got != test.want {
			t.Errorf("%s: got %d, want %d", name, got, test.want)
		}
	}
}
