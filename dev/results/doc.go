// Package results tests which results retrysql.Once keeps. It needs no database, so that it
// can run on each version of Go, and in the tree of an earlier release.
package results
