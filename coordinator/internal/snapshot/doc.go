// Package snapshot holds everything that Furrow has observed, as plain data. A zero value means
// "unknown", never "healthy" or "gone". A published value is never changed: observers replace it whole.
package snapshot
