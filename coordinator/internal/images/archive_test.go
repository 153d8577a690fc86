package images

import (
	"bytes"
	"os/exec"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	ocilayout "github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

func TestAnArchiveHoldsTheImageUnderItsDigest(t *testing.T) {
	s, dir := newStore(t), t.TempDir()
	digest := buildAgent(t, s, "program")
	var archive bytes.Buffer
	if err := s.Archive(&archive, Agent, digest); err != nil {
		t.Fatal(err)
	}
	unpack := exec.CommandContext(t.Context(), "tar", "-xC", dir)
	unpack.Stdin = &archive
	if output, err := unpack.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	index := must(ocilayout.ImageIndexFromPath(dir))(t)
	if err := validate.Image(must(index.Image(must(v1.NewHash(digest))(t)))(t)); err != nil {
		t.Error(err)
	}
}
