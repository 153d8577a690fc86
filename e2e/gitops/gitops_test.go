// Package gitops_test holds the output of furrow gitops export to Kustomize and to Flux's own CRD.
package gitops_test

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/furrow-dev/furrow/e2e/internal/harvester"
	"github.com/furrow-dev/furrow/e2e/internal/labtest"
	"github.com/furrow-dev/furrow/e2e/internal/operator"
	"github.com/furrow-dev/furrow/e2e/internal/programs"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Stderr, cmd.Env = &stderr, []string{"HOME=" + t.TempDir()}
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s %v: %v\n%s", program, args, err, &stderr)
	}
	return string(out)
}

// apply refuses unknown fields, and returns the object as it is stored.
func apply(server harvester.Bare, path, document string) (string, error) {
	request, err := http.NewRequest(http.MethodPatch, server.URL.String()+path+"?fieldManager=test&fieldValidation=Strict", strings.NewReader(document))
	if err != nil {
		return "", err
	}
	request.Header.Set("Content-Type", "application/apply-patch+yaml")
	response, err := server.Admin.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	stored, err := io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("apply %s: %s", path, stored)
	}
	return string(stored), err
}

func TestExportPassesTheCRD(t *testing.T) {
	root, dir := labtest.Root(t), t.TempDir()
	furrow := filepath.Join(cmp.Or(os.Getenv("FURROW_BIN"), filepath.Join(root, "bin")), "furrow")
	_, noFurrow := os.Stat(furrow)
	apiServer, noServer := programs.Find("kube-apiserver")
	kubectl, noKubectl := programs.Find("kubectl")
	if err := cmp.Or(noFurrow, noServer, noKubectl); err != nil && os.Getenv("CI") != "true" {
		t.Skip(err)
	}

	contents, _ := operator.Edited(t, operator.Example(t, "single-node"), "addons.gitOps.type: flux",
		`addons.charts: [{name: shop, repository: "oci://registry.example.com/charts", version: 1.2.3, values: {password: hush, gone: null}}]`)
	file, export := filepath.Join(dir, "cluster.yaml"), filepath.Join(dir, "export")
	check(t, os.WriteFile(file, contents, 0o600))
	run(t, furrow, "gitops", "export", "-f", file, "--dir", export, "--secrets", filepath.Join(dir, "secrets.yaml"))
	built := run(t, kubectl, "kustomize", export)

	// What needs no CRD comes first, so that it fails on every machine alike.
	crd, err := os.ReadFile(filepath.Join(labtest.CRDs(t), "addons", "helm.toolkit.fluxcd.io_helmreleases.yaml"))
	if err != nil || testing.Short() {
		t.Skipf("it needs upstream's CRD, whose directory FURROW_LAB_CRDS names, and no -short: %v", err)
	}

	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	server, err := harvester.StartBare(ctx, harvester.Config{Dir: dir, LogDir: dir, APIServer: apiServer}, &running)
	check(t, err)
	_, err = apply(server, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/helmreleases.helm.toolkit.fluxcd.io", string(crd))
	check(t, err)
	_, err = apply(server, "/api/v1/namespaces/flux-system", "{apiVersion: v1, kind: Namespace, metadata: {name: flux-system}}")
	check(t, err)

	stored := map[string]string{}
	for document := range strings.SplitSeq(built, "\n---\n") {
		if _, rest, isRelease := strings.Cut(document, "\n  releaseName: "); isRelease {
			name, _, _ := strings.Cut(rest, "\n")
			labtest.Eventually(t, 30*time.Second, func() (err error) {
				stored[name], err = apply(server, "/apis/helm.toolkit.fluxcd.io/v2/namespaces/flux-system/helmreleases/"+name, document)
				return err
			})
		}
	}
	// A null removes a chart's default, so it must outlast both Kustomize and the API server.
	for name, part := range map[string]string{
		"cilium": `"storageNamespace":"kube-system"`, "steward": `"name":"longhorn"`, "flux-operator": `"name":"cilium"`, "shop": `"values":{"gone":null}`,
	} {
		if !strings.Contains(stored[name], part) {
			t.Errorf("HelmRelease %s lacks %s: %s", name, part, stored[name])
		}
	}
	t.Logf("%d HelmReleases passed", len(stored))
}
