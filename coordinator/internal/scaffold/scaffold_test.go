package scaffold

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/furrow-dev/furrow/coordinator/internal/spec"
	"github.com/furrow-dev/furrow/harvester"
)

func inventory(context.Context, []byte, string) (harvester.Inventory, error) {
	return harvester.Inventory{
		Networks: []harvester.Network{
			{Name: "default/lan", Ready: true, CIDR: netip.MustParsePrefix("192.0.2.0/24"), Gateway: netip.MustParseAddr("192.0.2.1")},
			{Name: "default/managed", Ready: true, ManagedDHCP: true},
		},
		Images: []harvester.Image{{Name: "default/image-x", DisplayName: "talos", URL: harvester.FactoryImage("", "v1.12.3", "", harvester.Metal).URL}},
	}, nil
}

// run takes flags as "name=value ...", and lines to type, of which "" means no terminal.
func run(t *testing.T, flags, typed string) (s spec.Spec, prompts string, err error) {
	t.Helper()
	home := t.TempDir()
	t.Setenv("HOME", home)
	const kubeconfig = "{contexts: [{name: c, context: {cluster: c, user: u}}], clusters: [{name: c, cluster: {server: 'https://harvester.test'}}], users: [{name: u, user: {token: t}}]}"
	if err := errors.Join(os.Mkdir(filepath.Join(home, ".butler"), 0o700), os.WriteFile(expand(defaultKubeconfig), []byte(kubeconfig), 0o600)); err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	options := Options{Given: map[string]string{}, Prompts: &out, Look: inventory}
	for flag := range strings.FieldsSeq(flags) {
		name, value, _ := strings.Cut(flag, "=")
		options.Given[name] = value
	}
	if typed != "" {
		options.Terminal = strings.NewReader(typed)
	}
	answers, err := Interview(t.Context(), options)
	if err != nil {
		return s, out.String(), err
	}
	contents, err := answers.Render()
	if err != nil {
		t.Fatal(err)
	}
	file, err := spec.Parse("cluster.yaml", contents, home)
	if err != nil {
		t.Fatalf("%v\n%s", err, contents)
	}
	return file.Spec, out.String(), nil
}

func summary(s spec.Spec) string {
	var nodes []string
	for _, n := range s.Nodes() {
		text := fmt.Sprintf("%s+%d", n.Name, len(n.Volumes))
		if n.Address.IsValid() {
			text += "@" + n.Address.String()
		}
		nodes = append(nodes, text)
	}
	h := s.ProviderConfig.Harvester
	return fmt.Sprintf("%v %s %q %q %s %s", nodes, h.NetworkName, s.Network.Addressing, h.ImageName, s.Talos.Version, s.Network.VIP)
}

func TestFlagsGiveAValidFile(t *testing.T) {
	for flags, want := range map[string]string{
		"name=a network=lan vip=192.0.2.9 pool=192.0.2.10-192.0.2.20":              `[a-cp-0+0 a-cp-1+0 a-cp-2+0 a-worker-0+1 a-worker-1+1] default/lan "" "" v1.12.1 192.0.2.9`,
		"name=123 network=managed vip=none pool=none control-planes=1 image=talos": `[123-cp-0+1] default/managed "managed-dhcp" "default/image-x" v1.12.3 invalid IP`,
		"name=a network=lan vip=192.0.2.9 pool=none control-planes=1 workers=1 data-disk-gb=0 addressing=static first-address=192.0.2.21/24": "" +
			`[a-cp-0+0@192.0.2.21/24 a-worker-0+0@192.0.2.22/24] default/lan "static" "" v1.12.1 192.0.2.9`,
	} {
		s, _, err := run(t, flags, "")
		if diff := cmp.Diff(want, summary(s)); err != nil || diff != "" {
			t.Errorf("%s: %v (-want +got):\n%s", flags, err, diff)
		}
	}
}

func TestPromptsOfferWhatWasFoundAndAskAgain(t *testing.T) {
	s, prompts, err := run(t, "cpu=2", strings.Join([]string{"", "", "Bad Name", "demo", "2", "1", "", "", "", "", "1", "", "", "", "2", "", ""}, "\n"))
	if diff := cmp.Diff(`[demo-cp-0+1] default/lan "" "default/image-x" v1.12.3 192.0.2.230`, summary(s)); err != nil || diff != "" {
		t.Fatalf("%v (-want +got):\n%s\n%s", err, diff, prompts)
	}
	for _, want := range []string{"lower-case letters", "odd number", "1) default/lan  192.0.2.0/24", "1) import", "[192.0.2.240-192.0.2.250]"} {
		if !strings.Contains(prompts, want) {
			t.Errorf("no %q in:\n%s", want, prompts)
		}
	}
	if strings.Contains(prompts, "CPU") || s.Cluster.ControlPlane.CPU != 2 || s.Talos.Schematic != harvester.DefaultSchematic {
		t.Errorf("got %+v after:\n%s", s, prompts)
	}
}

func TestRefusals(t *testing.T) {
	const good = "name=a network=lan vip=192.0.2.9 pool=none "
	for _, c := range []struct{ flags, typed, want string }{
		{"", "", "--name: Name of the cluster\n  --network: VM network (one of default/lan, default/managed)\n  --vip"},
		{"", "\n\n", "not all answered"},
		{"kubeconfig=/nowhere", "", "read Harvester kubeconfig /nowhere"},
		{good + "network=wan", "", "one of default/lan"},
		{good + "vip=198.51.100.1", "", "not on the VM network"},
		{good + "pool=192.0.2.5-192.0.2.20", "", "outside the pool"},
		{good + "gateway=192.0.2.1", "", "only for --addressing static"},
		{good + "addressing=static first-address=192.0.2.252/24", "", "past the end"},
		{good + "addressing=static first-address=192.0.2.21/24 image=talos", "", "nocloud"},
		{good + "image=talos talos-version=1.12.1", "", "holds v1.12.3"},
	} {
		if _, _, err := run(t, c.flags, c.typed); !errors.As(err, new(AnswerError)) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.flags, err, c.want)
		}
	}
}
