package metallb

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/furrow-dev/furrow/e2e/internal/addons/kube"
)

// decode lays each piece of JSON over the one before.
func decode[T any](t *testing.T, pieces ...string) (object T) {
	t.Helper()
	for _, piece := range pieces {
		if err := json.Unmarshal([]byte(piece), &object); err != nil {
			t.Fatal(err)
		}
	}
	return object
}

const (
	twoAddresses = `{"metadata":{"name":"main"},"spec":{"addresses":["192.0.2.1-192.0.2.2"],"autoAssign":true}}`
	balancer     = `{"metadata":{"name":"web"},"spec":{"type":"LoadBalancer"}}`
	hasSecond    = `{"status":{"loadBalancer":{"ingress":[{"ip":"192.0.2.2"}]}}}`
)

func TestAllocate(t *testing.T) {
	for _, test := range []struct{ service, taken, want string }{
		{`{}`, "", "192.0.2.1"},
		{`{}`, "192.0.2.1", "192.0.2.2"},
		{`{}`, "192.0.2.1 192.0.2.2", "no available IPs"},
		{hasSecond, "", "192.0.2.2"},
		{`{"metadata":{"annotations":{"metallb.io/loadBalancerIPs":"192.0.2.2"}}}`, "", "192.0.2.2"},
		{`{"spec":{"loadBalancerIP":"192.0.2.2"}}`, "192.0.2.2", "also in use by other"},
		{`{"spec":{"loadBalancerIP":"192.0.2.9"}}`, "", "not allowed in config"},
		{`{"metadata":{"annotations":{"metallb.io/address-pool":"absent"}}}`, "", "unknown pool"},
	} {
		taken := map[netip.Addr]string{}
		for address := range strings.FieldsSeq(test.taken) {
			taken[netip.MustParseAddr(address)] = "other"
		}
		got := fmt.Sprint(allocate(decode[service](t, balancer, test.service), []pool{decode[pool](t, twoAddresses)}, taken))
		if !strings.Contains(got, test.want) {
			t.Errorf("%s with %q taken: got %s, want %s", test.service, test.taken, got, test.want)
		}
	}
}

func TestPoolCheck(t *testing.T) {
	for addresses, want := range map[string]string{
		"192.0.2.4/30":        "<nil>",
		"192.0.2.0/31":        "overlaps",
		"192.0.2.9":           "invalid CIDR",
		"192.0.2.9-192.0.2.8": "invalid IP range",
	} {
		candidate := decode[pool](t, `{"spec":{"addresses":["`+addresses+`"]}}`)
		if got := fmt.Sprint(candidate.check([]pool{decode[pool](t, twoAddresses)})); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", addresses, got, want)
		}
	}
}

func TestAnnouncer(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*view)
		want   string
	}{
		"passes over an excluded node": {func(*view) {}, "worker"},
		"only excluded nodes":          {func(v *view) { v.nodes = v.nodes[:1] }, ""},
		"exclusion ignored":            {func(v *view) { v.nodes, v.ignoreExclude = v.nodes[:1], true }, "cp"},
		"no advertisement":             {func(v *view) { v.advertisements = nil }, ""},
		"another pool advertised":      {func(v *view) { v.advertisements[0].Spec.Pools = []string{"other"} }, ""},
		"no ready endpoint":            {func(v *view) { v.slices[0].Endpoints[0].Conditions.Ready = false }, ""},
		"other nodes selected": {func(v *view) {
			v.advertisements[0].Spec.NodeSelectors = decode[[]kube.Selector](t, `[{"matchExpressions":[{"key":"edge","operator":"Exists"}]}]`)
		}, ""},
	} {
		v := view{
			nodes:          decode[[]kube.Node](t, `[{"metadata":{"name":"cp","labels":{"`+excludeLabel+`":""}}},{"metadata":{"name":"worker"}}]`),
			pools:          []pool{decode[pool](t, twoAddresses)},
			advertisements: []advertisement{{}},
			slices:         decode[[]endpointSlice](t, `[{"metadata":{"labels":{"kubernetes.io/service-name":"web"}},"endpoints":[{"conditions":{"ready":true}}]}]`),
		}
		test.change(&v)
		if got, _ := v.announcer(decode[service](t, balancer, hasSecond)); got.Name != test.want {
			t.Errorf("%s: got %q, want %q", name, got.Name, test.want)
		}
	}
}
