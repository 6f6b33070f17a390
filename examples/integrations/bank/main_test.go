package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/internal/testutil/dbserver"
)

func TestOnSQLite(t *testing.T) { checkRun(t, "") }

func TestOnPostgreSQL(t *testing.T) {
	dsn := dbserver.PostgresDSN(dbserver.Postgres(t).Addr)
	checkRun(t, dsn)
	checkRun(t, dsn) // the first run left nothing behind
}

func checkRun(t *testing.T, dsn string) {
	var out strings.Builder
	testutil.OK(t, run(t.Context(), &out, dsn))
	want := `^total before: 4000\ntransfers: 400\nretries: [1-9]\d*\ntotal after: 4000\n$`
	if !regexp.MustCompile(want).MatchString(out.String()) {
		t.Errorf("printed:\n%s", &out)
	}
}
