package doctor

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

// backUp saves every object that the proposal alters, in a form that kubectl can create or replace. It
// returns the file's path, which is empty if the proposal only creates.
func backUp(ctx context.Context, p proposal, options FixOptions) (string, error) {
	var documents [][]byte
	for _, change := range p.changes {
		if change.Create != "" {
			continue
		}
		what := "save " + change.Resource + " " + change.Object.Key()
		data, err := p.session.Get(ctx, change.Resource, change.Object.Namespace, change.Object.Name)
		if err != nil {
			return "", explainWrite(what, err)
		}
		document, err := restorable(data)
		if err != nil {
			return "", fmt.Errorf("%s: %w", what, err)
		}
		documents = append(documents, document)
	}
	if len(documents) == 0 {
		return "", nil
	}
	name := fmt.Sprintf("%s-%s-*.yaml", options.Code, time.Now().UTC().Format("20060102T150405Z"))
	path, err := writePrivate(options.BackupDir, name, bytes.Join(documents, []byte("---\n")))
	if err != nil {
		return "", fmt.Errorf("save a backup, without which nothing is changed: %w; pass a writable --state-dir", err)
	}
	options.Progress("Saved the objects as they are to " + path + ".")
	return path, nil
}

// restorable drops the fields that would make the API server refuse the object's return.
func restorable(data []byte) ([]byte, error) {
	var object unstructured.Unstructured
	if err := object.UnmarshalJSON(data); err != nil {
		return nil, err
	}
	object.SetUID("")
	object.SetResourceVersion("")
	object.SetManagedFields(nil)
	return yaml.Marshal(object.Object)
}

// writePrivate makes a new file that only its owner can read, as a Helm revision holds the chart's values.
func writePrivate(dir, pattern string, data []byte) (string, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	file, err := os.CreateTemp(dir, pattern)
	if err != nil {
		return "", err
	}
	_, err = file.Write(data)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return "", errors.Join(err, os.Remove(file.Name()))
	}
	return file.Name(), nil
}
