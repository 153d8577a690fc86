package engine_test

import (
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"time"
)

// fate is what becomes of a write.
type fate string

const (
	lands      fate = ""
	killBefore fate = "kills before a write"
	killAfter  fate = "kills after a write"
	fails      fate = "failed writes"
	loseReply  fate = "lost replies"
	// refused is for good.
	refused fate = "refusals"
	// fillsStore fails a save and those of the next seconds. Other writes land.
	fillsStore fate = "full stores"
	// rebootsNode lands, and a machine reboots.
	rebootsNode fate = "reboots"
)

// plan is what goes wrong in a run. The zero plan has no faults.
type plan struct {
	// fate is asked about each write, which it knows by its number and its name.
	fate func(n int, write string) fate
	// lags is how late each source's observations are.
	lags func(source string) time.Duration
}

func (p plan) fateOf(n int, write string) fate {
	if p.fate == nil {
		return lands
	}
	return p.fate(n, write)
}

func (p plan) lag(source string) time.Duration {
	if p.lags == nil {
		return 0
	}
	return p.lags(source)
}

// once gives the fate to the first write of that name.
func once(name string, f fate) plan {
	spent := false
	return plan{fate: func(_ int, write string) fate {
		if spent || write != name {
			return lands
		}
		spent = true
		return f
	}}
}

// randomPlan gives about one write in five a fault, until the faults run out.
func randomPlan(seed uint64) plan {
	const faultyWrites = 200
	random := rand.New(rand.NewPCG(seed, 0))
	fates := []fate{killBefore, killAfter, fails, loseReply, loseReply, fillsStore, rebootsNode}
	return plan{
		fate: func(n int, _ string) fate {
			if n > faultyWrites || random.IntN(5) > 0 {
				return lands
			}
			return fates[random.IntN(len(fates))]
		},
		lags: func(source string) time.Duration { return spread(fmt.Sprint(seed, source), 3*time.Second) },
	}
}

// spread maps a name to a time below limit. Since no two things then happen at once, a run repeats exactly.
func spread(name string, limit time.Duration) time.Duration {
	hash := fnv.New64a()
	hash.Write([]byte(name))
	return time.Duration(hash.Sum64() % uint64(limit))
}
