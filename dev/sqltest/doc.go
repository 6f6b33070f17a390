// Package sqltest tests retrysql on real databases, through real drivers. It is
// in the dev module, so that no driver reaches a user's go.mod.
package sqltest
