// Package sqltest tests retrysql on real databases, through real drivers. It is
// a module of its own so that no driver reaches a user's go.mod.
package sqltest
