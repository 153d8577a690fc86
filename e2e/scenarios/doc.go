// Package scenarios holds the tests that run the furrow binary in a lab. Those without a build tag are
// part of `make test`; `make e2e` adds the long ones, which have the tag e2e.
package scenarios
