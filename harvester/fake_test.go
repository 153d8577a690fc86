package harvester

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"
)

type object = unstructured.Unstructured

// fakeAPI is an API server in memory, with versions, preconditions and watches, that runs on synctest's clock.
type fakeAPI struct {
	t       *testing.T
	mu      sync.Mutex
	version int
	objects map[fakeKey]*object
	watches []*fakeWatch
	down    bool
	// refuse maps "VERB PLURAL" to the answer that it gets; loseReply counts the replies to drop after acting.
	refuse    map[string]fakeStatus
	loseReply map[string]int
	writes    []string
}

type fakeKey struct{ resource, namespace, name string }

type fakeStatus struct {
	code            int
	reason, message string
}

func testTarget() Target {
	return Target{Cluster: "demo", ClusterUID: "a1b2c3d4-0000-4000-8000-000000000001", Namespace: "vms", Network: "vlan40", Image: "images/talos"}
}

func testMachine(name string) Machine {
	return Machine{
		Name: name, Pool: "cp", Incarnation: 1, UUID: "3f0c1a52-7d0e-4b5c-9a41-0c6a5e2b7d11", MAC: "02:5A:11:22:33:44",
		CPU: 4, MemoryMiB: 8192, RootGiB: 50, Disks: []Disk{{Serial: "data0", SizeGiB: 20}},
	}
}

// newFake has the target's image and network.
func newFake(t *testing.T) *fakeAPI {
	f := &fakeAPI{t: t, objects: map[fakeKey]*object{}, refuse: map[string]fakeStatus{}, loseReply: map[string]int{}}
	f.put(kindImage, `{metadata: {namespace: images, name: image-5rs6d}, spec: {displayName: talos},
  status: {storageClassName: lh-77, virtualSize: 4294967296, conditions: [{type: Imported, status: "True"}]}}`)
	f.put(kindNetwork, `metadata: {namespace: vms, name: vlan40, labels: {network.harvesterhci.io/clusternetwork: data}}`)
	return f
}

func (f *fakeAPI) client(target Target) *Client {
	return must(newClient(&rest.Config{Host: "https://harvester.test/k8s/clusters/local"}, f, target))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (f *fakeAPI) locked(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
}

func (f *fakeAPI) put(k kind, text string) {
	o := &object{}
	if err := yaml.Unmarshal([]byte(text), &o.Object); err != nil {
		f.t.Fatal(err)
	}
	f.locked(func() { f.store(fakeKey{string(k), o.GetNamespace(), o.GetName()}, o) })
}

// edit changes an object of the target's namespace.
func (f *fakeAPI) edit(k kind, name string, change func(*object)) {
	f.locked(func() {
		key := fakeKey{string(k), "vms", name}
		change(f.objects[key])
		f.store(key, f.objects[key])
	})
}

func (f *fakeAPI) names(k kind) (names []string) {
	f.locked(func() {
		for _, o := range f.matching(fakeKey{resource: string(k)}) {
			names = append(names, o.GetName())
		}
	})
	return names
}

func (f *fakeAPI) setDown(down bool) {
	f.locked(func() { f.down = down })
	f.expireWatches()
}

func (f *fakeAPI) expireWatches() {
	f.locked(func() {
		for _, w := range f.watches {
			w.events <- []byte(`{"type":"ERROR","object":{"kind":"Status","code":410,"reason":"Expired"}}`)
		}
		f.watches = nil
	})
}

func (f *fakeAPI) store(key fakeKey, o *object) {
	f.version++
	o.SetResourceVersion(strconv.Itoa(f.version))
	if o.GetUID() == "" {
		o.SetUID(types.UID("uid-" + o.GetResourceVersion()))
	}
	f.objects[key] = o
	f.notify(key, "MODIFIED", o)
}

func (f *fakeAPI) notify(key fakeKey, change string, o *object) {
	for _, w := range f.watches {
		if w.selector.selects(key) {
			w.events <- must(json.Marshal(map[string]any{"type": change, "object": o.Object}))
		}
	}
}

func (s fakeKey) selects(key fakeKey) bool {
	return s.resource == key.resource && (s.namespace == "" || s.namespace == key.namespace) && (s.name == "" || s.name == key.name)
}

func (f *fakeAPI) matching(selector fakeKey) (found []*object) {
	byName := func(a, b fakeKey) int { return strings.Compare(a.name, b.name) }
	for _, key := range slices.SortedFunc(maps.Keys(f.objects), byName) {
		if selector.selects(key) {
			found = append(found, f.objects[key])
		}
	}
	return found
}

// fakeWatch is the body of a watch's response.
type fakeWatch struct {
	selector fakeKey
	events   chan []byte
	done     <-chan struct{}
	unread   bytes.Buffer
}

func (w *fakeWatch) Read(p []byte) (int, error) {
	if w.unread.Len() == 0 {
		select {
		case event := <-w.events:
			w.unread.Write(event)
		case <-w.done:
			return 0, io.EOF
		}
	}
	return w.unread.Read(p)
}

func parseRequest(r *http.Request) (key fakeKey, verb string) {
	path := strings.Split(strings.TrimPrefix(r.URL.Path, "/k8s/clusters/local/"), "/")
	n := map[string]int{"api": 2, "apis": 3}[path[0]]
	version, rest := strings.Join(path[1:n], "/"), path[n:]
	if len(rest) > 2 {
		key.namespace, rest = rest[1], rest[2:]
	}
	key.resource, key.name = version+"/"+rest[0], strings.Join(rest[1:], "")
	if name, ok := strings.CutPrefix(r.URL.Query().Get("fieldSelector"), "metadata.name="); ok {
		key.name = name
	}
	if r.URL.Query().Has("watch") {
		return key, "watch"
	}
	return key, map[string]string{"GET": "list", "POST": "create", "PUT": "update", "PATCH": "patch", "DELETE": "delete"}[r.Method]
}

func (f *fakeAPI) RoundTrip(r *http.Request) (*http.Response, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	if f.down {
		return nil, &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}
	}
	key, verb := parseRequest(r)
	request := verb + " " + kind(key.resource).plural()
	response := &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}}
	status, refused := f.refuse[request]
	var answer any
	switch {
	case refused:
	case verb == "watch":
		w := &fakeWatch{selector: key, events: make(chan []byte, 1000), done: r.Context().Done()}
		for _, o := range f.matching(key) {
			w.events <- must(json.Marshal(map[string]any{"type": "ADDED", "object": o.Object}))
		}
		f.watches, response.Body = append(f.watches, w), io.NopCloser(w)
		return response, nil
	case verb == "list":
		answer = map[string]any{"metadata": map[string]string{"resourceVersion": strconv.Itoa(f.version)}, "items": f.matching(key)}
	default:
		answer, status = f.write(verb, key, r)
	}
	if status.code != 0 {
		response.StatusCode = status.code
		answer = map[string]any{"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": status.code, "reason": status.reason, "message": status.message}
	}
	if f.loseReply[request] > 0 {
		f.loseReply[request]--
		return nil, errors.New("the reply was lost")
	}
	response.Body = io.NopCloser(bytes.NewReader(must(json.Marshal(answer))))
	return response, nil
}

