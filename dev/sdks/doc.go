// Package sdks tests retrykit with public clients, against servers on loopback or in memory.
// The tests have the build tag long, since these clients are slow to compile.
package sdks
