package guest

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"github.com/furrow-dev/furrow/e2e/internal/machine"
)

// podProgramsDir holds programs that run in any pod which mounts it at this same path.
const podProgramsDir = "/usr/local/lab/bin"

// addPodPrograms adds kube-proxy and nft. The first node to boot prepares them for the whole lab.
func (t *tree) addPodPrograms(lab machine.Lab) {
	shared := filepath.Join(lab.Dir, "run", "pod-programs")
	t.fail(os.MkdirAll(filepath.Dir(shared), 0o755))
	lock := flock.New(shared + ".lock")
	t.fail(lock.Lock())
	defer lock.Close()

	if _, err := os.Stat(shared); err != nil && t.err == nil {
		draft := &tree{root: shared + ".draft"}
		draft.addRelocated("kube-proxy", lab.Programs["kube-proxy"])
		draft.addRelocated("nft", lab.Programs["nft"])
		if t.fail(draft.err); t.err == nil {
			t.fail(os.Rename(draft.root, shared))
		}
	}
	t.bindReadOnly(shared, podProgramsDir)
}

// addRelocated copies a program with the loader and the libraries that it needs.
func (t *tree) addRelocated(name, source string) {
	program, err := os.ReadFile(source)
	if err != nil {
		t.fail(err)
		return
	}
	loader, err := relocate(program, podProgramsDir+"/ld.so", podProgramsDir+"/lib")
	if err != nil {
		t.fail(fmt.Errorf("prepare %s for pods: %w", name, err))
	}
	if t.write(name, string(program), 0o755); loader == "" {
		return
	}
	t.copy(loader, "ld.so", 0o755)
	listing, err := exec.Command(loader, "--list", source).Output()
	if err != nil {
		t.fail(fmt.Errorf("list the libraries of %s: %w", name, err))
	}
	for line := range strings.Lines(string(listing)) {
		if fields := strings.Fields(line); len(fields) >= 3 && fields[1] == "=>" {
			t.copy(fields[2], filepath.Join("lib", filepath.Base(fields[0])), 0o755)
		}
	}
}

// relocate edits a 64-bit program in place to use another loader and library directory, and returns
// its old loader, if it has one. No section grows: the directory takes the place of the name of a weak
// symbol that the C start-up files leave unresolved, and its entry takes the place of the debugger's.
func relocate(program []byte, loader, libraries string) (string, error) {
	const spareName, entrySize = "_ITM_deregisterTMCloneTable", 16
	file, err := elf.NewFile(bytes.NewReader(program))
	if err != nil {
		return "", err
	}
	section := func(name string) []byte {
		if s := file.Section(name); s != nil {
			return program[s.Offset : s.Offset+s.Size]
		}
		return nil
	}
	interpreter, names, entries := section(".interp"), section(".dynstr"), section(".dynamic")
	old := string(bytes.TrimRight(interpreter, "\x00"))
	if old == "" {
		return "", nil
	}
	if len(old) < len(loader) {
		return "", errors.New("no room for the loader's path")
	}
	clear(interpreter)
	copy(interpreter, loader)
	if needed, err := file.ImportedLibraries(); len(needed) == 0 {
		return old, err
	}

	spare := bytes.Index(names, []byte(spareName))
	fits := file.Class == elf.ELFCLASS64 && spare >= 0 && len(libraries) <= len(spareName)
	for ; fits && len(entries) >= entrySize; entries = entries[entrySize:] {
		if elf.DynTag(file.ByteOrder.Uint64(entries)) == elf.DT_DEBUG {
			copy(names[spare:], libraries+"\x00")
			file.ByteOrder.PutUint64(entries, uint64(elf.DT_RPATH))
			file.ByteOrder.PutUint64(entries[8:], uint64(spare))
			return old, nil
		}
	}
	return "", errors.New("no room for a library path")
}
