// Package batches tests retry.Batch with real clients. docs/batches.md shows its code.
package batches
