package spec

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"
	utf "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The limits on a local file.
const (
	maxPackedBytes = 900 << 10 // gzipped, as it travels in a Secret
	maxLocalBytes  = 64 << 20  // read before giving up
	maxLocalFiles  = 10_000    // in a directory
)

var errTooLarge = errors.New("is larger than 900 KiB when gzipped, the most that fits in a Secret; split it, or serve it from a repository")

// localFile is a key that names a file, and resolves to a LocalFile.
func localFile(name, help string) key { return fileKind{}.key(name, help) }

// checkedFile is a localFile whose contents must pass check. Its error gives the cause and the fix.
func checkedFile(name, help string, check func([]byte) error) key {
	return fileKind{check: check}.key(name, help)
}

// localTree is a localFile that may also name a directory. Its contents are then a tar.gz with all files under
// "tree/", which is the layout of a Helm chart's archive.
func localTree(name, help string) key { return fileKind{directory: true}.key(name, help) }

type fileKind struct {
	directory bool
	check     func([]byte) error
}

func resolvedFileKeys() key {
	return block("", "",
		value("path", anyText(), "The file's path.").needed(),
		value("sha256", lowered(matching(`[0-9a-f]{64}`, "64 hexadecimal digits")), "The digest of its contents.").needed())
}

func (kind fileKind) key(name, help string) key {
	schema := schemaNode{AnyOf: []schemaNode{{Type: "string"}, resolvedFileKeys().schema()}}
	return key{name: name, help: help, form: &form{read: kind.read, schema: schema}}
}

func (kind fileKind) read(r *reader, path string, n *yaml.Node) any {
	var file LocalFile
	switch n.Kind {
	case yaml.ScalarNode:
		file.Path, _ = r.readScalar(key{scalar: anyText()}, path, n.Value).(string)
	case yaml.MappingNode:
		values, _ := r.readBlock(resolvedFileKeys(), path, r.pairs(path, n)).(map[string]any)
		file.Path, _ = values["path"].(string)
		file.SHA256, _ = values["sha256"].(string)
	default:
		r.fail(path, "must be one path, not a list; write it after the colon")
	}
	if !r.sound(path+".path", path+".sha256") {
		r.refused[path] = true
		return nil
	}
	file, err := kind.resolve(r, file)
	if err != nil {
		r.fail(path, "%s", err)
		return nil
	}
	return file
}

func (kind fileKind) resolve(r *reader, file LocalFile) (LocalFile, error) {
	if r.contents == nil {
		if file.SHA256 == "" {
			return file, errors.New("names a local file, which cannot be read from here; put it in the cluster file and send it with `furrow up -f FILE`")
		}
		return file, nil
	}
	name, err := absolute(file.Path, r.dir)
	if err != nil {
		return file, err
	}
	content, err := kind.load(name)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return file, fmt.Errorf("%q cannot be read: %w; correct the path, which starts from the cluster file's directory", pathErr.Path, pathErr.Err)
	}
	if err != nil {
		return file, fmt.Errorf("%q %w", name, err)
	}
	digest := digestOf(content)
	if file.SHA256 != "" && file.SHA256 != digest {
		return file, fmt.Errorf("%q no longer has this sha256; write the path alone to use it as it is now", name)
	}
	r.contents[digest] = content
	return LocalFile{Path: name, SHA256: digest}, nil
}

func digestOf(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:])
}

func (kind fileKind) load(name string) ([]byte, error) {
	info, err := os.Stat(name)
	var content []byte
	switch {
	case err != nil:
	case info.IsDir() && kind.directory:
		content, err = packDirectory(name)
	case !info.Mode().IsRegular():
		err = errors.New("is a directory or a device; name a plain file")
	case info.Size() == 0:
		err = errors.New("is empty; fill it in, or remove this key")
	case info.Size() > maxLocalBytes:
		err = errTooLarge
	default:
		content, err = readUnmarked(name)
	}
	switch {
	case err != nil:
		return nil, err
	case len(content) > maxPackedBytes/2 && len(gzipped(content)) > maxPackedBytes:
		return nil, errTooLarge
	case kind.check != nil:
		return content, kind.check(content)
	}
	return content, nil
}

// readUnmarked turns text with a byte order mark, as Windows writes it, into plain UTF-8. The mark would become part of
// a password, and hide a bundle's first certificate. Any other file is left as it is.
func readUnmarked(name string) ([]byte, error) {
	content, err := os.ReadFile(name)
	if err == nil {
		content, _, err = transform.Bytes(utf.BOMOverride(transform.Nop), content)
	}
	return content, err
}

func gzipped(content []byte) []byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write(content) // a Buffer takes everything
	_ = w.Close()
	return packed.Bytes()
}

// packDirectory gives the same bytes for the same names and contents, whatever their times, owners and modes.
func packDirectory(dir string) ([]byte, error) {
	var archive bytes.Buffer
	p := packer{Writer: tar.NewWriter(&archive), size: archive.Len}
	if err := errors.Join(p.add(dir, "tree"), p.Close()); err != nil {
		return nil, err
	}
	if archive.Len() <= 1024 { // the end marker alone
		return nil, errors.New("holds no files; name the directory that has them")
	}
	return gzipped(archive.Bytes()), nil
}

type packer struct {
	*tar.Writer
	size    func() int
	entries int
}

// add follows symbolic links, as Helm does; the system ends a loop of them. It leaves out .git.
func (p *packer) add(source, name string) error {
	info, err := os.Stat(source)
	if err != nil {
		return err
	}
	if p.entries++; p.entries > maxLocalFiles || int64(p.size())+info.Size() > maxLocalBytes {
		return errTooLarge
	}
	if info.Mode().IsRegular() {
		return p.addFile(source, &tar.Header{Name: name, Size: info.Size(), Mode: 0o644})
	}
	if !info.IsDir() {
		return fmt.Errorf("holds %q, which is not a plain file; remove it", strings.TrimPrefix(name, "tree/"))
	}
	children, err := os.ReadDir(source)
	for _, child := range children {
		if err == nil && child.Name() != ".git" {
			err = p.add(filepath.Join(source, child.Name()), path.Join(name, child.Name()))
		}
	}
	return err
}

func (p *packer) addFile(source string, header *tar.Header) error {
	f, err := os.Open(source)
	if err != nil {
		return err
	}
	defer f.Close()
	if err = p.WriteHeader(header); err == nil {
		_, err = io.CopyN(p, f, header.Size)
	}
	if err != nil {
		return &fs.PathError{Op: "pack", Path: source, Err: err}
	}
	return nil
}
