package spec

import (
	"encoding"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// Change is a key whose value differs between two specs. From or To is empty where the key is unset.
type Change struct {
	// Key is a path like cluster.workers.extraDisks[0].sizeGB.
	Key  string `json:"key"`
	From string `json:"from"`
	To   string `json:"to"`
}

// Changes lists the single values that differ, sorted by key.
func Changes(old, next Spec) []Change {
	from, to := map[string]string{}, map[string]string{}
	flatten(from, "", reflect.ValueOf(old))
	flatten(to, "", reflect.ValueOf(next))
	keys := slices.AppendSeq(slices.Collect(maps.Keys(from)), maps.Keys(to))
	slices.Sort(keys)
	var changes []Change
	for _, key := range slices.Compact(keys) {
		if from[key] != to[key] {
			changes = append(changes, Change{Key: key, From: from[key], To: to[key]})
		}
	}
	return changes
}

// summarised is a value that is too long or too secret to show. Its summary is empty when it is unset, and differs
// whenever its effect does.
type summarised interface{ summary() string }

// flatten writes each single value under its path. Unlike JSON it keeps zero numbers, so that a first worker reads
// as a change from 0.
func flatten(into map[string]string, path string, v reflect.Value) {
	if short, ok := reflect.TypeAssert[summarised](v); ok && v.Kind() != reflect.Pointer {
		into[path] = short.summary()
		return
	}
	if marshaler, ok := reflect.TypeAssert[encoding.TextMarshaler](v); ok {
		text, _ := marshaler.MarshalText() // addresses and durations always encode
		into[path] = string(text)
		return
	}
	switch v.Kind() {
	case reflect.Pointer:
		if !v.IsNil() {
			flatten(into, path, v.Elem())
		}
	case reflect.Struct:
		for field, content := range v.Fields() {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
				flatten(into, join(path, name), content)
			} else {
				flatten(into, path, content)
			}
		}
	case reflect.Slice:
		for i := range v.Len() {
			flatten(into, fmt.Sprintf("%s[%d]", path, i), v.Index(i))
		}
	case reflect.Map:
		for name, content := range v.Seq2() {
			entry := join(path, name.String())
			flatten(into, entry, content)
			if content.Kind() == reflect.String && content.Len() == 0 {
				into[entry] = `""` // a label with no value is not an absent one
			}
		}
	default:
		into[path] = fmt.Sprint(v)
	}
}
