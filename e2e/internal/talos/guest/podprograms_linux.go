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
)

// podProgramsDir holds programs that run in any pod which mounts it at this same path.
const podProgramsDir = "/usr/local/lab/bin"

// addPodPrograms adds kube-proxy, which is static, and nft with its loader and libraries.
func (t *tree) addPodPrograms(programs map[string]string) {
	t.bindReadOnly(programs["kube-proxy"], podProgramsDir+"/kube-proxy")

	nft, err := os.ReadFile(programs["nft"])
	if err != nil {
		t.fail(err)
		return
	}
	loader, err := relocate(nft, podProgramsDir+"/ld.so", podProgramsDir+"/lib")
	if err != nil {
		t.fail(fmt.Errorf("prepare nft for pods: %w", err))
		return
	}
	t.write(podProgramsDir+"/nft", string(nft), 0o755)
	t.copy(loader, podProgramsDir+"/ld.so", 0o755)

	listing, err := exec.Command(loader, "--list", programs["nft"]).Output()
	if err != nil {
		t.fail(fmt.Errorf("list nft's libraries: %w", err))
	}
	for line := range strings.Lines(string(listing)) {
		if fields := strings.Fields(line); len(fields) >= 3 && fields[1] == "=>" {
			t.copy(fields[2], filepath.Join(podProgramsDir, "lib", filepath.Base(fields[0])), 0o755)
		}
	}
}

// relocate edits a 64-bit program in place to use another loader and library directory, and returns
// its old loader. No section grows: the directory takes the place of the name of a weak symbol that
// the C start-up files leave unresolved, and its entry takes the place of the debugger's.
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
	spare := bytes.Index(names, []byte(spareName))
	if file.Class != elf.ELFCLASS64 || spare < 0 || len(interpreter) <= len(loader) || len(spareName) < len(libraries) {
		return "", errors.New("not a 64-bit, dynamically linked C program")
	}
	old := string(bytes.TrimRight(interpreter, "\x00"))
	clear(interpreter)
	copy(interpreter, loader)
	copy(names[spare:], libraries+"\x00")
	for ; len(entries) >= entrySize; entries = entries[entrySize:] {
		if elf.DynTag(file.ByteOrder.Uint64(entries)) == elf.DT_DEBUG {
			file.ByteOrder.PutUint64(entries, uint64(elf.DT_RPATH))
			file.ByteOrder.PutUint64(entries[8:], uint64(spare))
			return old, nil
		}
	}
	return "", errors.New("no room for a library path")
}
