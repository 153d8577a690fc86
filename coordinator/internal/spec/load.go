package spec

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"go.yaml.in/yaml/v3"
)

// File is a cluster file that can be used.
type File struct {
	Spec Spec `json:"spec"`
	// Notes are warnings, such as about keys that have no effect, in the order of the file.
	Notes []Problem `json:"notes,omitempty"`
	// Contents holds the local files that the spec names.
	Contents Contents `json:"-"`
}

// Option changes how a file is read.
type Option func(*options)

type options struct {
	kubeconfig       string
	stepKinds, codes []string
	noLocalFiles     bool
	checks           []func(Spec, Contents) []Problem
}

// WithCheck adds a check that needs more than this package knows. It runs on a file that has no other problem. Its
// problems need only a Key and a Message.
func WithCheck(check func(Spec, Contents) []Problem) Option {
	return func(o *options) { o.checks = append(o.checks, check) }
}

// WithoutLocalFiles never touches the disk: a local file must be in its resolved form, with its digest, and
// File.Contents stays empty.
func WithoutLocalFiles() Option { return func(o *options) { o.noLocalFiles = true } }

// WithKubeconfig overrides providerConfig.harvester.kubeconfigPath, which the file may then leave out. A relative
// path starts from the working directory. An empty one changes nothing.
func WithKubeconfig(path string) Option { return func(o *options) { o.kubeconfig = path } }

// WithDiagnosisKeys gives the names allowed in diagnosis.deadlines and diagnosis.holdOffs. Without it any name passes.
func WithDiagnosisKeys(stepKinds, codes []string) Option {
	return func(o *options) { o.stepKinds, o.codes = stepKinds, codes }
}

func collect(opts []Option) options {
	var o options
	for _, apply := range opts {
		apply(&o)
	}
	return o
}

// Load reads the cluster file at path. A file that is unreadable or wrong gives an *Invalid.
func Load(path string, opts ...Option) (File, error) {
	data, dir, err := readFile(path)
	if err != nil {
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathErr.Err
		}
		message := fmt.Sprintf("cannot be read: %s; give the path of a cluster file that you may read", err)
		return File{}, &Invalid{Problems: []Problem{{File: path, Message: message}}}
	}
	return Parse(path, data, dir, opts...)
}

// readFile reads no more than shows that the file is too large. A pipe's paths start from the working directory.
func readFile(path string) (data []byte, dir string, err error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, "", err
	}
	defer f.Close()
	if info, err := f.Stat(); err == nil && info.Mode().IsRegular() {
		dir = filepath.Dir(path)
	}
	data, err = io.ReadAll(io.LimitReader(f, maxFileBytes+1))
	return data, dir, err
}

// document is what a file holds: a Spec, and an older spelling that resolving folds into it.
type document struct {
	Spec
	addressPool Range
}

// Parse reads a cluster file's contents. Messages call the file name, and its relative paths start from dir.
// A file that is wrong gives an *Invalid with every problem that could be found.
func Parse(name string, data []byte, dir string, opts ...Option) (File, error) {
	o := collect(opts)
	r := &reader{report: &report{file: name}, root: fileKeys(o), dir: dir, places: map[string]position{}, refused: map[string]bool{}}
	if !o.noLocalFiles {
		r.contents = Contents{}
	}
	root := r.parseYAML(data)
	if root == nil {
		return File{}, r.invalid()
	}
	if root.Kind != yaml.MappingNode {
		r.failAt(positionOf(root), "", `not a cluster file; it must be "key: value" lines, with at least the keys cluster and providerConfig`)
		return File{}, r.invalid()
	}
	doc, err := toDocument(r.read(r.root, "", root))
	if err != nil {
		return File{}, fmt.Errorf("resolve %s: %w", name, err)
	}
	if !r.full() {
		r.resolveCluster(&doc.Cluster)
		r.checkStorage(doc.Spec)
		r.resolveNetwork(&doc)
		r.resolveSite(&doc.Spec)
		r.checkPatches(doc.Spec)
		r.resolveHarvester(&doc.ProviderConfig.Harvester, dir, o.kubeconfig)
		defaultSchematic(&doc.Spec)
		r.checkPlatform(doc.Spec)
		r.checkBackup(doc.Backup)
	}
	if len(r.problems) == 0 {
		r.runChecks(o.checks, doc.Spec)
	}
	if len(r.problems) > 0 {
		return File{}, r.invalid()
	}
	return File{Spec: doc.Spec, Notes: inFileOrder(r.notes), Contents: r.contents.only(doc.LocalFiles())}, nil
}

func (r *reader) runChecks(checks []func(Spec, Contents) []Problem, s Spec) {
	for _, check := range checks {
		for _, p := range check(s, r.contents) {
			r.fail(p.Key, "%s", p.Message)
		}
	}
}

// toDocument types the reader's data. It goes through JSON, so that a Spec's JSON and the file cannot drift apart.
func toDocument(values any) (document, error) {
	data, err := json.Marshal(values)
	if err != nil {
		return document{}, err
	}
	var doc document
	var older struct {
		Addons struct{ LoadBalancer struct{ AddressPool Range } }
	}
	err = errors.Join(json.Unmarshal(data, &doc.Spec), json.Unmarshal(data, &older))
	doc.addressPool = older.Addons.LoadBalancer.AddressPool
	return doc, err
}
