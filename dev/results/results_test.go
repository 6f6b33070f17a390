package results

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/shopspring/decimal"
	"google.golang.org/protobuf/proto"

	"github.com/retrykit/retrykit/internal/testutil"
	"github.com/retrykit/retrykit/retry"
	"github.com/retrykit/retrykit/retry/retrysql"
)

// A table stands for the ledger's, with room for one key.
type table struct{ request, claim, result []byte }

type row func(dest ...any) error

func (r row) Scan(dest ...any) error { return r(dest...) }

func (tb *table) queryRow(_ context.Context, query string, args ...any) row {
	return func(dest ...any) error {
		switch verb, _, _ := strings.Cut(query, " "); verb {
		case "INSERT":
			if tb.request = args[1].([]byte); tb.result == nil {
				tb.claim = args[2].([]byte)
			}
			return sql.ErrNoRows
		case "UPDATE":
			tb.result = args[0].([]byte)
			*dest[0].(*bool) = true
		default:
			for i, column := range [][]byte{tb.request, tb.claim, tb.result} {
				*dest[i].(*[]byte) = column
			}
		}
		return nil
	}
}

// once stores v, unless the table has a result.
func once[T any](tb *table, v T) (T, error) {
	tx := func(_ context.Context, body func(*table) error) error { return body(tb) }
	return retrysql.Once(context.Background(), retry.Policy{}, retrysql.NewLedger(retrysql.SQLite, time.Hour, tx, (*table).queryRow),
		retrysql.Key{Owner: "ada", Operation: "pay", ID: "1"}, func(context.Context, *table) (T, error) { return v, nil })
}

func replay[T any](stored []byte) (T, error) { return once(&table{result: stored}, *new(T)) }

// fill gives v a random value, in which each part may be zero.
func fill(r *rand.Rand, v reflect.Value, depth int) {
	if r.IntN(3) == 0 || depth == 0 {
		return
	}
	switch v.Interface().(type) {
	case time.Time:
		v.Set(reflect.ValueOf(time.Unix(r.Int64N(1<<32), r.Int64N(1e9)).In(time.FixedZone("", 1800*r.IntN(9)))))
		return
	case decimal.Decimal:
		v.Set(reflect.ValueOf(decimal.New(r.Int64(), -r.Int32N(9))))
		return
	}
	next := func(t reflect.Type) reflect.Value {
		part := reflect.New(t).Elem()
		fill(r, part, depth-1)
		return part
	}
	switch t := v.Type(); v.Kind() {
	case reflect.Pointer:
		v.Set(next(t.Elem()).Addr())
	case reflect.Struct:
		_, isMessage := v.Addr().Interface().(proto.Message)
		for i := range v.NumField() {
			if f := v.Field(i); !isMessage || f.CanSet() {
				reflect.NewAt(f.Type(), f.Addr().UnsafePointer()).Elem().Set(next(f.Type()))
			}
		}
	case reflect.Slice:
		v.Set(reflect.MakeSlice(t, 0, 0))
		for range r.IntN(3) {
			v.Set(reflect.Append(v, next(t.Elem())))
		}
	case reflect.Array:
		for i := range v.Len() {
			v.Index(i).Set(next(t.Elem()))
		}
	case reflect.Map:
		v.Set(reflect.MakeMap(t))
		for range r.IntN(3) {
			v.SetMapIndex(next(t.Key()), next(t.Elem()))
		}
	default:
		fillScalar(r, v)
	}
}

func fillScalar(r *rand.Rand, v reflect.Value) {
	switch {
	case v.CanInt():
		v.SetInt(r.Int64N(1 << 30))
	case v.CanUint():
		v.SetUint(r.Uint64N(256))
	case v.CanFloat():
		v.SetFloat(r.NormFloat64())
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	default:
		v.SetString(strings.Repeat(`é<"}`, 1+r.IntN(2)))
	}
}

// same is what a user would call equal. It shares no code with Once's own comparison.
var same = cmp.Options{
	cmpopts.EquateEmpty(), cmp.Exporter(func(reflect.Type) bool { return true }), cmp.Comparer(proto.Equal),
	cmp.FilterValues(func(a, b any) bool { return isNull(a) && isNull(b) }, cmp.Ignore()),
	cmp.FilterValues(func(a, b map[time.Time]*Order) bool { return len(a) > 0 && len(b) > 0 },
		cmp.Transformer("byText", func(m map[time.Time]*Order) map[string]*Order {
			byText := map[string]*Order{}
			for at, order := range m {
				byText[at.Format(time.RFC3339Nano)] = order
			}
			return byText
		})),
}

