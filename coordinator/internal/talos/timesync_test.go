package talos

import (
	"testing"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/google/go-cmp/cmp"
	timeres "github.com/siderolabs/talos/pkg/machinery/resources/time"

	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
)

func TestTimeFailuresAreTheLastRounds(t *testing.T) {
	const (
		fields = ` {"component": "controller-runtime", "controller": "time.SyncController", "error": `
		lookup = `2026-01-02T03:04:05.678Z ERROR failed looking up "ntp.example", ignored` + fields + `"lookup ntp.example on 127.0.0.53:53: server misbehaving"}`
		query  = `2026-01-02T03:04:06.678Z ERROR time query error with server "192.0.2.1"` + fields + `"read udp 192.0.2.9:40312->192.0.2.1:123: i/o timeout"}`
		other  = `2026-01-02T03:04:07.678Z ERROR failed looking up "discovery.example" {"controller": "cluster.DiscoveryServiceController", "error": "timeout"}`
	)
	unresolved := snapshot.TimeFailure{Server: "ntp.example", Lookup: true, Error: "lookup ntp.example on 127.0.0.53:53: server misbehaving"}
	unanswered := snapshot.TimeFailure{Server: "192.0.2.1", Error: "read udp 192.0.2.1:123: i/o timeout"}
	for name, test := range map[string]struct {
		log  []string
		want []snapshot.TimeFailure
	}{
		"another controller's error": {[]string{other, "not a log line {"}, nil},
		"DNS is dead":                {[]string{lookup, other, lookup, other}, []snapshot.TimeFailure{unresolved}},
		"DNS was mended":             {[]string{lookup, lookup, query, query}, []snapshot.TimeFailure{unanswered}},
		"two servers fail in turn":   {[]string{lookup, query, lookup, query, lookup}, []snapshot.TimeFailure{unanswered, unresolved}},
	} {
		if diff := cmp.Diff(test.want, timeFailures(test.log)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestAClockThatTheWatchShowsSetIsNotPolled(t *testing.T) {
	c := open(t, haSpec())
	n := newNode(t, c)
	n.serveAs(c)
	conn := must(c.connect(t.Context(), target().Address))(t)
	defer conn.close()
	// The node has no such resource, so asking it would say that the clock is not set.
	s, status := newSession(c, conn, target()), timeres.NewStatus()
	for _, synced := range []bool{true, false} {
		status.TypedSpec().Synced = synced
		s.resources[timeres.StatusType] = map[string]resource.Resource{timeres.StatusID: status}
		s.describe()
		equal(t, "settled", must(s.pollTime(t.Context()))(t), synced)
	}
}
