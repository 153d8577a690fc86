package upstream

import (
	"hash/fnv"
	"math/rand/v2"
	"time"
)

// spread is how far a delay may lie from its assumed mean, as a share of it.
const spread = 0.25

// delays gives the realistic profile's assumed delays. Each depends on the seed and its subject alone, so
// the order of requests does not change it.
type delays struct {
	enabled bool
	seed    uint64
}

func (d delays) pull(img image) time.Duration { return d.around(img.pull, "pull "+img.repository) }

func (d delays) start(program string) time.Duration {
	mean := time.Second
	switch program {
	case "cilium-agent":
		mean = 12 * time.Second
	case "longhorn-manager":
		mean = 10 * time.Second
	case "cainjector":
		mean = 4 * time.Second
	}
	return d.around(mean, "start "+program)
}

func (d delays) around(mean time.Duration, subject string) time.Duration {
	if !d.enabled {
		return 0
	}
	hash := fnv.New64a()
	hash.Write([]byte(subject))
	draw := rand.New(rand.NewPCG(d.seed, hash.Sum64())).Float64()
	return time.Duration(float64(mean) * (1 - spread + 2*spread*draw))
}
