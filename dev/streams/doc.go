// Package streams tests streams and downloads on real servers.
package streams
