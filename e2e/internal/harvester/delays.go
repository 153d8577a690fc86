package harvester

import (
	"hash/fnv"
	"math/rand/v2"
	"time"
)

// delays are how long things take. Those drawn from a range are assumptions, listed in docs/lab.md; the
// others are upstream's own timers. The fast profile has none but short pauses between retries.
type delays struct {
	realistic bool
	seed      uint64
}

func (d delays) cloneDisk(claim string) time.Duration { return d.between(8, 20, "clone/"+claim) }
func (d delays) emptyDisk(claim string) time.Duration { return d.between(1, 3, "empty/"+claim) }
func (d delays) launch(vm string) time.Duration       { return d.between(5, 12, "launch/"+vm) }
func (d delays) boot(vm string) time.Duration         { return d.between(3, 6, "boot/"+vm) }
func (d delays) download(url string) time.Duration    { return d.between(20, 40, "download/"+url) }

// between depends only on the seed and the subject, not on the order in which things happen.
func (d delays) between(shortest, longest float64, subject string) time.Duration {
	if !d.realistic {
		return 0
	}
	hash := fnv.New64a()
	hash.Write([]byte(subject))
	share := rand.New(rand.NewPCG(d.seed, hash.Sum64())).Float64()
	return time.Duration((shortest + share*(longest-shortest)) * float64(time.Second))
}

// retry is the pause after a failed download or start.
func (d delays) retry() time.Duration {
	if d.realistic {
		return 10 * time.Second
	}
	return 500 * time.Millisecond
}

// agentPoll is the pause before the guest agent is asked again, given the last pause.
func (d delays) agentPoll(last time.Duration) time.Duration {
	if !d.realistic {
		return 0
	}
	return min(max(2*last, 10*time.Second), 120*time.Second)
}
