package flux

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/furrow-dev/furrow/e2e/internal/addons/kube"
	"github.com/furrow-dev/furrow/e2e/internal/addons/pod"
)

type sourceSpec struct {
	URL, Type string
	Ref       struct{ Name, Branch, Tag string }
	SecretRef struct{ Name string }
}

type source = object[sourceSpec]

// fetchSources records whether each source can be fetched, and its revision. It keeps no artifact: the other
// controllers fetch a Ready source again.
func fetchSources(ctx context.Context, c pod.Container) error {
	pass := func(ctx context.Context, s *source) outcome {
		if s.Kind == "HelmRepository" && (s.Spec.Type == "oci" || s.ready()) {
			return outcome{} // as upstream, an OCI repository has no status
		}
		_, revision, err := fetch(ctx, c.API, s)
		if err != nil {
			reason := map[string]string{"GitRepository": "GitOperationFailed", "OCIRepository": "OCIArtifactPullFailed", "HelmRepository": "Failed"}[s.Kind]
			if kube.Is(err, http.StatusNotFound) {
				reason = "AuthenticationFailed"
			}
			return failed(reason, "%v", err)
		}
		s.Status.Artifact.Revision = revision
		return succeeded("Succeeded", "stored artifact for revision '%s'", revision)
	}
	go reconcile(ctx, c, "OCIRepository", pass)
	go reconcile(ctx, c, "HelmRepository", pass)
	reconcile(ctx, c, "GitRepository", pass)
	return nil
}

// fetch returns a source's gzipped tar, or a Helm repository's index.
func fetch(ctx context.Context, api *kube.Client, s *source) (data []byte, revision string, err error) {
	var secret kube.Secret
	if s.Spec.SecretRef.Name != "" {
		if err := api.Get(ctx, kube.Path("v1", s.Namespace, "secrets", s.Spec.SecretRef.Name), &secret); err != nil {
			return nil, "", fmt.Errorf("failed to get secret '%s/%s': %w", s.Namespace, s.Spec.SecretRef.Name, err)
		}
	}
	address := strings.TrimSuffix(s.Spec.URL, "/")
	switch s.Kind {
	case "OCIRepository":
		tag := cmp.Or(s.Spec.Ref.Tag, "latest")
		data, digest, err := pull(ctx, address, tag)
		return data, tag + "@" + digest, err
	case "HelmRepository":
		if data, err = download(ctx, address+"/index.yaml", secret); err != nil {
			return nil, "", fmt.Errorf("failed to fetch Helm repository index: %w", err)
		}
		return data, fmt.Sprintf("sha256:%x", sha256.Sum256(data)), nil
	}
	ref := cmp.Or(s.Spec.Ref.Name, s.Spec.Ref.Tag, s.Spec.Ref.Branch, "master")
	branch := strings.TrimPrefix(strings.TrimPrefix(ref, "refs/heads/"), "refs/tags/")
	if s.Spec.Ref.Name != "" && branch == ref {
		return nil, "", fmt.Errorf("failed to checkout and determine revision: unable to resolve ref '%s' to a specific commit", ref)
	}
	if data, err = download(ctx, strings.TrimSuffix(address, ".git")+"/archive/"+branch+".tar.gz", secret); err != nil {
		return nil, "", fmt.Errorf("failed to checkout and determine revision: unable to list remote for '%s': %w", s.Spec.URL, err)
	}
	return data, fmt.Sprintf("%s@sha1:%.20x", ref, sha256.Sum256(data)), nil
}

func download(ctx context.Context, address string, credentials kube.Secret) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	if password := credentials.Data["password"]; password != nil {
		request.SetBasicAuth(string(credentials.Data["username"]), string(password))
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return nil, errors.New(strings.TrimSpace(string(body)))
	}
	return body, err
}

// pull returns the first layer of an artifact, and the digest of its manifest.
func pull(ctx context.Context, repository, tag string) (data []byte, digest string, err error) {
	ref, err := name.NewTag(strings.TrimPrefix(repository, "oci://") + ":" + tag)
	if err != nil {
		return nil, "", err
	}
	image, err := remote.Image(ref, remote.WithContext(ctx))
	if err != nil {
		return nil, "", fmt.Errorf("failed to determine artifact digest: %w", err)
	}
	hash, hashErr := image.Digest()
	layers, err := image.Layers()
	if err = errors.Join(hashErr, err); err != nil || len(layers) == 0 {
		return nil, "", cmp.Or(err, errors.New("no layers found in artifact"))
	}
	content, err := layers[0].Compressed()
	if err != nil {
		return nil, "", err
	}
	defer content.Close()
	data, err = io.ReadAll(content)
	return data, hash.String(), err
}

func unpack(archive []byte) (filesys.FileSystem, error) {
	unzipped, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		return nil, fmt.Errorf("extract artifact: %w", err)
	}
	files := filesys.MakeFsInMemory()
	for reader := tar.NewReader(unzipped); ; {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return files, nil
		}
		if err == nil && header.Typeflag == tar.TypeReg {
			data, readErr := io.ReadAll(reader)
			err = errors.Join(readErr, files.WriteFile(path.Join("/", header.Name), data))
		}
		if err != nil {
			return nil, fmt.Errorf("extract artifact: %w", err)
		}
	}
}
