package bundle

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/furrow-dev/furrow/coordinator/internal/agentpod"
	"github.com/furrow-dev/furrow/coordinator/internal/record"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/coordinator/internal/status"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
	"github.com/furrow-dev/furrow/coordinator/internal/talos"
	"github.com/furrow-dev/furrow/coordinator/internal/world"
)

const (
	logLines    = 2000
	logBytes    = 2 << 20
	logTimeout  = 10 * time.Second
	gatherLimit = time.Minute
	atOnce      = 16
)

// source is a log that may or may not be there to read.
type source struct {
	name string
	read func(context.Context) (string, error)
}

// Gather adds to a state the end of each log that can be had within a minute: the workstation's at
// logPath, those of Furrow's pods, and those of Talos's services. The rest are listed as missing.
func Gather(ctx context.Context, state status.State, secrets record.Secrets, logPath string) (Contents, error) {
	s := state.Situation()
	cluster, err := talos.Open(secrets.Talos, s.Spec)
	if err != nil {
		return Contents{}, err
	}
	client, err := world.KubeClient(cluster, s.Record.ControlPlaneAddresses)
	if err != nil {
		return Contents{}, err
	}
	sources := []source{{"workstation.log", func(context.Context) (string, error) { return readEnd(logPath) }}}
	sources = append(sources, podSources(client.Typed, s.Kubernetes)...)
	for _, node := range s.Nodes {
		sources = append(sources, serviceSources(cluster, node)...)
	}
	contents := readAll(ctx, sources)
	contents.State = state
	return contents, context.Cause(ctx)
}

func readAll(ctx context.Context, sources []source) Contents {
	ctx, cancel := context.WithTimeout(ctx, gatherLimit)
	defer cancel()
	texts, failures := make([]string, len(sources)), make([]error, len(sources))
	var readers errgroup.Group
	readers.SetLimit(atOnce)
	for i, source := range sources {
		readers.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, logTimeout)
			defer cancel()
			texts[i], failures[i] = source.read(ctx)
			return nil
		})
	}
	_ = readers.Wait() // each failure is in failures

	var contents Contents
	for i, source := range sources {
		if failures[i] != nil {
			contents.Missing = append(contents.Missing, fmt.Sprintf("%s: %v", source.name, failures[i]))
		} else if texts[i] != "" {
			contents.Logs = append(contents.Logs, Log{source.name, lastLines(texts[i])})
		}
	}
	return contents
}

func unavailable(name, reason string) []source {
	return []source{{name, func(context.Context) (string, error) { return "", errors.New(reason) }}}
}

// podSources leaves out the addons' pods: Furrow cannot know the secrets in their logs.
func podSources(client kubernetes.Interface, observed snapshot.Kubernetes) []source {
	if !observed.Answering {
		return unavailable("pods", "the Kubernetes API does not answer")
	}
	var sources []source
	for _, pod := range observed.Pods {
		agent := pod.Namespace == agentpod.Namespace && strings.HasPrefix(pod.Name, agentpod.Name)
		if !agent && pod.Workload != steps.CoordinatorWorkload {
			continue
		}
		add := func(suffix string, previous bool) {
			sources = append(sources, source{"pods/" + fileName(pod.Name) + suffix, func(ctx context.Context) (string, error) {
				options := &corev1.PodLogOptions{Previous: previous, Timestamps: true, TailLines: new(int64(logLines))}
				text, err := client.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, options).DoRaw(ctx)
				return string(text), err
			}})
		}
		add(".log", false)
		if pod.Restarts > 0 {
			add(".previous.log", true)
		}
	}
	return sources
}

func serviceSources(cluster *talos.Cluster, node situation.Node) []source {
	dir := "talos/" + node.Name
	if !node.Answers(snapshot.TalosOurs) {
		return unavailable(dir, "the node has no config yet, or its Talos API does not answer")
	}
	target := talos.Target{Address: node.Address, UUID: node.Record.UUID, MAC: node.Record.MAC, ControlPlane: node.IsControlPlane()}
	var sources []source
	// Talos's controllers log under a name that is no service's.
	for _, service := range append(slices.Sorted(maps.Keys(node.Talos.Services)), "controller-runtime") {
		sources = append(sources, source{dir + "/" + fileName(service) + ".log", func(ctx context.Context) (string, error) {
			lines, err := cluster.Logs(ctx, target, service, logLines)
			if len(lines) == 0 {
				return "", err
			}
			return strings.Join(lines, "\n") + "\n", err
		}})
	}
	return sources
}

// fileName keeps a name that a node chose from becoming a path.
func fileName(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '-' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' {
			return r
		}
		return '_'
	}, name)
}

// readEnd reads one byte more than is kept, so that lastLines sees that the file was cut.
func readEnd(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return "", err
	}
	text, err := io.ReadAll(io.NewSectionReader(file, max(0, info.Size()-logBytes-1), logBytes+1))
	return string(text), err
}

// lastLines cuts between lines, since half a secret would not be recognised.
func lastLines(text string) string {
	if len(text) <= logBytes {
		return text
	}
	_, whole, _ := strings.Cut(text[len(text)-logBytes-1:], "\n")
	return whole
}