func (f *fakeAPI) write(verb string, key fakeKey, r *http.Request) (*object, fakeStatus) {
	sent := &object{}
	if err := json.NewDecoder(r.Body).Decode(&sent.Object); err != nil {
		return nil, fakeStatus{400, "BadRequest", err.Error()}
	}
	if key.resource == string(kindAccessReview) {
		asked, _, _ := unstructured.NestedStringMap(sent.Object, "spec", "resourceAttributes")
		sent.Object["status"] = map[string]any{"allowed": f.refuse[asked["verb"]+" "+asked["resource"]].code != 403}
		return sent, fakeStatus{}
	}
	if verb == "create" {
		key.name = sent.GetName()
	}
	stored := f.objects[key]
	uid, _, _ := unstructured.NestedString(sent.Object, "preconditions", "uid")
	switch {
	case verb == "create" && stored != nil:
		return nil, fakeStatus{409, "AlreadyExists", "exists"}
	case verb != "create" && stored == nil:
		return nil, fakeStatus{404, "NotFound", "not found"}
	case verb == "delete" && uid != string(stored.GetUID()),
		(verb == "update" || verb == "patch") && sent.GetResourceVersion() != stored.GetResourceVersion():
		return nil, fakeStatus{409, "Conflict", "modified"}
	case r.URL.Query().Has("dryRun"):
		return sent, fakeStatus{}
	}
	f.writes = append(f.writes, verb+" "+key.name)
	switch verb {
	case "delete":
		f.remove(key)
		return stored, fakeStatus{}
	case "patch":
		stored.SetAnnotations(sent.GetAnnotations())
		sent = stored
	}
	f.store(key, sent)
	return sent, fakeStatus{}
}

// remove also deletes whichever claims a VM names, as Harvester does.
func (f *fakeAPI) remove(key fakeKey) {
	o := f.objects[key]
	if o == nil {
		return
	}
	delete(f.objects, key)
	f.notify(key, "DELETED", o)
	for name := range strings.SplitSeq(o.GetAnnotations()["harvesterhci.io/removedPersistentVolumeClaims"], ",") {
		f.remove(fakeKey{string(kindClaim), key.namespace, name})
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, permanent bool, fragment string) {
	t.Helper()
	var p interface{ Permanent() bool }
	if err == nil || !strings.Contains(err.Error(), fragment) || (errors.As(err, &p) && p.Permanent()) != permanent {
		t.Fatalf("got error %v, want one with %q and permanent=%t", err, fragment, permanent)
	}
}
