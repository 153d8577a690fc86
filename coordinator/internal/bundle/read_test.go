package bundle_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/furrow-dev/furrow/coordinator/internal/bundle"
)

func gzipped(data []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write(data) // a buffer takes everything
	_ = w.Close()
	return out.Bytes()
}

// pack makes an archive of the members, and then of any headers, which get no content.
func pack(t *testing.T, members map[string]string, headers ...tar.Header) []byte {
	var out bytes.Buffer
	archive := tar.NewWriter(&out)
	for _, name := range slices.Sorted(maps.Keys(members)) {
		must(0, archive.WriteHeader(&tar.Header{Name: "furrow-bundle/" + name, Size: int64(len(members[name]))}))(t)
		must(archive.Write([]byte(members[name])))(t)
	}
	for _, header := range headers {
		must(0, archive.WriteHeader(&header))(t)
	}
	_ = archive.Close() // it objects to a header without its content
	return gzipped(out.Bytes())
}

func TestExplainRefusesBadArchives(t *testing.T) {
	good := written(t, bundle.Contents{State: newState(t, strangerMAC)}, newSecrets(t))
	members := unpack(t, good)
	edited := func(name, old, replacement string) []byte {
		changed := maps.Clone(members)
		changed[name] = strings.Replace(members[name], old, replacement, 1)
		return pack(t, changed)
	}
	manifest := map[string]string{"manifest.json": members["manifest.json"]}
	flipped := bytes.Clone(good)
	flipped[len(flipped)-6] ^= 1

	for name, test := range map[string]struct {
		archive []byte
		want    string
	}{
		"empty":            {nil, "not a Furrow bundle"},
		"text":             {[]byte("provider: harvester\n"), "not a Furrow bundle"},
		"gzip but no tar":  {gzipped(bytes.Repeat([]byte("text"), 500)), "not a Furrow bundle"},
		"another archive":  {pack(t, map[string]string{"README": "hello"}), "not a Furrow bundle"},
		"cut short":        {good[:len(good)/2], "damaged (unexpected EOF)"},
		"bad checksum":     {flipped, "damaged (gzip: invalid checksum)"},
		"no format":        {edited("manifest.json", `"format"`, `"other"`), "not a Furrow bundle"},
		"newer format":     {edited("manifest.json", `"format": 1`, `"format": 2`), "format 2 and this Furrow reads up to format 1"},
		"newer record":     {edited("state.json", `"format":2`, `"format":99`), "record has format 99"},
		"no state":         {pack(t, manifest), "no state.json"},
		"state is a link":  {pack(t, manifest, tar.Header{Name: "furrow-bundle/state.json", Typeflag: tar.TypeSymlink, Linkname: "x"}), "not a regular file"},
		"state is huge":    {pack(t, manifest, tar.Header{Name: "furrow-bundle/state.json", Size: 1 << 32}), "larger than 128 MiB"},
		"state is no JSON": {edited("state.json", "{", "["), "damaged (state.json"},
		"state is null":    {edited("state.json", members["state.json"], "null"), "cluster file is not valid"},
		"negative nodes":   {edited("state.json", `"replicas":1`, `"replicas":-1`), "replicas"},
		"endless nodes":    {edited("state.json", `"replicas":1`, `"replicas":2000000001`), "replicas"},
	} {
		t.Run(name, func(t *testing.T) {
			furrow(t, test.archive, "explain", "-").expect(t, 2, test.want)
		})
	}
	furrow(t, nil, "explain", t.TempDir()).expect(t, 2, "not a Furrow bundle")
	furrow(t, nil, "explain", t.TempDir()+"/absent").expect(t, 3, "no file")
}

func TestExplainUnpacksNothingAndPrintsOnlyText(t *testing.T) {
	t.Chdir(t.TempDir())
	members := unpack(t, written(t, bundle.Contents{State: newState(t, "\x1b]0;title\a")}, newSecrets(t)))
	members["manifest.json"] = `{"format": 1, "furrow": "\u001b[2J"}`
	members["../outside"] = "text"
	got := furrow(t, pack(t, members), "explain", "-")
	got.expect(t, 4, "VIPConflict", "]0;title")
	if strings.ContainsAny(got.out+got.err, "\x1b\a") || len(names(t)) > 0 {
		t.Errorf("it printed %q and left the files %q", got.out+got.err, names(t))
	}
}

func TestExplainDiagnosesAgain(t *testing.T) {
	state := newState(t, strangerMAC)
	state.Report.Findings[0].Code = "Outdated"
	got := furrow(t, written(t, bundle.Contents{State: state}, newSecrets(t)), "explain", "-")
	got.expect(t, 4, "BLOCKER VIPConflict", "this Furrow finds VIPConflict", "own report has Outdated")
}
