package upstream

import (
	"io/fs"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// GitHost serves the directory LAB/git/REPOSITORY/BRANCH as a forge's archive of that branch. It does not speak
// git's protocol. A repository with a file named credentials, holding USER:PASSWORD, is private.
const GitHost = "git.lab.internal"

func (s *server) serveGit(w http.ResponseWriter, r *http.Request) {
	s.log.Request("git-fetch", r.URL.Path, origin(r))
	repository, branch, _ := strings.Cut(strings.TrimSuffix(r.URL.Path[1:], ".tar.gz"), "/archive/")
	root := os.DirFS(filepath.Join(s.options.Dir, "git"))
	credentials, err := fs.ReadFile(root, path.Join(repository, "credentials"))
	if user, password, _ := r.BasicAuth(); err == nil && strings.TrimSpace(string(credentials)) != user+":"+password {
		http.Error(w, "authentication required", http.StatusUnauthorized)
		return
	}
	if _, err := fs.Stat(root, repository); err != nil || branch == "" {
		http.Error(w, "repository not found", http.StatusNotFound)
		return
	}
	dir, files := path.Join(repository, branch), map[string][]byte{}
	err = fs.WalkDir(root, dir, func(file string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[strings.TrimPrefix(file, dir+"/")], err = fs.ReadFile(root, file)
		}
		return err
	})
	if err != nil {
		http.Error(w, "reference not found", http.StatusNotFound)
		return
	}
	archive, err := compress("", files)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	_, _ = w.Write(archive) // the client reports a failed write
}
