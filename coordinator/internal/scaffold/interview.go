package scaffold

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/furrow-dev/furrow/coordinator/internal/spec"
	"github.com/furrow-dev/furrow/harvester"
)

const (
	defaultKubeconfig = "~/.butler/harvester-kubeconfig"
	importImage       = "import"
)

// Options are the inputs of Interview.
type Options struct {
	// Given holds the flags that were passed, by name.
	Given map[string]string
	// Terminal is where the other answers are read. It is nil when nobody can be asked.
	Terminal io.Reader
	Prompts  io.Writer
	// Look is harvester.TakeInventory.
	Look func(ctx context.Context, kubeconfig []byte, namespace string) (harvester.Inventory, error)
}

type interview struct {
	asker
	Answers
	credentials harvester.Kubeconfig
}

// Interview gathers the answers. Its error is an AnswerError or one of Look's.
func Interview(ctx context.Context, options Options) (Answers, error) {
	v := &interview{asker: asker{given: options.Given, out: options.Prompts}}
	if options.Terminal != nil {
		v.in = bufio.NewReader(options.Terminal)
	}
	v.askHarvester(ctx)
	if err := v.failure(); err != nil {
		return Answers{}, err
	}
	found, err := options.Look(ctx, v.credentials.Data, v.Namespace)
	if err != nil {
		return Answers{}, err
	}
	if len(found.Networks) == 0 {
		return Answers{}, AnswerError("Harvester has no VM network that these credentials can see: create one under Networks, or pass its --namespace")
	}
	v.askMachines(ctx)
	v.askNetwork(ctx, found.Networks)
	v.askImage(ctx, found.Images)
	return v.Answers, v.failure()
}

func (v *interview) askHarvester(ctx context.Context) {
	q := question{flag: "kubeconfig", text: "Harvester's kubeconfig file", accept: v.acceptKubeconfig}
	if _, err := os.Stat(expand(defaultKubeconfig)); err == nil {
		q.fallback = defaultKubeconfig
	}
	v.ask(ctx, q)
	v.ask(ctx, question{flag: "namespace", text: "Harvester namespace of the VMs", fallback: "default", accept: label(&v.Namespace)})
}

func (v *interview) acceptKubeconfig(path string) (err error) {
	if path == "" {
		return errors.New("give a path; Harvester's Support page has the file for download")
	}
	if v.credentials, err = harvester.LoadKubeconfig(expand(path)); err != nil {
		return err
	}
	// The cluster file may be written to another directory.
	if v.Kubeconfig = path; !strings.HasPrefix(path, "~/") {
		v.Kubeconfig, err = filepath.Abs(path)
	}
	return err
}

func expand(path string) string {
	home, err := os.UserHomeDir()
	if rest, ok := strings.CutPrefix(path, "~/"); ok && err == nil {
		return filepath.Join(home, rest)
	}
	return path
}

func label(into *string) func(string) error {
	return func(answer string) error {
		if len(validation.IsDNS1123Label(answer)) > 0 {
			return errors.New("use lower-case letters, digits and inner hyphens")
		}
		*into = answer
		return nil
	}
}

func (v *interview) askMachines(ctx context.Context) {
	v.ask(ctx, question{flag: "name", text: "Name of the cluster", accept: label(&v.Name)})
	v.ask(ctx, question{flag: "control-planes", text: "Control planes", fallback: "3", accept: func(answer string) error {
		if number(&v.ControlPlanes, 1, 9)(answer) != nil || v.ControlPlanes%2 == 0 {
			return errors.New("give an odd number from 1 to 9, as etcd needs a majority")
		}
		return nil
	}})
	workers := "2"
	if v.ControlPlanes == 1 {
		workers = "0"
	}
	v.ask(ctx, question{flag: "workers", text: "Workers", fallback: workers, accept: number(&v.Workers, 0, 200)})
	v.ask(ctx, question{flag: "cpu", text: "CPU cores of each VM", fallback: "4", accept: number(&v.CPU, 1, 128)})
	v.ask(ctx, question{flag: "memory-mb", text: "Memory of each VM, in MiB", fallback: "8192", accept: number(&v.MemoryMB, 2048, 4<<20)})
	v.ask(ctx, question{flag: "disk-gb", text: "System disk, in GiB", fallback: "50", accept: number(&v.DiskGB, 20, 65536)})
	v.ask(ctx, question{flag: "data-disk-gb", text: "Longhorn disk, in GiB, or 0", fallback: "50", accept: number(&v.DataDiskGB, 0, 65536)})
}

func (v *interview) askImage(ctx context.Context, images []harvester.Image) {
	q := question{flag: "image", text: "Talos image", fallback: importImage, choices: []choice{{importImage, "from the Talos Image Factory"}}}
	for _, image := range images {
		q.choices = append(q.choices, choice{image.Name, strings.TrimSpace(image.DisplayName + " " + string(image.Platform()))})
	}
	q.accept = func(answer string) error {
		i := slices.IndexFunc(images, func(image harvester.Image) bool { return v.names(answer, image.Name) || answer == image.DisplayName })
		switch {
		case answer == importImage:
		case i < 0:
			return errNotOffered
		case v.Addressing == string(spec.Static) && images[i].Platform() == harvester.Metal:
			return errors.New("static addresses need Talos's nocloud image, and that one is for metal")
		default:
			v.Image = images[i]
		}
		return nil
	}
	v.ask(ctx, q)

	var known string
	if parts := regexp.MustCompile(`/image/([0-9a-f]{64})/(v\d+\.\d+\.\d+)/`).FindStringSubmatch(v.Image.URL); parts != nil {
		v.Schematic, known = parts[1], parts[2]
	}
	v.ask(ctx, question{flag: "talos-version", text: "Talos release", fallback: cmp.Or(known, spec.DefaultTalosVersion), accept: func(answer string) error {
		v.TalosVersion = "v" + strings.TrimPrefix(answer, "v")
		if !regexp.MustCompile(`^v\d+\.\d+\.\d+$`).MatchString(v.TalosVersion) {
			return fmt.Errorf("give a release such as %s", spec.DefaultTalosVersion)
		}
		if known != "" && v.TalosVersion != known {
			return fmt.Errorf("image %s holds %s", v.Image.Name, known)
		}
		return nil
	}})
}

// names reports whether an answer is that namespace/name, or a bare name in the VMs' namespace.
func (v *interview) names(answer, qualified string) bool {
	return answer == qualified || v.Namespace+"/"+answer == qualified
}
