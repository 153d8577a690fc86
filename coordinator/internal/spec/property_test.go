package spec

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

func forEachSeed(t *testing.T, seeds uint64, check func(t *testing.T, random *rand.Rand)) {
	for seed := range seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { check(t, rand.New(rand.NewPCG(seed, 0))) })
	}
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// restyle changes how a node is written and keeps what it means.
func restyle(random *rand.Rand, n *yaml.Node) {
	if n.Kind == yaml.ScalarNode {
		if n.Style = pick(random, 0, yaml.SingleQuotedStyle, yaml.DoubleQuotedStyle); n.Style != 0 {
			n.Tag, n.Value = "!!str", pick(random, "", " ")+n.Value+pick(random, "", "  ")
		}
		return
	}
	n.Style = pick(random, 0, 0, yaml.FlowStyle)
	for i, child := range n.Content {
		if n.Kind == yaml.MappingNode && i%2 == 0 {
			child.Value = pick(random, child.Value, strings.ToUpper(child.Value), strings.ToLower(child.Value))
		}
		restyle(random, child)
	}
	if n.Kind != yaml.MappingNode {
		return
	}
	c := n.Content
	random.Shuffle(len(c)/2, func(i, j int) { c[2*i], c[2*i+1], c[2*j], c[2*j+1] = c[2*j], c[2*j+1], c[2*i], c[2*i+1] })
	if len(c) > 2 && random.IntN(3) == 0 {
		n.Content = []*yaml.Node{{Kind: yaml.ScalarNode, Tag: "!!merge", Value: "<<"}, {Kind: yaml.MappingNode, Content: c[2:]}, c[0], c[1]}
	}
}

func TestStyleNeverChangesTheSpec(t *testing.T) {
	original := mustRead(t, everyKeyFile)
	names := WithDiagnosisKeys([]string{"vm"}, []string{"vm"})
	want := mustParse(t, original, names).Spec
	forEachSeed(t, 60, func(t *testing.T, random *rand.Rand) {
		var document yaml.Node
		if err := yaml.Unmarshal([]byte(original), &document); err != nil {
			t.Fatal(err)
		}
		restyle(random, document.Content[0])
		data, err := yaml.Marshal(&document)
		if err != nil {
			t.Fatal(err)
		}
		text := pick(random, "", "\ufeff") + pick(random, "", "---\n") + strings.ReplaceAll(string(data), "\n", pick(random, "\n", "\r\n"))
		sameSpec(t, want, mustParse(t, pick(random, text, toUTF16(text, false), toUTF16(text, true)), names).Spec)
	})
}

// The verdict on addresses must match one reached by counting the claims on each address.
func TestAddressesAreRefusedExactlyWhenTheyClash(t *testing.T) {
	forEachSeed(t, 150, func(t *testing.T, random *rand.Rand) {
		vip, start, services := random.IntN(64), random.IntN(48)+3, 16*random.IntN(4)
		end := start + random.IntN(16) - 3
		clash := end < start
		for a := range 80 {
			inPool, inServices := start <= a && a <= end, services <= a && a < services+16
			clash = clash || inPool && inServices || a == vip && (inPool || inServices)
		}
		at := func(host int) string { return netip.AddrFrom4([4]byte{198, 51, 100, byte(host)}).String() }
		text := edit("192.0.2.5", at(vip)+"\n  serviceCIDR: "+at(services)+"/28", "192.0.2.10", at(start), "192.0.2.20", at(end))
		if _, err := parse(text); (err != nil) != clash {
			t.Errorf("got error %v, want a refusal: %t, for:\n%s", err, clash, text)
		}
	})
}

// acceptsOrExplains holds for any input: it gives a spec that reads back as itself, or problems with places.
func acceptsOrExplains(t *testing.T, text string) {
	f, err := parse(text)
	if err == nil {
		roundTrips(t, f.Spec)
		return
	}
	problems := problemsOf(t, err)
	if len(problems) == 0 || len(problems) > maxProblems+1 {
		t.Fatalf("got %d problems", len(problems))
	}
	for _, p := range problems {
		if p.Line < 1 || !strings.Contains(p.Message, "; ") || strings.ContainsAny(p.String(), "\n\x1b") {
			t.Errorf("got %q, want one printable line with a place, a cause and a fix", p)
		}
	}
}

func TestDamagedFiles(t *testing.T) {
	d := newSiteDir(t)
	site := regexp.MustCompile(`(ca\.pem|key\.pem|password)\b`).ReplaceAllString(d.text(), d.path+"/$1")
	mustParse(t, site)
	forEachSeed(t, 300, func(t *testing.T, random *rand.Rand) {
		lines := strings.Split(pick(random, site, mustRead(t, everyKeyFile)), "\n")
		for range 1 + random.IntN(3) {
			i := random.IntN(len(lines))
			name, _, _ := strings.Cut(lines[i], ":")
			_, other, _ := strings.Cut(pick(random, lines...), ":")
			lines[i] = pick(random, "", " "+lines[i], name+":"+other, name+": "+pick(random, "0", "[]", "{}", "~", "[~]", "-1", "*a", `"\e"`))
		}
		acceptsOrExplains(t, strings.Join(lines, "\n"))
	})
}

func FuzzParse(f *testing.F) {
	f.Add(clean)
	f.Add(mustRead(f, everyKeyFile))
	f.Add(toUTF16("\ufeff"+clean, false))
	f.Add("x-a: &a {cpu: 4}\n" + edit("cpu: 4", "<<: [*a, *a]"))
	f.Fuzz(acceptsOrExplains)
}
