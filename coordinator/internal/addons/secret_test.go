package addons

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/furrow-dev/furrow/coordinator/internal/kube"
)

func TestEachConsoleKeepsASessionKeyOfItsOwn(t *testing.T) {
	console := planned(t, everything(), ButlerConsole)
	wantAll(t, string(console.Values), `"existingSecret":"butler-console-session"`)

	install := func(s *shop) string {
		s.till.randomSecret = console.randomSecret
		s.mustInstall(t, "red")
		secret := must(s.client.Typed.CoreV1().Secrets(s.till.Namespace).Get(t.Context(), "butler-console-session", metav1.GetOptions{}))(t)
		return string(secret.Data["jwt-secret"])
	}
	one, other := newShop(t), newShop(t)
	one.client, other.client = &kube.Client{Typed: fake.NewSimpleClientset()}, &kube.Client{Typed: fake.NewSimpleClientset()}
	key := install(one)
	if len(key) < 32 || install(other) == key {
		t.Errorf("the key %q is short, or another cluster has it too", key)
	}
	if install(one) != key {
		t.Error("a second install changed the key")
	}
}