// isNull reports whether v is nil or NULL, or points to such a value.
func isNull(v any) bool {
	text, err := json.Marshal(v)
	_, isOptional := v.(optional)
	return err == nil && string(text) == "null" && !isOptional
}

func kindOf[T any](someFail bool) kind {
	check := func(t *testing.T, seed uint64) []byte {
		var want, plain T
		fill(rand.New(rand.NewPCG(seed, 3)), reflect.ValueOf(&want).Elem(), 6)
		text, err := json.Marshal(&want)
		testutil.OK(t, errors.Join(err, json.Unmarshal(text, &plain)))

		tb := new(table)
		first, err := once(tb, want)
		if diff := cmp.Diff(want, plain, same); (diff == "") != (err == nil) || (err == nil) != (tb.result != nil) {
			t.Fatalf("seed %d: stored %s, with the error %v, and JSON changes:\n%s", seed, tb.result, err, diff)
		}
		if err != nil {
			return nil
		}
		replayed, err := replay[T](tb.result)
		old, oldErr := replay[T](text) // as a819cc3 and de8c60c stored it
		if diff := cmp.Diff([]T{want, want, want}, []T{first, replayed, old}, same); diff != "" || err != nil || oldErr != nil {
			t.Fatalf("seed %d: %s replays with %v and %v:\n%s", seed, tb.result, err, oldErr, diff)
		}
		return tb.result
	}
	return kind{reflect.TypeFor[T]().String(), someFail, check, func(stored []byte) error { _, err := replay[T](stored); return err }}
}

func TestWhatIsCommittedReplaysAndTheRestIsRefused(t *testing.T) {
	for _, k := range kinds {
		t.Run(k.name, func(t *testing.T) {
			seeds := testutil.Many(500)
			committed := 0
			for seed := range uint64(seeds) {
				if k.check(t, seed) != nil {
					committed++
				}
			}
			testutil.AtLeast(t, "committed", committed, seeds/4)
			testutil.Equal(t, "some are refused", committed < seeds, k.someFail)
		})
	}
}

func TestAFieldMayBeAddedOrRemovedBesideOneThatIsOmitted(t *testing.T) {
	type before struct {
		Cents int
		Tip   int `json:",omitempty"`
	}
	type added struct {
		Cents, Tax int
		Tip        int `json:",omitempty"`
	}
	type renamed struct {
		Amount int `json:",omitempty"`
		Tip    int `json:",omitempty"`
	}
	older, newer := new(table), new(table)
	_, olderErr := once(older, []before{{Cents: 5}})
	_, newerErr := once(newer, []added{{Cents: 5, Tax: 1}})
	asAdded, addedErr := replay[[]added](older.result)
	asBefore, beforeErr := replay[[]before](newer.result)
	testutil.OK(t, errors.Join(olderErr, newerErr, addedErr, beforeErr))
	testutil.Equal(t, "cents", []int{asAdded[0].Cents, asBefore[0].Cents}, []int{5, 5})

	_, err := replay[[]renamed](older.result)
	testutil.Matches(t, err, retry.ErrOutcomeUnknown)
	testutil.Says(t, err, `lost the key "Cents" and gained "Amount"`)
}

// storedRows names a file of results by kind, for this package's copy in an earlier release.
const storedRows = "RESULTS_STORED_ROWS"

func TestTheLastReleaseReplaysWhatIsStoredNow(t *testing.T) {
	rows := map[string][][]byte{}
	if file := os.Getenv(storedRows); file != "" {
		text, err := os.ReadFile(file)
		testutil.OK(t, errors.Join(err, json.Unmarshal(text, &rows)))
		for _, k := range kinds {
			for _, stored := range rows[k.name] {
				testutil.Equal(t, fmt.Sprintf("the error of a %s, %s", k.name, stored), k.replayOnly(stored), nil)
			}
		}
		return
	}

	testutil.Long(t)
	for _, k := range kinds {
		for seed := range uint64(200) {
			if stored := k.check(t, seed); stored != nil && !strings.Contains(k.name, "streamed") { // which that release refused
				rows[k.name] = append(rows[k.name], stored)
			}
		}
	}
	text, err := json.Marshal(rows)
	tree := t.TempDir()
	testutil.OK(t, errors.Join(err, os.WriteFile(tree+"/rows.json", text, 0o600), os.CopyFS(tree+"/dev/results", os.DirFS("."))))
	cmd := exec.Command("sh", "-c", `git -C ../.. archive de8c60c | tar -x -C "$1" && go test -C "$1/dev/results" -vet=off -trimpath -run LastRelease`, "sh", tree)
	cmd.Env = append(os.Environ(), storedRows+"="+tree+"/rows.json")
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v:\n%.4000s", err, output)
	}
}
