package bundle

import (
	"bytes"
	"fmt"
	"net/url"
	"unicode/utf8"

	"github.com/furrow-dev/furrow/coordinator/internal/mask"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
)

// usersSecrets lists the secrets in the cluster file's values, patches and proxy URLs, and in the files that it names.
func usersSecrets(s spec.Spec, files spec.Contents) []string {
	var values []string
	for _, document := range s.Documents() {
		values = append(values, mask.Secrets([]byte(document))...)
	}
	for _, proxy := range []spec.ProxyURL{s.Network.Proxy.HTTP, s.Network.Proxy.HTTPS} {
		if u, err := url.Parse(string(proxy)); err == nil {
			password, _ := u.User.Password()
			values = append(values, password)
		}
	}
	if s3, err := spec.ParseS3Credentials(files[s.Backup.S3.Credentials.SHA256]); err == nil {
		values = append(values, s3.AccessKeyID, s3.SecretAccessKey)
	}
	for _, content := range files {
		if content = bytes.TrimSpace(content); !utf8.Valid(content) {
			continue // an archive
		}
		values = append(values, mask.Secrets(content)...)
		// A file of one line is a password or a token. Lines of longer ones, such as an image's name, are needed in logs.
		if !bytes.ContainsRune(content, '\n') {
			values = append(values, string(content))
		}
	}
	return values
}

// maskDocuments masks the spec's documents in the encoded state. Unlike the redactor it knows where a value stands,
// so it also hides those that are too short to search for.
func maskDocuments(state []byte, s spec.Spec) ([]byte, error) {
	for _, document := range s.Documents() {
		if len(mask.Secrets([]byte(document))) == 0 {
			continue
		}
		masked, err := mask.JSON([]byte(document))
		if err != nil {
			return nil, fmt.Errorf("keep the cluster file's secrets out of the bundle: %w", err)
		}
		state = bytes.ReplaceAll(state, []byte(document), masked)
	}
	return state, nil
}
